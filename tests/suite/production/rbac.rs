//! Kinds beyond the shipped rules, which are granted through the aggregated role.

use serde_json::{Value, json};

use super::{apply_manifests, manifests::helm_uninstall};
use crate::support::*;

const RBAC: &str = "rbac.authorization.k8s.io/v1";
const READ_AND_PATCH: [&str; 4] = ["get", "list", "watch", "patch"];

fn install() -> (Cluster, Installation) {
    let mut cluster = Cluster::bare(&[]);
    cluster.start_controllers();
    helm(&cluster, &["install", RELEASE, &chart(), "--create-namespace"]);
    let installation = Installation::start(&cluster, &cluster.address(), &[]);
    (cluster, installation)
}

fn grant_on_roles(cluster: &Cluster, verbs: &[&str]) {
    let role = merged(&object(RBAC, "ClusterRole", "more"), labels(json!({"kube-provenance.io/aggregate": "true"})));
    let rules = json!([{"apiGroups": ["rbac.authorization.k8s.io"], "resources": ["roles"], "verbs": verbs}]);
    cluster.admin.apply("test", &merged(&role, json!({"rules": rules})));
}

fn roles_policy() -> Value {
    policy("roles", replicator_spec(json!({"resources": ["roles"]})))
}

/// It grants what the server does not have, so the escalation check applies to the server's patches.
fn role(place: &str, metadata: Value) -> Value {
    let rules = json!([{"apiGroups": [""], "resources": ["pods"], "verbs": ["delete"]}]);
    merged(&object(RBAC, "Role", place), json!({"metadata": metadata, "rules": rules}))
}

#[test]
fn a_policy_names_the_rule_that_it_lacks_until_doctors_remedy_grants_it() {
    let (cluster, _installation) = install();
    let with_default_kinds = cluster.serve("replicator", replicator_spec(json!({})));
    let warning = ready_message(&with_default_kinds);
    assert!(warning.contains("not covering serviceaccounts: missing RBAC rule"), "{warning}");

    let roles = cluster.admin.create(&roles_policy());
    assert_eq!(
        ready_message(&cluster.await_unready(&roles)),
        r#"missing RBAC rule {apiGroups: ["rbac.authorization.k8s.io"], resources: [roles], verbs: [get, list, watch, patch]}"#
    );
    follow_doctors_remedy(&cluster);
    cluster.await_ready(&roles);
    cluster
        .admin
        .when(&with_default_kinds, "covering all its kinds", |now| !ready_message(now).contains("not covering"));
    assert!(cluster.cli(&["doctor"]).ok().contains("the ServiceAccount has what the policies need"));

    cluster.admin.delete(&object(RBAC, "RoleBinding", "kube-provenance/kube-provenance"));
    until("doctor to see a right of the server's own go", || {
        cluster.cli(&["doctor"]).out.contains("may not update leases")
    });
    assert!(doctors_remedy_for_rbac(&cluster).contains("apply them again"));
}

fn follow_doctors_remedy(cluster: &Cluster) {
    let mut shell = cluster.command("sh".as_ref(), "admin");
    let path = format!("{}:{}", tool("kubectl").parent().unwrap().display(), std::env::var("PATH").unwrap());
    Ran::of(shell.env("PATH", path).args(["-c", &doctors_remedy_for_rbac(cluster)])).ok();
}

#[test]
fn doctor_finds_the_marks_that_stay_when_a_role_goes_before_its_policy() {
    let (cluster, installation) = install();
    let admin = &cluster.admin;
    cluster.apply_init(&["--profile=kubernetes-replicator", &format!("--service-account={REPLICATOR}")]);
    let served = policy("kubernetes-replicator", json!({}));
    admin.when(&served, "covering them", |now| {
        ready(now)["status"] == "True" && !ready_message(now).contains("serviceaccounts")
    });
    installation.await_policy("kubernetes-replicator");
    let source = admin
        .create(&merged(&object("v1", "ServiceAccount", "platform/app"), annotations(json!({REPLICATE_TO: "team-a"}))));
    let copy = admin.when(&cluster.push(&source, "team-a"), "marked", is_recorded);

    admin.delete(&object(RBAC, "ClusterRole", "kube-provenance-for-kubernetes-replicator"));
    let server = format!("--as=system:serviceaccount:{RELEASE}:{RELEASE}");
    until("the right to go", || {
        cluster.run("kubectl", &["auth", "can-i", "patch", "serviceaccounts", "-A", &server]).code != 0
    });
    admin.delete(&served);
    assert!(cluster.cli(&["doctor"]).out.contains("may no longer patch serviceaccounts"));
    follow_doctors_remedy(&cluster);
    admin.when(&copy, "unmarked", |now| !has_marks(now));
}

fn doctors_remedy_for_rbac(cluster: &Cluster) -> String {
    let report = cluster.cli(&["doctor"]).out;
    let mut lines = report.lines().skip_while(|line| line.split_whitespace().nth(1) != Some("RBAC"));
    lines.nth(1).unwrap().trim().strip_prefix("to mend: ").unwrap().into()
}

#[test]
fn a_role_is_backfilled_and_unmarked_again_once_escalate_is_granted() {
    let (cluster, _installation) = install();
    let admin = &cluster.admin;
    let source = admin.create(&role("platform/pods", json!({"annotations": {REPLICATE_TO: "team-a"}})));
    let copy = admin.create(&pushed(&source, "team-a"));
    grant_on_roles(&cluster, &READ_AND_PATCH);
    let served = cluster.await_ready(&admin.create(&roles_policy()));
    assert!(ready_message(&served).contains("verbs: [escalate]"), "{served}");
    assert!(!is_recorded(&admin.get(&copy)));

    grant_on_roles(&cluster, &[READ_AND_PATCH.as_slice(), &["escalate"]].concat());
    admin.when(&copy, "backfilled", is_recorded);
    helm_uninstall(&cluster);
    assert!(!has_marks(&admin.get(&copy)));
}

/// A release must not share a patch with anything that the escalation check would refuse.
#[test]
fn a_role_is_released_without_escalate() {
    let (cluster, _installation) = install();
    let admin = &cluster.admin;
    // With no policy yet, admission does not strip these.
    let marks = json!({"finalizers": ["agent.kube-provenance.io/gone"], "labels": {"kube-provenance.io/stray": "x"}});
    let held = admin.create(&role("team-a/held", marks));
    admin.delete(&held);
    assert_eq!(label(&admin.get(&held), "kube-provenance.io/stray"), Some("x"));
    grant_on_roles(&cluster, &READ_AND_PATCH);
    admin.create(&roles_policy());
    admin.when_gone(&held);
}

#[test]
fn what_init_prints_for_secretgen_is_ready_and_doctor_warns_of_kinds_that_are_left_out() {
    let mut cluster = Cluster::bare(&[]);
    ["SecretImport", "SecretExport"]
        .iter()
        .for_each(|kind| cluster.define(&crd("secretgen.carvel.dev/v1alpha1", kind, "Namespaced")));
    cluster.start_controllers();
    apply_manifests(&cluster);
    let _installation = Installation::start(&cluster, &cluster.address(), &[]);
    for line in [
        "create deployment secretgen -n platform --image=secretgen-controller",
        "create clusterrolebinding secretgen --clusterrole=cluster-admin --serviceaccount=platform:default",
    ] {
        cluster.run("kubectl", &Vec::from_iter(line.split(' '))).ok();
    }
    cluster.apply_init(&[]);
    cluster.await_ready(&policy("secretgen", json!({})));

    cluster.serve("replicator", replicator_spec(json!({})));
    let report = cluster.cli(&["doctor"]).out;
    let warning = "the server may not use rolebindings, roles, serviceaccounts";
    assert!(report.lines().any(|line| line.starts_with("warn") && line.contains(warning)), "{report}");
}

#[test]
fn an_owner_policy_is_not_ready_until_the_role_that_init_prints_lets_it_mark_pods() {
    let (cluster, _installation) = install();
    cluster.define(&crd("example.org/v1", "Database", "Namespaced"));
    let reads_owners = json!([{"apiGroups": ["example.org"], "resources": ["databases"], "verbs": ["list", "watch"]}]);
    let role = merged(&object(RBAC, "ClusterRole", "more"), labels(json!({"kube-provenance.io/aggregate": "true"})));
    cluster.admin.create(&merged(&role, json!({"rules": reads_owners})));
    let spec =
        json!({"profile": "owner", "agent": {"users": ["operator"]}, "source": {"resource": "databases.example.org"}});
    let by_hand = cluster.admin.create(&policy("databases", spec));
    let lacks_only_pods =
        |now: &Value| ready_message(now).contains("[pods]") && !ready_message(now).contains("[databases]");
    let unready = cluster.admin.when(&by_hand, "lacking Pods", lacks_only_pods);
    assert!(ready(&unready)["status"] == "False" && ready_message(&unready).contains("init"), "{unready}");

    cluster.apply_init(&[]);
    cluster.await_ready(&by_hand);
}
