use serde_json::{Value, json};

use crate::{
    consumers::{
        Pick, Pointer,
        fields::{FIELDS, Fields},
        known::pointers,
    },
    policy::Selector,
};

/// As `secrets team/db`, with `*` for any namespace.
fn mentions(resource: &str, namespace: &str, body: Value) -> Vec<String> {
    let describe = |Pointer { resource, namespace, pick, .. }| {
        let Pick::Name(name) = pick else { panic!("{pick:?}") };
        format!("{resource} {}/{name}", namespace.as_deref().unwrap_or("*"))
    };
    pointers(resource, namespace, &body).into_iter().map(describe).collect()
}

#[test]
fn the_list_of_fields_parses() {
    serde_saphyr::from_str::<Fields>(include_str!("../fields.yaml")).unwrap();
    assert!(FIELDS.labels.values().flatten().all(|text| text.parse::<Selector>().is_ok()));
}

#[test]
fn an_idle_cron_job_refers_through_its_init_container() {
    let spec = json!({"jobTemplate": {"spec": {"template": {"spec": {"initContainers": [{"envFrom": [{"secretRef": {"name": "db"}}]}]}}}}});
    let found = pointers("cronjobs.batch", "team", &json!({"spec": spec}));
    assert_eq!(found[0].via, "spec.jobTemplate.spec.template.spec.initContainers[*].envFrom[*].secretRef.name");
}

#[test]
fn a_projected_volume_refers_to_both_kinds() {
    let sources = json!([{"secret": {"name": "a"}}, {"configMap": {"name": "b"}}]);
    let pod = json!({"spec": {"volumes": [{"projected": {"sources": sources}}]}});
    assert_eq!(mentions("pods", "team", pod), ["secrets team/a", "configmaps team/b"]);
}

#[test]
fn a_gateways_reference_gives_its_kind_and_namespace() {
    let references = json!([
        {"name": "a"},
        {"name": "b", "namespace": "other", "kind": "ConfigMap", "group": ""},
        {"name": "c", "kind": "Secret", "group": "example.org"},
    ]);
    let gateway = json!({"spec": {"listeners": [{"tls": {"certificateRefs": references}}]}});
    assert_eq!(
        mentions("gateways.gateway.networking.k8s.io", "team", gateway),
        ["secrets team/a", "secrets team/a-cacert", "configmaps other/b", "configmaps other/b-cacert"]
    );
}

#[test]
fn an_annotation_may_give_a_namespace_before_the_name() {
    let ingress = json!({"metadata": {"annotations": {"nginx.ingress.kubernetes.io/auth-secret": "other/users"}}});
    assert_eq!(mentions("ingresses.networking.k8s.io", "team", ingress), ["secrets other/users"]);
}

#[test]
fn a_reference_that_leaves_the_namespace_open_may_mean_any() {
    let parameters = json!({
        "csi.storage.k8s.io/node-stage-secret-name": "key",
        "csi.storage.k8s.io/node-stage-secret-namespace": "${pvc.namespace}",
    });
    assert_eq!(mentions("storageclasses.storage.k8s.io", "", json!({"parameters": parameters})), ["secrets */key"]);
    let volume = json!({"spec": {"rbd": {"secretRef": {"name": "key"}}}});
    assert_eq!(mentions("persistentvolumes", "", volume), ["secrets */key"]);
    let istio = json!({"spec": {"servers": [{"tls": {"credentialNames": ["key"]}}]}});
    assert_eq!(mentions("gateways.networking.istio.io", "team", istio), ["secrets */key", "secrets */key-cacert"]);
}

#[test]
fn a_roles_names_are_of_the_kinds_in_its_rule() {
    let rules = json!([{"resources": ["pods", "secrets"], "resourceNames": ["a"]}, {"resources": ["pods"], "resourceNames": ["b"]}]);
    assert_eq!(mentions("roles.rbac.authorization.k8s.io", "team", json!({"rules": rules})), ["secrets team/a"]);
}

#[test]
fn an_inventory_gives_the_kind_of_each_entry() {
    let ids = ["a_b__ConfigMap", "a_c_apps_Deployment", "a_d_example.org_Secret", "_e__Namespace"];
    let body = json!({"status": {"inventory": {"entries": ids.map(|id| json!({"id": id}))}}});
    assert_eq!(mentions("kustomizations.kustomize.toolkit.fluxcd.io", "flux", body), ["configmaps a/b"]);
}
