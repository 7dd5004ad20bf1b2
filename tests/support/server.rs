//! A running `kube-provenance serve`.

use std::{
    fs,
    net::Ipv4Addr,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{BINARY, Cluster, Process, has_marks, isolated, loopback, until};

pub struct Server {
    pub ip: Ipv4Addr,
    pub process: Option<Process>,
    has_cluster: bool,
    command: Command,
    dir: TempDir,
}

impl Server {
    /// Not started yet.
    pub fn new(kubeconfig: Option<PathBuf>, args: &[&str]) -> Self {
        Self::of_program(BINARY.as_ref(), kubeconfig, args)
    }

    pub fn of_program(program: &Path, kubeconfig: Option<PathBuf>, args: &[&str]) -> Self {
        let ip = loopback();
        let dir = TempDir::new().unwrap();
        let mut command = isolated(program, dir.path());
        command.args(["serve", &format!("--listen={ip}:18443")]).args(args);
        command.env("KUBE_PROVENANCE_ADMIN_LISTEN", format!("{ip}:18080"));
        command.envs([("KUBE_PROVENANCE_LEASE_DURATION", "4s"), ("KUBE_PROVENANCE_SHUTDOWN_DELAY", "0s")]);
        let has_cluster = kubeconfig.is_some();
        if let Some(path) = kubeconfig {
            command.env("KUBECONFIG", path).env("KUBE_PROVENANCE_METRICS_LISTEN", format!("{ip}:18444"));
        }
        Self { ip, process: None, has_cluster, command, dir }
    }

    pub fn with_variable(mut self, name: &str, value: &str) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn standalone(args: &[&str]) -> Self {
        Self::new(None, &[&["--standalone"], args].concat()).started()
    }

    /// Registers itself by URL, and may do anything.
    pub fn beside(cluster: &Cluster, args: &[&str]) -> Self {
        Self::registering(cluster.kubeconfig("provenance"), args)
    }

    pub fn registering(kubeconfig: PathBuf, args: &[&str]) -> Self {
        let server = Self::new(Some(kubeconfig), args);
        let url = server.url();
        server.with_variable("KUBE_PROVENANCE_WEBHOOK_URL", &url).started()
    }

    pub fn started(mut self) -> Self {
        self.start();
        self
    }

    pub fn spawn(&mut self) {
        self.process = Some(Process::spawn(&mut self.command, &self.dir.path().join("log")));
    }

    pub fn start(&mut self) {
        self.spawn();
        self.await_ready();
    }

    pub fn await_ready(&mut self) {
        until("the server to be ready", || {
            assert!(self.process.as_mut().unwrap().0.try_wait().unwrap().is_none(), "the server exited");
            self.admin("/readyz").0 == 200
        });
    }

    /// kill -9.
    pub fn kill(&mut self) {
        self.process = None;
    }

    pub fn signal(&self, name: &str) {
        self.process.as_ref().unwrap().signal(name);
    }

    pub fn await_clean_exit(&mut self) {
        let mut process = self.process.take().unwrap();
        until("the server to exit", || process.0.try_wait().unwrap().is_some());
        assert!(process.0.wait().unwrap().success());
    }

    pub fn has_exited(&mut self) -> bool {
        self.process.as_mut().unwrap().0.try_wait().unwrap().is_some()
    }

    pub fn pid(&self) -> u32 {
        self.process.as_ref().unwrap().0.id()
    }

    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    pub fn address(&self) -> String {
        format!("{}:18443", self.ip)
    }

    pub fn url(&self) -> String {
        format!("https://{}/mutate", self.address())
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.dir().join("log")).unwrap_or_default()
    }

    /// The status is 0 if there was no answer.
    pub fn admin(&self, path: &str) -> (u16, String) {
        admin_page(self.ip, path)
    }

    /// The metrics on the TLS port, whose certificate is not checked.
    pub fn metrics_for(&self, token: &str) -> (u16, String) {
        let provider = std::sync::Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let tls =
            ureq::tls::TlsConfig::builder().disable_verification(true).unversioned_rustls_crypto_provider(provider);
        let config = ureq::Agent::config_builder().proxy(None).http_status_as_error(false).tls_config(tls.build());
        let request = ureq::Agent::from(config.build()).get(format!("https://{}:18444/metrics", self.ip));
        let mut response = request.header("Authorization", format!("Bearer {token}")).call().unwrap();
        (response.status().as_u16(), response.body_mut().read_to_string().unwrap())
    }

    /// The sum of the series of this name whose labels contain the text.
    pub fn metric(&self, name: &str, labels: &str) -> f64 {
        let is_guarded = self.has_cluster && ["copies", "skips_total"].contains(&name);
        let (_, text) = if is_guarded { self.metrics_for("admin") } else { self.admin("/metrics") };
        sum_of_series(&text, name, labels)
    }

    /// By how much [`Self::metric`] grows during the action.
    pub fn metric_increase<T>(&self, name: &str, labels: &str, action: impl FnOnce() -> T) -> f64 {
        let before = self.metric(name, labels);
        action();
        self.metric(name, labels) - before
    }

    /// Returns once repair has done all that it will do about earlier writes to this object's kind.
    ///
    /// It creates a sentinel of that kind, with a finalizer that no agent claims. The watch brings
    /// the sentinel after the earlier writes, so the server knows of those once it has released the
    /// sentinel. The queue is then reported empty only when no visit is due.
    #[track_caller]
    pub fn await_repair(&self, cluster: &Cluster, object: &Value) {
        let finalizers = ["agent.kube-provenance.io/nobody"];
        let metadata = json!({"namespace": "default", "generateName": "sentinel-", "finalizers": finalizers});
        let sentinel = cluster.admin.create(
            &json!({"apiVersion": object["apiVersion"], "kind": object["kind"], "metadata": metadata, "spec": object["spec"]}),
        );
        cluster.admin.when(&sentinel, "released", |now| !has_marks(now));
        until("an empty repair queue", || self.metric("repair_queue", "") == 0.0);
        cluster.admin.delete(&sentinel);
    }

    /// `VmRSS` is resident memory now, `VmHWM` at its peak.
    pub fn memory_mib(&self, field: &str) -> f64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.pid())).unwrap();
        let line = status.lines().find(|line| line.starts_with(field)).unwrap();
        line.split_whitespace().nth(1).unwrap().parse::<f64>().unwrap() / 1024.0
    }

    /// The leader's safety net looks at 50 objects a second, which in most tests is all of them. So every
    /// test also shows that tracking misses nothing.
    pub(super) fn check_log(&self) {
        let log = self.log();
        if std::thread::panicking() {
            let tail = Vec::from_iter(log.lines().skip(log.lines().count().saturating_sub(40)));
            return eprintln!("log of {}:\n{}", self.ip, tail.join("\n"));
        }
        assert_eq!(log.lines().find(|line| line.contains("the safety net found")), None);
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.check_log();
    }
}

/// The status is 0 if there was no answer.
pub(super) fn admin_page(ip: Ipv4Addr, path: &str) -> (u16, String) {
    let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build().into();
    match agent.get(format!("http://{ip}:18080{path}")).call() {
        Ok(mut response) => (response.status().as_u16(), response.body_mut().read_to_string().unwrap_or_default()),
        Err(_) => (0, String::new()),
    }
}

pub(super) fn sum_of_series(metrics: &str, name: &str, labels: &str) -> f64 {
    let series = metrics.lines().filter_map(|line| line.strip_prefix("kube_provenance_")?.strip_prefix(name));
    let series = series.filter(|rest| rest.starts_with(['{', ' ']) && rest.contains(labels));
    series.map(|rest| rest.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
}
