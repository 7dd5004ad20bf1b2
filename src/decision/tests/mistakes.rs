//! A mistake in a policy takes nothing away, and stops no other policy.

use serde_json::{Value, json};

use crate::{
    decision::{KnownPolicies, World},
    decode,
    object::{Catalog, Kind, names},
    policy::{self, Policy, profile},
    testing::*,
};

/// Every field of a policy, with a custom profile for its fields too.
fn working_spec() -> Value {
    let (_, profile) = profile::FILES.iter().find(|(name, _)| *name == "kubernetes-replicator").unwrap();
    let selector = json!({"matchLabels": {"env": "prod"}, "matchExpressions": [{"key": "a", "operator": "NotIn", "values": ["b"]}]});
    json!({
        "profile": "custom",
        "custom": serde_saphyr::from_str::<Value>(profile).unwrap(),
        "agent": {"name": "db", "users": [AGENT], "groups": ["copiers"], "serviceAccounts": ["tools/copier"]},
        "resources": ["secrets"],
        "namespaceSelector": selector,
        "objectSelector": selector,
        "mode": "debug",
        "observe": false,
        "backfill": true,
        "template": {"metadata": {"labels": {"tier": "gold"}, "annotations": {"note": "hello"}}},
        "propagate": {"labels": ["team"], "annotations": ["corp.example/*"]},
        "remove": {"labels": ["old"], "annotations": ["older"]},
        "finalizer": {
            "copies": true,
            "references": [{"from": "configmaps", "to": "secrets", "namePath": "spec.secret", "selector": selector}],
        },
    })
}

fn compiled(spec: &Value) -> Policy {
    let catalog = Catalog { kinds: vec![Kind::secret(), Kind::config_map()], ..Catalog::default() };
    let stored = json!({"metadata": {"name": "p0"}, "spec": spec, "status": {"agent": "db"}});
    policy::compile_as_stored(&decode::from_value(&stored).unwrap(), &catalog).activated()
}

fn in_production(object: Value) -> Value {
    merged(&object, json!({"metadata": {"labels": {"env": "prod"}}}))
}

/// Served by `spec` as `p0`, beside a sound policy for kapp.
fn replace_first_policy(world: &mut World, spec: &Value) {
    let mut policies = world.policies.to_vec();
    policies[0] = compiled(spec);
    world.set_policies(policies);
}

fn world_under(spec: &Value) -> World {
    let labels = json!({names::OPT_IN_LABEL: names::OPT_IN_VALUE});
    let objects = [
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "team", "labels": labels}}),
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "team", "name": "r"}, "spec": {"secret": "held"}}),
        annotated(&source(), json!({"corp.example/owner": "ops"})),
    ];
    let kapp = json!({"profile": "kapp", "agent": {"users": ["kapp"]}, "finalizer": {}});
    let mut world = world(&[working_spec(), kapp], &objects.map(in_production));
    replace_first_policy(&mut world, spec);
    world
}

fn dying(object: &Value) -> Value {
    merged(object, json!({"metadata": {"deletionTimestamp": copiers::CREATED}}))
}

/// A marked copy, and a Secret that a referrer holds, alive and being deleted.
fn marked_objects() -> [Value; 3] {
    let world = world_under(&working_spec());
    let held = repair(&world, &secret(json!({"namespace": "team", "name": "held"})));
    let all = [admit(&world, AGENT, &in_production(copy()), None), dying(&held), held];
    assert!(all.iter().all(|object| metadata_of(object).holders().eq(["db"])));
    all
}

fn pointers(value: &Value, at: &str) -> Vec<String> {
    let children: Vec<_> = match value {
        Value::Object(fields) => fields.iter().map(|(name, child)| (name.replace('/', "~1"), child)).collect(),
        Value::Array(items) => items.iter().enumerate().map(|(i, child)| (i.to_string(), child)).collect(),
        _ => Vec::new(),
    };
    let below = children.into_iter().flat_map(|(step, child)| pointers(child, &format!("{at}/{step}")));
    below.chain([at.to_owned()]).collect()
}

/// Each field in turn: missing, of another type, empty, with a typo, and with text that nothing accepts.
fn damaged_specs() -> Vec<Value> {
    let spec = working_spec();
    let mut all = Vec::new();
    for pointer in pointers(&spec, "").into_iter().filter(|pointer| !pointer.is_empty()) {
        let typo = spec.pointer(&pointer).and_then(Value::as_str).map(|text| json!(format!("{text}x")));
        let values = [json!(7), json!(""), json!([]), json!({}), json!("a..b \u{7f}")].into_iter().chain(typo);
        let replacements = values.map(|value| json!({"op": "replace", "path": pointer, "value": value}));
        let damage = replacements.chain([json!({"op": "remove", "path": pointer})]);
        all.extend(damage.map(|operation| apply(&spec, json!([operation]))));
    }
    all
}

#[test]
fn whichever_field_makes_a_policy_invalid_it_keeps_all_it_held_and_stops_no_other() {
    let marked = marked_objects();
    let version =
        secret(json!({"namespace": "team", "name": "v-ver-1", "annotations": {"kapp.k14s.io/versioned": ""}}));
    let mut world = world_under(&working_spec());
    let marked_version = admit(&world, "kapp", &version, None);
    let mut invalid = 0;
    for spec in damaged_specs() {
        replace_first_policy(&mut world, &spec);
        let Some(problem) = world.policies[0].problems.first() else { continue };
        invalid += 1;
        for object in &marked {
            assert_eq!(repair(&world, object), *object, "{problem}");
            assert_eq!(admit(&world, AGENT, object, Some(object)), *object, "{problem}");
        }
        assert_eq!(admit(&world, "kapp", &version, None), marked_version, "{problem}");
        assert_eq!(metadata_of(&repair(&world, &dying(&marked_version))).holders().count(), 0, "{problem}");
    }
    assert!(invalid > 500, "{invalid}");
}

#[test]
fn a_typo_holds_up_no_deletion_where_the_policy_only_holds_copies() {
    let [copy, ..] = marked_objects();
    let spec = merged(&working_spec(), json!({"resources": ["secrest"], "finalizer": {"references": null}}));
    let holders =
        [copy.clone(), dying(&copy)].map(|it| metadata_of(&repair(&world_under(&spec), &it)).holders().count());
    assert_eq!(holders, [1, 0]);
}

#[test]
fn a_missing_kind_of_referrer_is_a_removal_only_if_this_very_spec_was_served() {
    let is_mistaken = |reason: &str, observed: i64| {
        let status = json!({"conditions": [{"type": "Ready", "reason": reason, "observedGeneration": observed}]});
        let stored = json!({"metadata": {"name": "p", "generation": 2}, "spec": working_spec(), "status": status});
        let catalog = Catalog { kinds: vec![Kind::secret()], ..Catalog::default() };
        let mut stored: policy::crd::StoredPolicy = decode::from_value(&stored).unwrap();
        stored.spec = replicator(json!({"resources": ["secrets"], "finalizer": stored.spec["finalizer"]}));
        policy::compile_as_stored(&stored, &catalog).is_mistaken()
    };
    let cases = [("Serving", 2), ("MissingResource", 2), ("Serving", 1), ("Invalid", 2)];
    assert_eq!(cases.map(|(reason, observed)| is_mistaken(reason, observed)), [false, false, true, true]);
}

#[test]
fn without_our_crd_only_what_is_being_deleted_is_released() {
    let [copy, dying, held] = marked_objects();
    let world = World {
        policies: Vec::new().into(),
        known_policies: KnownPolicies::KindDeleted,
        ..world_under(&working_spec())
    };
    assert_eq!([repair(&world, &copy), repair(&world, &held)], [copy, held]);
    assert_eq!(metadata_of(&repair(&world, &dying)).holders().count(), 0);
}
