//! The flags that say what a command reads: the cluster or a dump, which policies, and which other clusters.

use std::{collections::BTreeMap, path::PathBuf};

use anyhow::Context as _;
use smol_str::SmolStr;

use super::connect::{Destination, Globals};
use crate::{
    files::{self, ConfigText, Folders},
    inventory::{Clusters, Dump, Inventory, Live, Remote},
    judge::HOME,
};

#[derive(clap::Args)]
pub struct Recursion {
    /// Also read the folders within a folder
    #[arg(short = 'R', long)]
    recursive: bool,
}

impl Recursion {
    pub fn expand(&self, paths: &[PathBuf]) -> Result<Vec<PathBuf>, files::Error> {
        files::expand(paths, if self.recursive { Folders::Recursive } else { Folders::Flat })
    }
}

#[derive(clap::Args)]
pub struct Source {
    /// Read this `kubectl get -o yaml` dump, or this folder of them, and not the cluster; `-` is standard input
    #[arg(short = 'f', long = "filename", value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    recursion: Recursion,
}

impl Source {
    pub fn is_dump(&self) -> bool {
        !self.files.is_empty()
    }

    /// `policies` take the place of the installed ones.
    pub async fn open(&self, globals: &Globals, policies: &[PathBuf], text: ConfigText) -> anyhow::Result<Inventory> {
        let policies = self.recursion.expand(policies)?;
        let policies = (!policies.is_empty()).then(|| files::read_policies(&policies)).transpose()?;
        if !self.is_dump() {
            let api = globals.connect()?;
            let home = globals.home(&api).await?;
            return Inventory::open(Box::new(Live::new(api)), &home, policies.as_deref()).await;
        }
        let documents =
            files::read_dump(&self.recursion.expand(&self.files)?, text)?.context("the dump holds no object")?;
        let dump = Dump::new(documents, &self.namespace(globals)?)?;
        Inventory::open(Box::new(dump), globals.stated_home(), policies.as_deref()).await
    }

    /// That of `-n`, or else the default one.
    pub fn namespace(&self, globals: &Globals) -> anyhow::Result<String> {
        Ok(match &globals.namespace {
            Some(namespace) => namespace.clone(),
            None if self.is_dump() => "default".into(),
            None => globals.connect()?.default_namespace().into(),
        })
    }
}

#[derive(clap::Args)]
pub struct Input {
    #[command(flatten)]
    pub source: Source,
    /// Use these policies and not the installed ones
    #[arg(long, value_name = "FILE")]
    policy: Vec<PathBuf>,
    /// The cluster that markers call ID is this kubeconfig context; may be repeated
    #[arg(long = "remote", value_name = "ID=CONTEXT", value_parser = id_and_context, help_heading = "Other clusters")]
    remotes: Vec<(String, String)>,
    /// Reach each kcp workspace by its id, with this context's server and credentials
    #[arg(long, value_name = "CONTEXT", help_heading = "Other clusters")]
    kcp_context: Option<String>,
}

fn id_and_context(text: &str) -> anyhow::Result<(String, String)> {
    let (id, context) =
        text.split_once('=').filter(|(id, c)| !id.is_empty() && !c.is_empty()).context("expected ID=CONTEXT")?;
    Ok((id.into(), context.into()))
}

impl Input {
    pub async fn open(&self, globals: &Globals) -> anyhow::Result<Clusters> {
        self.open_with(globals, ConfigText::Names).await
    }

    pub async fn open_with(&self, globals: &Globals, text: ConfigText) -> anyhow::Result<Clusters> {
        let home = self.source.open(globals, &self.policy, text).await?;
        let kcp = self.kcp_context.as_ref().map(|context| {
            globals
                .connect_to(Destination::KcpRoot(context.clone()))
                .with_context(|| format!("--kcp-context {context}"))
        });
        Clusters::new(home, self.remotes(globals)?, kcp.transpose()?)
    }

    /// Behind a proxy, several clusters have one URL. Only the same context is surely the same cluster.
    fn remotes(&self, globals: &Globals) -> anyhow::Result<Vec<(SmolStr, Remote)>> {
        let current =
            (!self.source.is_dump() && !self.remotes.is_empty()).then(|| globals.cluster.context_name()).flatten();
        let mut ids = BTreeMap::from_iter(current.map(|context| (context, HOME)));
        let mut remotes = Vec::new();
        for (id, context) in &self.remotes {
            let api = globals
                .connect_to(Destination::Context(context.clone()))
                .with_context(|| format!("--remote {id}={context}"))?;
            remotes.push((id.into(), ids.get(context).cloned().map_or(Remote::Other(api.into()), Remote::SameAs)));
            ids.entry(context.clone()).or_insert_with(|| id.into());
        }
        Ok(remotes)
    }
}
