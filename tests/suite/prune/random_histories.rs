//! Copiers and tenants write the same names in a seeded order, and then the sources go. Whatever holds
//! something that a tenant wrote must outlive `prune`. The copiers are modelled; the field managers are real.

use std::collections::BTreeSet;

use k8s_openapi::{ByteString, jiff::Timestamp};
use serde_json::{Value, json};

use crate::support::*;

const HISTORIES: u64 = 150;
const TENANTS: &str = "of-a-tenant";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Tool {
    Push,
    Pull,
    Kyverno,
    Flux,
}

#[derive(Clone, Copy, Debug)]
enum Step {
    Copy,
    Rotate,
    /// The tenant's steps, from here on.
    Create,
    Edit,
    AddKey,
    Annotate,
    Apply,
    SaveUnderOtherName,
    DeleteAndRestoreEdited,
    ClearManagedFields,
}

struct History<'a> {
    cluster: &'a Cluster,
    tool: Tool,
    source: Value,
    copy: Value,
    steps: Vec<Step>,
}

impl History<'_> {
    fn value(&self, text: &str) -> Value {
        if self.copy["kind"] == "Secret" { json!(ByteString(text.into())) } else { text.into() }
    }

    fn markers(&self) -> Value {
        let from = &self.source["metadata"];
        let name = self.source["metadata"]["name"].as_str().unwrap();
        let now = json!({REPLICATED_AT: format!("{:.0}", Timestamp::now())});
        match self.tool {
            Tool::Push | Tool::Pull => annotations(merged(&replicator_markers(&self.source), now)),
            Tool::Flux => annotations(json!({"fluxcd.controlplane.io/copyFrom": format!("platform/{name}")})),
            Tool::Kyverno => labels(json!({
                "generate.kyverno.io/policy-name": "clone",
                "generate.kyverno.io/source-namespace": "platform",
                "generate.kyverno.io/source-uid": from["uid"],
            })),
        }
    }

    /// Each tool merges into what is there.
    fn copy(&self) {
        let admin = &self.cluster.admin;
        let writer = match self.tool {
            Tool::Push | Tool::Pull => self.cluster.replicator(),
            Tool::Kyverno => admin.named("background-controller"),
            Tool::Flux => admin.named("flux-operator"),
        };
        let content = merged(&self.markers(), json!({"data": self.source["data"]}));
        if writer.try_patch(&self.copy, content.clone()).0 == 404 && self.tool != Tool::Pull {
            writer.create(&merged(&self.copy, content));
        }
    }

    fn take(&mut self, step: Step, rng: &mut fastrand::Rng) {
        let admin = &self.cluster.admin;
        let tenant =
            admin.named("tenant").with_manager(rng.choice(["kubectl-edit", "kubectl-create", "helm"]).unwrap());
        let own = |key: &str| json!({"data": {key: self.value(TENANTS)}});
        let saved = |name: &Value| {
            let stored = admin.find(&self.copy)?;
            let managed = rng.clone().bool().then(|| stored["metadata"]["managedFields"].clone());
            let metadata = json!({"name": name, "uid": null, "resourceVersion": null, "managedFields": managed});
            Some(merged(&stored, json!({"metadata": metadata})))
        };
        let name = &self.copy["metadata"]["name"];
        match step {
            Step::Copy => self.copy(),
            Step::Rotate => {
                self.source =
                    admin.patch(&self.source, json!({"data": {"password": self.value(&rng.u32(..).to_string())}}))
            }
            Step::Create => {
                drop(tenant.try_create(&merged(&self.copy, own(if rng.bool() { "password" } else { "mine" }))))
            }
            Step::Edit => drop(tenant.try_patch(&self.copy, own("password"))),
            Step::AddKey => drop(tenant.try_patch(&self.copy, own("mine"))),
            Step::Annotate => drop(tenant.try_patch(&self.copy, annotations(json!({"note": TENANTS})))),
            Step::Apply => {
                let url = format!("{}?fieldManager=kubectl&force=true", url_of(&self.copy));
                tenant.expect("PATCH", &url, "application/apply-patch+yaml", &merged(&self.copy, own("password")));
            }
            Step::SaveUnderOtherName => {
                drop(saved(&format!("{}-saved", name.as_str().unwrap()).into()).map(|it| tenant.try_create(&it)))
            }
            Step::DeleteAndRestoreEdited => {
                if let Some(saved) = saved(name) {
                    tenant.delete(&self.copy);
                    tenant.create(&merged(&saved, own("password")));
                }
            }
            Step::ClearManagedFields => {
                drop(tenant.try_patch(&self.copy, json!({"metadata": {"managedFields": [{}]}})))
            }
        }
        self.steps.push(step);
    }

    fn is_the_tools_alone(&self) -> bool {
        self.tool != Tool::Pull && self.steps.iter().all(|step| matches!(step, Step::Copy | Step::Rotate))
    }
}

fn live(cluster: &Cluster, seed: u64) -> History<'_> {
    use Step::*;
    let mut rng = fastrand::Rng::with_seed(seed);
    let tool = rng.choice([Tool::Push, Tool::Push, Tool::Pull, Tool::Kyverno, Tool::Flux]).unwrap();
    let kind = rng.choice(["Secret", "ConfigMap"]).unwrap();
    let namespace = rng.choice(["team-a", "team-out"]).unwrap();
    let rule = match tool {
        Tool::Push => json!({REPLICATE_TO: namespace}),
        _ => json!({
            "replicator.v1.mittwald.de/replication-allowed": "true",
            "replicator.v1.mittwald.de/replication-allowed-namespaces": namespace,
        }),
    };
    let source = merged(
        &object("v1", kind, &format!("platform/h{seed}")),
        json!({"metadata": {"annotations": rule}, "data": {"password": "b25l"}}),
    );
    let copy = object("v1", kind, &format!("{namespace}/h{seed}"));
    let mut history = History { cluster, tool, source: cluster.admin.create(&source), copy, steps: Vec::new() };
    if tool == Tool::Pull {
        let stub = merged(&history.copy, annotations(json!({REPLICATE_FROM: format!("platform/h{seed}")})));
        cluster.admin.named("tenant").create(&stub);
    }
    let later = [
        Copy,
        Copy,
        Copy,
        Rotate,
        Rotate,
        Edit,
        AddKey,
        Annotate,
        Apply,
        SaveUnderOtherName,
        DeleteAndRestoreEdited,
        ClearManagedFields,
    ];
    let steps = Vec::from_iter((0..rng.usize(..4)).map(|_| rng.choice(later).unwrap()));
    let first = (rng.u8(..5) == 0).then_some(Create);
    first.into_iter().chain([Copy]).chain(steps).for_each(|step| history.take(step, &mut rng));
    history
}

fn everything(cluster: &Cluster) -> Vec<Value> {
    let list = |path| cluster.admin.list(&format!("/api/v1/namespaces/{path}"));
    ["team-a/secrets", "team-a/configmaps", "team-out/secrets", "team-out/configmaps"].map(list).concat()
}

#[test]
fn prune_deletes_nothing_that_a_tenant_wrote() {
    let cluster = Cluster::shared();
    cluster.serve("replicator", replicator_spec(json!({"resources": ["secrets", "configmaps"]})));
    cluster.serve("kyverno", json!({"profile": "kyverno", "agent": {"users": ["background-controller"]}}));
    cluster.serve("flux", json!({"profile": "flux-operator", "agent": {"users": ["flux-operator"]}}));
    let count = std::env::var("RANDOM_RUNS").map_or(HISTORIES, |runs| runs.parse().unwrap());
    let histories = Vec::from_iter((0..count).map(|seed| live(&cluster, seed)));
    // Backfill gives restored copies a record, which must not doom them.
    ["Secret", "ConfigMap"].iter().for_each(|kind| cluster.await_repair(&object("v1", kind, "team-a/any")));
    histories.iter().for_each(|history| cluster.admin.delete(&history.source));

    let before = everything(&cluster);
    cluster.cli(&["prune", "-A", "--yes", "--include-unmarked", "--state", "orphaned,untargeted"]);
    let left = BTreeSet::from_iter(everything(&cluster).iter().map(url_of));

    let encoded = json!(ByteString(TENANTS.into()));
    for gone in before.iter().filter(|object| !left.contains(&url_of(object))) {
        let history = histories.iter().find(|history| url_of(&history.copy) == url_of(gone));
        let history = history.unwrap_or_else(|| panic!("a saved copy was deleted: {gone}"));
        let holds_theirs = [TENANTS, encoded.as_str().unwrap()].iter().any(|text| gone.to_string().contains(text));
        let made_it = |step: &Step| matches!(step, Step::Create | Step::DeleteAndRestoreEdited);
        let is_theirs = history.tool == Tool::Pull || history.steps.iter().any(made_it);
        assert!(!holds_theirs && !is_theirs, "{:?} {:?}: {gone}", history.tool, history.steps);
    }
    // On a busy machine a modelled time can be so early that an unrecorded copy passes for a saved one.
    let true_orphans =
        histories.iter().filter(|h| h.is_the_tools_alone() && h.copy["metadata"]["namespace"] == "team-a");
    let true_orphans = Vec::from_iter(true_orphans.map(|history| url_of(&history.copy)));
    assert!(true_orphans.len() > 10 && true_orphans.iter().all(|url| !left.contains(url)), "{true_orphans:?} {left:?}");
}
