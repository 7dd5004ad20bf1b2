//! Records that release 3734d91 sealed, one for each of its profiles. A record holds a digest of the
//! markers as that release's locators read them, so a changed profile could unsettle it.

use serde_json::{Value, json};

use super::run_on;
use crate::support::*;

/// The fixture's text, and each marked copy with the policy of its name.
fn released() -> (String, Vec<(Value, Value)>) {
    let text = std::fs::read_to_string(repository("tests/fixtures/v1/profiles.yaml")).unwrap();
    let objects: Vec<Value> = serde_saphyr::from_multiple(&text).unwrap();
    let policy_of = |copy: &Value| {
        objects
            .iter()
            .find(|o| o["kind"] == "ProvenancePolicy" && o["metadata"]["name"] == copy["metadata"]["name"])
            .cloned()
    };
    let copies: Vec<_> =
        objects.iter().filter(|o| is_recorded(o)).map(|copy| (copy.clone(), policy_of(copy).unwrap())).collect();
    assert_eq!(copies.len(), 14);
    (text, copies)
}

#[test]
fn repair_leaves_them_as_they_are() {
    let (text, copies) = released();
    for (copy, _) in copies {
        let name = copy["metadata"]["name"].as_str().unwrap();
        let explanation = run_on(&text, &["explain", "secret", name, "-n", "team", "-o", "json"]).json();
        assert_eq!(explanation["repair"], json!([]), "{name}");
    }
}
