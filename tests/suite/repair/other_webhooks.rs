//! Another mutating webhook, which changes every object that it sees.

use serde_json::json;

use super::spec;
use crate::support::*;

const LAST_WRITE: &str = "example.org/last-write";

/// Registers a webhook that puts a new value into an annotation on every UPDATE of a Secret.
fn register_timestamper(cluster: &Cluster, name: &str) {
    let matching = json!({
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["secrets"]}],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "team-a"}},
    });
    let path = format!("/metadata/annotations/{}", LAST_WRITE.replace('/', "~1"));
    register_webhook(
        cluster,
        name,
        matching,
        move |request| json!([{"op": "add", "path": path, "value": request["uid"]}]),
    );
}

fn assert_backfill_lands_beside(webhook_name: &str) {
    let (cluster, _server) = Cluster::with_server(&[]);
    let admin = &cluster.admin;
    let source = cluster.admin.create(&pushing("platform/registry"));
    let copy = admin.create(&pushed(&source, "team-a"));
    register_timestamper(&cluster, webhook_name);
    until("the other webhook", || annotation(&admin.patch(&copy, json!({})), LAST_WRITE).is_some());

    cluster.serve("replicator", spec(json!({})));
    assert_eq!(origin(&admin.when(&copy, "backfilled", is_recorded)), "inferred Secret platform/registry");
}

#[test]
fn backfill_lands_after_a_webhook_that_changes_every_update() {
    assert_backfill_lands_beside("aaa");
}

#[test]
fn backfill_lands_before_a_webhook_that_changes_every_update() {
    assert_backfill_lands_beside("zzz");
}
