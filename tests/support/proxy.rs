//! A TCP proxy: kube-proxy's part in front of a Service, or a link that a test can cut or hold up.

use std::{
    io,
    sync::{Arc, Mutex},
};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{
        TcpListener, TcpStream,
        tcp::{ReadHalf, WriteHalf},
    },
    runtime::Runtime,
    sync::watch,
};
use tokio_util::sync::CancellationToken;

use super::{Cluster, object};

#[derive(Default)]
struct Routes {
    backends: Vec<String>,
    connections: CancellationToken,
    is_held: watch::Sender<bool>,
}

pub struct Proxy {
    routes: Arc<Mutex<Routes>>,
    _runtime: Runtime,
}

impl Proxy {
    pub fn listen(address: &str) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_io().build().unwrap();
        let listener =
            runtime.block_on(TcpListener::bind(address)).unwrap_or_else(|error| panic!("{address}: {error}"));
        let routes = Arc::<Mutex<Routes>>::default();
        runtime.spawn(forward(listener, routes.clone()));
        Self { routes, _runtime: runtime }
    }

    /// Listens at the address of our Service.
    pub fn as_service(cluster: &Cluster) -> Self {
        let spec = &cluster.admin.get(&object("v1", "Service", "kube-provenance/kube-provenance"))["spec"];
        Self::listen(&format!("{}:{}", spec["clusterIP"].as_str().unwrap(), spec["ports"][0]["port"]))
    }

    /// As with a Service's endpoints, open connections stay where they are.
    pub fn route(&self, backends: impl IntoIterator<Item = String>) {
        self.routes.lock().unwrap().backends = backends.into_iter().collect();
    }

    /// While it is held, answers queue up, so the client's watches lag without failing.
    pub fn hold(&self, is_held: bool) {
        self.routes.lock().unwrap().is_held.send_replace(is_held);
    }

    /// Closes every connection, and takes no more until `route` is called.
    pub fn cut(&self) {
        std::mem::take(&mut *self.routes.lock().unwrap()).connections.cancel();
    }
}

async fn forward(listener: TcpListener, routes: Arc<Mutex<Routes>>) {
    for turn in 0.. {
        let (mut client, _) = listener.accept().await.unwrap();
        let routes = routes.lock().unwrap();
        let Some(backend) = routes.backends.iter().cycle().nth(turn % routes.backends.len().max(1)).cloned() else {
            continue;
        };
        let is_held = routes.is_held.subscribe();
        tokio::spawn(routes.connections.clone().run_until_cancelled_owned(async move {
            let mut server = TcpStream::connect(backend).await?;
            client.set_nodelay(true)?;
            server.set_nodelay(true)?;
            let (mut from_client, to_client) = client.split();
            let (from_server, mut to_server) = server.split();
            let requests = async {
                tokio::io::copy(&mut from_client, &mut to_server).await?;
                to_server.shutdown().await
            };
            tokio::try_join!(requests, pass_answers(from_server, to_client, is_held))
        }));
    }
}

async fn pass_answers(
    mut from: ReadHalf<'_>,
    mut to: WriteHalf<'_>,
    mut is_held: watch::Receiver<bool>,
) -> io::Result<()> {
    let mut buffer = vec![0; 16 << 10];
    while let length @ 1.. = from.read(&mut buffer).await? {
        is_held.wait_for(|is_held| !is_held).await.ok();
        to.write_all(&buffer[..length]).await?;
    }
    to.shutdown().await
}
