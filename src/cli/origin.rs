//! The flags that say where a value comes from: an object, or a key in a store.

use anyhow::ensure;
use k8s_openapi::jiff::Timestamp;
use smol_str::SmolStr;

use super::{
    connect::Globals,
    input::Input,
    target::{Target, not_found},
};
use crate::{
    inventory::{self, Changed, Clusters},
    judge::family::{Family, Root},
};

#[derive(clap::Args)]
#[command(mut_arg("kind", |arg| arg.required(false).required_unless_present("store_key")))]
pub struct Origin {
    #[command(flatten)]
    target: Option<Target>,
    /// In place of KIND/NAME: a key in a store outside the cluster, as operators' resources name it
    #[arg(long, value_name = "KEY", conflicts_with = "kind", value_parser = store_key)]
    store_key: Option<SmolStr>,
    /// With --store-key: a time by which the key had its new value, in RFC 3339 [default: when the wait begins]
    #[arg(long, value_name = "TIME", requires = "store_key", conflicts_with = "kind")]
    since_time: Option<Timestamp>,
    /// Leave out what is read from this store, named as in the output, since the value is not there
    #[arg(long = "except-store", value_name = "STORE")]
    pub excepted_stores: Vec<SmolStr>,
}

fn store_key(text: &str) -> anyhow::Result<SmolStr> {
    ensure!(!text.trim_matches('/').is_empty(), "expected a key, such as prod/db");
    Ok(text.into())
}

impl Origin {
    /// For a wait that begins now.
    pub fn changed(&self) -> Changed {
        self.since_time.map_or_else(|| Changed::Before(Timestamp::now()), Changed::By)
    }

    pub async fn family(
        &self,
        clusters: &mut Clusters,
        (input, globals): (&Input, &Globals),
        changed: Option<Changed>,
    ) -> anyhow::Result<Family> {
        clusters.excepted_stores.clone_from(&self.excepted_stores);
        let Some(target) = &self.target else {
            return inventory::family_of_key(clusters, &self.store_key.clone().unwrap_or_default(), changed).await;
        };
        let (kind, root) = target.resolve(&clusters.home, &input.source.namespace(globals)?)?;
        inventory::family(clusters, &kind, &root).await
    }
}

pub fn no_root(family: &Family) -> String {
    not_found(&family.root.resource, Some(&family.root.name), &family.root.namespace)
}

pub fn ensure_found(family: &Family) -> anyhow::Result<()> {
    ensure!(family.root_standing != Root::Gone || !family.nodes.is_empty(), no_root(family));
    Ok(())
}

pub fn about_pushers(family: &Family) -> impl Iterator<Item = String> {
    let pushers = family.pushers.iter();
    pushers.map(|(pusher, key)| format!("{pusher} {key}, and would write over a change that is made in the store"))
}

/// For a wait on an object that has its values from a store.
pub fn caveat_about_store(family: &Family) -> Option<String> {
    let store = &family.root_keys.iter().find(|key| !key.is_pushed())?.store;
    Some(format!("this does not show whether {store} has a newer value; after a change there, wait with --store-key"))
}
