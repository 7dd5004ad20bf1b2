//! The flags that every command shares with kubectl, and finding our installation through them.

use std::collections::BTreeMap;

use anyhow::anyhow;
use parking_lot::Mutex;

use super::kubeconfig::Flags;
use crate::{
    cluster::{Api, Error},
    installation::registration,
    object::names,
};

/// Which of the kubeconfig's servers.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Destination {
    /// As the flags say.
    Current,
    Context(String),
    /// That context's workspace, with a way to the others on its kcp server.
    Kcp(String),
}

#[derive(clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct Globals {
    /// The object's namespace. For serve, rotate-key, restore-key and a full uninstall: the one that kube-provenance runs in
    #[arg(short, long, global = true)]
    pub namespace: Option<String>,
    #[command(flatten)]
    pub cluster: Flags,
    /// Where kube-provenance is installed [default: what its registration says, else kube-provenance]
    #[arg(long, global = true, env = "KUBE_PROVENANCE_NAMESPACE", value_name = "NAMESPACE")]
    provenance_namespace: Option<String>,
    /// A command that reads again and again keeps its clients, and with them a credential plugin's answer.
    #[arg(skip)]
    clients: Mutex<BTreeMap<Destination, Api>>,
}

impl Globals {
    pub fn connect(&self) -> anyhow::Result<Api> {
        self.connect_to(Destination::Current)
    }

    pub fn connect_to(&self, destination: Destination) -> anyhow::Result<Api> {
        if let Some(api) = self.clients.lock().get(&destination) {
            return Ok(api.clone());
        }
        let api = match &destination {
            Destination::Current => Api::new(self.cluster.config().map_err(no_cluster)?),
            Destination::Context(name) => Api::new(self.cluster.config_of(name)?),
            Destination::Kcp(name) => Api::in_kcp(self.cluster.config_of(name)?),
        };
        let api = api.map_err(no_cluster)?;
        self.clients.lock().insert(destination, api.clone());
        Ok(api)
    }

    /// The namespace that we are installed in, from the flags alone.
    pub fn stated_home(&self) -> &str {
        self.provenance_namespace.as_deref().unwrap_or(names::PRODUCT)
    }

    /// The namespace that we are installed in: from the flags, or else from the registration.
    pub async fn home(&self, api: &Api) -> Result<String, Error> {
        match &self.provenance_namespace {
            Some(stated) => Ok(stated.clone()),
            None => registration::home(api).await,
        }
    }

    /// For the commands that act on the installation itself, where `-n` names it.
    pub async fn installation(&self, api: &Api) -> Result<String, Error> {
        match &self.namespace {
            Some(namespace) => Ok(namespace.clone()),
            None => self.home(api).await,
        }
    }
}

/// Only the first line: the rest may quote the kubeconfig, credentials included.
pub fn no_cluster(error: impl std::fmt::Display) -> anyhow::Error {
    anyhow!("no cluster to talk to: {}", format!("{error:#}").lines().next().unwrap_or_default().trim_end())
}
