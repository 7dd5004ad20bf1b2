//! A cluster with our server, into which copiers are installed and beside which they run.

use std::{
    collections::BTreeSet,
    env, fs,
    net::Ipv4Addr,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::{Value, json};

use crate::{support::*, vault::Vault};

pub const FOLDER: &str = "KUBE_PROVENANCE_COPIERS";
/// These would send the API server to a tool's Service, or need another tool.
const LEFT_OUT: [&str; 5] =
    ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration", "APIService", "Certificate", "Issuer"];

pub fn file_of(tool: &str, name: &str) -> PathBuf {
    let folder =
        env::var_os(FOLDER).unwrap_or_else(|| panic!("set {FOLDER} to the folder of the copiers; see CONTRIBUTING.md"));
    let path = PathBuf::from(folder).join(tool).join(name);
    assert!(path.exists(), "{} is missing; see CONTRIBUTING.md", path.display());
    path
}

/// One program of a tool, as one of its Deployments runs it.
pub struct Program {
    pub tool: &'static str,
    pub name: &'static str,
    /// `namespace/name`
    pub deployment: &'static str,
    /// Adds what binds it to loopback, after the Deployment's own arguments and variables.
    pub configure: fn(&mut Command, &Launch<'_>),
}

pub struct Launch<'a> {
    pub lab: &'a Lab,
    /// For this program alone.
    pub ip: Ipv4Addr,
    pub kubeconfig: String,
}

impl Launch<'_> {
    /// A folder with a certificate for a webhook that nothing calls.
    pub fn certificates(&self) -> String {
        let dir = self.lab.cluster.dir().join(self.ip.to_string());
        issue(&dir, &authority(&[]), "localhost");
        dir.display().to_string()
    }
}

pub struct Lab {
    running: Vec<(&'static str, Process)>,
    pub vault: Vault,
    pub server: Option<Server>,
    pub cluster: Cluster,
}

impl Lab {
    pub fn start(programs: &[Program]) -> Self {
        let (cluster, server) = Cluster::with_server(&[]);
        Self::on(cluster, Some(server), programs)
    }

    /// Nothing of ours is installed.
    pub fn without_us(programs: &[Program]) -> Self {
        Self::on(Cluster::bare(&[]), None, programs)
    }

    pub fn server(&self) -> &Server {
        self.server.as_ref().unwrap()
    }

    pub fn kill_server(&mut self) {
        self.server.as_mut().unwrap().kill();
    }

    fn on(mut cluster: Cluster, server: Option<Server>, programs: &[Program]) -> Self {
        let manifests: Vec<_> =
            programs.iter().map(|p| (file_of(p.tool, "manifests.yaml"), place(p.deployment).0)).collect();
        BTreeSet::from_iter(manifests).iter().for_each(|(path, namespace)| install(&cluster, path, namespace));
        cluster.start_controllers();
        let admin_role = object("rbac.authorization.k8s.io/v1", "ClusterRole", "admin");
        cluster.admin.when(&admin_role, "aggregated", |role| role["rules"].to_string().contains("secrets"));
        Self { running: Vec::new(), vault: Vault::start(), server, cluster }
    }

    /// Returns the user as which it writes.
    pub fn run(&mut self, program: &Program) -> String {
        let namespace = place(program.deployment).0;
        let deployment = object("apps/v1", "Deployment", program.deployment);
        let pod = self.cluster.admin.get(&deployment)["spec"]["template"]["spec"].take();
        let container = pod["containers"].as_array().unwrap().last().unwrap();
        let account = pod["serviceAccountName"].as_str().unwrap();
        let kubeconfig = self.cluster.kubeconfig(&self.cluster.token_of(namespace, account)).display().to_string();

        let mut command = isolated(file_of(program.tool, program.name), self.cluster.dir());
        let args = container["args"].as_array().into_iter().flatten().filter_map(Value::as_str);
        command.args(args.map(|arg| arg.replace("$(POD_NAMESPACE)", namespace)));
        for variable in container["env"].as_array().into_iter().flatten() {
            let from_pod =
                if variable["valueFrom"]["fieldRef"]["fieldPath"] == "metadata.namespace" { namespace } else { "pod" };
            command.env(variable["name"].as_str().unwrap(), variable["value"].as_str().unwrap_or(from_pod));
        }
        // Whatever it might send elsewhere goes to a closed port.
        let ip = loopback();
        let api_server = self.cluster.address();
        command.envs([
            ("KUBECONFIG", kubeconfig.as_str()),
            ("HTTPS_PROXY", &format!("http://{ip}:9")),
            ("NO_PROXY", host_of(&api_server)),
        ]);
        (program.configure)(&mut command, &Launch { lab: self, ip, kubeconfig });
        self.running.push((program.name, Process::spawn(&mut command, &self.log_of(program.name))));
        format!("system:serviceaccount:{namespace}:{account}")
    }

    #[allow(dead_code, reason = "the benchmark uses it")]
    pub fn pid_of(&self, program: &Program) -> u32 {
        self.running.iter().find(|(name, _)| *name == program.name).unwrap().1.0.id()
    }

    pub fn kill_programs(&self) {
        self.running.iter().for_each(|(_, process)| process.signal("KILL"));
    }

    fn log_of(&self, program: &str) -> PathBuf {
        self.cluster.dir().join(format!("{program}.log"))
    }

    #[track_caller]
    pub fn assert_running_on_loopback(&mut self) {
        for (name, process) in &mut self.running {
            assert!(process.0.try_wait().unwrap().is_none(), "{name} has exited");
            assert_on_loopback(name, process);
        }
    }

    /// Applies what `init` prints with these flags, and waits for the policy.
    pub fn init_and_apply(&self, name: &str, flags: &[&str]) {
        self.cluster.apply_init(flags);
        self.cluster.await_ready(&policy(name, json!({})));
    }

    /// The policies that `init` proposes.
    pub fn init(&self) -> Vec<Value> {
        let documents: Vec<Value> = serde_saphyr::from_multiple(&self.cluster.cli(&["init"]).ok()).unwrap();
        documents.into_iter().filter(|document| document["kind"] == "ProvenancePolicy").collect()
    }

    pub fn apply(&self, object: &Value) -> Value {
        let url = format!("{}?fieldManager=scenario&force=true", url_of(object));
        // A tool's own webhook may still be starting.
        eventually(&url, || match self.cluster.admin.call("PATCH", &url, "application/apply-patch+yaml", object) {
            (200 | 201, stored) => Ok(stored),
            (_, refusal) => Err(refusal),
        })
    }

    /// Serves the policy, and beside it one that adds a template and, if it may, a finalizer in `team-b`.
    pub fn serve_with_and_without_extras(&self, name: &str, spec: &Value) {
        self.cluster.serve(name, spec.clone());
        let extras = json!({
            "agent": {"name": name},
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "team-b"}},
            "finalizer": takes_finalizers(spec["profile"].as_str().unwrap()).then(|| json!({})),
            "template": {"metadata": {"labels": {"tier": "gold"}, "annotations": {"example.com/note": "hello"}}},
        });
        self.cluster.serve(&format!("{name}-extras"), merged(spec, extras));
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        for (name, _) in self.running.iter().filter(|_| std::thread::panicking()) {
            let log = fs::read_to_string(self.log_of(name)).unwrap_or_default();
            eprintln!(
                "log of {name}:\n{}",
                Vec::from_iter(log.lines().skip(log.lines().count().saturating_sub(15))).join("\n")
            );
        }
    }
}

pub fn takes_finalizers(profile: &str) -> bool {
    profile != "kyverno"
}

fn place(text: &str) -> (&str, &str) {
    text.split_once('/').unwrap()
}

fn host_of(address: &str) -> &str {
    address.split_once(':').unwrap().0
}

pub fn install(cluster: &Cluster, manifests: &Path, namespace_name: &str) {
    cluster.admin.apply("test", &namespace(namespace_name));
    let text = fs::read_to_string(manifests).unwrap();
    let is_wanted = |document: &&str| {
        !document.lines().any(|line| line.strip_prefix("kind: ").is_some_and(|kind| LEFT_OUT.contains(&kind)))
    };
    let path = cluster.dir().join("manifests.yaml");
    fs::write(&path, Vec::from_iter(text.split("\n---").filter(is_wanted)).join("\n---")).unwrap();
    // Unlike -n, the context's namespace lets objects name another.
    let kubeconfig = cluster.kubeconfig("admin");
    let kubectl = |args: &[&str]| {
        Ran::of(isolated(tool("kubectl"), cluster.dir()).env("KUBECONFIG", &kubeconfig).args(args)).ok()
    };
    kubectl(&["config", "set-context", "--current", "--namespace", namespace_name]);
    kubectl(&["apply", "--server-side", "--force-conflicts", "--validate=false", "-f", path.to_str().unwrap()]);
    if text.contains("kind: CustomResourceDefinition") {
        kubectl(&["wait", "--for=condition=Established", "crd", "--all"]);
    }
}

#[track_caller]
pub fn assert_on_loopback(name: &str, process: &Process) {
    let open = listening_addresses(process.0.id());
    assert!(open.iter().all(|address| address.ends_with("7F")), "{name} listens beyond loopback: {open:?}");
}

/// In the kernel's hexadecimal, where an IPv4 address on loopback ends in `7F`.
fn listening_addresses(pid: u32) -> Vec<String> {
    let links =
        fs::read_dir(format!("/proc/{pid}/fd")).unwrap().filter_map(|entry| fs::read_link(entry.ok()?.path()).ok());
    let sockets: BTreeSet<_> = links.map(|link| link.display().to_string()).collect();
    let tables =
        ["tcp", "tcp6"].map(|table| fs::read_to_string(format!("/proc/net/{table}")).unwrap_or_default()).concat();
    let rows = tables.lines().map(|line| Vec::from_iter(line.split_whitespace()));
    let listening = rows.filter(|row| row[3] == "0A" && sockets.contains(&format!("socket:[{}]", row[9])));
    listening.map(|row| host_of(row[1]).to_owned()).collect()
}
