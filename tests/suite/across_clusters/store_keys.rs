//! One key in a store feeds Secrets in several clusters.

use serde_json::{Value, json};

use super::Pair;
use crate::support::*;

const ESO: &str = "external-secrets.io/v1";

fn reading_the_key(place: &str) -> Value {
    let spec =
        json!({"secretStoreRef": {"name": "vault"}, "data": [{"secretKey": "a", "remoteRef": {"key": "prod/db"}}]});
    merged(&object(ESO, "ExternalSecret", place), json!({"spec": spec}))
}

fn pair() -> Pair {
    let (pair, _) = Pair::serving("external-secrets", json!({}));
    for kind in ["ExternalSecret", "PushSecret"] {
        pair.sources.define(&crd(ESO, kind, "Namespaced"));
    }
    for (cluster, place) in [(&*pair.copies, "team-a/db"), (&pair.sources, "shop/db")] {
        let owner = cluster.admin.create(&reading_the_key(place));
        cluster.admin.create(&secret(place, owned_by(&owner)));
    }
    pair
}

fn objects(links: &[Value]) -> Vec<String> {
    let name = |of: &Value| format!("{} {} {}", of["kind"], of["namespace"], of["cluster"]);
    links.iter().map(|link| name(&link["object"]).replace('"', "")).collect()
}

#[test]
fn a_key_is_followed_into_each_named_cluster() {
    let links = pair().links("copies --store-key prod/db --remote edge=sources");
    assert_eq!(
        objects(&links),
        ["ExternalSecret team-a null", "Secret team-a null", "ExternalSecret shop edge", "Secret shop edge"]
    );
}

#[test]
fn a_key_is_not_done_while_a_named_cluster_cannot_be_read() {
    let ran = pair().cli("copies --store-key prod/db --remote edge=tenant --wait --timeout 0s");
    assert!(ran.code == 1 && ran.err.contains("in cluster edge"), "{ran:#?}");
}

#[test]
fn a_pushed_secret_may_reach_a_reader_of_its_key_in_another_cluster() {
    let pair = pair();
    pair.sources.admin.create(&secret("shop/origin", json!({})));
    let spec = json!({
        "secretStoreRefs": [{"name": "vault"}],
        "selector": {"secret": {"name": "origin"}},
        "data": [{"match": {"remoteRef": {"remoteKey": "prod/db"}}}],
    });
    pair.sources.admin.create(&merged(&object(ESO, "PushSecret", "shop/origin"), json!({"spec": spec})));
    let links = pair.links("copies secret/origin -n shop --context sources --remote edge=copies");
    let abroad = links.iter().find(|link| link["object"]["cluster"] == "edge").unwrap();
    assert_eq!((links.len(), &abroad["source"]), (5, &Value::Null));
    assert_eq!(abroad["possibleSources"][0], links[0]["object"]);
}

#[test]
fn a_holder_in_a_named_cluster_is_found_and_its_command_has_that_context() {
    let pair = pair();
    pair.copies.admin.create(&secret_holding("platform/token", "a", "leaked-token"));
    pair.sources.admin.create(&secret_holding("shop/mine", "b", "leaked-token"));
    let holders = pair.cli("find secret/token -n platform --remote edge=sources -o json").json();
    let first = &holders["items"][0];
    assert_eq!(
        json!([first["object"]["cluster"], first["command"]]),
        json!(["edge", "kubectl edit secret/mine -n shop --context=sources"])
    );
}

#[test]
fn a_pod_in_a_named_cluster_holds_the_revoking_of_a_key_up() {
    let pair = pair();
    let pod =
        pair.sources.admin.create(&merged(&object("v1", "Pod", "shop/app"), json!({"spec": pod_spec_using("db")})));
    pair.sources.run_pod(&pod, "2020-01-01T00:00:00Z");
    let ran = pair.cli("rollout status --store-key prod/db --remote edge=sources --timeout 0s");
    assert!(ran.code == 1 && ran.out.contains("Pod shop/app in cluster edge may have the old value"), "{ran:#?}");
}
