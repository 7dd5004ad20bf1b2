//! In front of a real API server, it makes up the Secrets: it lists and watches them, and notes patches
//! without applying them. Every other request goes through.

use std::{
    collections::HashMap,
    fs,
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    path::PathBuf,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Instant,
};

use crate::support::*;

/// Far above those of the real API server, which has the other kinds.
const FIRST_VERSION: u64 = 900_000_000;

type Items = Box<dyn Fn(usize) -> String + Send + Sync>;

pub struct StandIn {
    pub kubeconfig: PathBuf,
    state: Arc<State>,
}

struct State {
    upstream: String,
    authority: Vec<u8>,
    /// How many there are, and each one's JSON.
    secrets: Mutex<Arc<(usize, Items)>>,
    version: AtomicU64,
    watch: Mutex<Option<TcpStream>>,
    first_patch: Mutex<Option<Instant>>,
    /// What repair finds when it asks for a source just before a write.
    last_modified: Mutex<String>,
}

impl StandIn {
    pub fn start(cluster: &Cluster) -> Self {
        let listener = TcpListener::bind((loopback(), 0)).unwrap();
        let context =
            Context { server: format!("http://{}", listener.local_addr().unwrap()), ..cluster.context("provenance") };
        let state = Arc::new(State {
            upstream: cluster.address(),
            authority: fs::read(&context.authority).unwrap(),
            secrets: Mutex::new(Arc::new((0, Box::new(|_| String::new())))),
            version: FIRST_VERSION.into(),
            watch: Mutex::default(),
            first_patch: Mutex::default(),
            last_modified: Mutex::default(),
        });
        let serving = Arc::downgrade(&state);
        std::thread::spawn(move || {
            for (client, state) in listener.incoming().flatten().map_while(|client| Some((client, serving.upgrade()?)))
            {
                std::thread::spawn(move || state.serve(client).ok());
            }
        });
        Self { kubeconfig: cluster.kubeconfig_of(&[("stand-in", context)]), state }
    }

    /// For the next list.
    pub fn set_secrets(&self, count: usize, items: impl Fn(usize) -> String + Send + Sync + 'static) {
        *self.state.secrets.lock().unwrap() = Arc::new((count, Box::new(items)));
        self.state.watch.lock().unwrap().take();
    }

    /// `item` is given its new resourceVersion.
    pub fn modify(&self, item: impl FnOnce(u64) -> String) {
        let item = item(self.state.version.fetch_add(1, Relaxed) + 1);
        self.state.last_modified.lock().unwrap().clone_from(&item);
        self.send("MODIFIED", &item);
    }

    pub fn expire_watch(&self) {
        self.send("ERROR", r#"{"kind":"Status","code":410,"message":"too old resource version"}"#);
        self.state.watch.lock().unwrap().take();
    }

    fn send(&self, event: &str, object: &str) {
        until("a watch", || self.state.watch.lock().unwrap().is_some());
        let line = format!("{{\"type\":\"{event}\",\"object\":{object}}}\n");
        self.state.watch.lock().unwrap().as_mut().unwrap().write_all(line.as_bytes()).unwrap();
    }

    /// The time of the first patch since the last call.
    pub fn take_first_patch(&self) -> Option<Instant> {
        self.state.first_patch.lock().unwrap().take()
    }
}

impl State {
    fn serve(&self, mut client: TcpStream) -> io::Result<()> {
        client.set_nodelay(true)?;
        let mut requests = BufReader::new(client.try_clone()?);
        loop {
            let (head, body) = read_message(&mut requests)?;
            let target = head.split(' ').nth(1).unwrap_or_default();
            let (path, query) = target.split_once('?').unwrap_or((target, ""));
            let query: HashMap<String, String> = serde_urlencoded::from_str(query).unwrap();
            let answer = if path == "/api/v1/secrets" && query.contains_key("watch") {
                client.write_all(b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n")?;
                // Without bookmarks it is repair's test of the real watch, which is never behind here.
                if query.contains_key("allowWatchBookmarks") {
                    *self.watch.lock().unwrap() = Some(client);
                }
                return Ok(());
            } else if path == "/api/v1/secrets" {
                self.page(
                    query.get("continue").and_then(|at| at.parse().ok()).unwrap_or(0),
                    query["limit"].parse().unwrap(),
                )
            } else if path == "/api/v1/namespaces/platform/secrets" {
                format!(r#"{{"metadata":{{}},"items":[{}]}}"#, self.last_modified.lock().unwrap())
            } else if head.starts_with("PATCH /api/v1/namespaces/team-") {
                self.first_patch.lock().unwrap().get_or_insert_with(Instant::now);
                r#"{"metadata":{"resourceVersion":"1"}}"#.into()
            } else {
                return self.forward(&head, &body, client);
            };
            client
                .write_all(format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{answer}", answer.len()).as_bytes())?;
        }
    }

    fn page(&self, start: usize, limit: usize) -> String {
        let secrets = self.secrets.lock().unwrap().clone();
        let (count, items) = &*secrets;
        let end = (start + limit).min(*count);
        let version = self.version.load(Relaxed);
        let token = if end < *count { end.to_string() } else { String::new() };
        let items = Vec::from_iter((start..end).map(items)).join(",");
        format!(r#"{{"metadata":{{"resourceVersion":"{version}","continue":"{token}"}},"items":[{items}]}}"#)
    }

    fn forward(&self, head: &str, body: &[u8], mut client: TcpStream) -> io::Result<()> {
        let mut upstream = connect_tls_to(&self.upstream, self.upstream.split(':').next().unwrap(), &self.authority)?;
        upstream.write_all(format!("{}\r\nConnection: close\r\n\r\n", head.trim_end()).as_bytes())?;
        upstream.write_all(body)?;
        io::copy(&mut upstream, &mut client).map(drop)
    }
}

/// The head and the body of a request or a response that states its length.
pub fn read_message(reader: &mut BufReader<impl Read>) -> io::Result<(String, Vec<u8>)> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if reader.read_line(&mut head)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    let length =
        head.to_lowercase().split_once("content-length: ").and_then(|(_, rest)| rest.lines().next()?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body)?;
    Ok((head, body))
}
