//! A whole cluster: the control plane here, and one node in QEMU. Pods must meet the restricted Pod Security
//! level, but for those in `kube-system`.

use std::{fs, net::TcpStream, path::Path, thread};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{given, registry::Registry, support::*};

const GUEST: &str = "KUBE_PROVENANCE_GUEST";
const LOG_LINES_SHOWN: usize = 60;

pub struct Node {
    qemu: Process,
    _scheduler: Process,
    pub registry: Registry,
    pub cluster: Cluster,
    dir: TempDir,
}

impl Node {
    /// Returns once the node is ready, and kube-proxy leads to the API server.
    pub fn boot() -> Self {
        assert_only_the_guest_is_in_reach();
        let dir = TempDir::new().unwrap();
        let admission = dir.path().join("admission.json");
        fs::write(&admission, restricted_by_default().to_string()).unwrap();
        let cluster = Cluster::beside_guest(&[&format!("--admission-control-config-file={}", admission.display())]);
        let mut scheduler = isolated(tool("kube-scheduler"), dir.path());
        scheduler.args(["--secure-port=0", "--leader-elect=false", "--kubeconfig"]).arg(cluster.kubeconfig("admin"));
        let scheduler = Process::spawn(&mut scheduler, &dir.path().join("scheduler.log"));

        let qemu = start_qemu(&cluster, dir.path());
        let registry = Registry::start();
        registry.push_program(&given(GUEST, "busybox"), &["sleep", "inf"], "pause");
        registry.push_program(&given(GUEST, "busybox"), &["sh", "-c"], "shell");
        let mut node = Self { qemu, _scheduler: scheduler, registry, cluster, dir };
        until("the node to be ready", || {
            assert_eq!(node.qemu.0.try_wait().unwrap(), None, "the guest has stopped");
            node.cluster.admin.find(&object("v1", "Node", "guest")).is_some_and(|it| is_ready(&it))
                && TcpStream::connect((Network::Guest.first_service(), 443)).is_ok()
        });
        node
    }

    pub fn kubectl(&self, args: &[&str]) -> String {
        self.cluster.run("kubectl", args).ok()
    }

    pub fn pods(&self, namespace: &str) -> Vec<Value> {
        self.cluster.admin.list(&format!("/api/v1/namespaces/{namespace}/pods"))
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        if thread::panicking() {
            let console = fs::read(self.dir.path().join("console")).unwrap_or_default();
            let console = String::from_utf8_lossy(&console);
            let tail = Vec::from_iter(console.lines().skip(console.lines().count().saturating_sub(LOG_LINES_SHOWN)));
            let state = self.cluster.run("kubectl", &["get", "pods,events", "--all-namespaces"]).out;
            eprintln!("the guest's console ends with:\n{}\n{state}", tail.join("\n"));
        }
    }
}

/// Of a Node or a Pod.
pub fn is_ready(object: &Value) -> bool {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.any(|condition| condition["type"] == "Ready" && condition["status"] == "True")
}

/// The status is 0 if there was no answer.
pub fn get_page(address: &str, path: &str) -> (u16, String) {
    let config = ureq::Agent::config_builder().proxy(None).http_status_as_error(false);
    let agent = ureq::Agent::from(config.timeout_global(Some(std::time::Duration::from_secs(60))).build());
    match agent.get(format!("http://{address}{path}")).call() {
        Ok(mut response) => (response.status().as_u16(), response.body_mut().read_to_string().unwrap()),
        Err(error) => (0, error.to_string()),
    }
}

fn assert_only_the_guest_is_in_reach() {
    let routes = fs::read_to_string("/proc/net/route").unwrap();
    assert!(routes.lines().skip(1).all(|route| route.starts_with("guest\t")), "run this with scripts/test-node");
}

fn restricted_by_default() -> Value {
    let configuration = json!({
        "apiVersion": "pod-security.admission.config.k8s.io/v1", "kind": "PodSecurityConfiguration",
        "defaults": {"enforce": "restricted"}, "exemptions": {"namespaces": ["kube-system"]},
    });
    let plugins = [json!({"name": "PodSecurity", "configuration": configuration})];
    json!({"apiVersion": "apiserver.config.k8s.io/v1", "kind": "AdmissionConfiguration", "plugins": plugins})
}

/// The guest's disk is left as it was.
fn start_qemu(cluster: &Cluster, dir: &Path) -> Process {
    let mut pack = isolated("tar", dir);
    pack.args(["-cf", "settings.tar", "-C"]).arg(repository("tests/node/guest")).arg(".");
    Ran::of(pack.arg("-C").arg(cluster.dir()).arg("ca.crt")).ok();
    let mut qemu = isolated("qemu-system-x86_64", dir);
    qemu.args(["-nodefaults", "-display", "none", "-no-reboot", "-accel", "tcg", "-smp", "2", "-m", "4G"]);
    qemu.arg("-kernel").arg(given(GUEST, "vmlinuz")).arg("-initrd").arg(given(GUEST, "initrd"));
    qemu.args([
        "-append",
        "root=/dev/vda rw console=ttyS0 quiet net.ifnames=0 mitigations=off panic=-1",
        "-serial",
        "stdio",
    ]);
    qemu.args(["-drive", &format!("file={},format=raw,if=virtio,snapshot=on", given(GUEST, "disk").display())]);
    qemu.args(["-drive", "file=settings.tar,format=raw,if=virtio", "-device", "virtio-rng-pci"]);
    qemu.args(["-netdev", "tap,id=link,ifname=guest,script=no,downscript=no"]);
    qemu.args(["-device", "virtio-net-pci,netdev=link,romfile="]);
    Process::spawn(&mut qemu, &dir.join("console"))
}
