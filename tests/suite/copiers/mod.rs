//! Each profile: its tool's recorded requests, and modelled ones for what a recording does not hold.

mod api_syncagent;
mod by_owner;
mod by_reference;
mod hostile;
mod kapp;
mod operators;
mod recorded;
mod stage;
mod stores;

use serde_json::{Value, json};

use crate::support::*;

/// How a tool updates a copy.
#[derive(Clone, Copy)]
enum Update {
    /// A PUT of a fresh object, which drops all foreign keys.
    Replace,
    MergePatch,
    Apply,
}

/// Serves the profile's example in debug mode, and returns its agent.
fn serve_example(cluster: &Cluster, profile: &str) -> Client {
    let example = example(profile);
    cluster.serve(example["metadata"]["name"].as_str().unwrap(), merged(&example["spec"], json!({"mode": "debug"})));
    cluster.admin.account(example["spec"]["agent"]["serviceAccounts"][0].as_str().unwrap())
}

/// A copying tool, with its example policy in force.
struct Copier {
    cluster: SharedCluster,
    agent: Client,
    update: Update,
}

impl Copier {
    fn new(profile: &str, update: Update) -> Self {
        let cluster = Cluster::shared();
        Self { agent: serve_example(&cluster, profile), cluster, update }
    }

    fn write(&self, copy: &Value) -> Value {
        match self.update {
            Update::Replace => self.agent.replace(copy),
            Update::MergePatch => self.agent.patch(copy, copy.clone()),
            Update::Apply => self.agent.apply("copier", copy),
        }
    }

    /// Creates the copy and updates it to `next`; both must be given this [`origin`]. Writing `next`
    /// again must store nothing, and repair must change nothing, or the tool and we would never stop
    /// answering each other's writes. Returns the stored copy.
    #[track_caller]
    fn assert_stable_through(&self, first: &Value, next: impl FnOnce() -> Value, expected: &str) -> Value {
        let created = if matches!(self.update, Update::Apply) { self.write(first) } else { self.agent.create(first) };
        assert_eq!(origin(&created), expected);
        let next = next();
        let updated = self.write(&next);
        assert_ne!(version(&updated), version(&created));
        assert_eq!(origin(&updated), expected);
        assert_eq!(version(&self.write(&next)), version(&updated));
        self.cluster.assert_repair_leaves(&updated);
        updated
    }

    /// As `assert_stable_through`, where the update changes the data alone.
    #[track_caller]
    fn assert_stable(&self, copy: &Value, expected: &str) -> Value {
        self.assert_stable_through(copy, || merged(copy, new_data()), expected)
    }
}
