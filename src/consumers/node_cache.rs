//! On which nodes a kubelet may still hand out an earlier object of the same name.

use std::collections::HashSet;

use k8s_openapi::jiff::Timestamp;
use serde_json::Value;
use smol_str::SmolStr;

use super::{
    history::History,
    known::has_pod_spec,
    pod::{end, first_run},
    restart::{NodeCache, is_before},
};
use crate::decode::{items, text, time};

/// Since when a referrer has had its references.
#[derive(Default)]
pub enum Tenure {
    /// It says nothing of any kubelet.
    #[default]
    Unrelated,
    /// Also one that is ending, or has ended.
    Pod { node: SmolStr, first_run: Option<Timestamp>, end: Option<Timestamp> },
    /// It may have had Pods on any node.
    Template { since: Option<Timestamp> },
}

impl Tenure {
    pub fn of(resource: &str, body: &Value) -> Self {
        let created = time(&body["metadata"]["creationTimestamp"]);
        let status = &body["status"];
        match resource {
            "pods" => Self::Pod {
                node: text(&body["spec"]["nodeName"]).into(),
                first_run: first_run(status),
                end: end(status),
            },
            // Its ReplicaSets say when it first had each template.
            "deployments.apps" => Self::Unrelated,
            "replicasets.apps" | "jobs.batch" => Self::Template { since: created },
            _ if has_pod_spec(resource) => Self::Template { since: oldest_write_of_spec(body).or(created) },
            _ => Self::Unrelated,
        }
    }
}

/// Its template may have been given the name later than it was made. `rollout restart` writes as another manager.
fn oldest_write_of_spec(body: &Value) -> Option<Timestamp> {
    let entries = items(&body["metadata"]["managedFields"]).filter(|entry| entry["fieldsV1"]["f:spec"].is_object());
    entries.filter_map(|entry| time(&entry["time"])).min()
}

/// Where the name was in use before the present object was made.
#[derive(Default)]
pub struct EarlierUse<'a> {
    nodes: HashSet<&'a str>,
    is_anywhere: bool,
}

impl<'a> EarlierUse<'a> {
    /// A rolling update hands the cache on from an old Pod to a new one, and leaves only the old template to show
    /// for it. That counts only for an immutable object, or no Secret that was made again would ever be cleared.
    pub fn among(referrers: impl Iterator<Item = &'a Tenure>, history: &History) -> Self {
        let mut earlier = Self::default();
        for tenure in referrers {
            match tenure {
                Tenure::Pod { node, first_run, end }
                    if is_before(*first_run, history.created) && !is_before(*end, history.created) =>
                {
                    earlier.nodes.insert(node);
                }
                Tenure::Template { since } if history.is_immutable && is_before(*since, history.created) => {
                    earlier.is_anywhere = true;
                }
                Tenure::Pod { .. } | Tenure::Template { .. } | Tenure::Unrelated => {}
            }
        }
        earlier
    }

    pub fn cache_of(&self, referrer: &Tenure) -> NodeCache {
        match referrer {
            Tenure::Pod { node, .. } if self.is_anywhere || self.nodes.contains(node.as_str()) => {
                NodeCache::PerhapsEarlierObject
            }
            _ => NodeCache::Current,
        }
    }
}
