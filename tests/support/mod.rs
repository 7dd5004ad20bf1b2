//! The harness: real control planes and real servers, each on a loopback address of its own.

mod certificates;
mod client;
mod cluster;
pub mod dumps;
mod etcd;
mod guards;
mod holder;
mod installation;
mod load;
mod network;
mod objects;
mod pages;
mod plane;
mod proxy;
mod readings;
mod recording;
mod relay;
mod server;
mod shared;
mod spares;
mod stranger;
mod syncagent;
mod tools;
mod webhook;

use std::{
    net::Ipv4Addr,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, Output, Stdio},
    sync::atomic::{AtomicU32, Ordering},
    time::{Duration, Instant},
};

pub use certificates::{authority, issue};
pub use client::{Client, Tls, connect_tls, connect_tls_to, url_of};
pub use cluster::{Cluster, Context};
pub use etcd::start_etcd;
pub use guards::{deny_creation_of, deny_writes_by};
pub use holder::{CLEANUP, Holder, debug_keys, held_by};
pub use installation::{Installation, RELEASE, chart, container_args, helm};
pub use load::assert_no_write_fails_during;
pub use network::{BESIDE_GUEST, Network};
pub use objects::*;
pub use pages::{PageStep, steps};
pub use proxy::Proxy;
pub use readings::{Reading, Readings, restarts_by_pod};
pub use recording::{Recorder, chain_of, replay, replay_part};
pub use server::Server;
pub use shared::SharedCluster;
pub use stranger::{assert_strangers_are_refused, post_as_stranger, post_as_stranger_to, registered_path};
pub use syncagent::{sha1, syncagent_markers};
pub use tools::{conda_program, prometheus_tool, tool};

pub use webhook::{MOST_CALLS, answer_json, register_webhook};

pub const BINARY: &str = env!("CARGO_BIN_EXE_kube-provenance");
/// An emulated guest is many times slower.
const PATIENCE: Duration =
    Duration::from_secs(if matches!(env!("CARGO_CRATE_NAME").as_bytes(), b"node") { 420 } else { 90 });
const SHORTEST_PAUSE: Duration = Duration::from_millis(15);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// An address that nothing else uses, so that fixed ports cannot collide.
pub fn loopback() -> Ipv4Addr {
    static NEXT: AtomicU32 = AtomicU32::new(1);
    let process = std::process::id();
    let serial = NEXT.fetch_add(1, Ordering::Relaxed);
    Ipv4Addr::new(127, 1 + (process % 90) as u8, ((process / 90 + serial / 250) % 256) as u8, 1 + (serial % 250) as u8)
}

/// Polls until the probe succeeds; its last error explains a timeout.
#[track_caller]
pub fn eventually<T, E: std::fmt::Display>(what: &str, probe: impl FnMut() -> Result<T, E>) -> T {
    match patiently(probe) {
        Ok(value) => value,
        Err(last) => panic!("timed out waiting for {what}; last saw: {last}"),
    }
}

/// The first success, or the last error once the time is up.
fn patiently<T, E>(mut probe: impl FnMut() -> Result<T, E>) -> Result<T, E> {
    let began = Instant::now();
    loop {
        match probe() {
            Ok(value) => return Ok(value),
            Err(last) if began.elapsed() > PATIENCE => return Err(last),
            // A probe costs the API server CPU too, so a long wait has few.
            Err(_) => std::thread::sleep((began.elapsed() / 5).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)),
        }
    }
}

#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(what, || holds().then_some(()).ok_or("not yet"));
}

/// Killed when dropped.
pub struct Process(pub Child);

impl Process {
    pub fn spawn(command: &mut Command, log: &Path) -> Self {
        let log = std::fs::File::options().create(true).append(true).open(log).unwrap();
        Self(command.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap())
    }

    pub fn signal(&self, name: &str) {
        assert!(Command::new("sh").args(["-c", &format!("kill -{name} {}", self.0.id())]).status().unwrap().success());
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

/// For processes in a static, which is never dropped. A shell reads from a pipe that closes when this process
/// ends, for whatever reason, and then kills them and removes their folders. Dropping it calls that off.
struct Reaper {
    _shell: Process,
}

impl Reaper {
    fn of(pids: impl Iterator<Item = u32>, folders: &[&Path]) -> Self {
        let pids = Vec::from_iter(pids.map(|pid| pid.to_string())).join(" ");
        let script = format!(r#"read -r _; kill -KILL {pids} 2>/dev/null; rm -rf -- "$@""#);
        let mut shell = isolated("sh", folders[0]);
        // In a process group of its own it survives Ctrl-C.
        shell.args(["-c", &script, "sh"]).args(folders).stdin(Stdio::piped()).process_group(0);
        Self { _shell: Process(shell.spawn().unwrap()) }
    }
}

/// A command that sees nothing of the caller's cluster, proxies or settings.
pub fn isolated(program: impl AsRef<std::ffi::OsStr>, home: &Path) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default()).env("HOME", home);
    // The control plane and kubectl then spend a fifth less CPU, for a third more memory, up to a soft limit.
    command.env("GOGC", "400").env("GOMEMLIMIT", "12GiB");
    command.env("KUBECONFIG", home.join("no-kubeconfig")).current_dir(home).stdin(Stdio::null());
    // Elsewhere the copier is played and will not write again, so a test would only sit out the default.
    if !["copiers", "node"].contains(&env!("CARGO_CRATE_NAME")) {
        command.env("KUBE_PROVENANCE_COPIER_PATIENCE", "50ms");
    }
    command
}

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    pub fn with_input(command: &mut Command, input: &str) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        std::io::Write::write_all(&mut child.stdin.take().unwrap(), input.as_bytes()).unwrap();
        child.wait_with_output().unwrap().into()
    }

    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, 0, "{self:#?}");
        self.out
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.out).unwrap_or_else(|_| panic!("{self:#?}"))
    }

    /// One clear line, and a failure.
    #[track_caller]
    pub fn fails_with(&self, words: &str) {
        assert!(
            self.code == 2 && self.err.lines().count() == 1 && self.err.contains(words),
            "wanted {words:?}: {self:#?}"
        );
    }
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code().unwrap_or(-1), out: text(output.stdout), err: text(output.stderr) }
    }
}
