//! The object that a command is about.

use anyhow::{Context, bail};

use crate::{
    inventory::Inventory,
    object::{Address, Kind},
};

/// `KIND/NAME` or `KIND NAME`.
#[derive(clap::Args)]
pub struct Target {
    /// As kubectl spells it: secret/db, cm/ca, deployments.apps/web
    #[arg(value_name = "KIND/NAME", index = 1)]
    kind: String,
    /// The name, if it is not given after a slash
    #[arg(index = 2)]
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

    pub fn resolve(&self, inventory: &Inventory, namespace: &str) -> anyhow::Result<(Kind, Address)> {
        let (spelling, name) = self.split()?;
        let name = name.with_context(|| format!("give a name, as {spelling}/NAME"))?;
        let kind = inventory.resolve(spelling)?;
        let namespace = if kind.namespaced { namespace } else { "" };
        let address = Address { resource: kind.resource.clone(), namespace: namespace.into(), name: name.into() };
        Ok((kind, address))
    }
}

pub fn not_found(resource: &str, name: Option<&str>, namespace: &str) -> String {
    let what = name.map_or_else(|| format!("{resource} with these labels"), |name| format!("{resource} {name:?}"));
    if namespace.is_empty() {
        format!("{what} not found")
    } else {
        format!("{what} not found in namespace {namespace}")
    }
}
