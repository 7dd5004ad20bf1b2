//! The ConfigMap that records which policies and opt-ins this installation has seen, so that a later server
//! can tell that one was removed while none ran.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::ConfigMap;
use serde_json::json;
use smol_str::SmolStr;

use crate::{
    cluster::{Api, Error, Query, found, item, named},
    decision::Seen,
    object::Kind,
};

pub const CONFIG_MAP: &str = "kube-provenance-seen";
const VERSION: &str = "1";

#[derive(Clone, PartialEq)]
pub struct Stored {
    /// The uids of our CRD and of the key Secret. A restore of either changes it, and what was seen before
    /// that may simply not be back yet.
    pub installation: String,
    pub seen: Seen,
}

impl Stored {
    /// `None` for another version.
    pub fn from_config_map(config_map: ConfigMap) -> Option<Self> {
        let data = config_map.data.filter(|data| data.get("version").is_some_and(|version| version == VERSION))?;
        let list = |field: &str| data.get(field).into_iter().flat_map(|text| text.lines()).map(SmolStr::from).collect();
        let seen = Seen { policies: list("policies"), opt_ins: list("optIns") };
        Some(Self { installation: data.get("installation")?.clone(), seen })
    }

    fn to_config_map(&self) -> ConfigMap {
        let lines = |list: &BTreeSet<SmolStr>| list.iter().flat_map(|line| [line.as_str(), "\n"]).collect();
        let data = [
            ("version".into(), VERSION.into()),
            ("installation".into(), self.installation.clone()),
            ("policies".into(), lines(&self.seen.policies)),
            ("optIns".into(), lines(&self.seen.opt_ins)),
        ];
        ConfigMap { metadata: named(CONFIG_MAP), data: Some(data.into()), ..ConfigMap::default() }
    }
}

pub fn query(namespace: &str) -> Query {
    Query::new(&Kind::config_map(), namespace).named(CONFIG_MAP)
}

fn url(namespace: &str) -> String {
    item(&Kind::config_map(), namespace, CONFIG_MAP)
}

pub async fn read(api: &Api, namespace: &str) -> Result<Option<Seen>, Error> {
    let config_map = found(api.get_typed(namespace, CONFIG_MAP).await)?;
    Ok(config_map.and_then(Stored::from_config_map).map(|stored| stored.seen))
}

pub async fn write(api: &Api, namespace: &str, stored: &Stored) -> Result<(), Error> {
    let config_map = stored.to_config_map();
    if found(api.patch(&url(namespace), &json!(config_map)).await)?.is_none() {
        api.create_typed(namespace, &config_map).await?;
    }
    Ok(())
}

pub async fn delete(api: &Api, namespace: &str) -> Result<(), Error> {
    api.delete(&url(namespace)).await
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::files;

    #[test]
    fn version_1_is_read_and_written_as_it_was_stored() {
        let documents = files::parse("fixture", include_str!("../../tests/fixtures/v2/restored.yaml")).unwrap();
        let config_map: ConfigMap = documents[2].decode().unwrap();
        let stored = Stored::from_config_map(config_map.clone()).unwrap();
        assert_eq!((stored.seen.policies.len(), stored.seen.opt_ins.len()), (2, 1));
        assert_eq!(stored.to_config_map().data, config_map.data);
    }
}
