//! `needsRestart`, beside what a process really reads. With `RECORD=1` the readings go to `tests/fixtures/node`.

mod pods;

use std::{
    collections::{BTreeMap, BTreeSet},
    env,
};

use k8s_openapi::{ByteString, jiff::Timestamp};
use serde_json::{Value, from_value, json};

use crate::{
    guest::{Node, get_page, is_ready},
    support::*,
};
use pods::*;

const NAMESPACE: &str = "readers";
const OLD: &str = "old";
const NEW: &str = "new";

const STALE: Reading = Reading { is_stale: true, needs_restart: Some(true) };
const FRESH: Reading = Reading { is_stale: false, needs_restart: Some(false) };
const STALE_IN_DOUBT: Reading = Reading { is_stale: true, needs_restart: None };

struct Readers {
    node: Node,
    /// By case, the object and the key that its process reads.
    sources: BTreeMap<String, Source>,
}

impl Readers {
    fn boot() -> Self {
        let node = Node::boot();
        node.cluster.namespaces(&[NAMESPACE]);
        let account = object("v1", "ServiceAccount", &format!("{NAMESPACE}/default"));
        node.cluster.admin.when(&account, "made", |_| true);
        Self { node, sources: BTreeMap::new() }
    }

    fn admin(&self) -> &Client {
        &self.node.cluster.admin
    }

    /// Every key has this value. It returns in a later second, so that no time is ambiguous.
    fn create_secret(&self, name: &str, value: &str, more: Value) -> Value {
        let content = json!({"data": null, "stringData": {"user": value, "password": value}});
        let created = self.admin().create(&merged(&merged(&place("Secret", name), content), more));
        self.await_next_second();
        created
    }

    fn await_next_second(&self) {
        let now = Timestamp::now().as_second();
        // The guest's clock may be a second behind.
        until("a later second", || Timestamp::now().as_second() > now + 2);
    }

    /// Returns once each process has read its value.
    fn start(&mut self, cases: impl IntoIterator<Item = (&'static str, Reader)>) {
        for (case, reader) in cases {
            self.admin().create(&merged(&place("Pod", case), reader.template(case)));
            self.sources.insert(case.into(), reader.source);
        }
        self.await_pods();
    }

    fn await_pods(&self) {
        until("the Pods", || {
            let pods = self.node.pods(NAMESPACE);
            pods.len() == self.sources.len() && pods.iter().all(|pod| is_ready(pod) && try_read(pod).is_ok())
        });
        self.await_next_second();
    }

    fn restart_container(&self, case: &str) {
        self.node.cluster.run("kubectl", &["exec", "-n", NAMESPACE, case, "--", "/busybox", "kill", "1"]);
        // The first start can fail, if the kubelet replaces the file of a subPath just then.
        let is_back = |pod: &Value| pod["status"]["containerStatuses"][0]["restartCount"] != 0 && is_ready(pod);
        self.admin().when(&place("Pod", case), "restarted", is_back);
    }

    /// Our verdicts come first, so a value that is stale was so when we gave them.
    fn take_readings(&self, moment: &str) -> BTreeMap<String, Reading> {
        let taken_at = Timestamp::now();
        let objects = self.dump();
        let restarts = restarts_by_pod(&objects, |args| self.node.cluster.cli(args));
        let mut cases = BTreeMap::new();
        for pod in objects.iter().filter(|object| object["kind"] == "Pod") {
            let case = label(pod, "case").unwrap();
            let is_stale = eventually(case, || try_read(pod)) != self.stored(self.sources[case]);
            cases.insert(case.into(), Reading { is_stale, needs_restart: restarts[case] });
        }
        let readings = Readings { taken_at, cases, objects };
        readings.cases.iter().for_each(|(case, reading)| println!("{moment}, {case}: {reading:?}"));
        if env::var_os("RECORD").is_some() {
            readings.save(moment);
        }
        readings.assert_sound();
        readings.cases
    }

    fn stored(&self, Source { kind, name, key }: Source) -> Option<String> {
        let value = self.admin().get(&place(kind.name, name))["data"][key].take();
        match kind.name {
            "Secret" => from_value::<Option<ByteString>>(value).unwrap().map(|it| String::from_utf8(it.0).unwrap()),
            _ => from_value(value).unwrap(),
        }
    }

    /// Only what the Pods read keeps its `managedFields`.
    fn dump(&self) -> Vec<Value> {
        let list = |flags: &[&str]| {
            let listed = self.node.cluster.run("kubectl", &[&["get", "-n", NAMESPACE, "-o", "json"], flags].concat());
            listed.json()["items"].as_array().unwrap().clone()
        };
        let sources =
            ["secrets,configmaps", "--field-selector=metadata.name!=kube-root-ca.crt", "--show-managed-fields"];
        [list(&sources), list(&["pods,replicasets,deployments"])].concat()
    }

    /// It waits on us, and not on the kubelet, so the reading that follows tests our allowance for the kubelet.
    fn await_our_word_for(&self, case: &str) {
        until("a volume to count as up to date", || {
            std::thread::sleep(std::time::Duration::from_secs(2));
            restarts_by_pod(&self.dump(), |args| self.node.cluster.cli(args))[case] == Some(false)
        });
        self.await_next_second();
    }
}

fn place(kind: &str, name: &str) -> Value {
    object("v1", kind, &format!("{NAMESPACE}/{name}"))
}

/// `None` if the process finds no such file.
fn try_read(pod: &Value) -> Result<Option<String>, String> {
    match get_page(&format!("{}:{PORT}", pod["status"]["podIP"].as_str().unwrap()), PAGE) {
        (200, value) => Ok(Some(value)),
        (404, _) => Ok(None),
        (_, error) => Err(error),
    }
}

#[track_caller]
fn assert_readings(mut cases: BTreeMap<String, Reading>, expected: impl IntoIterator<Item = (&'static str, Reading)>) {
    for (case, reading) in expected {
        assert_eq!(cases.remove(case), Some(reading), "{case}");
    }
}

#[test]
fn a_changed_key_reaches_volumes_and_containers_that_start_afterwards() {
    let mut readers = Readers::boot();
    let config_map = readers.admin().create(&merged(&place("ConfigMap", "settings"), json!({"data": {"host": OLD}})));
    let secret = readers.create_secret("rotated", OLD, json!({}));
    let host = Source { kind: CONFIG_MAP, name: "settings", key: "host" };
    let password = Source { kind: SECRET, name: "rotated", key: "password" };
    let user = Source { key: "user", ..password };
    readers.start([
        ("variable", password.variable()),
        ("env-from", password.env_from()),
        ("volume", password.volume()),
        ("projected", password.volume().projected()),
        ("sub-path", password.sub_path()),
        ("projected-sub-path", password.sub_path().projected()),
        ("init-variable", password.variable().in_init_container()),
        ("init-volume", password.volume().in_init_container()),
        ("restarted-variable", password.variable()),
        ("restarted-sub-path", password.sub_path()),
        ("sub-path-restarted-at-once", password.sub_path()),
        ("restarted-after-init", password.volume().in_init_container()),
        ("other-key-variable", user.variable()),
        ("other-key-sub-path", user.sub_path()),
        ("config-variable", host.variable()),
        ("config-env-from", host.env_from()),
        ("config-volume", host.volume()),
        ("config-sub-path", host.sub_path()),
    ]);

    readers.admin().patch(&config_map, json!({"data": {"host": NEW}}));
    readers.admin().with_manager("rotator").patch(&secret, json!({"stringData": {"password": NEW}}));
    let at_once = readers.take_readings("just-rotated");
    assert_eq!([at_once["volume"].needs_restart, at_once["projected"].needs_restart], [None; 2]);

    readers.restart_container("sub-path-restarted-at-once");
    readers.start([("new-variable", password.variable()), ("new-sub-path", password.sub_path())]);
    readers.await_our_word_for("volume");
    for case in ["restarted-variable", "restarted-sub-path", "restarted-after-init"] {
        readers.restart_container(case);
    }
    let settled = readers.take_readings("rotated");
    assert_eq!(settled["sub-path-restarted-at-once"].needs_restart, None);
    let stale = ["variable", "env-from", "sub-path", "projected-sub-path", "init-variable", "init-volume"];
    let stale =
        stale.into_iter().chain(["restarted-after-init", "config-variable", "config-env-from", "config-sub-path"]);
    let fresh = ["volume", "projected", "restarted-variable", "restarted-sub-path", "new-variable", "new-sub-path"];
    let fresh = fresh.into_iter().chain(["other-key-variable", "other-key-sub-path", "config-volume"]);
    assert_readings(settled, stale.map(|case| (case, STALE)).chain(fresh.map(|case| (case, FRESH))));
}

#[test]
fn rollout_status_is_not_done_while_any_process_has_the_old_value() {
    let (old, new) = ("old-password", "new-password");
    let mut readers = Readers::boot();
    let secrets = ["db", "by-hand"].map(|name| readers.create_secret(name, old, json!({})));
    let password = Source { kind: SECRET, name: "db", key: "password" };
    let reloads = labels(json!({"reloads": "true"}));
    // It ignores the signal, so each old Pod goes on for its whole grace period.
    let slow = password.variable().template("slow").to_string().replace("trap exit TERM", "trap '' TERM");
    let templates = [
        ("variable", password.variable().template("variable")),
        ("sub-path", password.sub_path().template("sub-path")),
        ("init-volume", password.volume().in_init_container().template("init-volume")),
        ("read-once", password.volume().read_once().template("read-once")),
        ("reloading", merged(&password.volume().template("reloading"), reloads)),
        ("by-hand", Source { name: "by-hand", ..password }.variable().template("by-hand")),
        (
            "slow",
            merged(&serde_json::from_str(&slow).unwrap(), json!({"spec": {"terminationGracePeriodSeconds": 150}})),
        ),
    ];
    for (case, template) in templates {
        let spec = json!({"spec": {"selector": {"matchLabels": {"case": case}}, "template": template}});
        readers.admin().create(&merged(&object("apps/v1", "Deployment", &format!("{NAMESPACE}/{case}")), spec));
        readers.sources.insert(case.into(), password);
    }
    readers.await_pods();
    let cluster = &readers.node.cluster;
    std::fs::write(cluster.dir().join("old"), old).unwrap();
    for secret in &secrets {
        readers.admin().patch(secret, json!({"stringData": {"user": new, "password": new}}));
    }
    readers.await_next_second();

    let gate = "rollout status secret/db -n readers --old-value-file old --reloads reloads=true --timeout 0s -o json";
    let (mut restarted, mut seen_stale) = (BTreeSet::new(), BTreeSet::new());
    let mut readings = 0;
    // The workloads are restarted one at a time, by the commands that are printed.
    while let Some(receipt) =
        Some(cluster.cli(&Vec::from_iter(gate.split(' '))).json()).filter(|it| it["done"] == false)
    {
        readings += 1;
        assert!(readings < 600, "{receipt:#}");
        let not_cleared = receipt["consumers"].as_array().unwrap().iter().filter(|it| it["hasOldValue"] != false);
        let not_cleared = Vec::from_iter(not_cleared.map(|it| &it["object"]["name"]));
        for pod in readers.node.pods(NAMESPACE).iter().filter(|pod| has(pod, old)) {
            assert!(not_cleared.contains(&&pod["metadata"]["name"]), "{pod}: {receipt:#}");
            let is_ending = pod["metadata"]["deletionTimestamp"].is_string();
            seen_stale.insert((label(pod, "case").unwrap().to_owned(), is_ending));
        }
        let mut commands = receipt["left"].as_array().unwrap().iter().filter_map(|it| it["command"].as_str());
        if let Some(command) = commands.next_back().filter(|command| restarted.insert(command.to_string())) {
            readers.node.kubectl(&Vec::from_iter(command.split(' ').skip(1)));
        }
        std::thread::sleep(std::time::Duration::from_secs(1));
    }
    println!("{readings} readings; seen with the old value, and whether ending: {seen_stale:?}");
    let pods = readers.node.pods(NAMESPACE);
    assert!(!pods.iter().any(|pod| has(pod, old)));
    assert_eq!(pods.iter().filter(|pod| has(pod, new)).count(), readers.sources.len());
    assert!(restarted.len() == readers.sources.len() - 1 && restarted.iter().all(|it| !it.contains("reloading")));
    assert!(readers.sources.keys().all(|case| seen_stale.contains(&(case.clone(), false)) || case == "reloading"));
    assert!(seen_stale.contains(&("slow".into(), true)));
}

/// Whether its process answers with this value now.
fn has(pod: &Value, value: &str) -> bool {
    let is_running = pod["status"]["containerStatuses"][0]["state"]["running"].is_object();
    is_running && pod["status"]["podIP"].is_string() && try_read(pod).is_ok_and(|read| read.as_deref() == Some(value))
}

#[test]
fn a_removed_key_stays_with_the_pods_that_name_it() {
    let mut readers = Readers::boot();
    let secret = readers.create_secret("trimmed", OLD, json!({}));
    let password = Source { kind: SECRET, name: "trimmed", key: "password" };
    readers.start([
        ("variable", password.variable()),
        ("optional-variable", password.optional_variable()),
        ("env-from", password.env_from()),
        ("sub-path", password.sub_path()),
        ("volume", password.volume()),
        ("listed-item", password.listed_item()),
        ("other-key-variable", Source { key: "user", ..password }.variable()),
    ]);

    readers.admin().patch(&secret, json!({"data": {"password": null}}));
    eventually("the file to go", || match try_read(&readers.admin().get(&place("Pod", "volume"))) {
        Ok(None) => Ok(()),
        other => Err(format!("{other:?}")),
    });
    until("the kubelet to fail at the listed item", || {
        readers.node.kubectl(&["get", "events", "-n", NAMESPACE]).contains("non-existent secret key")
    });
    let stale = ["variable", "optional-variable", "sub-path", "listed-item"].map(|case| (case, STALE));
    let others = [
        ("env-from", STALE_IN_DOUBT),
        ("volume", Reading { is_stale: false, needs_restart: None }),
        ("other-key-variable", FRESH),
    ];
    assert_readings(readers.take_readings("key-removed"), stale.into_iter().chain(others));
}

#[test]
fn a_node_goes_on_handing_out_an_immutable_secret_that_was_made_again() {
    let mut readers = Readers::boot();
    let immutable = json!({"immutable": true});
    let secrets = ["remade", "rolled"].map(|name| readers.create_secret(name, OLD, immutable.clone()));
    let remade = Source { kind: SECRET, name: "remade", key: "password" };
    let rolled = Source { name: "rolled", ..remade };
    let template = rolled.variable().template("rolled-out");
    let spec = json!({"spec": {"selector": {"matchLabels": {"case": "rolled-out"}}, "template": template}});
    readers.admin().create(&merged(&object("apps/v1", "Deployment", &format!("{NAMESPACE}/web")), spec));
    readers.sources.insert("rolled-out".into(), rolled);
    readers.start([("variable", remade.variable()), ("volume", remade.volume()), ("restarted", remade.variable())]);

    for secret in &secrets {
        readers.admin().delete(secret);
        readers.create_secret(secret["metadata"]["name"].as_str().unwrap(), NEW, immutable.clone());
    }
    readers.restart_container("restarted");
    readers.node.kubectl(&["rollout", "restart", "deployment/web", "-n", NAMESPACE]);
    readers.node.kubectl(&["rollout", "status", "deployment/web", "-n", NAMESPACE, "--timeout=5m"]);
    readers.create_secret("first", NEW, immutable);
    let first = Source { name: "first", ..remade };
    readers.start([("new-variable", remade.variable()), ("new-volume", remade.volume()), ("first", first.volume())]);

    let in_doubt = ["volume", "restarted", "new-variable", "new-volume", "rolled-out"].map(|it| (it, STALE_IN_DOUBT));
    let sure = [("variable", STALE), ("first", FRESH)];
    assert_readings(readers.take_readings("made-again"), in_doubt.into_iter().chain(sure));
}
