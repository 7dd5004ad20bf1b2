//! Kyverno's two ways to clone. Its admission controller runs too, since it starts every sync.

use serde_json::{Value, json};

use crate::{
    by_version::SECRETS,
    kyverno_programs::{programs, right_to_secrets},
    lab::Lab,
    life_cycle::{BOTH, Copier, Way, Wish},
    support::*,
};

/// A namespace with the label is the trigger.
fn triggers(wish: &Wish) -> Vec<Value> {
    BOTH.map(|name| {
        merged(&namespace(name), labels(json!({"clones": wish.namespaces.contains(&name).then_some("wanted")})))
    })
    .into()
}

/// With `generateExisting`, Kyverno 1.16 races itself and deletes what it has just made. So the policy is
/// put in force before its triggers come.
fn generating_policy(lab: &Lab, wish: &Wish) -> Vec<Value> {
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE", "UPDATE"], "resources": ["limitranges"]});
    let spec = json!({
        "evaluation": {"synchronize": {"enabled": true}},
        "matchConstraints": {"resourceRules": [rule]},
        "variables": [{"name": "source", "expression": "resource.Get('v1', 'secrets', 'platform', 'generated')"}],
        "generate": [{"expression": "generator.Apply(object.metadata.namespace, [variables.source])"}],
    });
    let policy = merged(&object("policies.kyverno.io/v1alpha1", "GeneratingPolicy", "generate"), json!({"spec": spec}));
    let source = wish.secret("generated", json!({}));
    lab.apply(&source);
    if lab.cluster.admin.find(&policy).is_none() {
        lab.apply(&policy);
        await_in_force(lab);
    }
    let mut objects = vec![source];
    // Kyverno's workers share the labels that they put on a clone, so triggers come one at a time.
    for namespace in wish.namespaces {
        let trigger = object("v1", "LimitRange", &format!("{namespace}/trigger"));
        if lab.cluster.admin.find(&trigger).is_none() {
            lab.cluster.admin.create(&trigger);
            lab.cluster.admin.when(&object("v1", "Secret", &format!("{namespace}/generated")), "made", |_| true);
        }
        objects.push(trigger);
    }
    objects
}

/// Kyverno misses a trigger until its webhook is up and knows the policy, and nothing else shows when that is.
fn await_in_force(lab: &Lab) {
    let admin = &lab.cluster.admin;
    let trigger = object("v1", "LimitRange", "elsewhere/probe");
    let clone = object("v1", "Secret", "elsewhere/generated");
    until("Kyverno to answer a trigger", || {
        lab.apply(&trigger);
        let is_answered = (0..30).any(|_| {
            std::thread::sleep(std::time::Duration::from_millis(100));
            admin.find(&clone).is_some()
        });
        admin.delete(&trigger);
        is_answered
    });
    admin.when_gone(&clone);
}

#[test]
fn kyverno() {
    let by_cluster_policy = Way::secret(
        "cloned",
        |_| vec!["Secret NS/cloned <- Secret platform/original witnessed current"],
        |_, wish| {
            let generate = json!({
                "apiVersion": "v1", "kind": "Secret", "name": "cloned", "namespace": "{{request.object.metadata.name}}",
                "synchronize": true, "generateExisting": true, "clone": {"namespace": "platform", "name": "original"},
            });
            let trigger = json!({"kinds": ["Namespace"], "selector": {"matchLabels": {"clones": "wanted"}}});
            let rule = json!({"name": "clone", "match": {"any": [{"resources": trigger}]}, "generate": generate});
            let policy = merged(&object("kyverno.io/v1", "ClusterPolicy", "clone"), json!({"spec": {"rules": [rule]}}));
            [vec![wish.secret("original", json!({}))], triggers(wish), vec![policy]].concat()
        },
    );
    let by_generating_policy = Way::secret(
        "generated",
        |_| vec!["Secret NS/generated <- Secret platform/generated witnessed current"],
        generating_policy,
    );
    let [background, admission] = programs();
    let mut copier = Copier::new(
        "kyverno",
        background,
        SECRETS,
        vec![Way { deleted: Some("orphaned"), ..by_cluster_policy }, by_generating_policy],
    );
    copier.programs.push(admission);
    copier.setup = |_| vec![right_to_secrets()];
    copier.live();
}

/// Kyverno deletes the clone and makes it again. Under a finalizer it does not, so the profile refuses one.
#[test]
fn without_a_finalizer_a_changed_trigger_gets_a_new_marked_clone() {
    let mut lab = Lab::start(&programs());
    lab.apply(&right_to_secrets());
    programs().iter().for_each(|program| drop(lab.run(program)));
    lab.cluster.serve("kyverno", lab.init()[0]["spec"].clone());
    let objects = generating_policy(&lab, &Wish { value: "value", namespaces: &BOTH[..1], edition: "one" });
    let trigger = objects.last().unwrap();
    let first = lab.cluster.admin.when(&object("v1", "Secret", "team-a/generated"), "made", is_recorded);
    lab.cluster.admin.patch(trigger, labels(json!({"edition": "two"})));
    lab.cluster.admin.when(&first, "made again", |now| is_recorded(now) && uid(now) != uid(&first));
}
