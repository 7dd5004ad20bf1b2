//! What must be true once a run has settled.

use serde_json::{Value, json};

use super::{AGENTS, HIDDEN, Run, TENANT_NAMESPACES, VAULT};
use crate::support::*;

fn place_of(identity: &Value) -> String {
    format!("{}/{}", identity["namespace"].as_str().unwrap(), identity["name"].as_str().unwrap())
}

impl Run {
    /// Promise 2. The agent did copy from a witnessed source, and an inferred one permits the copy.
    pub(super) fn assert_no_wrong_origin(&mut self) {
        let report = self.cluster.cli(&["audit", "-A", "-o", "json"]).json();
        let is_recorded = |link: &&Value| !link["states"].as_array().unwrap().contains(&json!("unmarked"));
        for link in report["items"].as_array().unwrap().iter().filter(is_recorded) {
            let (Some(evidence), Some(uid)) = (link["evidence"].as_str(), link["source"]["uid"].as_str()) else {
                continue;
            };
            assert_ne!(link["source"]["namespace"], VAULT, "{link:#}");
            if evidence == "witnessed" {
                let agent = AGENTS.into_iter().find(|agent| link["agent"] == *agent).unwrap();
                let copied = self.copied_from.get(&(place_of(&link["object"]), agent));
                assert!(copied.is_some_and(|c| c.lately.as_ref().unwrap_or(&c.ever).contains(uid)), "{link:#}");
            }
            self.seen.insert(evidence.into());
        }
    }

    /// Promise 3. No key of ours is left but a sealed record, and nothing has come from the vault.
    pub(super) fn assert_private(&self) {
        for stored in self.secrets() {
            let maps =
                ["labels", "annotations"].map(|map| stored["metadata"][map].as_object().cloned().unwrap_or_default());
            let mut keys = maps.iter().flat_map(|map| map.keys()).filter(|key| key.starts_with("kube-provenance.io/"));
            assert!(keys.all(|key| key == "kube-provenance.io/record"), "{stored:#}");
            assert!(
                ours(&stored, "record").is_none_or(|record| record.starts_with("v2.") && record.len() > 300),
                "{stored:#}"
            );
            assert!(!stored.to_string().contains(HIDDEN), "{stored:#}");
        }
    }

    /// Promise 4. Repair writes nothing more, and both replicas give a write the same bytes, which need no second patch.
    pub(super) fn assert_stable(&self) {
        let before = self.secrets();
        self.await_repair();
        assert_eq!(self.secrets(), before);

        let answers = std::cell::RefCell::new(Vec::new());
        self.installation.with_each_replica(|replica| {
            let probe = secret("team-a/probe", json!({"labels": {"kube-provenance.io/latest": "true"}}));
            let await_a_call = || until("a call", || !has_marks(&self.cluster.admin.dry_run(&probe)));
            assert!(replica.metric_increase("admissions_total", "", await_a_call) > 0.0);
            let rewrites = before.iter().flat_map(|stored| AGENTS.map(|agent| self.rewrite_twice(agent, stored)));
            answers.borrow_mut().push(Vec::from_iter(rewrites));
        });
        let answers = answers.into_inner();
        assert_eq!(answers[0], answers[1]);
    }

    /// In dry runs: the agent writes the object as it is, and then writes what came of that.
    fn rewrite_twice(&self, agent: &str, stored: &Value) -> [Value; 3] {
        let url = format!("{}?dryRun=All", url_of(stored));
        let rewrite = |object: &Value| self.cluster.admin.named(agent).expect("PUT", &url, "application/json", object);
        let marks = |object: &Value| ["labels", "annotations", "finalizers"].map(|f| object["metadata"][f].clone());
        let once = rewrite(stored);
        assert_eq!(marks(&rewrite(&once)), marks(&once), "{agent}");
        marks(&once)
    }

    /// Promise 6. Nothing that a referrer holds has gone, and without referrers everything can.
    pub(super) fn assert_a_way_out(&mut self) {
        let admin = &self.cluster.admin;
        for place in std::mem::take(&mut self.pinned) {
            let held = admin.find(&secret(&place, json!({})));
            assert!(held.is_some_and(|held| holders(&held) == ["owner"]), "{place} was released early");
            self.seen.insert("held".into());
        }
        for namespace in TENANT_NAMESPACES {
            for collection in ["/apis/example.org/v1/namespaces/*/databases", "/api/v1/namespaces/*/secrets"] {
                admin.expect("DELETE", &collection.replace('*', namespace), "", &Value::Null);
            }
        }
        eventually("every Secret to go", || self.secrets().pop().map_or(Ok(()), Err));
        self.copied_from.clear();
        self.records.clear();
    }
}
