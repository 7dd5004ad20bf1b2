//! `kcp-provider`: finalizers in the workspaces that bind one APIExport.

use std::{env, net::SocketAddr, path::PathBuf, process::ExitCode, sync::Arc, time::Duration};

use anyhow::{Context as _, bail, ensure};
use smol_str::SmolStr;
use tokio::signal::unix::{SignalKind, signal};

use super::{
    connect::{Globals, no_cluster},
    durations::{Patience, duration_between},
    exit::ATTENTION,
    input::workspace_id,
    kubeconfig::Flags,
    logging::Logging,
    terminal,
};
use crate::{
    cluster::Api,
    installation::lease,
    object::{Path, names},
    provider::{DebugMode, Holding, Options, Provider, Reference, Released, health},
    server::Listener,
    shared::Latch,
    words::{abridged, count},
};

const MOST_LEFTOVERS: usize = 20;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kube-provenance kcp-provider databases --agent databases --reference databases:spec.secretName
  kube-provenance kcp-provider databases --release

The kubeconfig is for the provider's workspace, as api-syncagent's is. The Lease is there, in the namespace of -n.")]
pub struct Args {
    /// The APIExportEndpointSlice, as api-syncagent is given it
    slice: String,
    /// The name that the finalizer shows
    #[arg(long, value_name = "NAME", value_parser = agent_name, required_unless_present = "release")]
    agent: Option<SmolStr>,
    /// Hold the Secret, or the object of KIND, that is named at PATH in each synced object of FROM, until its copies are gone
    #[arg(long = "reference", value_name = "FROM:PATH[:KIND]", value_parser = reference)]
    references: Vec<Reference>,
    /// The kubeconfig for the service cluster [default: the Pod's service account]
    #[arg(long, value_name = "FILE")]
    service_kubeconfig: Option<PathBuf>,
    /// In every workspace, annotate synced objects and their related resources with the agent and their copies
    #[arg(long)]
    debug: bool,
    /// The same in this workspace only; may be repeated
    #[arg(long = "debug-workspace", value_name = "ID", value_parser = workspace_id)]
    debug_workspaces: Vec<SmolStr>,
    /// Take this export's finalizers and annotations off every object, and exit. No replica may be running
    #[arg(long, conflicts_with_all = ["agent", "references", "debug", "debug_workspaces"])]
    release: bool,
    /// With --release: only in this workspace
    #[arg(long, value_name = "ID", value_parser = workspace_id, conflicts_with = "agent")]
    workspace: Option<SmolStr>,
    /// Where to serve /healthz, /readyz and /metrics
    #[arg(long, env = "KUBE_PROVENANCE_ADMIN_LISTEN", default_value = "[::]:8080", value_name = "ADDRESS")]
    admin_listen: SocketAddr,
    /// How long after a leader dies another replica takes over
    #[arg(long, env = "KUBE_PROVENANCE_LEASE_DURATION", default_value = "15s", value_name = "DURATION", value_parser = duration_between(1, 3600))]
    lease_duration: Duration,
    #[command(flatten)]
    patience: Patience,
    #[command(flatten)]
    logging: Logging,
}

fn agent_name(text: &str) -> anyhow::Result<SmolStr> {
    ensure!(names::is_dns_label(text), "expected a DNS label");
    Ok(text.into())
}

fn reference(text: &str) -> anyhow::Result<Reference> {
    let (from, name_path, to) = match *text.split(':').collect::<Vec<_>>() {
        [from, path] => (from, path, "secrets"),
        [from, path, to] => (from, path, to),
        _ => bail!("expected FROM:PATH or FROM:PATH:KIND"),
    };
    Ok(Reference { from: from.into(), name_path: Path::parse(name_path).map_err(anyhow::Error::msg)?, to: to.into() })
}

impl Args {
    fn holding(&self) -> Holding {
        let debug = if self.debug {
            DebugMode::Everywhere
        } else {
            DebugMode::In(self.debug_workspaces.iter().cloned().collect())
        };
        match self.agent.clone() {
            Some(agent) => Holding::For { agent, references: self.references.clone(), debug },
            None => Holding::Nothing { workspace: self.workspace.clone() },
        }
    }

    /// `None` unless something takes sight of it.
    fn service_cluster(&self, flags: &Flags) -> anyhow::Result<Option<Api>> {
        if self.references.is_empty() && !self.debug && self.debug_workspaces.is_empty() {
            return Ok(None);
        }
        let config = match &self.service_kubeconfig {
            Some(path) => Flags::config_in(path).context("--service-kubeconfig")?,
            None if env::var_os("KUBERNETES_SERVICE_HOST").is_some() && !flags.uses_pods_account() => {
                kube::Config::incluster().context("the Pod's service account")?
            }
            None => bail!(
                "--reference and debug mode need the service cluster; run this in a Pod there, or give --service-kubeconfig"
            ),
        };
        Ok(Some(Api::new(config)?))
    }
}

pub async fn run(args: Args, globals: &Globals) -> anyhow::Result<ExitCode> {
    let service = args.service_cluster(&globals.cluster)?;
    let kcp = Api::in_kcp(globals.cluster.config().map_err(no_cluster)?).map_err(no_cluster)?;
    let provider = Arc::new(Provider::new(Options {
        namespace: globals.namespace.clone().unwrap_or_else(|| kcp.default_namespace().into()),
        kcp,
        service,
        slice: args.slice.clone(),
        holding: args.holding(),
        patience: args.patience.copier_patience,
    }));
    if args.release {
        return release(&provider).await;
    }

    args.logging.start();
    let admin_listen = || format!("--admin-listen {}", args.admin_listen);
    let listener = Listener::bind(args.admin_listen).with_context(admin_listen)?;
    let identity = lease::identity(listener.address);
    listener.serve_on_own_thread(health::routes(provider.clone())).with_context(admin_listen)?;
    let draining = Latch::default();
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let drain_on_signal = async {
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
        draining.set();
    };
    tokio::join!(provider.run(&identity, args.lease_duration, &draining), drain_on_signal);
    Ok(ExitCode::SUCCESS)
}

async fn release(provider: &Provider) -> anyhow::Result<ExitCode> {
    if let Err(why) = provider.check_stopped().await? {
        terminal::note(
            "warning",
            &format!("cannot tell whether kcp-provider is running, and would hold everything again: {why}"),
        );
    }
    let Released { objects, left } = provider.release().await?;
    terminal::print(&format!("Released {}.\n", count(objects, "object", "objects")))?;
    let code = if left.is_empty() { ExitCode::SUCCESS } else { ATTENTION.into() };
    abridged(left, MOST_LEFTOVERS).iter().for_each(|failure| terminal::note("error", failure));
    Ok(code)
}
