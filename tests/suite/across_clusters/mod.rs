//! Chains between two real API servers. The shared one has the copies, and another their sources.

mod config_syncer;
mod kcp;
mod store_keys;
mod vcluster;

use serde_json::{Value, json};

use crate::support::*;

/// The kubeconfig contexts are `copies` and `sources`; `tenant` may read nothing of the sources.
struct Pair {
    sources: Cluster,
    copies: SharedCluster,
}

impl Pair {
    fn serving(profile: &str, more: Value) -> (Self, Client) {
        let copies = Cluster::shared();
        let sources = Cluster::start();
        let example = example(profile);
        sources.namespaces(&["shop"]);
        copies.serve(profile, merged(&example["spec"], more));
        let agent = copies.admin.account(example["spec"]["agent"]["serviceAccounts"][0].as_str().unwrap());
        (Self { sources, copies }, agent)
    }

    fn cli(&self, args: &str) -> Ran {
        let contexts = [
            ("copies", self.copies.context("admin")),
            ("sources", self.sources.context("provenance")),
            ("tenant", self.sources.context("tenant")),
        ];
        self.copies.cli_among(&contexts, &Vec::from_iter(args.split(' ')))
    }

    fn links(&self, args: &str) -> Vec<Value> {
        let ran = self.cli(&format!("{args} -o json"));
        assert!(ran.code < 2, "{ran:#?}");
        ran.json()["items"].as_array().unwrap().clone()
    }

    /// The states and reasons of the one copy in `team-a`.
    fn audit(&self, flags: &str) -> Value {
        let links = self.links(&format!("audit -n team-a {flags}"));
        assert_eq!(links.len(), 1, "{links:#?}");
        json!([links[0]["states"], reason_codes(&links[0])])
    }
}

fn current() -> Value {
    json!([["current"], []])
}
