//! `kcp-provider`: finalizers in the workspaces that bind one APIExport.

use std::{net::SocketAddr, process::ExitCode, sync::Arc};

use anyhow::{Context as _, bail, ensure};
use tokio::signal::unix::{SignalKind, signal};

use super::{
    connect::{Globals, no_cluster},
    durations::Patience,
    exit::ATTENTION,
    logging::Logging,
    terminal,
};
use crate::{
    decision::World,
    object::names,
    provider::{Holding, Provider, Reference},
    server::{Listener, routes},
    shared::{Audience, Shared},
};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kube-provenance kcp-provider databases --agent databases --reference databases:spec.secretName
  kube-provenance kcp-provider databases --release

The kubeconfig is for the provider's workspace, as api-syncagent's is.")]
pub struct Args {
    /// The APIExportEndpointSlice, as api-syncagent is given it
    slice: String,
    /// The name that the finalizer shows
    #[arg(long, value_name = "NAME", value_parser = agent_name, required_unless_present = "release")]
    agent: Option<String>,
    /// Hold the Secret, or the object of KIND, that is named at PATH in each synced object of FROM
    #[arg(long = "reference", value_name = "FROM:PATH[:KIND]", value_parser = reference)]
    references: Vec<Reference>,
    /// Take this export's finalizers off every object, and exit
    #[arg(long, conflicts_with_all = ["agent", "references"])]
    release: bool,
    /// Where to serve /healthz, /readyz and /metrics
    #[arg(long, env = "KUBE_PROVENANCE_ADMIN_LISTEN", default_value = "[::]:8080", value_name = "ADDRESS")]
    admin_listen: SocketAddr,
    #[command(flatten)]
    patience: Patience,
    #[command(flatten)]
    logging: Logging,
}

fn agent_name(text: &str) -> anyhow::Result<String> {
    ensure!(names::is_dns_label(text), "expected a DNS label");
    Ok(text.into())
}

fn reference(text: &str) -> anyhow::Result<Reference> {
    let (from, name_path, to) = match *text.split(':').collect::<Vec<_>>() {
        [from, path] => (from, path, "secrets"),
        [from, path, to] => (from, path, to),
        _ => bail!("expected FROM:PATH or FROM:PATH:KIND"),
    };
    Ok(Reference { from: from.into(), name_path: name_path.into(), to: to.into() })
}

pub async fn run(args: Args, globals: &Globals) -> anyhow::Result<ExitCode> {
    let Args { slice, agent, references, admin_listen, logging, .. } = args;
    let patience = args.patience.copier_patience;
    let config = globals.cluster.config().map_err(no_cluster)?;
    let Some(agent) = agent else {
        return release(&Provider { config, slice, holding: Holding::Nothing, patience }).await;
    };

    logging.start();
    let shared = Arc::new(Shared::new(World::without_policies()));
    Listener::bind(admin_listen)
        .and_then(|listener| listener.serve_on_own_thread(routes::admin(shared.clone(), Audience::Anyone)))
        .with_context(|| format!("--admin-listen {admin_listen}"))?;
    let provider = Provider { config, slice, holding: Holding::For { agent: agent.into(), references }, patience };
    let mut terminate = signal(SignalKind::terminate())?;
    tokio::select! {
        () = provider.run(&shared) => {}
        _ = terminate.recv() => {}
    }
    Ok(ExitCode::SUCCESS)
}

async fn release(provider: &Provider) -> anyhow::Result<ExitCode> {
    let (released, failures) = provider.run_once().await?;
    terminal::print(&format!("Released {}.\n", crate::words::count(released, "object", "objects")))?;
    failures.iter().for_each(|failure| terminal::note("error", failure));
    Ok(if failures.is_empty() { ExitCode::SUCCESS } else { ATTENTION.into() })
}
