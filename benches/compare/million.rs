//! The leader with 1,000,000 Secrets, a fifth of them copies, from a stand-in.

use std::{
    io::{BufReader, Write},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread::sleep,
    time::{Duration, Instant},
};

use k8s_openapi::ByteString;
use kube_provenance::bench::Stages;
use serde_json::{Value, json};

use crate::{
    in_parallel, judge, median,
    process::{cpu_micros, cpu_seconds},
    quantile,
    stand_in::{StandIn, read_message},
    support::*,
};

const NAMESPACES: usize = 1000;
const SIZES: [usize; 2] = [5000, 1_000_000];
const CREATED: &str = "2026-01-01T10:00:00Z";
const WRITES_A_SECOND: u32 = 100;
const WRITING_SECONDS: u32 = 20;
const REVIEWS_A_SECOND: u32 = 200;

/// With the managed fields that a list of metadata has.
fn item(namespace: &str, name: &str, serial: usize, version: u64, keys: &str) -> String {
    let fields = r#"{"f:data":{".":{},"f:password":{}},"f:type":{}}"#;
    let managed = format!(r#"[{{"manager":"helm","operation":"Update","time":"{CREATED}","fieldsV1":{fields}}}]"#);
    let identity = format!(r#""uid":"00000000-0000-4000-8000-{serial:012}","resourceVersion":"{version}""#);
    let metadata = format!(r#""name":"{name}","namespace":"{namespace}",{identity},"creationTimestamp":"{CREATED}""#);
    format!(r#"{{"kind":"Secret","apiVersion":"v1","metadata":{{{metadata},{keys},"managedFields":{managed}}}}}"#)
}

fn first_version(serial: usize) -> u64 {
    100_000_000 + serial as u64
}

fn source(number: usize, version: u64, labels: &str) -> String {
    let keys = format!(r#""labels":{{{labels}}},"annotations":{{"{REPLICATE_TO}":"team-.*"}}"#);
    item("platform", &format!("shared-secret-{number}"), 2_000_000 + number, version, &keys)
}

fn copy(serial: usize, namespace: &str, number: usize, record: &str) -> String {
    let markers = format!(r#""{FROM_VERSION}":"{}","{REPLICATED_AT}":"{CREATED}""#, first_version(number));
    let keys = format!(r#""annotations":{{{record}{markers},"replicator.v1.mittwald.de/replicated-keys":"password"}}"#);
    item(namespace, &format!("shared-secret-{number}"), serial, first_version(1000 + serial), &keys)
}

fn ordinary(serial: usize, namespace: &str, version: u64) -> String {
    let labels = r#""labels":{"app.kubernetes.io/name":"app","app.kubernetes.io/managed-by":"Helm"}"#;
    let applied = format!(r#""kubectl.kubernetes.io/last-applied-configuration":"{}""#, "x".repeat(300));
    item(
        namespace,
        &format!("application-secret-{serial}"),
        serial,
        version,
        &format!(r#"{labels},"annotations":{{{applied}}}"#),
    )
}

fn review(object: &str) -> String {
    let mut review = recording("replicator-push-create");
    review["request"]["object"] = serde_json::from_str(object).unwrap();
    review.to_string()
}

/// Each namespace has the same number of objects. The last fifth of them are copies, one of each source.
#[derive(Clone, Copy)]
struct Layout {
    size: usize,
}

impl Layout {
    fn sources(self) -> usize {
        self.size / NAMESPACES / 5
    }

    /// The namespace, and for a copy the number of its source.
    fn place(self, serial: usize) -> (String, Option<usize>) {
        let each = self.size / NAMESPACES;
        (format!("team-{}", serial / each), (serial % each).checked_sub(each - self.sources()))
    }

    fn fill(self, stand_in: &StandIn, policy: &Value, keys: &Value) {
        let sources = Vec::from_iter((0..self.sources()).map(|number| source(number, first_version(number), "")));
        let objects = format!(r#"{{"kind":"List","items":[{},{keys}]}}"#, sources.join(","));
        let template = review(r#""OBJECT""#);
        let first = review(&copy(0, "team-0", 0, ""));
        let stages = Stages::new(&policy.to_string(), &objects, first.into_bytes()).unwrap();
        let record = |serial| {
            let (namespace, number) = self.place(serial);
            let record =
                stages.record_for(template.replace(r#""OBJECT""#, &copy(serial, &namespace, number?, "")).as_bytes());
            Some(format!(r#""kube-provenance.io/record":"{}","#, record.unwrap()))
        };
        let records = Vec::from_iter((0..self.size).map(record));
        stand_in.set_secrets(self.size + sources.len(), move |position| {
            let Some(serial) = position.checked_sub(sources.len()) else { return sources[position].clone() };
            match (self.place(serial), &records[serial]) {
                ((namespace, Some(number)), Some(record)) => copy(serial, &namespace, number, record),
                ((namespace, _), _) => ordinary(serial, &namespace, first_version(1000 + serial)),
            }
        });
    }
}

/// Calls `each` at this rate for as long as it returns true.
fn paced(a_second: u32, mut each: impl FnMut(u32) -> bool) {
    let began = Instant::now();
    for turn in 0.. {
        sleep((began + Duration::from_secs(1) * turn / a_second).saturating_duration_since(Instant::now()));
        if !each(turn) {
            return;
        }
    }
}

/// Until it has used under a fifth of a core for a second. Steady reviews take less, and a list or a pass more.
fn await_rest(server: &Server) {
    until("the server to rest", || {
        let before = cpu_seconds(server.pid());
        sleep(Duration::from_secs(1));
        cpu_seconds(server.pid()) - before < 0.2
    });
}

/// The stand-in sends no bookmarks, so its watch would be given up as lost if nothing were written meanwhile.
fn await_count_of_missing(stand_in: &StandIn, server: &Server, layout: Layout) {
    until("the search for missing copies", || {
        stand_in.modify(|version| ordinary(0, &layout.place(0).0, version));
        server.metrics_for("admin").1.contains(r#"state="missing""#)
    });
}

/// In milliseconds for each second.
fn cpu_under_unrelated_writes(stand_in: &StandIn, server: &Server, layout: Layout) -> f64 {
    let cpu = cpu_micros(server.pid());
    let mut random = fastrand::Rng::with_seed(1);
    paced(WRITES_A_SECOND, |turn| {
        let serial = random.usize(..NAMESPACES) * (layout.size / NAMESPACES);
        stand_in.modify(|version| ordinary(serial, &layout.place(serial).0, version));
        turn < WRITES_A_SECOND * WRITING_SECONDS
    });
    (cpu_micros(server.pid()) - cpu) / 1000.0 / f64::from(WRITING_SECONDS)
}

/// The source gets a label that the policy propagates, and loses it again.
fn seconds_to_first_repair(stand_in: &StandIn, server: &Server, number: usize) -> f64 {
    let began = Instant::now();
    stand_in.modify(|version| source(number, version, r#""example.com/tier":"gold""#));
    let patched = eventually("a repair", || stand_in.take_first_patch().ok_or("none"));
    stand_in.modify(|version| source(number, version, ""));
    await_rest(server);
    assert_eq!(server.metric("repair_queue", ""), 0.0);
    stand_in.take_first_patch();
    (patched - began).as_secs_f64()
}

/// In milliseconds. A review that could not be sent on time counts from when it was due.
fn admission_times(cluster: &Cluster, server: &Server, during: impl FnOnce()) -> Vec<f64> {
    let bundle = cluster.admin.get(&webhook_configuration())["webhooks"][0]["clientConfig"]["caBundle"].take();
    let ByteString(authority) = serde_json::from_value(bundle).unwrap();
    let mut connection = BufReader::new(connect_tls_to(&server.address(), &server.ip.to_string(), &authority).unwrap());
    let path = registered_path(cluster);
    let body = review(&copy(0, "team-500", 100, ""));
    let request = format!("POST {path} HTTP/1.1\r\nHost: x\r\nContent-Length: {}\r\n\r\n{body}", body.len());
    let is_done = Arc::new(AtomicBool::new(false));
    let has_ended = is_done.clone();
    let client = std::thread::spawn(move || {
        let start = Instant::now();
        let mut times = Vec::new();
        let mut answered = Instant::now();
        paced(REVIEWS_A_SECOND, |turn| {
            let due = start + Duration::from_secs(1) * turn / REVIEWS_A_SECOND;
            let began = if answered > due { due } else { Instant::now() };
            connection.get_mut().write_all(request.as_bytes()).unwrap();
            let (_, answer) = read_message(&mut connection).unwrap();
            answered = Instant::now();
            times.push((answered - began).as_secs_f64() * 1000.0);
            assert!(str::from_utf8(&answer).unwrap().contains("witnessed"));
            !has_ended.load(Relaxed)
        });
        times
    });
    during();
    is_done.store(true, Relaxed);
    client.join().unwrap()
}

pub fn run() {
    let cluster = Cluster::bare(&[]);
    cluster.install_crd();
    cluster.namespaces(&["platform"]);
    in_parallel(0..NAMESPACES, |i| cluster.opt_in(&[&format!("team-{i}")]));
    let stand_in = StandIn::start(&cluster);
    let mut server = Server::registering(stand_in.kubeconfig.clone(), &["--lease-duration=15s"]);
    let spec = replicator_spec(json!({"resources": ["secrets"], "propagate": {"labels": ["example.com/*"]}}));
    cluster.serve("replicator", spec.clone());
    let keys = cluster.admin.get(&object("v1", "Secret", "kube-provenance/kube-provenance-keys"));

    let [small, large] = SIZES.map(|size| {
        let layout = Layout { size };
        server.signal("TERM");
        server.await_clean_exit();
        layout.fill(&stand_in, &policy("replicator", spec.clone()), &keys);
        let began = Instant::now();
        server.start();
        let ready = began.elapsed().as_secs_f64();
        until("all copies to be counted", || server.metric("copies", "current") == (size / 5) as f64);
        let counted = began.elapsed().as_secs_f64();
        let resident = server.memory_mib("VmRSS");
        println!("{size} Secrets: ready in {ready:.1} s, all counted after {counted:.1} s, {resident:.1} MiB resident");
        await_count_of_missing(&stand_in, &server, layout);
        println!("  missing copies counted {:.1} s later", began.elapsed().as_secs_f64() - counted);
        await_rest(&server);
        assert_eq!(server.metric("repair_writes_total", ""), 0.0);
        let cpu = cpu_under_unrelated_writes(&stand_in, &server, layout);
        println!("  {cpu:.2} ms of CPU a second under {WRITES_A_SECOND} unrelated writes a second");
        cpu
    });
    judge("the leader's CPU, 1,000,000 over 5,000", large / small, 1.5);

    let waits = Vec::from_iter((0..5).map(|number| seconds_to_first_repair(&stand_in, &server, number)));
    judge("seconds from a source's change to its first repair, worst of 5", quantile(&waits, 1.0), 1.0);

    let listings = || server.log().matches("listed resource=\"secrets\"").count();
    let before = listings();
    let began = Instant::now();
    let times = admission_times(&cluster, &server, || {
        stand_in.expire_watch();
        until("a relist", || {
            sleep(Duration::from_secs(1));
            listings() > before
        });
        await_rest(&server);
    });
    let seconds = began.elapsed().as_secs_f64();
    let slowest = quantile(&times, 1.0);
    println!(
        "a relist and its pass: {seconds:.0} s; {} reviews, median {:.2} ms, slowest {slowest:.1} ms",
        times.len(),
        median(&times)
    );
    judge("admission's p99 meanwhile, ms", quantile(&times, 0.99), 5.0);
    judge("MiB at the peak, through a relist", server.memory_mib("VmHWM"), 256.0);
    assert_eq!(server.metric("repair_missed_total", ""), 0.0);
}
