//! The schema of a kind.

use serde_json::Value;

use super::{Api, Error, Query};
use crate::{
    decode::items,
    object::{Kind, Schema},
};

impl Api {
    /// `None` if the API server publishes none to us. The CRD goes first, since the published one lags behind it.
    pub async fn schema_of(&self, kind: &Kind) -> Result<Option<Schema>, Error> {
        if let Some(schema) = self.schema_in_crd(kind).await? {
            return Ok(Some(schema));
        }
        let root = if kind.group().is_empty() { "api" } else { "apis" };
        let document = unless_withheld(self.get(&format!("/openapi/v3/{root}/{}", kind.api_version)).await)?;
        Ok(document.and_then(|document| schema_in(document, kind)))
    }

    pub async fn schema_in_crd(&self, kind: &Kind) -> Result<Option<Schema>, Error> {
        let query = Query::new(&Kind::definition(), "").named(&kind.resource);
        let definitions = unless_withheld(self.list_values(query).await)?.unwrap_or_default();
        let mut versions = definitions.iter().flat_map(|definition| items(&definition["spec"]["versions"]));
        let version = versions.find(|version| version["name"] == kind.version());
        Ok(version.map(|version| Schema { root: version["schema"]["openAPIV3Schema"].clone(), document: Value::Null }))
    }
}

fn schema_in(document: Value, kind: &Kind) -> Option<Schema> {
    let describes_kind = |schema: &&Value| {
        items(&schema["x-kubernetes-group-version-kind"])
            .any(|its| its["kind"] == kind.kind.as_str() && its["group"] == kind.group())
    };
    let root = document["components"]["schemas"].as_object()?.values().find(describes_kind)?.clone();
    Some(Schema { root, document })
}

fn unless_withheld<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    result.map(Some).or_else(|error| if error.is(403) || error.is(404) { Ok(None) } else { Err(error) })
}
