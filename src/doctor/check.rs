//! What a check comes to, and what all checks read.

use crate::{
    cluster::{Api, Error, Query, found},
    decode,
    installation::registration,
    object::Catalog,
    policy::{
        self, Policy,
        crd::{self, StoredPolicy},
    },
};

pub enum Finding {
    Pass(String),
    /// The problem, and its remedy.
    Warn(String, String),
    Fail(String, String),
}

pub type Check = Result<Finding, Error>;

pub fn fail(problem: impl Into<String>, remedy: impl Into<String>) -> Check {
    Ok(Finding::Fail(problem.into(), remedy.into()))
}

pub struct Doctor {
    pub api: Api,
    pub catalog: Catalog,
    pub home: String,
    /// The command that shows the server's log.
    pub logs: String,
}

impl Doctor {
    pub async fn stored_policies(&self) -> Result<Vec<StoredPolicy>, Error> {
        let values = found(self.api.list_values(Query::new(&crd::kind(), "")).await)?.unwrap_or_default();
        Ok(values.iter().filter_map(|value| decode::from_value(value).ok()).collect())
    }

    pub fn compiled(&self, stored: &StoredPolicy) -> Policy {
        policy::compile(&stored.metadata.name, &stored.spec, &self.catalog)
    }

    pub async fn opted_in(&self) -> Result<Vec<String>, Error> {
        let namespaces = registration::opted_in(&self.api, &self.home).await?;
        Ok(namespaces.iter().filter(|it| !it.is_deleting()).map(|it| it.name.to_string()).collect())
    }
}
