//! A plain HTTP front for an API server, as `kubectl proxy` is, which answers the requests of a test's choice itself.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::atomic::{AtomicBool, Ordering},
};

use serde_json::json;

use super::{BINARY, Client, Cluster, Ran, isolated, loopback};

/// Chooses, by a request's path and query, the status with which it fails. A delete has `DELETE ` before its path.
type Fault<'a> = &'a (dyn Fn(&str) -> Option<u16> + Sync);

impl Cluster {
    /// Runs a command as the administrator.
    pub fn cli_with_faults(&self, args: &[&str], fault: Fault<'_>) -> Ran {
        let listener = TcpListener::bind((loopback(), 0)).unwrap();
        let address = listener.local_addr().unwrap();
        let has_ended = AtomicBool::new(false);
        let admin = &self.admin;
        std::thread::scope(|threads| {
            threads.spawn(|| {
                for socket in listener.incoming().take_while(|_| !has_ended.load(Ordering::SeqCst)) {
                    threads.spawn(|| answer(socket.unwrap(), admin, fault));
                }
            });
            let mut command = isolated(BINARY, self.dir());
            let ran = Ran::of(command.args(args).args(["--kubeconfig=/dev/null", &format!("--server={address}")]));
            has_ended.store(true, Ordering::SeqCst);
            TcpStream::connect(address).unwrap();
            ran
        })
    }
}

fn answer(mut socket: TcpStream, admin: &Client, fault: Fault<'_>) {
    let mut reader = BufReader::new(&socket);
    let head = Vec::from_iter(reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()));
    let Some((target, _)) = head.first().and_then(|line| line.rsplit_once(' ')) else { return };
    let (method, path) = target.split_once(' ').unwrap();
    let header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
    let mut sent = vec![0; header("content-length").map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut sent).unwrap();
    let (status, body) = match fault(target.trim_start_matches("GET ")) {
        Some(code) => (code, json!({"kind": "Status", "code": code, "message": "the test has failed it"}).to_string()),
        None => {
            let request = http::Request::builder()
                .method(method)
                .uri(format!("{}{path}", admin.base))
                .header("Accept", header("accept").unwrap_or("*/*"))
                .header("Content-Type", "application/json")
                .header("Authorization", format!("Bearer {}", admin.token));
            let mut response = admin.agent.run(request.body(sent).unwrap()).unwrap();
            (response.status().as_u16(), response.body_mut().read_to_string().unwrap())
        }
    };
    let head = format!("HTTP/1.1 {status} \r\nContent-Length: {}\r\nConnection: close\r\n\r\n", body.len());
    socket.write_all((head + &body).as_bytes()).ok();
}
