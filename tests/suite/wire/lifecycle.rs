//! Starting, reloading the certificate, and stopping.

use std::{
    fs,
    io::{Read, Write},
    net::TcpStream,
    os::unix::fs::symlink,
    path::Path,
};

use rcgen::{CertifiedKey, KeyPair};
use serde_json::json;
use tempfile::TempDir;

use super::{connect, head, read_to_end, review};
use crate::support::*;

const MISMATCH: &str = "tls.key does not go with tls.crt";

#[test]
fn the_printed_curl_line_shows_a_patch() {
    // The certificate is for 127.0.0.1, so this server cannot have an address of its own.
    let dir = TempDir::new().unwrap();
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

fn certificate() -> CertifiedKey<KeyPair> {
    rcgen::generate_simple_self_signed(["localhost".into()]).unwrap()
}

/// As the kubelet does it: the files are links through a link that is swapped.
fn mount(dir: &Path, certificate: &CertifiedKey<KeyPair>, key: &KeyPair) {
    let data = TempDir::new_in(dir).unwrap().keep();
    fs::write(data.join("tls.crt"), certificate.cert.pem()).unwrap();
    fs::write(data.join("tls.key"), key.serialize_pem()).unwrap();
    symlink(data, dir.join("..next")).unwrap();
    fs::rename(dir.join("..next"), dir.join("..data")).unwrap();
    for file in ["tls.crt", "tls.key"].into_iter().filter(|file| !dir.join(file).exists()) {
        symlink(format!("..data/{file}"), dir.join(file)).unwrap();
    }
}

fn serve_mounted(dir: &Path, certificate: &CertifiedKey<KeyPair>) -> Server {
    mount(dir, certificate, &certificate.signing_key);
    let server = Server::standalone(&["--tls-dir", dir.to_str().unwrap()]);
    connect_tls(&server.address(), certificate.cert.pem().as_bytes()).unwrap();
    server
}

#[test]
fn a_mounted_certificate_is_reloaded() {
    let dir = TempDir::new().unwrap();
    let next = certificate();
    let server = serve_mounted(dir.path(), &certificate());
    mount(dir.path(), &next, &next.signing_key);
    eventually("the new certificate", || connect_tls(&server.address(), next.cert.pem().as_bytes()));
}

#[test]
fn a_mounted_certificate_with_the_wrong_key_leaves_the_old_one_in_use() {
    let dir = TempDir::new().unwrap();
    let first = certificate();
    let server = serve_mounted(dir.path(), &first);
    mount(dir.path(), &certificate(), &first.signing_key);
    until("a warning", || server.log().contains(MISMATCH));
    connect_tls(&server.address(), first.cert.pem().as_bytes()).unwrap();
}

#[test]
fn a_mounted_certificate_with_the_wrong_key_stops_the_start() {
    let dir = TempDir::new().unwrap();
    mount(dir.path(), &certificate(), &certificate().signing_key);
    let mut serve = isolated(BINARY, dir.path());
    serve.args(["serve", "--standalone", "--listen=127.0.0.1:0", "--admin-listen=127.0.0.1:0"]);
    Ran::of(serve.args(["--log-level=error", "--tls-dir=."])).fails_with(MISMATCH);
}

/// After SIGTERM, once it is unready.
fn terminating_server() -> Server {
    let server = Server::standalone(&["--shutdown-delay=1h"]);
    server.signal("TERM");
    until("unreadiness", || server.admin("/readyz").0 == 503);
    server
}

#[test]
fn after_sigterm_it_is_unready_and_closes_each_connection_once_it_has_answered() {
    let server = terminating_server();
    let body = review(json!({})).to_string();
    let mut tls = connect(&server);
    tls.write_all((head(body.len(), "keep-alive") + &body).as_bytes()).unwrap();
    assert!(read_to_end(tls).contains("connection: close"));
}

#[test]
fn after_a_second_sigterm_it_closes_the_port_and_finishes_the_request_in_flight() {
    let mut server = terminating_server();
    let body = review(json!({})).to_string();
    let mut in_flight = connect(&server);
    in_flight.write_all(head(body.len(), "keep-alive\r\nExpect: 100-continue").as_bytes()).unwrap();
    in_flight.read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()]).unwrap();
    server.signal("TERM");
    until("the port to close", || TcpStream::connect(server.address()).is_err());
    in_flight.write_all(body.as_bytes()).unwrap();
    assert!(read_to_end(in_flight).contains("\"patch\""));
    server.await_clean_exit();
}
