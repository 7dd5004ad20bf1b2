//! A TCP proxy: kube-proxy's part in front of a Service, or a link that a test can cut.

use std::sync::{Arc, Mutex};

use tokio::{
    net::{TcpListener, TcpStream},
    runtime::Runtime,
};
use tokio_util::sync::CancellationToken;

#[derive(Default)]
struct Routes {
    backends: Vec<String>,
    connections: CancellationToken,
}

pub struct Proxy {
    routes: Arc<Mutex<Routes>>,
    _runtime: Runtime,
}

impl Proxy {
    pub fn listen(address: &str) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_io().build().unwrap();
        let (listener, routes) =
            (runtime.block_on(TcpListener::bind(address)).unwrap(), Arc::<Mutex<Routes>>::default());
        runtime.spawn(forward(listener, routes.clone()));
        Self { routes, _runtime: runtime }
    }

    /// As with a Service's endpoints, open connections stay where they are.
    pub fn route(&self, backends: impl IntoIterator<Item = String>) {
        self.routes.lock().unwrap().backends = backends.into_iter().collect();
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
        tokio::spawn(routes.connections.clone().run_until_cancelled_owned(async move {
            let mut server = TcpStream::connect(backend).await?;
            client.set_nodelay(true)?;
            server.set_nodelay(true)?;
            tokio::io::copy_bidirectional(&mut client, &mut server).await
        }));
    }
}
