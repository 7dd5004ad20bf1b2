//! A control plane and, on request, kube-controller-manager. Only in `tests/node` is there a node to run Pods.

use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::{Condvar, Mutex},
};

use serde_json::{Value, json};

use super::{
    BINARY, Client, Network, OPT_IN, Process, REPLICATOR, Ran, Server, isolated, labels, merged, namespace,
    plane::Plane, policy, pushed, pushing, ready, spares::Lent, tool, until,
};

/// Each control plane takes about half a gigabyte, however many cores the test runner sees.
static FREE_SLOTS: (Mutex<usize>, Condvar) = (Mutex::new(6), Condvar::new());

struct Slot;

impl Drop for Slot {
    fn drop(&mut self) {
        *FREE_SLOTS.0.lock().unwrap() += 1;
        FREE_SLOTS.1.notify_one();
    }
}

fn restore(dir: &Path) {
    fs::remove_dir_all(dir.join("etcd")).unwrap();
    fs::rename(dir.join("backup"), dir.join("etcd")).unwrap();
}

/// One context of a kubeconfig.
#[derive(Clone)]
pub struct Context {
    pub server: String,
    pub authority: PathBuf,
    pub token: String,
}

pub struct Cluster {
    pub admin: Client,
    controllers: Option<Process>,
    plane: Lent,
    _slot: Slot,
}

impl Cluster {
    pub(super) const OPTED_IN: [&str; 3] = ["team-a", "team-b", "team-debug"];

    /// A cluster with the standard namespaces and a server, both for this test alone.
    pub fn with_server(args: &[&str]) -> (Self, Server) {
        let cluster = Self::start();
        cluster.standard_namespaces();
        let server = Server::beside(&cluster, args);
        (cluster, server)
    }

    /// With our CRD and an audit log.
    pub fn start() -> Self {
        let cluster = Self::bare(&["--audit-log-path=audit.log", "--audit-policy-file=audit.json"]);
        cluster.install_crd();
        cluster
    }

    pub fn bare(flags: &[&str]) -> Self {
        Self::on(|| Lent::with_flags(flags))
    }

    /// With all controllers.
    pub fn beside_guest(flags: &[&str]) -> Self {
        let mut cluster = Self::on(|| Lent::for_good(Plane::start(Network::Guest, flags)));
        cluster.run_controllers(&["--root-ca-file=ca.crt"]);
        cluster
    }

    fn on(plane: impl FnOnce() -> Lent) -> Self {
        *FREE_SLOTS.1.wait_while(FREE_SLOTS.0.lock().unwrap(), |free| *free == 0).unwrap() -= 1;
        let slot = Slot;
        let plane = plane();
        Self { admin: plane.admin.clone(), controllers: None, plane, _slot: slot }
    }

    pub fn install_crd(&self) {
        self.define(&serde_saphyr::from_str(&self.cli(&["crd"]).ok()).unwrap());
    }

    pub fn stop_apiserver(&mut self) {
        self.plane.stop_apiserver();
    }

    pub fn start_apiserver(&mut self) {
        self.plane.start_apiserver();
    }

    pub fn back_up_etcd(&mut self) {
        self.with_etcd_stopped(|dir| drop(Ran::of(isolated("cp", dir).args(["-a", "etcd", "backup"])).ok()));
    }

    /// Without raising the revision, so that resourceVersions go back.
    pub fn restore_etcd(&mut self) {
        self.with_etcd_stopped(restore);
    }

    /// The API server goes on running, so no watch is closed.
    pub fn restore_etcd_under_the_apiserver(&mut self) {
        self.plane.restart_etcd(restore);
        until("the API server to reconnect", || self.plane.is_ready());
    }

    /// Stores an object as it is. The API server would refuse the loopback addresses that the tests have.
    pub fn store_unvalidated(&self, key: &str, object: &Value) {
        self.plane.etcd().put(&format!("/registry/{key}"), object.to_string().as_bytes());
    }

    pub(super) fn stored_keys(&self) -> Vec<String> {
        self.plane.etcd().keys().into_keys().collect()
    }

    fn with_etcd_stopped(&mut self, action: impl FnOnce(&Path)) {
        self.stop_apiserver();
        self.plane.restart_etcd(action);
        self.start_apiserver();
    }

    /// Define custom resources first: the garbage collector looks for new kinds only twice a minute.
    pub fn start_controllers(&mut self) {
        self.run_controllers(&["--controllers=namespace,garbagecollector,deployment,replicaset,statefulset,daemonset,job,cronjob,clusterrole-aggregation,pvc-protection,serviceaccount-token"]);
    }

    fn run_controllers(&mut self, flags: &[&str]) {
        let mut command = isolated(tool("kube-controller-manager"), self.dir());
        command.arg("--kubeconfig").arg(self.kubeconfig("admin"));
        command.args([
            "--secure-port=0",
            "--leader-elect=false",
            "--use-service-account-credentials",
            "--kube-api-qps=200",
        ]);
        command.arg("--service-account-private-key-file=tls.key").args(flags);
        self.controllers = Some(Process::spawn(&mut command, &self.dir().join("controllers.log")));
    }

    pub fn dir(&self) -> &Path {
        self.plane.dir()
    }

    pub(super) fn pids(&self) -> impl Iterator<Item = u32> {
        self.controllers.iter().map(|process| process.0.id()).chain(self.plane.pids())
    }

    pub fn address(&self) -> String {
        format!("{}:16443", self.plane.ip)
    }

    /// The tokens `admin` and `provenance` may do anything, and `tenant` nothing.
    pub fn kubeconfig(&self, token: &str) -> PathBuf {
        self.kubeconfig_via(token, &self.address())
    }

    pub fn kubeconfig_via(&self, token: &str, address: &str) -> PathBuf {
        let server = json!({"server": format!("https://{address}"), "tls-server-name": self.plane.ip, "certificate-authority": self.dir().join("ca.crt")});
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        });
        self.save_kubeconfig(&config)
    }

    pub fn context(&self, token: &str) -> Context {
        Context { server: self.admin.base.clone(), authority: self.dir().join("ca.crt"), token: token.into() }
    }

    /// The first context is the current one.
    pub fn kubeconfig_of(&self, contexts: &[(&str, Context)]) -> PathBuf {
        let each = |field: &str, body: fn(&str, &Context) -> Value| {
            Vec::from_iter(contexts.iter().map(|(name, context)| json!({"name": name, field: body(name, context)})))
        };
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": contexts[0].0,
            "clusters": each("cluster", |_, its| json!({"server": its.server, "certificate-authority": its.authority})),
            "users": each("user", |_, its| json!({"token": its.token})),
            "contexts": each("context", |name, _| json!({"cluster": name, "user": name})),
        });
        self.save_kubeconfig(&config)
    }

    fn save_kubeconfig(&self, config: &Value) -> PathBuf {
        let (_, path) = tempfile::Builder::new().suffix(".kubeconfig").tempfile_in(self.dir()).unwrap().keep().unwrap();
        fs::write(&path, config.to_string()).unwrap();
        path
    }

    pub fn cli_among(&self, contexts: &[(&str, Context)], args: &[&str]) -> Ran {
        Ran::of(isolated(BINARY, self.dir()).env("KUBECONFIG", self.kubeconfig_of(contexts)).args(args))
    }

    pub fn token_of(&self, namespace: &str, account: &str) -> String {
        self.run("kubectl", &["create", "token", "-n", namespace, account]).ok().trim().into()
    }

    pub fn command(&self, program: &Path, token: &str) -> Command {
        let mut command = isolated(program, self.dir());
        command.env("KUBECONFIG", self.kubeconfig(token));
        command
    }

    /// kubectl or helm, as the administrator.
    pub fn run(&self, name: &str, args: &[&str]) -> Ran {
        Ran::of(self.command(&tool(name), "admin").args(args))
    }

    pub fn cli(&self, args: &[&str]) -> Ran {
        self.cli_as("admin", args)
    }

    pub fn cli_as(&self, token: &str, args: &[&str]) -> Ran {
        Ran::of(self.command(BINARY.as_ref(), token).args(args))
    }

    pub fn opt_in(&self, names: &[&str]) {
        for name in names {
            self.admin.apply("test", &merged(&namespace(name), labels(json!({OPT_IN: "enabled"}))));
        }
    }

    pub fn namespaces(&self, names: &[&str]) {
        names.iter().for_each(|name| drop(self.admin.create(&namespace(name))));
    }

    /// `team-a`, `team-b` and `team-debug`, which opt in, and `platform`, `elsewhere` and `team-out`.
    pub fn standard_namespaces(&self) {
        self.opt_in(&Self::OPTED_IN);
        self.namespaces(&["platform", "elsewhere", "team-out"]);
    }

    pub fn replicator(&self) -> Client {
        self.admin.account(REPLICATOR)
    }

    /// Creates the replicator's copy of the source.
    #[track_caller]
    pub fn push(&self, source: &Value, namespace: &str) -> Value {
        self.replicator().create(&pushed(source, namespace))
    }

    /// Creates a Secret in `platform` and the replicator's copy of it, and returns the copy.
    #[track_caller]
    pub fn push_new(&self, name: &str, namespace: &str) -> Value {
        self.push(&self.admin.create(&pushing(&format!("platform/{name}"))), namespace)
    }

    /// Reports, as a kubelet would, that the Pod's container `app` has run since then.
    pub fn run_pod(&self, pod: &Value, since: &str) {
        let container = json!({"name": "app", "image": "app", "imageID": "", "ready": true, "restartCount": 0, "state": {"running": {"startedAt": since}}});
        let status = json!({"status": {"phase": "Running", "startTime": since, "containerStatuses": [container]}});
        self.admin.expect("PATCH", &format!("{}/status", super::url_of(pod)), "application/merge-patch+json", &status);
    }

    /// Runs a command that asks before it acts, and answers yes once `meanwhile` has returned.
    pub fn cli_confirmed_after(&self, args: &[&str], meanwhile: impl FnOnce()) -> Ran {
        let (file, path) = tempfile::NamedTempFile::new_in(self.dir()).unwrap().keep().unwrap();
        let mut command = self.command(BINARY.as_ref(), "admin");
        let mut child = command.args(args).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(file).spawn().unwrap();
        until("the question", || fs::read_to_string(&path).unwrap().contains("[y/N]"));
        meanwhile();
        child.stdin.take().unwrap().write_all(b"y\n").unwrap();
        let ran = Ran::from(child.wait_with_output().unwrap());
        Ran { err: fs::read_to_string(&path).unwrap(), ..ran }
    }

    /// The links from an object, given as `KIND/NAME`, back to its first source.
    #[track_caller]
    pub fn trace(&self, object: &str, namespace: &str) -> Vec<Value> {
        self.cli(&["trace", object, "-n", namespace, "-o", "json"]).json()["items"].as_array().unwrap().clone()
    }

    /// Gives the user `tenant` these rules, in one namespace or in all.
    pub fn grant_tenant(&self, namespace: Option<&str>, rules: Value) {
        let (kind, place) = namespace.map_or(("ClusterRole", "tenant".into()), |ns| ("Role", format!("{ns}/tenant")));
        let rbac = |kind: &str, body| merged(&super::object("rbac.authorization.k8s.io/v1", kind, &place), body);
        self.admin.create(&rbac(kind, json!({"rules": rules})));
        let body =
            json!({"roleRef": {"kind": kind, "name": "tenant"}, "subjects": [{"kind": "User", "name": "tenant"}]});
        self.admin.create(&rbac(&format!("{kind}Binding"), body));
        let scope = namespace.map_or("--all-namespaces".into(), |ns| format!("--namespace={ns}"));
        until("RBAC", || self.run("kubectl", &["auth", "can-i", "list", "secrets", "--as=tenant", &scope]).code == 0);
    }

    /// Creates a CRD, and waits until discovery lists it.
    pub fn define(&self, crd: &Value) {
        self.admin.create(crd);
        let spec = &crd["spec"];
        let plural = &crd["spec"]["names"]["plural"];
        let path =
            format!("/apis/{}/{}", spec["group"].as_str().unwrap(), spec["versions"][0]["name"].as_str().unwrap());
        until("a new kind", || {
            let resources = self.admin.call("GET", &path, "", &Value::Null).1;
            resources["resources"].as_array().is_some_and(|all| all.iter().any(|resource| resource["name"] == *plural))
        });
    }

    /// `init | kubectl apply -f -`. Returns what the two say.
    #[track_caller]
    pub fn apply_init(&self, flags: &[&str]) -> String {
        let init = self.cli(&[&["init"], flags].concat());
        let notes = init.err.clone();
        notes + &Ran::with_input(self.command(&tool("kubectl"), "admin").args(["apply", "-f", "-"]), &init.ok()).ok()
    }

    /// Applies a policy, and waits until it is served.
    #[track_caller]
    pub fn serve(&self, name: &str, spec: Value) -> Value {
        self.await_ready(&self.admin.apply("test", &policy(name, spec)))
    }

    #[track_caller]
    pub fn await_ready(&self, policy: &Value) -> Value {
        self.admin.when(policy, "ready", |policy| ready(policy)["status"] == "True")
    }

    #[track_caller]
    pub fn await_unready(&self, policy: &Value) -> Value {
        self.admin.when(policy, "unready", |policy| ready(policy)["status"] == "False")
    }

    pub(super) fn clear_audit_log(&self) {
        fs::write(self.dir().join("audit.log"), "").unwrap();
    }

    /// The objects of a namespace that repair has patched, as `resource/name`.
    pub fn repaired_in(&self, namespace: &str) -> Vec<String> {
        let is_repair = |event: &&Value| {
            event["user"]["username"] == "provenance"
                && event["verb"] == "patch"
                && event["objectRef"]["namespace"] == namespace
        };
        let describe = |event: &Value| {
            ["resource", "name"].map(|field| event["objectRef"][field].as_str().unwrap_or_default()).join("/")
        };
        let log = self.audit_log();
        // A 404 is a late attempt on an object of an earlier test.
        log.iter().filter(is_repair).filter(|event| event["responseStatus"]["code"] != 404).map(describe).collect()
    }

    pub fn audit_log(&self) -> Vec<Value> {
        let log = fs::read_to_string(self.dir().join("audit.log")).unwrap();
        log.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    /// Runs a command that must succeed. Returns how many calls it made, and its output.
    pub fn count_calls_of_tenant(&self, args: &[&str]) -> (usize, String) {
        let before = self.calls_by("tenant").len();
        let out = self.cli_as("tenant", args).ok();
        // An entry is written after its answer, so this waits for that of a later call.
        let marker = Client { token: "tenant".into(), ..self.admin.clone() };
        marker.call("GET", "/api/v1/nodes/marker", "", &Value::Null);
        until("the audit log", || self.calls_by("tenant")[before..].contains(&"get nodes".into()));
        (self.calls_by("tenant").len() - before - 1, out)
    }

    /// What a user has asked the API server so far, as `verb resource`. Dry runs are left out.
    pub fn calls_by(&self, user: &str) -> Vec<String> {
        let events = self
            .audit_log()
            .into_iter()
            .filter(|event| event["user"]["username"] == user && event["stage"] == "ResponseComplete")
            .filter(|event| !event["requestURI"].as_str().unwrap().contains("dryRun=All"));
        events
            .map(|e| format!("{} {}", e["verb"].as_str().unwrap(), e["objectRef"]["resource"].as_str().unwrap_or("-")))
            .collect()
    }
}
