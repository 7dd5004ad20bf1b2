//! The server itself over real TLS: the protocol's edges, and clients that misbehave.

use std::{
    fs,
    io::{Read, Write},
    net::TcpStream,
    process::Command,
    time::Duration,
};

use serde_json::{Value, json};

use crate::support::*;

const MARKER: &str = "hunter2-marker";

fn connect(server: &Server) -> Tls {
    connect_tls(&server.address(), &fs::read(server.dir().join("certs/ca.crt")).unwrap()).unwrap()
}

fn head(length: usize, connection: &str) -> String {
    format!(
        "POST /mutate?timeout=10s HTTP/1.1\r\nHost: x\r\nContent-Length: {length}\r\nConnection: {connection}\r\n\r\n"
    )
}

/// All that the server says before it hangs up.
fn rest(mut stream: impl Read) -> String {
    let mut bytes = Vec::new();
    if let Err(error) = stream.read_to_end(&mut bytes) {
        assert_ne!(error.kind(), std::io::ErrorKind::WouldBlock, "the server never hung up");
    }
    String::from_utf8_lossy(&bytes).into()
}

fn post(server: &Server, body: &str) -> (u16, String) {
    let mut tls = connect(server);
    tls.write_all((head(body.len(), "close") + body).as_bytes()).unwrap();
    let response = rest(tls);
    (response[9..12].parse().unwrap(), response.split_once("\r\n\r\n").unwrap().1.into())
}

fn answer(server: &Server, review: &str) -> Value {
    let (status, body) = post(server, review);
    assert_eq!(status, 200, "{body}");
    serde_json::from_str::<Value>(&body).unwrap()["response"].clone()
}

fn review(object: Value) -> Value {
    merged(
        &recording("replicator-push-create"),
        json!({"request": {"object": merged(&object, json!({"data": {"password": MARKER}}))}}),
    )
}

#[test]
fn the_printed_curl_line_shows_a_patch() {
    // The certificate is for 127.0.0.1, so this server cannot have an address of its own.
    let dir = tempfile::TempDir::new().unwrap();
    let mut serve = isolated(BINARY, dir.path());
    let _server = Process::spawn(
        serve.args(["serve", "--standalone", "--listen=127.0.0.1:0", "--admin-listen=127.0.0.1:0"]),
        &dir.path().join("log"),
    );
    let line = eventually("the curl line", || {
        let log = fs::read_to_string(dir.path().join("log")).unwrap();
        log.lines()
            .find(|line| line.starts_with("curl ") && line.ends_with("echo"))
            .map(String::from)
            .ok_or(log.clone())
    });
    let patch = Ran::of(isolated("sh", dir.path()).args(["-c", &line])).json();
    assert!(patch.as_array().unwrap().contains(
        &json!({"op": "add", "path": "/metadata/annotations/kube-provenance.io~1source-namespace", "value": "platform"})
    ));
}

#[test]
fn what_cannot_be_understood_is_admitted_or_refused_by_name() {
    let server = Server::standalone(&["--log-level=trace"]);
    let good = review(json!({}));
    let (uid, patched) = (&good["request"]["uid"], answer(&server, &good.to_string()));
    assert!(
        patched["patch"].is_string()
            && patched["patchType"] == "JSONPatch"
            && patched["auditAnnotations"]["source-name"] == "registry"
    );
    let unchanged = json!({"uid": uid, "allowed": true});

    let nested = "[".repeat(200_000) + &"]".repeat(200_000);
    assert_eq!(answer(&server, &good.to_string().replace("\"Opaque\"", &nested))["patch"], patched["patch"]);
    for request in [
        json!({"userInfo": {"username": "someone"}}),
        json!({"object": MARKER}),
        json!({"object": {"metadata": {"labels": MARKER}}}),
        json!({"object": {"metadata": null}}),
        json!({"object": {"metadata": {"finalizers": vec![""; 20_000]}}}),
        json!({"operation": "CONNECT"}),
        json!({"operation": "UPDATE"}),
        json!({"kind": null}),
    ] {
        assert_eq!(answer(&server, &merged(&good, json!({"request": request})).to_string()), unchanged);
    }
    let truncated = &good.to_string()[..600];
    for (body, cause) in [
        ("", "EOF"),
        (truncated, "EOF"),
        ("{}", "missing field `request`"),
        (r#"{"request":{}}"#, "uid"),
        (&nested, "expected"),
        (&format!("\"{MARKER}\""), "expected"),
    ] {
        let (status, text) = post(&server, body);
        assert!(status == 400 && text.contains(cause) && !text.contains(MARKER), "{status} {text}");
    }

    let big = merged(&good["request"]["object"], json!({"data": {"big": "x".repeat(3 << 20)}}));
    let largest = merged(&good, json!({"request": {"operation": "UPDATE", "object": big, "oldObject": big}}));
    assert!(answer(&server, &largest.to_string())["patch"].is_string());
    let mut oversized = connect(&server);
    oversized.write_all((head(8 << 20, "close") + &" ".repeat(8 << 20)).as_bytes()).unwrap();
    assert!(rest(oversized).starts_with("HTTP/1.1 413"));

    assert_eq!(server.metric("admissions_total", "undecodable"), 5.0);
    assert!(server.log().contains("request.object.metadata.labels"));
    assert!(!server.log().contains(MARKER) && !server.admin("/metrics").1.contains(MARKER));
}

#[test]
fn slow_idle_and_greedy_clients_leave_it_serving_within_its_memory_limit() {
    rlimit::increase_nofile_limit(4096).unwrap();
    let server = Server::standalone(&[]);
    let good = review(json!({})).to_string();
    let idle: Vec<_> = (0..1000)
        .map(|_| {
            let mut tls = connect(&server);
            tls.write_all((head(good.len(), "keep-alive") + &good).as_bytes()).unwrap();
            tls
        })
        .collect();

    let (silent, mut half_a_head, mut half_a_body) =
        (TcpStream::connect(server.address()).unwrap(), connect(&server), connect(&server));
    silent.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    half_a_head.write_all(b"POST /mutate HTTP/1.1\r\n").unwrap();
    half_a_body.write_all((head(1000, "close") + "{").as_bytes()).unwrap();
    connect(&server).write_all((head(1000, "close") + "{").as_bytes()).unwrap();
    assert!(answer(&server, &good)["patch"].is_string());

    // Together these are more than the limit.
    let almost_all = head(7 << 20, "close") + &" ".repeat((7 << 20) - 1);
    std::thread::scope(|scope| {
        for _ in 0..50 {
            scope.spawn(|| {
                let mut tls = connect(&server);
                tls.write_all(almost_all.as_bytes()).ok();
                rest(tls)
            });
        }
    });
    let many_labels: serde_json::Map<_, _> = (0..120_000).map(|i| (format!("k{i}"), "".into())).collect();
    assert!(answer(&server, &review(labels(many_labels.into())).to_string())["patch"].is_string());

    assert_eq!((rest(silent), rest(half_a_head)), (String::new(), String::new()));
    assert!(rest(half_a_body).starts_with("HTTP/1.1 408"));
    assert!(answer(&server, &good)["patch"].is_string());
    assert_eq!(server.metric("refused_requests_total", "truncated"), 1.0);
    let values: Value =
        serde_saphyr::from_str(&fs::read_to_string(repository("manifests/chart/values.yaml")).unwrap()).unwrap();
    let limit: f64 =
        values["resources"]["limits"]["memory"].as_str().unwrap().strip_suffix("Mi").unwrap().parse().unwrap();
    let peak = server.memory_mib("VmHWM");
    println!("peak memory: {peak:.0} MiB, with {} idle connections", idle.len());
    assert!(peak < limit);
}

#[test]
fn a_mounted_certificate_is_reloaded_and_a_mismatched_one_is_not() {
    let dir = tempfile::TempDir::new().unwrap();
    let [first, second, third] = [(); 3].map(|()| rcgen::generate_simple_self_signed(["localhost".into()]).unwrap());
    // As the kubelet does it: the files are links through a link that is swapped.
    let mount = |name: &str, certificate: String, key: String| {
        fs::create_dir(dir.path().join(name)).unwrap();
        fs::write(dir.path().join(name).join("tls.crt"), certificate).unwrap();
        fs::write(dir.path().join(name).join("tls.key"), key).unwrap();
        std::os::unix::fs::symlink(name, dir.path().join("..next")).unwrap();
        fs::rename(dir.path().join("..next"), dir.path().join("..data")).unwrap();
    };
    mount("1", first.cert.pem(), first.signing_key.serialize_pem());
    ["tls.crt", "tls.key"]
        .iter()
        .for_each(|file| std::os::unix::fs::symlink(format!("..data/{file}"), dir.path().join(file)).unwrap());
    let server = Server::standalone(&["--tls-dir", dir.path().to_str().unwrap()]);
    connect_tls(&server.address(), first.cert.pem().as_bytes()).unwrap();

    mount("2", second.cert.pem(), second.signing_key.serialize_pem());
    eventually("the new certificate", || connect_tls(&server.address(), second.cert.pem().as_bytes()));
    mount("3", third.cert.pem(), first.signing_key.serialize_pem());
    until("a complaint", || server.log().contains("tls.key does not go with tls.crt"));
    connect_tls(&server.address(), second.cert.pem().as_bytes()).unwrap();

    let mut start_up: Command = isolated(BINARY, dir.path());
    let ran = Ran::of(start_up.args([
        "serve",
        "--standalone",
        "--listen=127.0.0.1:0",
        "--admin-listen=127.0.0.1:0",
        "--log-level=error",
        "--tls-dir=.",
    ]));
    ran.fails_with("tls.key does not go with tls.crt");
}

#[test]
fn sigterm_makes_it_unready_first_and_then_drains() {
    let mut server = Server::standalone(&["--shutdown-delay=1h"]);
    let good = review(json!({})).to_string();
    server.signal("TERM");
    until("unreadiness", || server.admin("/readyz").0 == 503);
    let mut kept_alive = connect(&server);
    kept_alive.write_all((head(good.len(), "keep-alive") + &good).as_bytes()).unwrap();
    assert!(rest(kept_alive).contains("connection: close"));

    let mut in_flight = connect(&server);
    in_flight.write_all(head(good.len(), "keep-alive\r\nExpect: 100-continue").as_bytes()).unwrap();
    in_flight.read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()]).unwrap();
    server.signal("TERM");
    until("the port to close", || TcpStream::connect(server.address()).is_err());
    in_flight.write_all(good.as_bytes()).unwrap();
    assert!(rest(in_flight).contains("\"patch\""));
    server.await_clean_exit();
}
