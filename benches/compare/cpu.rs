//! CPU time per review, with the servers on one core and the load on another.

use std::{
    fs,
    io::{self, BufRead, BufReader, Read, Write},
    net::TcpStream,
    time::{Duration, Instant},
};

use k8s_openapi::ByteString;
use rustls::{ClientConnection, StreamOwned};
use serde_json::{Value, json};

use crate::{
    chart, judge, median,
    peers::{FIXED_KEY, Peer, identity},
    quantile,
    support::*,
};

const ROUNDS: usize = 9;
const RUN: Duration = Duration::from_secs(1);
const CONNECTIONS: usize = 8;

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

    /// The time that the scheduler has given all its threads, in the kernel too.
    fn cpu_micros(&self) -> f64 {
        let threads = fs::read_dir(format!("/proc/{}/task", self.pid)).unwrap();
        let stats = threads.filter_map(|thread| fs::read_to_string(thread.ok()?.path().join("schedstat")).ok());
        stats.map(|stat| stat.split(' ').next().unwrap().parse::<f64>().unwrap() / 1000.0).sum()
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
        let (request, mut connections) = (self.request(body), [(); CONNECTIONS].map(|()| self.connect()));
        let (cpu, began, mut reviews) = (self.cpu_micros(), Instant::now(), 0);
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
        (self.cpu_micros() - cpu) / reviews as f64
    }
}

fn response(connection: &mut Connection) -> Vec<u8> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        assert!(connection.read_line(&mut head).unwrap() > 0);
    }
    assert!(head.starts_with("HTTP/1.1 200"), "{head}");
    let length = head.to_lowercase().split_once("content-length: ").unwrap().1.lines().next().unwrap().parse().unwrap();
    let mut body = vec![0; length];
    connection.read_exact(&mut body).unwrap();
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
    let (source, dir) = (recording("replicator-push-source"), identity("127.0.0.1"));
    let ours = |name, (policies, objects): (Vec<Value>, Vec<Value>)| {
        let file = |name: &str, items| {
            fs::write(dir.path().join(name), json!({"kind": "List", "items": items}).to_string()).unwrap();
            format!("--{name}={}", dir.path().join(name).display())
        };
        let server = Server::standalone(&[
            &file("policy", policies),
            &file("objects", objects),
            &format!("--tls-dir={}", dir.path().display()),
        ]);
        let certificate = fs::read(dir.path().join("tls.crt")).unwrap();
        (Target { name, address: server.address(), path: "/mutate", certificate, pid: server.pid() }, server)
    };
    let (us, _server) =
        ours("kube-provenance", (vec![policy("replicator", replicator_spec(json!({})))], vec![source.clone()]));
    let (crowded, _crowded_server) = ours("with 100 policies, 50,000 Secrets", crowd(&source));
    let (floor_peer, opa_peer) = (Peer::floor(), Peer::opa());
    let (floor, opa) = (Target::of("floor", &floor_peer), Target::of("OPA", &opa_peer));
    assert!(core_affinity::set_for_current(cores[1]));

    let push = wire(&recording("replicator-push-create"));
    let data = json!({"password": ByteString(vec![7; 750_000])});
    let old = merged(&us.patched(&push), json!({"data": data, "metadata": {"annotations": {FROM_VERSION: "200"}}}));
    let new = merged(&old, annotations(json!({FROM_VERSION: "211", "kube-provenance.io/record": null})));
    let update = wire(&merged(
        &recording("replicator-push-create"),
        json!({"request": {"operation": "UPDATE", "object": new, "oldObject": old}}),
    ));

    let compare = |title: &str, body: &str, targets: &[&Target]| {
        for target in targets {
            let object = target.patched(body);
            assert!(if target.path == "/" || target.name == "floor" {
                annotation(&object, FIXED_KEY).is_some()
            } else {
                is_recorded(&object)
            });
            target.measure(body);
        }
        let rounds: Vec<Vec<_>> =
            (0..ROUNDS).map(|_| targets.iter().map(|target| target.measure(body)).collect()).collect();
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
    let small = compare("A replicator push", &push, &[&floor, &us, &opa, &crowded]);
    let large = compare("An UPDATE of a 750 KB Secret", &update, &[&floor, &us, &opa]);
    judge("push, over OPA", small[1].1 / small[2].1, 0.2);
    judge("push, over the floor", small[1].1 / small[0].1, 1.5);
    judge("large UPDATE, over OPA", large[1].1 / large[2].1, 0.1);
    judge("crowded push, over the plain one", small[3].1 / small[1].1, 1.2);
    let small = [0, 1, 3, 2].map(|i| small[i]);
    fs::write(
        repository("docs/performance.svg"),
        chart::draw(&[("A replicator push, 1.7 KB", &small), ("An UPDATE of a 750 KB Secret", &large)]),
    )
    .unwrap();
}
