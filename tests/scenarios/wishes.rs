//! The pages under docs/wishes, followed word for word under the chart's own RBAC.

use std::{collections::BTreeMap, path::PathBuf};

use serde_json::{Value, json};

use crate::support::*;

/// The tools that a page takes to be there.
pub trait Tools {
    /// Commands of theirs that the page calls.
    fn programs(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    /// A model does here what the real tool does by itself.
    fn catch_up(&self, _: &Cluster) {}

    /// Returns whether a model has done this step, in place of the tool's command.
    fn play(&self, _: &Cluster, _: &PageStep) -> bool {
        false
    }
}

const COLLECTIONS: [&str; 6] = [
    "api/v1/secrets",
    "api/v1/configmaps",
    "api/v1/services",
    "api/v1/pods",
    "api/v1/persistentvolumeclaims",
    "apis/apps/v1/statefulsets",
];

pub fn install(cluster: &Cluster) -> Installation {
    helm(cluster, &["install", RELEASE, &chart(), "--create-namespace"]);
    Installation::start_bare(cluster)
}

/// Also checks that each `init` changes nothing when it is run again, with its flags or with none, and that the
/// objects from before the opt-in are in the end as they were.
pub fn follow(page: &str, cluster: &Cluster, installation: &Installation, tools: &impl Tools) {
    let programs = [vec![tool("kubectl")], tools.programs()].concat();
    let shell = || cluster.command("bash".as_ref(), "admin");
    let mut before = BTreeMap::new();
    for step in steps(&format!("docs/wishes/{page}.md")) {
        // As late as possible, since amalthea may replace a Pod that it has only just made.
        if step.command.starts_with("kubectl label namespace") {
            // A page may have two parts, and the first has marked its objects by now.
            let unmarked = objects(cluster).into_iter().filter(|(_, object)| !has_marks(object));
            before = unmarked.chain(before).collect();
        }
        if step.command.starts_with("kubectl get") {
            eventually("the page's output", || {
                tools.catch_up(cluster);
                step.follow(shell(), &programs)
            });
        } else if !tools.play(cluster, &step) {
            step.follow(shell(), &programs).unwrap_or_else(|error| panic!("{error}"));
        }
        if step.command.starts_with("kubectl provenance init") {
            assert_init_is_stable(cluster, || step.run(shell(), &programs));
        }
        if let Some(rest) = step.command.strip_prefix("kubectl wait provenancepolicy/") {
            installation.await_policy(rest.split(' ').next().unwrap());
        }
    }
    assert!(!before.is_empty());
    eventually("the objects to be as they were", || {
        let now = objects(cluster);
        let changed = before.iter().find(|(url, was)| now.get(*url) != Some(was));
        let marked = now.values().find(|object| has_marks(object));
        match (changed, marked) {
            (Some((url, was)), _) => Err(format!("{was} is now {:?}", now.get(url))),
            (_, Some(marked)) => Err(format!("{marked} is still marked")),
            _ => Ok(()),
        }
    });
}

fn assert_init_is_stable(cluster: &Cluster, run_again: impl Fn() -> String) {
    let again = run_again();
    let applied = Vec::from_iter(
        again.lines().filter(|line| line.contains(".io/kube-provenance-for-") || line.starts_with("provenancepolicy.")),
    );
    assert!(!applied.is_empty() && applied.iter().all(|line| line.ends_with(" unchanged")), "{again}");

    let stored = cluster.admin.list("/apis/kube-provenance.io/v1alpha1/provenancepolicies");
    let printed: Vec<Value> = serde_saphyr::from_multiple(&cluster.cli(&["init"]).ok()).unwrap();
    for policy in stored {
        let namesakes = printed.iter().filter(|other| other["metadata"]["name"] == policy["metadata"]["name"]);
        namesakes.for_each(|other| assert_eq!(other["spec"], policy["spec"]));
    }
}

/// What the pages' namespaces hold, by URL. A rollout would change a Pod's uid.
fn objects(cluster: &Cluster) -> BTreeMap<String, Value> {
    let is_in_a_page = |object: &Value| {
        let namespace = object["metadata"]["namespace"].as_str().unwrap();
        // kapp keeps its own books in ConfigMaps.
        ["platform", "team-a", "team-b", "renku"].contains(&namespace) && label(object, "kapp.k14s.io/is-app").is_none()
    };
    let essentials = |object: Value| {
        let metadata = ["uid", "name", "labels", "annotations", "finalizers"]
            .map(|field| (field, object["metadata"][field].clone()));
        let kept = json!({"metadata": Value::from_iter(metadata), "data": object["data"], "spec": object["spec"]});
        (url_of(&object), kept)
    };
    let all = COLLECTIONS.iter().flat_map(|path| cluster.admin.list(&format!("/{path}")));
    all.filter(is_in_a_page).map(essentials).collect()
}
