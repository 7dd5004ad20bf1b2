//! external-secrets' kubernetes provider reads Secrets, and leaves no trace of which. Only the spec of an
//! ExternalSecret and that of its store say so. These links carry a chain on to those Secrets.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::jiff::Timestamp;
use serde_json::Value;
use smol_str::SmolStr;

use super::{Cause, Depth, Finding, Ground, HOME, Link, Needs, Snapshot, Unseen, bodies::Body, verdict::Verdict};
use crate::{
    consumers::{Match, Pick, Pointer, Uptake},
    decision::view::Lookup,
    decode::{items, text},
    object::{Address, Kind},
    record::{Evidence, Source},
};

pub const EXTERNAL_SECRETS: &str = "externalsecrets.external-secrets.io";
pub const STORES: &str = "secretstores.external-secrets.io";
pub const CLUSTER_STORES: &str = "clustersecretstores.external-secrets.io";
const OWN_CLUSTER: [&str; 3] = ["kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc.cluster.local"];

/// The stores of one cluster.
#[derive(Default)]
pub struct Stores {
    pub bodies: BTreeMap<Address, Value>,
    /// By resource, why a store that is not among them may exist.
    pub unseen: BTreeMap<&'static str, Unseen>,
    /// The address by which we reach the cluster.
    pub server: Option<String>,
}

/// What one item of an ExternalSecret's `data` or `dataFrom` reads.
enum Upstream {
    Secret(Source),
    /// It searches this namespace by name or label.
    Search(SmolStr),
    Unknown(Unseen),
}

impl Stores {
    /// One for each Secret that the ExternalSecret reads, or may read.
    pub fn links(
        &self,
        snapshot: &Snapshot,
        object: &Source,
        body: &Value,
        depth: Depth,
        needs: &mut Needs,
    ) -> Vec<Link> {
        let refreshed = text(&body["status"]["refreshTime"]).parse().ok();
        let link = |upstream| {
            let finding = match upstream {
                Upstream::Unknown(unseen) => Finding::new(Cause::Unseen(unseen.into())),
                Upstream::Search(namespace) => Finding::new(Cause::SourcesSearched(namespace)),
                Upstream::Secret(source) => judge(snapshot, source, refreshed, depth, needs),
            };
            let finding = Some(Finding { agent: Some("external-secrets".into()), ..finding });
            Link { object: object.clone(), finding, ..Link::default() }
        };
        self.upstreams(&object.namespace, &body["spec"]).into_iter().map(link).collect()
    }

    /// What keeps us from knowing some Secret that the ExternalSecret reads.
    pub fn unseen_by(&self, object: &Source, body: &Value) -> Option<Unseen> {
        let unseen = |upstream| if let Upstream::Unknown(unseen) = upstream { Some(unseen) } else { None };
        self.upstreams(&object.namespace, &body["spec"]).into_iter().find_map(unseen)
    }

    /// What it may read in this cluster. A store with another URL or a kubeconfig of its own may reach it too.
    pub fn pointers(&self, object: &Source, body: &Value) -> Vec<Pointer> {
        let pointer = |(item, store, key): Item<'_>| {
            let named_at =
                if item["extract"].is_null() { "spec.data[*].remoteRef.key" } else { "spec.dataFrom[*].extract.key" };
            let (namespace, pick, via, found) = match self.upstream(&object.namespace, store, key)? {
                Upstream::Secret(Source { namespace, name, cluster, .. }) => {
                    let found = if cluster.is_empty() { Match::Field } else { Match::LikelyName };
                    (namespace, Pick::Name(name), named_at, found)
                }
                Upstream::Search(namespace) => {
                    (namespace, searched_for(&item["find"]), "spec.dataFrom[*].find", Match::Selector)
                }
                Upstream::Unknown(_) => return None,
            };
            let namespace = Some(namespace).filter(|namespace| !namespace.is_empty());
            Some(Pointer { resource: "secrets".into(), namespace, pick, via: via.into(), found, uptake: Uptake::Later })
        };
        items_of(&body["spec"]).filter_map(pointer).collect()
    }

    fn upstreams(&self, namespace: &SmolStr, spec: &Value) -> Vec<Upstream> {
        let mut upstreams = Vec::new();
        let mut seen = BTreeSet::new();
        for (_, store, key) in items_of(spec) {
            if seen.insert((store.to_string(), key)) {
                upstreams.extend(self.upstream(namespace, store, key));
            }
        }
        upstreams
    }

    /// `None` for a store of another provider, or one that does not exist.
    fn upstream(&self, namespace: &SmolStr, store: &Value, key: Option<&str>) -> Option<Upstream> {
        let (resource, namespace) = if store["kind"] == "ClusterSecretStore" {
            (CLUSTER_STORES, SmolStr::default())
        } else {
            (STORES, namespace.clone())
        };
        let address = Address { resource: resource.into(), namespace, name: text(&store["name"]).into() };
        let Some(body) = self.bodies.get(&address) else {
            return self.unseen.get(resource).cloned().map(Upstream::Unknown);
        };
        let provider = body["spec"]["provider"].get("kubernetes")?;
        let namespace = provider["remoteNamespace"].as_str().unwrap_or("default").into();
        Some(match key {
            Some(name) => Upstream::Secret(Source {
                cluster: self.other_cluster(provider).into(),
                ..Source::new(&Kind::secret(), &namespace, &name.into(), &SmolStr::default())
            }),
            None => Upstream::Search(namespace),
        })
    }

    /// Empty if the provider's server is this cluster.
    fn other_cluster<'p>(&self, provider: &'p Value) -> &'p str {
        let url = provider["server"]["url"].as_str().unwrap_or(OWN_CLUSTER[0]);
        match provider["authRef"].is_object() {
            true => "of the store's kubeconfig",
            false
                if self.server.as_deref().map(host_of) == Some(host_of(url)) || OWN_CLUSTER.contains(&host_of(url)) =>
            {
                ""
            }
            false => url,
        }
    }
}

/// An item of `data` or `dataFrom`, its store, and the key that it names.
type Item<'a> = (&'a Value, &'a Value, Option<&'a str>);

fn items_of(spec: &Value) -> impl Iterator<Item = Item<'_>> {
    let all = items(&spec["data"]).chain(items(&spec["dataFrom"]));
    all.filter(|item| item["sourceRef"]["generatorRef"].is_null()).map(|item| {
        let own_store = Some(&item["sourceRef"]["storeRef"]).filter(|own| own.is_object());
        let key = item["remoteRef"]["key"].as_str().or(item["extract"]["key"].as_str());
        (item, own_store.unwrap_or(&spec["secretStoreRef"]), key)
    })
}

/// The provider goes by `tags` if there are any, and then not by the name.
fn searched_for(find: &Value) -> Pick {
    match &find["tags"] {
        Value::Null => Pick::Pattern(text(&find["name"]["regexp"]).into()),
        tags => Pick::by_selector(&serde_json::json!({"matchLabels": tags})),
    }
}

fn host_of(url: &str) -> &str {
    url.trim_start_matches("https://").trim_end_matches('/').trim_end_matches(":443")
}

/// A template can reshape the content, so only the times can show that the operator has caught up.
fn judge(
    snapshot: &Snapshot,
    mut source: Source,
    refreshed: Option<Timestamp>,
    depth: Depth,
    needs: &mut Needs,
) -> Finding {
    let view = snapshot.view();
    let bodies = depth.bodies(snapshot);
    let lookup = source.cluster.is_empty().then(|| view.get(&source.resource, &source.namespace, &source.name));
    let mut verdict: Verdict = match lookup {
        None => Cause::InOtherCluster.into(),
        Some(Lookup::Absent) => Cause::SourceGone(Some(source.clone().into())).into(),
        Some(Lookup::Unknown(gap)) => Cause::Gap(gap).into(),
        Some(Lookup::Found(found)) => {
            source.uid = found.object.uid.clone();
            let written = if let Body::Read(it) = bodies.authorship(found) { it.history.content_written } else { None };
            match refreshed.zip(written) {
                Some((refreshed, written)) if refreshed > written => Ground::OperatorSynced.into(),
                _ => Ground::SourceExists.into(),
            }
        }
    };
    snapshot.explain_gaps(&mut verdict, &HOME);
    needs.add(Needs { reads: view.take_reads(), ..bodies.take_needs() });
    Finding { evidence: Some(Evidence::Inferred), source: Some(source), ..Finding::new(verdict) }
}
