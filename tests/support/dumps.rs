//! Dumps that are too large to keep in a file.

use serde_json::{Value, json};

use super::*;

const CREATED: &str = "2026-01-01T00:00:00Z";

/// Each source is pushed to each namespace `team-N`. Every other copy is stale, and one in ten is missing.
pub fn pushed_everywhere(sources: usize, namespaces: usize) -> Value {
    let names = Vec::from_iter((0..namespaces).map(|n| format!("team-{n}")));
    let mut items = Vec::from_iter(names.iter().map(String::as_str).chain(["platform"]).map(namespace));
    for s in 0..sources {
        let at = |version: usize| {
            let identity = json!({"uid": format!("source-{s}"), "resourceVersion": (10 * s + version).to_string(), "creationTimestamp": CREATED});
            merged(&pushing_to(&format!("platform/db-{s}"), "team-.*"), json!({"metadata": identity}))
        };
        items.push(at(2));
        for (n, name) in names.iter().enumerate().filter(|(n, _)| n % 10 != 9) {
            let identity = json!({"uid": format!("{s:018}{n:018}"), "resourceVersion": (1_000_000 + s * namespaces + n).to_string()});
            items.push(merged(&pushed(&at(2 - n % 2), name), json!({"metadata": identity})));
        }
    }
    json!({"apiVersion": "v1", "kind": "List", "items": items})
}

/// What `audit` prints of this dump with these flags.
pub fn audit_of(dump: &Value, flags: &[&str]) -> Ran {
    let home = tempfile::TempDir::new().unwrap();
    Ran::with_input(isolated(BINARY, home.path()).args(["audit", "-f", "-"]).args(flags), &dump.to_string())
}

/// A pull whose every text is markup.
pub fn with_markup() -> Value {
    let markup = r#""><img src=http://127.0.0.1:9/x onerror=document.title='run'></script></style><b>"#;
    let markers = json!({REPLICATE_FROM: format!("platform/{}", markup.replace('/', "|")), FROM_VERSION: markup});
    let mut copy = secret("team-a/db", json!({"annotations": markers, "uid": "1", "resourceVersion": "1"}));
    copy["metadata"]["name"] = format!("{markup}\u{202e}").into();
    copy["metadata"]["namespace"] = markup.into();
    json!({"apiVersion": "v1", "kind": "List", "items": [copy]})
}
