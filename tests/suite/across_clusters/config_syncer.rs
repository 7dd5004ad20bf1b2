//! config-syncer, whose markers have the source's uid and version, and perhaps a name for its cluster.

use serde_json::{Value, json};

use super::{Pair, current};
use crate::support::*;

const SYNC_CONTEXTS: &str = "kubed.appscode.com/sync-contexts";

fn syncing() -> Value {
    secret("shop/db", json!({"annotations": {SYNC_CONTEXTS: "edge"}}))
}

/// The Secret `shop/db`, synced to `team-a` by an operator with this `--cluster-name`.
fn synced(cluster_name: &str) -> (Pair, Value) {
    let (pair, agent) = Pair::serving("config-syncer", json!({}));
    let source = pair.sources.admin.create(&syncing());
    let origin = json!({"namespace": "shop", "name": "db", "uid": uid(&source), "resourceVersion": version(&source)});
    let markers = json!({"labels": {"kubed.appscode.com/origin.cluster": cluster_name}, "annotations": {"kubed.appscode.com/origin": origin.to_string()}});
    agent.create(&secret("team-a/db", markers));
    (pair, source)
}

#[test]
fn audit_follows_the_source_as_it_moves_on_goes_and_returns() {
    let (pair, source) = synced("hub");
    let remote = "--remote hub=sources";
    assert_eq!(pair.audit(remote), current());
    pair.sources.admin.patch(&source, new_data());
    assert_eq!(pair.audit(remote), json!([["stale"], ["SourceChanged"]]));
    pair.sources.admin.delete(&source);
    assert_eq!(pair.audit(remote), json!([["orphaned"], ["SourceGone"]]));
    pair.sources.admin.create(&syncing());
    assert_eq!(pair.audit(remote), json!([["recreated"], ["SourceRecreated"]]));
}

#[test]
fn a_source_that_names_no_other_cluster_any_more_leaves_its_copy_untargeted() {
    let (pair, source) = synced("hub");
    pair.sources.admin.patch(&source, annotations(json!({SYNC_CONTEXTS: null})));
    assert_eq!(pair.audit("--remote hub=sources")[0][0], "untargeted");
}

#[test]
fn without_a_cluster_name_the_source_is_found_by_uid_and_never_called_gone() {
    let (pair, source) = synced("");
    let remote = "--remote any=sources";
    assert_eq!(pair.links(&format!("trace secret/db -n team-a {remote}"))[0]["source"]["cluster"], "any");
    pair.sources.admin.delete(&source);
    pair.sources.admin.create(&secret("shop/db", json!({})));
    assert_eq!(pair.audit(remote)[0], json!(["unresolved"]));
}

#[test]
fn a_local_namesake_is_not_taken_for_the_source() {
    let (pair, source) = synced("hub");
    pair.copies.namespaces(&["shop"]);
    pair.copies.admin.create(&secret("shop/db", json!({"annotations": {"kubed.appscode.com/sync": ""}})));
    assert_eq!(
        pair.links("trace secret/db -n team-a --remote hub=sources")[0]["source"]["uid"],
        source["metadata"]["uid"]
    );
    let of_namesake = pair.links("copies secret/db -n shop --remote hub=sources");
    assert!(of_namesake.iter().all(|link| link["states"] == json!(["missing"])), "{of_namesake:?}");
}

#[test]
fn trace_goes_on_in_the_other_cluster() {
    let (pair, source) = synced("hub");
    let original =
        pair.sources.admin.create(&merged(&pushing("default/db"), annotations(json!({REPLICATE_TO: "shop"}))));
    pair.sources.admin.patch(&source, annotations(replicator_markers(&original)));
    let links = pair.links("trace secret/db -n team-a --remote hub=sources");
    let hop = |link: &Value| json!([link["object"]["cluster"], link["source"]["cluster"], link["source"]["namespace"]]);
    assert_eq!(Vec::from_iter(links.iter().map(hop)), [json!([null, "hub", "shop"]), json!(["hub", "hub", "default"])]);
}

#[test]
fn copies_finds_a_copy_by_uid_and_still_offers_it_once_the_source_is_gone() {
    let (pair, source) = synced("hub");
    let copies = "copies secret/db -n shop --context sources --remote edge=copies";
    let link = pair.links(copies).remove(0);
    assert_eq!(
        json!([link["object"]["cluster"], link["source"]["cluster"], link["states"]]),
        json!(["edge", null, ["current"]])
    );
    pair.sources.admin.delete(&source);
    assert_eq!(pair.links(copies)[0]["possibleSources"][0]["name"], "db");
}

#[test]
fn copies_warns_of_a_cluster_that_it_cannot_read() {
    let (mut pair, _) = synced("hub");
    let warning = "the list may be incomplete: in cluster hub";
    assert!(pair.cli("copies secret/db -n team-a --remote hub=tenant").err.contains(warning));
    pair.sources.stop_apiserver();
    assert!(pair.cli("copies secret/db -n team-a --remote hub=sources").err.contains(warning));
}

#[test]
fn a_saved_copy_under_another_name_is_not_called_orphaned() {
    let (pair, source) = synced("hub");
    let copy = pair.copies.admin.get(&secret("team-a/db", json!({})));
    let markers = json!({"labels": copy["metadata"]["labels"], "annotations": copy["metadata"]["annotations"]});
    pair.copies.admin.create(&secret("team-b/my-backup", markers));
    pair.sources.admin.delete(&source);
    assert_eq!(pair.links("audit -n team-b --remote hub=sources")[0]["states"], json!(["unmarked", "unresolved"]));
}
