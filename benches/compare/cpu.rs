//! CPU time per review, with the servers on one core and the load on another.

use std::{
    env, fs,
    io::{self, BufReader, Read, Write},
    net::TcpStream,
    path::Path,
    time::{Duration, Instant},
};

use k8s_openapi::ByteString;
use rustls::{ClientConnection, StreamOwned};
use serde_json::{Value, json};

use crate::{
    BASELINE, chart, judge, median,
    peers::{FIXED_KEY, Peer, identity},
    process::cpu_micros,
    quantile,
    stand_in::read_message,
    support::*,
};

const ROUNDS: usize = 9;
const RUN: Duration = Duration::from_secs(1);
const CONNECTIONS: usize = 8;
const H2LOAD_REVIEWS: u32 = 96;

type Connection = BufReader<StreamOwned<ClientConnection, Polled>>;

/// A socket that never sleeps. Waking a sleeping client is charged to the server, and only a server
/// that is slower than the client would ever pay it.
struct Polled(TcpStream);

fn poll(mut call: impl FnMut() -> io::Result<usize>) -> io::Result<usize> {
    let deadline = Instant::now() + Duration::from_secs(30);
    loop {
        match call() {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => assert!(Instant::now() < deadline, "no answer"),
            done => return done,
        }
    }
}

impl Read for Polled {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        poll(|| self.0.read(bytes))
    }
}

impl Write for Polled {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        poll(|| self.0.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Target {
    name: &'static str,
    address: String,
    path: &'static str,
    certificate: Vec<u8>,
    pid: u32,
}

impl Target {
    fn of(name: &'static str, peer: &Peer) -> Self {
        Self {
            name,
            address: peer.address.clone(),
            path: peer.path,
            certificate: peer.certificate.clone(),
            pid: peer.process.0.id(),
        }
    }

    fn request(&self, body: &str) -> Vec<u8> {
        let head = format!("POST {} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n", self.path);
        format!("{head}Content-Length: {}\r\n\r\n{body}", body.len()).into_bytes()
    }

    fn connect(&self) -> Connection {
        let (tls, socket) = connect_tls(&self.address, &self.certificate).unwrap().into_parts();
        socket.set_nonblocking(true).unwrap();
        BufReader::new(StreamOwned::new(tls, Polled(socket)))
    }

    /// The review's object, patched by this server.
    fn patched(&self, body: &str) -> Value {
        let mut connection = self.connect();
        connection.get_mut().write_all(&self.request(body)).unwrap();
        let (review, answer): (Value, Value) =
            (serde_json::from_str(body).unwrap(), serde_json::from_slice(&response(&mut connection)).unwrap());
        assert_eq!(answer["response"]["uid"], review["request"]["uid"], "{}", self.name);
        let patch: ByteString = serde_json::from_value(answer["response"]["patch"].clone()).unwrap();
        let mut object = review["request"]["object"].clone();
        json_patch::patch(&mut object, &serde_json::from_slice::<json_patch::Patch>(&patch.0).unwrap()).unwrap();
        object
    }

    /// Keeps one request in flight on each connection. Returns microseconds of CPU per review.
    fn measure(&self, body: &str) -> f64 {
        let request = self.request(body);
        let mut connections = [(); CONNECTIONS].map(|()| self.connect());
        let cpu = cpu_micros(self.pid);
        let began = Instant::now();
        let mut reviews = 0;
        connections.iter_mut().for_each(|connection| connection.get_mut().write_all(&request).unwrap());
        for is_last in std::iter::repeat_with(|| began.elapsed() > RUN) {
            for connection in &mut connections {
                response(connection);
                if !is_last {
                    connection.get_mut().write_all(&request).unwrap();
                }
            }
            reviews += CONNECTIONS;
            if is_last {
                break;
            }
        }
        (cpu_micros(self.pid) - cpu) / reviews as f64
    }

    /// The same with another client, which sleeps while it waits and has its own TLS and writes.
    fn measure_with_h2load(&self, body: &str) -> f64 {
        let file = tempfile::NamedTempFile::new().unwrap();
        let cpu = cpu_micros(self.pid);
        fs::write(file.path(), body).unwrap();
        let mut h2load = isolated("h2load", file.path().parent().unwrap());
        h2load.args(["--h1", "--tls13-ciphers=TLS_AES_128_GCM_SHA256", "-H", "Content-Type: application/json"]);
        h2load.args([format!("-c{CONNECTIONS}"), format!("-n{H2LOAD_REVIEWS}")]).arg("-d").arg(file.path());
        let output = h2load.arg(format!("https://{}{}", self.address, self.path)).output();
        let report = Ran::from(output.expect("h2load must be on the PATH; Debian has it in nghttp2-client")).ok();
        assert!(report.contains(&format!(" {H2LOAD_REVIEWS} 2xx")), "{report}");
        (cpu_micros(self.pid) - cpu) / f64::from(H2LOAD_REVIEWS)
    }
}

fn response(connection: &mut Connection) -> Vec<u8> {
    let (head, body) = read_message(connection).unwrap();
    assert!(head.starts_with("HTTP/1.1 200"), "{head}");
    body
}

/// With the uid first, as an API server writes it.
fn wire(review: &Value) -> String {
    let request = merged(&review["request"], json!({"uid": null})).to_string();
    format!(
        r#"{{"kind":"AdmissionReview","apiVersion":"admission.k8s.io/v1","request":{{"uid":{},{}}}"#,
        review["request"]["uid"],
        &request[1..]
    )
}

/// Half of the other policies are the same agent's, for other namespaces; half are other agents'.
fn crowd(source: &Value) -> (Vec<Value>, Vec<Value>) {
    let other = |i: usize| match i % 2 {
        0 => replicator_spec(json!({"namespaceSelector": {"matchLabels": {"team": format!("t{i}")}}, "mode": "debug"})),
        _ => json!({"profile": "reflector", "agent": {"serviceAccounts": [format!("kube-system/reflector-{i}")]}}),
    };
    let policies = (1..100)
        .map(|i| policy(&format!("other-{i}"), other(i)))
        .chain([policy("replicator", replicator_spec(json!({})))]);
    // A thousand of them are copies with the source's own name.
    let name = |i: usize| if i < 1000 { "registry".into() } else { format!("secret-{i}") };
    let object = |i| {
        secret(
            &format!("team-{}/{}", i % 1000, name(i)),
            json!({"uid": format!("{i:036}"), "resourceVersion": (1000 + i).to_string()}),
        )
    };
    (policies.collect(), (1..50_000).map(object).chain([source.clone()]).collect())
}

pub fn run() {
    let cores = core_affinity::get_core_ids().unwrap();
    assert!(cores.len() >= 2, "the benchmark needs two cores");
    // Children inherit the core.
    assert!(core_affinity::set_for_current(cores[0]));
    let source = recording("replicator-push-source");
    let dir = identity("127.0.0.1");
    let ours = |name, program: &Path, (policies, objects): (Vec<Value>, Vec<Value>)| {
        let file = |name: &str, items| {
            fs::write(dir.path().join(name), json!({"kind": "List", "items": items}).to_string()).unwrap();
            format!("--{name}={}", dir.path().join(name).display())
        };
        let flags: [&str; 4] = [
            "--standalone",
            &file("policy", policies),
            &file("objects", objects),
            &format!("--tls-dir={}", dir.path().display()),
        ];
        let server = Server::of_program(program, None, &flags).started();
        let certificate = fs::read(dir.path().join("tls.crt")).unwrap();
        (Target { name, address: server.address(), path: "/mutate", certificate, pid: server.pid() }, server)
    };
    let alone = || (vec![policy("replicator", replicator_spec(json!({})))], vec![source.clone()]);
    let (us, _server) = ours("kube-provenance", BINARY.as_ref(), alone());
    let baseline = env::var_os(BASELINE).map(|program| ours("the baseline", program.as_ref(), alone()));
    let (crowded, _crowded_server) = ours("with 100 policies, 50,000 Secrets", BINARY.as_ref(), crowd(&source));
    let floor_peer = Peer::floor();
    let opa_peer = Peer::opa();
    let floor = Target::of("floor", &floor_peer);
    let opa = Target::of("OPA", &opa_peer);
    assert!(core_affinity::set_for_current(cores[1]));

    let push = wire(&recording("replicator-push-create"));
    let update = |data: Value| {
        let old = merged(&us.patched(&push), json!({"data": data, "metadata": {"annotations": {FROM_VERSION: "200"}}}));
        let new = merged(&old, annotations(json!({FROM_VERSION: "211", "kube-provenance.io/record": null})));
        let request = json!({"operation": "UPDATE", "object": new, "oldObject": old});
        wire(&merged(&recording("replicator-push-create"), json!({"request": request})))
    };
    let one_value = update(json!({"password": ByteString(vec![7; 750_000])}));
    let many_values = update((0..7000).map(|i| (format!("key-{i}"), json!(ByteString(vec![7; 96])))).collect());

    let compare = |title: &str, body: &str, targets: &[&Target], measure: fn(&Target, &str) -> f64| {
        for target in targets {
            let object = target.patched(body);
            assert!(if target.path == "/" || target.name == "floor" {
                annotation(&object, FIXED_KEY).is_some()
            } else {
                is_recorded(&object)
            });
            measure(target, body);
        }
        let rounds: Vec<Vec<_>> =
            (0..ROUNDS).map(|_| targets.iter().map(|target| measure(target, body)).collect()).collect();
        println!("{title} ({} bytes), microseconds of CPU per review", body.len());
        let bar = |(i, target): (usize, &&Target)| {
            let samples: Vec<_> = rounds.iter().map(|round| round[i]).collect();
            println!(
                "  {:36} {:9.1}   (from {:.1} to {:.1})",
                target.name,
                median(&samples),
                quantile(&samples, 0.0),
                quantile(&samples, 1.0)
            );
            (target.name, median(&samples))
        };
        targets.iter().enumerate().map(bar).collect::<Vec<_>>()
    };
    let all = Vec::from_iter([&floor, &us, &opa, &crowded].into_iter().chain(baseline.as_ref().map(|it| &it.0)));
    let small = compare("A replicator push", &push, &all, Target::measure);
    let peers = [&floor, &us, &opa];
    let large = compare("An UPDATE of a 750 KB Secret", &one_value, &peers, Target::measure);
    let by_h2load = compare("The same from h2load", &one_value, &peers, Target::measure_with_h2load);
    let scattered = compare("An UPDATE of a Secret with 7,000 values", &many_values, &peers, Target::measure);
    judge("push, over OPA", small[1].1 / small[2].1, 1.0 / 8.0);
    println!("       push, over the floor: {:.2}", small[1].1 / small[0].1);
    for (name, bars) in [("large UPDATE", &large), ("the same from h2load", &by_h2load), ("7,000 values", &scattered)] {
        judge(&format!("{name}, over OPA"), bars[1].1 / bars[2].1, 1.0 / 14.0);
    }
    judge("crowded push, over the plain one", small[3].1 / small[1].1, 1.1);
    let small = [0, 1, 3, 2].map(|i| small[i]);
    fs::write(
        repository("docs/performance.svg"),
        chart::draw(&[("A replicator push, 1.7 KB", &small), ("An UPDATE of a 750 KB Secret", &large)]),
    )
    .unwrap();
}
