//! `serve`: wires the server to a cluster, or to files.

use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context as _, ensure};
use arc_swap::ArcSwap;
use tokio::signal::unix::{SignalKind, signal};

use super::{
    connect::Globals,
    durations::{Patience, duration_between},
    logging::Logging,
    standalone,
};
use crate::{
    caller::{Gate, OPEN_PATH},
    cluster::Api,
    controller::{self, Breakdown, Context, Options},
    decision::{NamespaceMode, World},
    installation::lease,
    object::names,
    server::{Listener, Tls, routes},
    shared::{Audience, Latch, Shared},
    tls::{CertificateDirectory, ClientCa, ServingCertificate, WithoutCa},
};

const OPEN_FILES: u64 = 16_384;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kube-provenance serve --standalone                                  Try it, with no cluster
  kube-provenance serve --webhook-url https://127.0.0.1:8443/mutate   Run it beside a local cluster")]
pub struct Args {
    /// Cover every namespace that is not labelled kube-provenance.io/inject=disabled, but kube-system and our own
    #[arg(long, env = "KUBE_PROVENANCE_ALL_NAMESPACES")]
    all_namespaces: bool,
    /// Where to serve /mutate over TLS [default: [::]:8443, for IPv4 too; with --standalone, 127.0.0.1:8443]
    #[arg(long, env = "KUBE_PROVENANCE_LISTEN", value_name = "ADDRESS")]
    listen: Option<SocketAddr>,
    /// Where to serve /healthz, /readyz and the /metrics that anyone may read [default: port 8080 of the --listen address]
    #[arg(long, env = "KUBE_PROVENANCE_ADMIN_LISTEN", value_name = "ADDRESS")]
    admin_listen: Option<SocketAddr>,
    /// Where to serve all of /metrics over TLS, to callers whose token allows them to get that URL [default: nowhere]
    #[arg(long, env = "KUBE_PROVENANCE_METRICS_LISTEN", value_name = "ADDRESS", conflicts_with = "standalone")]
    metrics_listen: Option<SocketAddr>,
    /// Holds tls.crt, tls.key and perhaps ca.crt, which are reloaded when they change [default: our own CA]
    #[arg(long, env = "KUBE_PROVENANCE_TLS_DIR", value_name = "DIR")]
    tls_dir: Option<PathBuf>,
    /// Also require of each caller a certificate that a CA in this PEM file issued. It is reloaded when it changes
    #[arg(long, env = "KUBE_PROVENANCE_CLIENT_CA", value_name = "FILE")]
    client_ca: Option<PathBuf>,
    /// How long the secret in the registered path lasts
    #[arg(long, env = "KUBE_PROVENANCE_PATH_LIFETIME", default_value = "1h", value_name = "DURATION", value_parser = duration_between(1, 365 * 86_400))]
    path_lifetime: Duration,
    /// Register this URL, with a secret after it, for a server that runs outside the cluster
    #[arg(long, env = "KUBE_PROVENANCE_WEBHOOK_URL", value_name = "URL", value_parser = webhook_url, conflicts_with = "standalone")]
    webhook_url: Option<http::Uri>,
    /// The Service that the API server calls, for the names in our certificate
    #[arg(long, env = "KUBE_PROVENANCE_SERVICE_NAME", default_value = names::PRODUCT, value_name = "NAME")]
    service_name: String,
    /// How long our own CA lasts. It is replaced after two thirds of that; a serving certificate lasts a quarter
    #[arg(long, env = "KUBE_PROVENANCE_CA_LIFETIME", default_value = "365d", value_name = "DURATION", value_parser = duration_between(30, 100 * 365 * 86_400))]
    ca_lifetime: Duration,
    /// How long after a leader dies another replica takes over
    #[arg(long, env = "KUBE_PROVENANCE_LEASE_DURATION", default_value = "15s", value_name = "DURATION", value_parser = duration_between(1, 3600))]
    lease_duration: Duration,
    /// The most writes that repair makes in a second
    #[arg(long, env = "KUBE_PROVENANCE_REPAIR_RATE", default_value_t = 50, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=10_000))]
    repair_rate: u32,
    #[command(flatten)]
    patience: Patience,
    /// Also count unhealthy copies and held objects by namespace, for --metrics-listen
    #[arg(long, env = "KUBE_PROVENANCE_METRICS_BY_NAMESPACE")]
    metrics_by_namespace: bool,
    /// How long to serve on after SIGTERM, unready, while the Service stops sending here [default: 5s; with --standalone, 0s]
    #[arg(long, env = "KUBE_PROVENANCE_SHUTDOWN_DELAY", value_name = "DURATION", value_parser = duration_between(0, 3600))]
    shutdown_delay: Option<Duration>,
    #[command(flatten)]
    logging: Logging,
    /// Use no cluster
    #[arg(long, env = "KUBE_PROVENANCE_STANDALONE")]
    standalone: bool,
    /// With --standalone: the policies [default: a built-in example]
    #[arg(long, env = "KUBE_PROVENANCE_POLICY", value_name = "FILE", requires = "standalone")]
    policy: Vec<PathBuf>,
    /// With --standalone: the objects in the cluster
    #[arg(long, env = "KUBE_PROVENANCE_OBJECTS", value_name = "FILE", requires = "standalone")]
    objects: Vec<PathBuf>,
}

impl Args {
    fn namespace_mode(&self) -> NamespaceMode {
        if self.all_namespaces { NamespaceMode::OptOut } else { NamespaceMode::OptIn }
    }
}

fn webhook_url(text: &str) -> anyhow::Result<http::Uri> {
    let url: http::Uri = text.parse()?;
    ensure!(
        url.scheme_str() == Some("https") && url.path() == OPEN_PATH && url.query().is_none(),
        "expected https://HOST:PORT/mutate"
    );
    Ok(url)
}

pub async fn run(args: Args, globals: &Globals) -> anyhow::Result<()> {
    args.logging.start();
    let namespace = globals.namespace.as_deref().unwrap_or(globals.stated_home());
    let world = if args.standalone {
        standalone::world(&args.policy, &args.objects, namespace)?
    } else {
        World::new(namespace)
    };
    let api = if args.standalone { None } else { Some(globals.connect()?) };
    let shared = Arc::new(Shared::new(World { namespace_mode: args.namespace_mode(), ..world }));

    // A container's soft limit can be lower than the connections that our ports allow.
    rlimit::increase_nofile_limit(OPEN_FILES).context("cannot raise the limit on open files")?;
    let default_ip: IpAddr = if args.standalone { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    let listen = args.listen.unwrap_or(SocketAddr::new(default_ip, 8443));
    let admin_listen = args.admin_listen.unwrap_or(SocketAddr::new(listen.ip(), 8080));
    let webhook = Listener::bind(listen).with_context(|| format!("--listen {listen}"))?;
    let admin = Listener::bind(admin_listen).with_context(|| format!("--admin-listen {admin_listen}"))?;
    let address = webhook.address;
    let admin_address = admin.address;
    // Without a cluster there are no tenants, and nobody to ask about a token.
    let audience = if args.standalone { Audience::Authorised } else { Audience::Anyone };
    admin
        .serve_on_own_thread(routes::admin(shared.clone(), audience))
        .with_context(|| format!("--admin-listen {admin_listen}"))?;

    let certificate = Arc::new(ServingCertificate::default());
    let tls_dir = if args.standalone && args.tls_dir.is_none() {
        Some(standalone::ensure_certificates()?)
    } else {
        args.tls_dir.clone()
    };
    let without_ca = if args.webhook_url.is_some() { WithoutCa::TrustLeaf } else { WithoutCa::LeaveBundle };
    let mut directory = tls_dir.as_deref().map(|path| CertificateDirectory::new(path, without_ca));
    if let Some(directory) = &mut directory {
        directory.load(&certificate, &shared.metrics).context("--tls-dir")?;
    }
    let tls = webhook_tls(&args, &certificate, shared.clone())?;
    if let Some((address, api)) = args.metrics_listen.zip(api.clone()) {
        serve_metrics(address, certificate.clone(), shared.clone(), api)
            .with_context(|| format!("--metrics-listen {address}"))?;
    }
    let default_delay = Duration::from_secs(if args.standalone { 0 } else { 5 });
    tokio::spawn(shut_down_on_signal(shared.clone(), args.shutdown_delay.unwrap_or(default_delay))?);

    let in_sync = Latch::default();
    let control = async {
        if let Some(api) = api {
            let cx = Context::new(api, shared.clone(), options(&args, namespace, address));
            controller::run(cx, &certificate, directory, &in_sync).await;
        } else if let Some(directory) = directory {
            shared.gate.send_replace(Gate::open());
            in_sync.set();
            shared.lifecycle.stopping.run_until_set(directory.keep_reloading(&certificate, &shared.metrics)).await;
        }
        anyhow::Ok(())
    };
    let serve = async {
        // Until the index is in sync the port refuses connections. The API server then applies
        // failurePolicy, and we never decide from a partial index.
        if shared.lifecycle.stopping.run_until_set(in_sync.wait()).await.is_none() {
            return Ok(());
        }
        let serving = webhook.open(Some(tls), routes::webhook(shared.clone()), shared.lifecycle.stopping.clone());
        let serving = tokio::spawn(serving.with_context(|| format!("--listen {listen}"))?);
        shared.lifecycle.ready.set();
        tracing::info!(%address, %admin_address, "serving");
        if let Some(tls_dir) = tls_dir.as_deref().filter(|_| args.standalone) {
            standalone::print_curl_example(address, tls_dir, args.policy.is_empty() && args.objects.is_empty())?;
        }
        Ok(serving.await?)
    };
    tokio::try_join!(serve, control).map(drop)
}

fn webhook_tls(args: &Args, certificate: &Arc<ServingCertificate>, shared: Arc<Shared>) -> anyhow::Result<Tls> {
    let config = Arc::new(ArcSwap::from_pointee(certificate.clone().open_config()?));
    if let Some(path) = &args.client_ca {
        let mut client_ca = ClientCa::new(path.clone(), certificate.clone());
        client_ca.load(&config).context("--client-ca")?;
        tokio::spawn(client_ca.keep_reloading(config.clone()));
    }
    Ok(Tls { config, on_stranger: Arc::new(move || shared.metrics.count_refusal(routes::STRANGER)) })
}

/// Until the process ends, so that a shutdown can be scraped too.
fn serve_metrics(
    address: SocketAddr,
    certificate: Arc<ServingCertificate>,
    shared: Arc<Shared>,
    api: Api,
) -> anyhow::Result<()> {
    let tls = Tls::for_any_client(certificate.open_config()?);
    tokio::spawn(Listener::bind(address)?.open(Some(tls), routes::guarded_metrics(shared, api), Latch::default())?);
    Ok(())
}

fn options(args: &Args, namespace: &str, address: SocketAddr) -> Options {
    let service = format!("{}.{namespace}.svc", args.service_name);
    let outside =
        args.webhook_url.as_ref().and_then(|url| url.host()).map(|host| host.trim_matches(['[', ']']).to_owned());
    Options {
        namespace: namespace.into(),
        namespace_mode: args.namespace_mode(),
        webhook_url: args.webhook_url.as_ref().map(ToString::to_string),
        hosts: [format!("{service}.cluster.local"), service].into_iter().chain(outside).collect(),
        ca_lifetime: args.ca_lifetime,
        path_lifetime: args.path_lifetime,
        lease_duration: args.lease_duration,
        lease_identity: lease::identity(address),
        repair_rate: args.repair_rate,
        copier_patience: args.patience.copier_patience,
        breakdown: if args.metrics_by_namespace { Breakdown::ByNamespace } else { Breakdown::ClusterWide },
    }
}

/// The handlers are in place when this returns. A second signal cuts the delay short.
fn shut_down_on_signal(shared: Arc<Shared>, delay: Duration) -> std::io::Result<impl Future<Output = ()>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        let is_terminated = tokio::select! {
            _ = terminate.recv() => true,
            _ = interrupt.recv() => false,
        };
        tracing::info!("shutting down");
        shared.lifecycle.draining.set();
        if is_terminated && shared.lifecycle.ready.is_set() {
            tokio::select! {
                () = tokio::time::sleep(delay) => {}
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
        }
        shared.lifecycle.stopping.set();
    })
}
