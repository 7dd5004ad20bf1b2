//! Aggregated discovery: every kind in two calls.

use http::Method;
use serde::Deserialize;
use smol_str::SmolStr;

use super::{Api, Error};
use crate::object::{Catalog, Envelope, Kind, or_default};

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
    pub async fn discover(&self) -> Result<Catalog, Error> {
        let mut catalog = Catalog::default();
        for root in ["/api", "/apis"] {
            for group in self.call::<Groups>(Method::GET, root, AGGREGATED, None).await?.items {
                let name = group.envelope.metadata.name;
                for version in group.versions {
                    if version.freshness == "Stale" {
                        catalog.silent_groups.push(name.clone());
                    }
                    let api_version =
                        if name.is_empty() { version.version } else { format!("{name}/{}", version.version) };
                    for kind in version.resources.into_iter().filter_map(|resource| resource.into_kind(&api_version)) {
                        if catalog.get(&kind.resource).is_none() {
                            catalog.kinds.push(kind);
                        }
                    }
                }
            }
        }
        Ok(catalog)
    }
}

impl Resource {
    fn into_kind(self, api_version: &str) -> Option<Kind> {
        Some(Kind {
            has_status: self.subresources.iter().any(|sub| sub.subresource == "status"),
            is_stored: ["list", "watch", "patch"].iter().all(|verb| self.verbs.iter().any(|v| v == verb)),
            short_names: self.short_names,
            ..Kind::new(api_version, &self.response_kind?.kind, &self.resource, self.scope == "Namespaced")
        })
    }
}
