//! What `init` plans for a cluster, by its flags and by what is stored there.

use serde_json::{Value, json};

use super::{
    Choices, Note, Setting,
    gather::{Findings, Tool},
    plan::{Plan, plan},
};
use crate::{
    inventory::operator::Operator,
    object::{Catalog, Kind, Schema},
    testing::{merged, policy},
};

const REPLICATOR: &str = "kubernetes-replicator";
const REPLICATORS_KEYS: &str = "replicator.v1.mittwald.de/*";

fn databases() -> Kind {
    Kind::guessed("example.org/v1", "Database", true)
}

fn catalog() -> Catalog {
    let of_group = |api_version: &str, kinds: &[&str]| {
        Vec::from_iter(kinds.iter().map(|kind| Kind::guessed(api_version, kind, true)))
    };
    let kinds = [
        of_group("v1", &["Secret", "ConfigMap", "ServiceAccount", "Service", "Pod"]),
        of_group("apps/v1", &["Deployment", "ReplicaSet", "StatefulSet", "DaemonSet"]),
        of_group("batch/v1", &["Job", "CronJob"]),
        of_group("policy/v1", &["PodDisruptionBudget"]),
        of_group("rbac.authorization.k8s.io/v1", &["Role", "RoleBinding"]),
        of_group("external-secrets.io/v1", &["ExternalSecret"]),
        vec![databases()],
    ];
    Catalog { kinds: kinds.concat(), ..Catalog::default() }
}

fn running(profile: &str) -> Tool {
    Tool { profile: profile.into(), accounts: vec![format!("tools/{profile}")], ..Tool::default() }
}

fn survey(profiles: &[&str], policies: &[Value]) -> Findings {
    let tools = profiles.iter().map(|profile| running(profile)).collect();
    Findings { catalog: catalog(), tools, is_survey: true, policies: policies.to_vec(), ..Findings::default() }
}

fn only(tool: Tool, policies: &[Value]) -> Findings {
    Findings { tools: vec![tool], is_survey: false, ..survey(&[], policies) }
}

fn flags(settings: &[Setting]) -> Choices {
    Choices { accounts: Vec::new(), settings: settings.to_vec() }
}

fn as_account(account: &str) -> Choices {
    Choices { accounts: vec![account.into()], settings: Vec::new() }
}

fn stored_replicator(name: &str, more: Value) -> Value {
    let spec = json!({"profile": REPLICATOR, "agent": {"serviceAccounts": ["tools/kubernetes-replicator"]}});
    policy(name, &merged(&spec, more))
}

fn specs(plan: &Plan) -> Vec<&Value> {
    plan.policies.iter().map(|policy| &policy["spec"]).collect()
}

#[track_caller]
fn assert_says(plan: &Plan, words: &str) {
    let says = |(Note::Found(text) | Note::Info(text) | Note::Warning(text)): &Note| text.contains(words);
    assert!(plan.notes.iter().any(says), "{words}: {:?}", plan.notes);
}

fn error_of(choices: &Choices, findings: &Findings) -> String {
    plan(choices, findings).err().expect("an error").to_string()
}

#[test]
fn without_flags_a_stored_policy_is_printed_as_it_is_under_its_own_name() {
    let chosen = json!({"mode": "debug", "observe": true, "namespaceSelector": {"matchLabels": {"a": "b"}}});
    let stored = merged(&stored_replicator("mine", chosen), json!({"metadata": {"labels": {"team": "platform"}}}));
    let plan = plan(&Choices::default(), &survey(&[REPLICATOR], std::slice::from_ref(&stored))).unwrap();
    assert_eq!(specs(&plan), [&stored["spec"]]);
    assert_eq!(plan.policies[0]["metadata"], json!({"name": "mine", "labels": {"team": "platform"}}));
    assert_eq!(plan.roles, [Value::Null; 0]);
    assert_says(&plan, "--observe=false");
}

#[test]
fn a_flag_changes_its_own_field_in_every_policy_of_the_tool() {
    let stored = ["a", "b"].map(|name| stored_replicator(name, json!({"mode": "debug", "finalizer": {}})));
    let plan = plan(&flags(&[Setting::Set("mode", "private".into())]), &survey(&[REPLICATOR], &stored)).unwrap();
    assert_eq!(specs(&plan), [&merged(&stored[0]["spec"], json!({"mode": "private"})); 2]);
    assert_says(&plan, "policy b exists, and will have mode: private");
}

#[test]
fn keys_add_up_and_a_final_dash_takes_one_out() {
    let stored = [stored_replicator("mine", json!({"propagate": {"labels": ["a", "b"]}}))];
    let settings = ["b", "c", "a-", "z-"].map(|key| Setting::of_list("propagate.labels", key));
    let plan = plan(&flags(&settings), &survey(&[REPLICATOR], &stored)).unwrap();
    assert_eq!(specs(&plan)[0]["propagate"], json!({"labels": ["b", "c"]}));
    assert_says(&plan, "already has no z in propagate.labels");
}

#[test]
fn a_key_goes_only_to_the_policies_that_can_have_it() {
    let choices = flags(&[Setting::of_list("propagate.annotations", REPLICATORS_KEYS)]);
    let plan = plan(&choices, &survey(&[REPLICATOR, "external-secrets"], &[])).unwrap();
    let propagated = Vec::from_iter(specs(&plan).iter().map(|spec| &spec["propagate"]["annotations"]));
    assert_eq!(propagated, [&Value::Null, &json!([REPLICATORS_KEYS])]);
    assert_says(&plan, "policy kubernetes-replicator cannot have");
}

#[test]
fn a_key_that_no_policy_can_have_is_an_error() {
    let choices = flags(&[Setting::of_list("propagate.annotations", REPLICATORS_KEYS)]);
    assert!(error_of(&choices, &survey(&[REPLICATOR], &[])).contains("can match nothing"));
}

#[test]
fn an_account_that_a_stored_policy_lacks_is_added_only_when_it_is_named() {
    let stored = [stored_replicator("mine", json!({"agent": {"serviceAccounts": ["old/copier"]}}))];
    let unasked = plan(&Choices::default(), &survey(&[REPLICATOR], &stored)).unwrap();
    assert_eq!(specs(&unasked), [&stored[0]["spec"]]);
    assert_says(&unasked, "--service-account tools/kubernetes-replicator");
    let asked = plan(&as_account("new/copier"), &only(running(REPLICATOR), &stored)).unwrap();
    assert_eq!(specs(&asked)[0]["agent"]["serviceAccounts"], json!(["old/copier", "new/copier"]));
}

#[test]
fn a_new_account_is_not_given_to_several_agents() {
    let stored = ["a", "b"].map(|name| stored_replicator(name, json!({})));
    assert!(error_of(&as_account("new/copier"), &only(running(REPLICATOR), &stored)).contains("policies a, b"));
}

#[test]
fn another_tools_policy_of_the_same_name_is_not_overwritten() {
    let taken = [stored_replicator("external-secrets", json!({}))];
    let plan = plan(&Choices::default(), &survey(&["external-secrets"], &taken)).unwrap();
    assert_eq!(plan.policies, [Value::Null; 0]);
    assert_says(&plan, "is for another tool");
}

fn with_a_trimmed_role(more: Value) -> Findings {
    let rule = json!({"apiGroups": [""], "resources": ["serviceaccounts", "pods"], "verbs": ["list", "watch"]});
    let metadata = json!({"name": "kube-provenance-for-mine", "labels": {"kube-provenance.io/aggregate": "false"}});
    let role = json!({"metadata": metadata, "rules": [rule]});
    Findings { roles: vec![role], ..survey(&[REPLICATOR], &[stored_replicator("mine", more)]) }
}

#[test]
fn a_stored_role_stays_as_it_is_while_no_flag_calls_for_more() {
    let findings = with_a_trimmed_role(json!({}));
    let plan = plan(&flags(&[Setting::Set("mode", "debug".into())]), &findings).unwrap();
    assert_eq!(
        ["metadata", "rules"].map(|it| &plan.roles[0][it]),
        ["metadata", "rules"].map(|it| &findings.roles[0][it])
    );
}

#[test]
fn a_stored_role_gets_what_a_flag_calls_for_and_that_is_said() {
    let findings = with_a_trimmed_role(json!({"observe": true}));
    let plan = plan(&flags(&[Setting::Set("observe", false.into())]), &findings).unwrap();
    let lacking =
        json!({"apiGroups": [""], "resources": ["serviceaccounts"], "verbs": ["get", "list", "watch", "patch"]});
    assert_eq!(plan.roles[0]["rules"], json!([findings.roles[0]["rules"][0], lacking]));
    assert_says(&plan, "will grant what policy mine needs on serviceaccounts");
}

#[test]
fn an_account_that_may_be_a_tenants_does_not_begin_marking_with_the_others() {
    let mut findings = survey(&[REPLICATOR], &[]);
    findings.tools.push(Tool {
        profile: "reflector".into(),
        untrusted_accounts: vec!["evil/default".into()],
        ..Tool::default()
    });
    let plan = plan(&flags(&[Setting::Set("observe", false.into())]), &findings).unwrap();
    assert_eq!(Vec::from_iter(specs(&plan).iter().map(|spec| &spec["observe"])), [false, true]);
    assert_says(&plan, "--observe=false --profile reflector --service-account evil/default");
}

#[test]
fn naming_kapps_account_ends_the_trust_in_everyone() {
    let stored = [policy("kapp", &json!({"profile": "kapp", "agent": {"groups": ["system:authenticated"]}}))];
    let plan = plan(&as_account("ci/deployer"), &Findings { policies: stored.into(), ..not_found("kapp") }).unwrap();
    assert_eq!(specs(&plan)[0]["agent"], json!({"groups": [], "serviceAccounts": ["ci/deployer"]}));
}

#[test]
fn one_more_kind_does_not_drop_the_roles_that_are_being_marked() {
    let status = json!({"conditions": [{"type": "Ready", "status": "True"}], "warnings": [{"uncovered": "rolebindings.rbac.authorization.k8s.io"}]});
    let stored = [merged(&stored_replicator("mine", json!({})), json!({"status": status}))];
    let plan = plan(&flags(&[Setting::of_list("resources", "Service")]), &only(running(REPLICATOR), &stored)).unwrap();
    let expected = ["configmaps", "roles.rbac.authorization.k8s.io", "secrets", "serviceaccounts", "services"];
    assert_eq!(specs(&plan)[0]["resources"], json!(expected));
}

fn not_found(profile: &str) -> Findings {
    only(Tool { profile: profile.into(), ..Tool::default() }, &[])
}

#[test]
fn kapp_needs_no_account_and_its_price_is_named() {
    let plan = plan(&Choices::default(), &not_found("kapp")).unwrap();
    let expected =
        json!({"profile": "kapp", "mode": "private", "backfill": true, "agent": {"groups": ["system:authenticated"]}});
    assert_eq!(specs(&plan), [&expected]);
    assert_says(&plan, "one more version");
}

#[test]
fn any_other_tool_that_has_no_workload_needs_an_account() {
    assert!(error_of(&Choices::default(), &not_found(REPLICATOR)).contains("--service-account"));
    assert_eq!(plan(&as_account("tools/copier"), &not_found(REPLICATOR)).unwrap().policies.len(), 1);
}

fn operator(spec_fields: Value, creatable: &[&str], seen: &[&str]) -> Findings {
    let root = json!({"properties": {"spec": {"type": "object", "properties": spec_fields}}});
    let operator = Operator {
        kind: databases(),
        schema: Some(Schema { root, document: Value::Null }),
        creatable: creatable.iter().copied().map(Into::into).collect(),
        seen: seen.iter().copied().map(Into::into).collect(),
        ..Operator::default()
    };
    only(Tool { profile: "owner".into(), operator: Some(operator), ..Tool::default() }, &[])
}

fn metadata_schema() -> Value {
    json!({"type": "object", "properties": {"labels": {"type": "object"}}})
}

#[test]
fn an_operators_kinds_are_those_seen_and_the_usual_ones_that_it_may_create_down_to_the_pods() {
    let (budgets, roles) = ("poddisruptionbudgets.policy", "roles.rbac.authorization.k8s.io");
    let creatable = ["cronjobs.batch", "deployments.apps", "externalsecrets.external-secrets.io", budgets, roles];
    let plan = plan(&as_account("db/operator"), &operator(json!({}), &creatable, &[budgets, roles])).unwrap();
    let expected = ["cronjobs.batch", "deployments.apps", "jobs.batch", budgets, "pods", "replicasets.apps"];
    assert_eq!(specs(&plan)[0]["resources"], json!(expected));
    assert_says(&plan, "rbac.replicatedRoles");
}

#[test]
fn an_account_that_may_create_no_child_is_an_error() {
    let findings = operator(json!({}), &[], &["statefulsets.apps", "pods"]);
    assert!(error_of(&as_account("db/default"), &findings).contains("db/default may create nothing"));
}

#[test]
fn a_template_for_all_children_goes_before_one_for_pods() {
    let fields = json!({"podMetadata": metadata_schema(), "inheritedMetadata": metadata_schema()});
    let plan = plan(&as_account("db/operator"), &operator(fields, &["pods"], &[])).unwrap();
    assert_eq!(specs(&plan)[0]["source"]["templatePath"], "spec.inheritedMetadata");
}

#[test]
fn the_metadata_of_one_child_is_offered_and_not_chosen() {
    let plan =
        plan(&as_account("db/operator"), &operator(json!({"ingress": metadata_schema()}), &["pods"], &[])).unwrap();
    assert_eq!(specs(&plan)[0]["source"], json!({"resource": "databases.example.org"}));
    assert_says(&plan, "--template-path can name: spec.ingress");
    assert_says(&plan, "--propagate-label");
}

#[test]
fn a_template_path_that_the_schema_lacks_is_an_error() {
    let choices = Choices {
        settings: vec![Setting::Set("source.templatePath", "spec.typo".into())],
        ..as_account("db/operator")
    };
    assert!(error_of(&choices, &operator(json!({}), &["pods"], &[])).contains("lacks spec.typo"));
}

/// The replicator's own workload has these arguments, and a tenant's runs the image with others.
fn replicator_with(args: &[&str], policies: &[Value]) -> Plan {
    let containers = vec![
        (format!("tools/{REPLICATOR}"), json!({"args": args})),
        ("team/default".into(), json!({"args": ["--exclude-namespaces=.*"]})),
    ];
    plan(&flags(&[]), &only(Tool { containers, ..running(REPLICATOR) }, policies)).unwrap()
}

#[test]
fn a_policy_follows_the_namespaces_that_its_own_copier_leaves_out() {
    let stored = [stored_replicator("old", json!({"agent": {"excludeNamespaces": ["a"]}}))];
    for policies in [&[][..], &stored] {
        let plan = replicator_with(&["--exclude-namespaces=^kube-,b"], policies);
        assert_eq!(specs(&plan)[0]["agent"]["excludeNamespaces"], json!(["^kube-", "b"]));
    }
}

#[test]
fn a_stored_list_of_namespaces_that_the_copier_lacks_stays_and_gets_a_warning() {
    let stored = stored_replicator("old", json!({"agent": {"excludeNamespaces": ["a"]}}));
    let plan = replicator_with(&[], std::slice::from_ref(&stored));
    assert_eq!(specs(&plan), [&stored["spec"]]);
    assert_says(&plan, "the copier runs without such a limit");
}

#[test]
fn a_list_of_namespaces_that_cannot_be_read_is_left_out_with_a_warning() {
    for (flag, warning) in
        [("--exclude-namespaces=(", "no regular expression"), ("--exclude-namespaces=$(A)", "by hand")]
    {
        let plan = replicator_with(&[flag], &[]);
        assert_eq!(specs(&plan)[0]["agent"]["excludeNamespaces"], Value::Null);
        assert_says(&plan, warning);
    }
}
