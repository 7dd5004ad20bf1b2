//! The flags that every command shares with kubectl, and finding our installation through them.

use std::collections::BTreeMap;

use anyhow::{Context, anyhow, bail};
use parking_lot::Mutex;

use super::kubeconfig::Flags;
pub use crate::installation::keys::read as read_keys;
use crate::{cluster::Api, installation::registration::Registration, object::names};

/// Which of the kubeconfig's servers.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Destination {
    /// As the flags say.
    Current,
    Context(String),
    /// The root of that context's kcp server, whichever workspace it names.
    KcpRoot(String),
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
        let config = match &destination {
            Destination::Current => self.cluster.config().map_err(no_cluster)?,
            Destination::Context(name) => self.cluster.config_of(name)?,
            Destination::KcpRoot(name) => {
                let mut config = self.cluster.config_of(name)?;
                config.cluster_url =
                    config.cluster_url.to_string().split("/clusters/").next().unwrap_or_default().parse()?;
                config
            }
        };
        let api = Api::new(config).map_err(no_cluster)?;
        self.clients.lock().insert(destination, api.clone());
        Ok(api)
    }

    /// The namespace that we are installed in, from the flags alone.
    pub fn stated_home(&self) -> &str {
        self.provenance_namespace.as_deref().unwrap_or(names::PRODUCT)
    }

    /// The namespace that we are installed in: from the flags, or else from the registration.
    pub async fn home(&self, api: &Api) -> String {
        match &self.provenance_namespace {
            Some(stated) => stated.clone(),
            None => registered_home(api).await,
        }
    }

    /// For the commands that act on the installation itself, where `-n` names it.
    pub async fn installation(&self, api: &Api) -> String {
        match &self.namespace {
            Some(namespace) => namespace.clone(),
            None => self.home(api).await,
        }
    }
}

/// The namespace that the registration's Service is in, or else the default.
pub async fn registered_home(api: &Api) -> String {
    let registration = Registration::get(api).await.ok().flatten();
    registration.as_ref().and_then(Registration::service_namespace).unwrap_or(names::PRODUCT).into()
}

/// Only the first line: the rest may quote the kubeconfig, credentials included.
pub fn no_cluster(error: impl std::fmt::Display) -> anyhow::Error {
    anyhow!("no cluster to talk to: {}", format!("{error:#}").lines().next().unwrap_or_default().trim_end())
}

/// `KIND/NAME` or `KIND NAME`.
#[derive(clap::Args)]
pub struct Target {
    /// As kubectl spells it: secret/db, cm/ca, deployments.apps/web
    #[arg(value_name = "KIND/NAME")]
    kind: String,
    /// The name, if it is not given after a slash
    name: Option<String>,
}

impl Target {
    pub fn split(&self) -> anyhow::Result<(&str, Option<&str>)> {
        match (self.kind.split_once('/'), self.name.as_deref()) {
            (None, name) if name != Some("") => Ok((&self.kind, name)),
            (Some((kind, name)), None) if !name.is_empty() && !name.contains('/') => Ok((kind, Some(name))),
            _ => bail!("give one object, as KIND/NAME or KIND NAME"),
        }
    }

    pub fn named(&self) -> anyhow::Result<(&str, &str)> {
        let (kind, name) = self.split()?;
        Ok((kind, name.with_context(|| format!("give a name, as {kind}/NAME"))?))
    }
}
