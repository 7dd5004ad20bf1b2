//! external-secrets keeps the address of a store in an object of its own, and its kubernetes provider makes a
//! store of a cluster's Secrets. That takes more than a profile can say, so it is here.

use serde_json::Value;
use smol_str::SmolStr;

use crate::{
    decode::text,
    object::{Address, Resource},
    policy::Selector,
    record::Digest,
};

const STORES: &str = "secretstores.external-secrets.io";
const CLUSTER_STORES: &str = "clustersecretstores.external-secrets.io";
pub const STORE_KINDS: [&str; 2] = [STORES, CLUSTER_STORES];
const OWN_CLUSTER: [&str; 3] = ["kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc.cluster.local"];

/// A resource's reference to one store, or to all that have some labels.
#[derive(Clone, Debug)]
pub struct StoreRef {
    /// The name is empty if there is a selector.
    pub address: Address,
    pub selector: Option<Selector>,
}

impl StoreRef {
    pub fn of(reference: &Value, namespace: &SmolStr) -> Self {
        let (resource, namespace) = match text(&reference["kind"]) {
            "ClusterSecretStore" => (Resource::from(CLUSTER_STORES), SmolStr::default()),
            _ => (Resource::from(STORES), namespace.clone()),
        };
        // The operator goes by the selector if there is one. One that we cannot read may pick any store.
        let selector = reference.get("labelSelector").filter(|it| !it.is_null());
        let selector = selector.map(|it| crate::decode::from_value(it).unwrap_or_default());
        let name = if selector.is_some() { "" } else { text(&reference["name"]) };
        Self { address: Address { resource, namespace, name: name.into() }, selector }
    }
}

/// As `SecretStore shop/vault`.
pub fn name_of(Address { resource, namespace, name }: &Address) -> SmolStr {
    let name = if name.is_empty() { "(by labels)" } else { name };
    match resource.as_str() {
        CLUSTER_STORES => format!("ClusterSecretStore {name}").into(),
        _ => format!("SecretStore {namespace}/{name}").into(),
    }
}

#[derive(Clone, Debug)]
pub enum Store {
    Cluster {
        namespace: SmolStr,
        /// `None` if it has a kubeconfig of its own.
        server: Option<SmolStr>,
    },
    Outside {
        mount: SmolStr,
        /// Of the provider's name. Two stores of different providers hold different values.
        provider: Digest,
    },
}

impl Store {
    /// `None` for any other kind of object.
    pub fn of(resource: &str, body: &Value) -> Option<Self> {
        let providers = body["spec"]["provider"].as_object().filter(|_| STORE_KINDS.contains(&resource))?;
        let (name, provider) = providers.iter().next()?;
        if name != "kubernetes" {
            let mount = provider["path"].as_str().or(provider["prefix"].as_str()).unwrap_or_default();
            return Some(Self::Outside { mount: mount.into(), provider: Digest::of(name) });
        }
        let url = provider["server"]["url"].as_str().unwrap_or(OWN_CLUSTER[0]);
        Some(Self::Cluster {
            namespace: provider["remoteNamespace"].as_str().unwrap_or("default").into(),
            server: (!provider["authRef"].is_object()).then(|| url.into()),
        })
    }
}

/// Empty if a store's server is the cluster that we reach at `own`.
pub fn cluster_at(server: Option<&str>, own: Option<&str>) -> SmolStr {
    match server {
        None => "of the store's kubeconfig".into(),
        Some(url) if own.map(host_of) == Some(host_of(url)) || OWN_CLUSTER.contains(&host_of(url)) => {
            SmolStr::default()
        }
        Some(url) => url.into(),
    }
}

fn host_of(url: &str) -> &str {
    url.trim_start_matches("https://").trim_end_matches('/').trim_end_matches(":443")
}
