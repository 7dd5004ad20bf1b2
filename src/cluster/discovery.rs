//! Aggregated discovery: every kind in two calls.
//!
//! kube has these types too, but they reject `"verbs": null`, which is how the API server writes a
//! resource without verbs. One such resource in an aggregated API would fail all of discovery.

use std::time::Duration;

use http::Method;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroupList, APIResourceList};
use serde::Deserialize;
use serde_json::Value;
use smol_str::SmolStr;
use tokio::time::{Instant, sleep};

use super::{Api, Error, Query, found};
use crate::object::{Catalog, Envelope, Kind, Unserved, group_of, or_default};

const LONGEST_START: Duration = Duration::from_secs(60);
const READINESS_POLL: Duration = Duration::from_millis(250);
const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";

#[derive(Deserialize)]
struct Groups {
    #[serde(deserialize_with = "or_default")]
    items: Vec<Group>,
}

#[derive(Deserialize)]
struct Group {
    #[serde(flatten)]
    envelope: Envelope,
    /// The preferred one first.
    #[serde(default)]
    versions: Vec<Version>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Version {
    version: String,
    resources: Vec<Resource>,
    freshness: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Resource {
    resource: String,
    response_kind: Option<ResponseKind>,
    scope: String,
    #[serde(deserialize_with = "or_default")]
    verbs: Vec<String>,
    short_names: Vec<SmolStr>,
    subresources: Vec<Subresource>,
}

#[derive(Deserialize)]
struct ResponseKind {
    kind: String,
}

#[derive(Deserialize)]
struct Subresource {
    subresource: String,
}

impl Api {
    /// Until it is ready, an API server's discovery and its 404s mean nothing.
    pub async fn is_ready(&self) -> Result<bool, Error> {
        match self.check_ready().await {
            Err(Error::Refused { code: 500.., .. }) => Ok(false),
            outcome => outcome.map(|()| true),
        }
    }

    /// For a command that has no way to say that its answer is incomplete.
    pub async fn discover_when_ready(&self) -> Result<Catalog, Error> {
        self.await_readiness().await?;
        self.discover().await
    }

    pub async fn await_readiness(&self) -> Result<(), Error> {
        let deadline = Instant::now() + LONGEST_START;
        while !self.is_ready().await? {
            if Instant::now() >= deadline {
                return Err(Error::NotReady);
            }
            sleep(READINESS_POLL).await;
        }
        Ok(())
    }

    pub async fn discover(&self) -> Result<Catalog, Error> {
        match self.discover_aggregated().await {
            Err(error) if error.is(406) => self.discover_by_group().await,
            discovered => discovered,
        }
    }

    async fn discover_aggregated(&self) -> Result<Catalog, Error> {
        let mut catalog = Catalog::default();
        for root in ["/api", "/apis"] {
            self.call::<Groups>(Method::GET, root, AGGREGATED, None).await?.add_to(&mut catalog);
        }
        Ok(catalog)
    }

    /// A call for each version of each group. kcp has no aggregated discovery.
    async fn discover_by_group(&self) -> Result<Catalog, Error> {
        let mut roots = vec![("api", "v1".to_owned())];
        for group in self.get::<APIGroupList>("/apis").await?.groups {
            let others = group.versions.into_iter().filter(|version| Some(version) != group.preferred_version.as_ref());
            roots.extend(
                group
                    .preferred_version
                    .clone()
                    .into_iter()
                    .chain(others)
                    .map(|version| ("apis", version.group_version)),
            );
        }
        let mut catalog = Catalog::default();
        for (root, version) in roots {
            match found(self.get(&format!("/{root}/{version}")).await)? {
                Some(listed) => add_resources(&listed, &version, &mut catalog),
                None => catalog.silent_groups.push(group_of(&version).into()),
            }
        }
        Ok(catalog)
    }

    /// The groups of the CRDs that the catalog lacks.
    pub async fn find_unserved(&self, catalog: &Catalog) -> Unserved {
        let Ok(definitions) = self.list_metadata(&Query::new(&Kind::definition(), "")).await else {
            return Unserved::Unknown;
        };
        let unserved = definitions.iter().filter(|definition| catalog.get(&definition.name).is_none());
        Unserved::InGroups(unserved.filter_map(|definition| Some(definition.name.split_once('.')?.1.into())).collect())
    }
}

/// Whether a CRD can have objects, served or not.
pub fn is_established(definition: &Value) -> bool {
    let mut conditions = crate::decode::items(&definition["status"]["conditions"]);
    conditions.any(|condition| condition["type"] == "Established" && condition["status"] == "True")
}

fn add_resources(APIResourceList { resources, .. }: &APIResourceList, version: &str, catalog: &mut Catalog) {
    for resource in resources.iter().filter(|resource| !resource.name.contains('/')) {
        let kind = Kind {
            has_status: resources.iter().any(|other| other.name == format!("{}/status", resource.name)),
            is_stored: can_be_stored(&resource.verbs),
            is_searchable: can_be_searched(&resource.verbs),
            short_names: resource.short_names.iter().flatten().map(Into::into).collect(),
            ..Kind::new(version, &resource.kind, &resource.name, resource.namespaced)
        };
        if catalog.get(&kind.resource).is_none() {
            catalog.kinds.push(kind);
        }
    }
}

fn can_be_stored(verbs: &[String]) -> bool {
    ["list", "watch", "patch"].iter().all(|needed| verbs.iter().any(|verb| verb == needed))
}

fn can_be_searched(verbs: &[String]) -> bool {
    verbs.iter().any(|verb| verb == "list") && verbs.iter().any(|verb| ["create", "update", "patch"].contains(&&**verb))
}

impl Groups {
    fn add_to(self, catalog: &mut Catalog) {
        for group in self.items {
            let name = group.envelope.metadata.name;
            for version in group.versions {
                if version.freshness == "Stale" {
                    catalog.silent_groups.push(name.clone());
                }
                let api_version = if name.is_empty() { version.version } else { format!("{name}/{}", version.version) };
                for kind in version.resources.into_iter().filter_map(|resource| resource.into_kind(&api_version)) {
                    if catalog.get(&kind.resource).is_none() {
                        catalog.kinds.push(kind);
                    }
                }
            }
        }
    }
}

impl Resource {
    fn into_kind(self, api_version: &str) -> Option<Kind> {
        Some(Kind {
            has_status: self.subresources.iter().any(|sub| sub.subresource == "status"),
            is_stored: can_be_stored(&self.verbs),
            is_searchable: can_be_searched(&self.verbs),
            short_names: self.short_names,
            ..Kind::new(api_version, &self.response_kind?.kind, &self.resource, self.scope == "Namespaced")
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn discover(versions: Value) -> Catalog {
        let groups = json!({"items": [{"metadata": {"name": "example.org"}, "versions": versions}]});
        let mut catalog = Catalog::default();
        Groups::deserialize(groups).unwrap().add_to(&mut catalog);
        catalog
    }

    fn widgets(version: &str, verbs: Value) -> Value {
        let resource = json!({"resource": "widgets", "responseKind": {"kind": "Widget"}, "verbs": verbs});
        json!({"version": version, "resources": [resource]})
    }

    #[test]
    fn a_kind_is_known_by_its_preferred_version() {
        let catalog = discover(json!([widgets("v2", json!([])), widgets("v1", json!([]))]));
        assert_eq!(catalog.kinds.iter().map(|kind| &kind.api_version).collect::<Vec<_>>(), ["example.org/v2"]);
    }

    #[test]
    fn a_resource_with_null_verbs_is_known_but_not_stored() {
        assert!(!discover(json!([widgets("v1", Value::Null)])).get("widgets.example.org").unwrap().is_stored);
    }

    #[test]
    fn a_kind_is_searched_if_it_can_be_listed_and_written() {
        let is_searchable = |verbs| discover(json!([widgets("v1", verbs)])).kinds[0].is_searchable;
        let verbs = [json!(["get", "list"]), json!(["create"]), json!(["create", "list"])];
        assert_eq!(verbs.map(is_searchable), [false, false, true]);
    }

    #[test]
    fn a_stale_group_is_reported_as_not_answering() {
        assert_eq!(discover(json!([{"version": "v1", "freshness": "Stale"}])).silent_groups, ["example.org"]);
    }
}
