//! A dump of a cluster in which we are installed, with the data taken out of every Secret, ours too.

use serde_json::{Value, json};

use super::{mutate, run_on};
use crate::support::{dumps::pushed_everywhere, *};

/// Each way in which people take the data out.
fn dumps() -> [String; 3] {
    [Value::Null, json!({"active": "REDACTED", "key-1": "REDACTED"}), json!({"active": "", "key-1": ""})].map(|data| {
        let mut dump = pushed_everywhere(1, 2);
        let items = dump["items"].as_array_mut().unwrap();
        for item in items.iter_mut() {
            let record = annotation(item, FROM_VERSION).map(|_| format!("v2.1.n.{}", "A".repeat(299)));
            *item =
                merged(&merged(item, json!({"data": null})), annotations(json!({"kube-provenance.io/record": record})));
        }
        items.push(namespace("kube-provenance"));
        items.push(merged(&object("v1", "Secret", "kube-provenance/kube-provenance-keys"), json!({"data": data})));
        dump.to_string()
    })
}

#[test]
fn its_records_stay_sealed_and_its_markers_still_count() {
    for dump in dumps() {
        let audit = run_on(&dump, &["audit", "-o", "json"]);
        assert_eq!(states(&audit.json()), state_map(&[("team-0/db-0", "current"), ("team-1/db-0", "stale")]));
        assert!(audit.err.contains("sealed records cannot be opened"), "{audit:?}");
    }
}

#[test]
fn mutate_takes_it_for_its_objects() {
    let policy = policy("replicator", replicator_spec(json!({}))).to_string();
    for dump in dumps() {
        let copy = secret("team-2/db-0", annotations(json!({FROM_VERSION: "2"}))["metadata"].take());
        assert!(mutate(&policy, &dump, &copy.to_string(), &[]).ok().contains("kube-provenance.io/record"));
    }
}
