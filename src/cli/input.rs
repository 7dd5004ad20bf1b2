//! The flags that say what a command reads: the cluster or a dump, which policies, and which other clusters.

use std::{collections::BTreeMap, path::PathBuf};

use anyhow::{Context as _, ensure};
use smol_str::SmolStr;

use super::{
    connect::{Destination, Globals},
    output::{Discreet, Shell},
};
use crate::{
    files::{self, ConfigText, Document, Folders},
    inventory::{Clusters, Dump, Inventory, Kcp, Live, Remote},
    judge::HOME,
    object::names,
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

    pub fn reads_standard_input(&self) -> bool {
        self.files.iter().any(|path| path.as_os_str() == "-")
    }

    /// A pipe cannot.
    pub fn can_be_read_again(&self) -> bool {
        let is_stored = |path: &PathBuf| path.is_dir() || (path.is_file() && !path.starts_with("/dev"));
        self.is_dump() && !self.reads_standard_input() && self.files.iter().all(is_stored)
    }

    /// `policies` take the place of the installed ones.
    pub async fn open(&self, globals: &Globals, policies: &[PathBuf], text: ConfigText) -> anyhow::Result<Inventory> {
        self.open_with(globals, policies, |paths| files::read_dump(paths, text)).await
    }

    async fn open_with(
        &self,
        globals: &Globals,
        policies: &[PathBuf],
        read_dump: impl FnOnce(&[PathBuf]) -> Result<Option<Vec<Document>>, files::Error>,
    ) -> anyhow::Result<Inventory> {
        let policies = self.recursion.expand(policies)?;
        let policies = (!policies.is_empty()).then(|| files::read_policies(&policies)).transpose()?;
        if !self.is_dump() {
            let api = globals.connect()?;
            let home = globals.home(&api).await?;
            return Inventory::open(Box::new(Live::new(api)), &home, policies.as_deref()).await;
        }
        let documents = read_dump(&self.recursion.expand(&self.files)?)?.context("the dump holds no object")?;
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
    #[command(flatten)]
    pub kcp: KcpFlags,
}

#[derive(clap::Args)]
pub struct KcpExports {
    /// Reach each kcp workspace by its id, with this context's server and credentials
    #[arg(long, value_name = "CONTEXT", help_heading = "Other clusters")]
    kcp_context: Option<String>,
    /// Reach them through the virtual workspace of this APIExportEndpointSlice in that context's workspace; may be repeated
    #[arg(long = "kcp-export", value_name = "SLICE", requires = "kcp_context", help_heading = "Other clusters")]
    slices: Vec<String>,
}

#[derive(clap::Args)]
pub struct KcpFlags {
    #[command(flatten)]
    exports: KcpExports,
    /// Start from a consumer's object in this workspace. For audit and prune: only what is synced with it
    #[arg(long, value_name = "ID", value_parser = workspace_id, requires = "kcp_context", help_heading = "Other clusters")]
    pub workspace: Option<SmolStr>,
}

impl KcpExports {
    pub async fn open(&self, globals: &Globals) -> anyhow::Result<Option<Kcp>> {
        let Some(context) = &self.kcp_context else { return Ok(None) };
        let api = globals
            .connect_to(Destination::Kcp(context.clone()))
            .with_context(|| format!("--kcp-context {context}"))?;
        Ok(Some(Kcp::open(api, &self.slices).await?))
    }
}

impl KcpFlags {
    pub async fn open(&self, globals: &Globals) -> anyhow::Result<Option<Kcp>> {
        self.exports.open(globals).await
    }

    /// One workspace may have copies in any namespace of the service cluster.
    pub fn spans_namespaces(&self, globals: &Globals) -> bool {
        self.workspace.is_some() && globals.namespace.is_none()
    }
}

pub fn workspace_id(text: &str) -> anyhow::Result<SmolStr> {
    ensure!(names::is_dns_label(text), "expected the id of a workspace, which is its spec.cluster, and not its path");
    Ok(text.into())
}

fn id_and_context(text: &str) -> anyhow::Result<(String, String)> {
    let (id, context) =
        text.split_once('=').filter(|(id, c)| !id.is_empty() && !c.is_empty()).context("expected ID=CONTEXT")?;
    Ok((id.into(), context.into()))
}

impl Input {
    pub async fn open(&self, globals: &Globals, text: ConfigText) -> anyhow::Result<Clusters> {
        let home = self.source.open(globals, &self.policy, text).await?;
        Clusters::new(home, self.remotes(globals)?, self.kcp.open(globals).await?)
    }

    /// For a command about one object, which `--workspace` places in kcp.
    pub async fn open_at_start(&self, globals: &Globals, text: ConfigText) -> anyhow::Result<Clusters> {
        self.started(self.open(globals, text).await?).await
    }

    /// The same, where of a dump only the wanted objects are kept, and those whole.
    pub async fn open_sifted(
        &self,
        globals: &Globals,
        is_wanted: impl Fn(&str) -> bool + Sync + 'static,
    ) -> anyhow::Result<Clusters> {
        let home = self.source.open_with(globals, &self.policy, |paths| files::read_sifted(paths, is_wanted)).await?;
        self.started(Clusters::new(home, self.remotes(globals)?, self.kcp.open(globals).await?)?).await
    }

    async fn started(&self, mut clusters: Clusters) -> anyhow::Result<Clusters> {
        if let Some(workspace) = &self.kcp.workspace {
            clusters.start_from(workspace).await?;
        }
        Ok(clusters)
    }

    /// So that a command which we print goes to the cluster that we have read.
    pub fn shell<'a>(&self, globals: &Globals, discreet: &'a Discreet) -> Shell<'a> {
        let others = self.remotes.iter().map(|(id, context)| (id.into(), globals.cluster.for_kubectl(Some(context))));
        let home = self.kcp.workspace.is_none().then(|| (HOME, globals.cluster.for_kubectl(None)));
        Shell { connections: others.chain(home).collect(), discreet }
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
