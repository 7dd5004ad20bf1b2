//! Plays kcp's URLs in front of an ordinary API server, which is then the provider's workspace and one consumer's.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
};

use serde_json::{Value, json};

use crate::support::*;

pub const VIRTUAL_WORKSPACE: &str = "/services/apiexport/1x2y3z/databases";

pub struct StandIn {
    pub url: String,
    /// Only the virtual workspace then answers.
    pub is_home_down: Arc<AtomicBool>,
}

impl StandIn {
    pub fn start(cluster: &Cluster) -> Self {
        let listener = TcpListener::bind((loopback(), 0)).unwrap();
        let stand_in = Self { url: format!("http://{}", listener.local_addr().unwrap()), is_home_down: Arc::default() };
        let backend = Arc::new((cluster.address(), std::fs::read(cluster.dir().join("ca.crt")).unwrap()));
        let is_home_down = stand_in.is_home_down.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let backend = backend.clone();
                let is_home_down = is_home_down.load(Ordering::Relaxed);
                thread::spawn(move || forward(client, &backend, is_home_down));
            }
        });
        stand_in
    }
}

/// What the export offers and claims.
fn discovery(path: &str) -> Option<Value> {
    let resources = |version: &str, name: &str, kind: &str| {
        let resource = json!({"name": name, "singularName": "", "kind": kind, "namespaced": true, "verbs": ["list", "watch", "patch"]});
        json!({"kind": "APIResourceList", "groupVersion": version, "resources": [resource]})
    };
    let version = json!({"groupVersion": "db.example.com/v1", "version": "v1"});
    Some(match path {
        "/api" => json!({"code": 406}),
        "/apis" => json!({"groups": [{"name": "db.example.com", "versions": [version], "preferredVersion": version}]}),
        "/api/v1" => resources("v1", "secrets", "Secret"),
        "/apis/db.example.com/v1" => resources("db.example.com/v1", "postgreses", "Postgres"),
        _ => return None,
    })
}

/// One request for each connection.
fn forward(mut client: TcpStream, (address, authority): &(String, Vec<u8>), is_home_down: bool) -> io::Result<()> {
    let mut reader = BufReader::new(client.try_clone()?);
    let head = Vec::from_iter(reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()));
    let Some([method, url, _]) = head.first().and_then(|line| <[_; 3]>::try_from(Vec::from_iter(line.split(' '))).ok())
    else {
        return Ok(());
    };
    let (route, rest) = url.split_once("/clusters/").unwrap();
    let path = &rest[rest.find('/').unwrap()..];
    let own_answer = if route.is_empty() { is_home_down.then(|| json!({"code": 500})) } else { discovery(path) };
    if let Some(body) = own_answer {
        return write!(
            client,
            "HTTP/1.1 {} X\r\nConnection: close\r\n\r\n{body}",
            body["code"].as_u64().unwrap_or(200)
        );
    }
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok()).unwrap_or(0);
    let mut server = connect_tls_to(address, address.split(':').next().unwrap(), authority)?;
    let mut request = format!("{method} {path} HTTP/1.1\r\n{}\r\nConnection: close\r\n\r\n", head[1..].join("\r\n"));
    reader.take(length).read_to_string(&mut request)?;
    server.write_all(request.as_bytes())?;
    client.set_nodelay(true)?;
    io::copy(&mut server, &mut client).map(drop)
}
