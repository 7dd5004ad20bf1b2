//! The list of commands, and starting the one that was named.

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use super::{
    audit, connect::Globals, copies, doctor, explain, find, init, input::KcpExports, kcp_provider, latest, mutate,
    prune, restore_key, rollout, rotate_key, serve, terminal, trace, uninstall,
};
use crate::policy::crd;

/// More threads would cost memory on a large node and gain nothing.
const MAX_THREADS: usize = 4;

/// Marks copied Kubernetes resources with where they came from, and reads the marks back.
#[derive(Parser)]
#[command(name = "kube-provenance", version, max_term_width = 110, args_override_self = true)]
#[command(after_help = "\
Examples:
  kubectl provenance init | kubectl apply -f -     Write policies for the copiers in this cluster
  kubectl provenance trace secret/db -n team-a     Where did this come from?
  kubectl provenance copies secret/db -n platform  Where did it go?
  kubectl provenance find secret/db -n platform    Where else is its value?
  kubectl provenance audit -A                      What is left behind?
  kubectl provenance prune -A --dry-run            Which of that can safely go?
  kubectl provenance explain secret/db -n team-a   Why is this marked, or not?")]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    globals: Globals,
}

#[derive(Subcommand)]
enum Command {
    /// Show the chain from a copy back to its first source
    Trace(trace::Args),
    /// Show everything that was made from a source, as a tree
    Copies(copies::Args),
    /// Find every object that holds a value; exits 1 if one is not traced or something could not be read
    Find(find::Args),
    /// May the old credential be revoked?
    #[command(subcommand)]
    Rollout(rollout::Command),
    /// List every copy and its state; exits 1 if any needs attention or could not be seen, 2 on error
    Audit(audit::Args),
    /// Delete copies that were left behind, after showing the plan and asking
    Prune(prune::Args),
    /// Say why an object has the marks that it has, or none, and what repair would change
    Explain(explain::Args),
    /// Print the name of the newest kapp version
    Latest(latest::Args),
    /// Find the copiers in the cluster and print policies for them, with the RBAC that those need
    Init(init::Args),
    /// Check the installation, down to a dry-run write, and say what to mend
    #[command(
        after_help = "Examples:\n  kubectl provenance doctor\n  kubectl provenance doctor -n team-a    Make the dry-run write there"
    )]
    Doctor(KcpExports),
    /// Show what the webhook would do to a review or to manifests, without a cluster
    Mutate(mutate::Args),
    /// Run the webhook
    Serve(serve::Args),
    /// Hold synced objects and their Secrets in every kcp workspace that binds an APIExport
    KcpProvider(kcp_provider::Args),
    /// Print the ProvenancePolicy CRD
    #[command(after_help = "Example:\n  kube-provenance crd | kubectl apply -f -")]
    Crd,
    /// Start sealing with a new key; records under the old ones still open
    RotateKey(rotate_key::Args),
    /// Add the sealing keys of a backup to those in the cluster
    RestoreKey(restore_key::Args),
    /// Remove policies, the registration, and our finalizers and keys from every object
    Uninstall(uninstall::Args),
    /// Print a completion script for a shell
    #[command(after_help = "Example:\n  source <(kube-provenance completion bash)")]
    Completion { shell: clap_complete::Shell },
}

pub fn run(Cli { command, globals }: Cli) -> anyhow::Result<ExitCode> {
    let runtime = runtime()?;
    let outcome = runtime.block_on(dispatch(command, globals));
    // A list that is still being decoded would otherwise hold up the exit.
    runtime.shutdown_background();
    outcome
}

pub fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    match std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS) {
        1 => tokio::runtime::Builder::new_current_thread().enable_all().build(),
        threads => tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build(),
    }
}

async fn dispatch(command: Command, globals: Globals) -> anyhow::Result<ExitCode> {
    match command {
        Command::Audit(args) => return audit::run(args, &globals).await,
        Command::Copies(args) => return copies::run(args, &globals).await,
        Command::Find(args) => return find::run(args, &globals).await,
        Command::Rollout(command) => return rollout::run(command, &globals).await,
        Command::Prune(args) => return prune::run(args, &globals).await,
        Command::Doctor(kcp) => return doctor::run(kcp, &globals).await,
        Command::KcpProvider(args) => return kcp_provider::run(args, &globals).await,
        Command::Uninstall(args) => return uninstall::run(args, &globals).await,
        Command::Trace(args) => trace::run(args, &globals).await?,
        Command::Explain(args) => explain::run(args, &globals).await?,
        Command::Latest(args) => latest::run(args, &globals).await?,
        Command::Init(args) => init::run(args, &globals).await?,
        Command::Mutate(args) => mutate::run(&args, &globals)?,
        Command::Serve(args) => serve::run(args, &globals).await?,
        Command::RotateKey(args) => rotate_key::run(args, &globals).await?,
        Command::RestoreKey(args) => restore_key::run(args, &globals).await?,
        Command::Crd => terminal::print(&serde_saphyr::to_string(&crd::definition())?)?,
        Command::Completion { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "kube-provenance", &mut script);
            terminal::print(&String::from_utf8(script)?)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
