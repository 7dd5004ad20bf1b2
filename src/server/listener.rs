//! Accepting connections, with a limit on each thing that a client can make us wait for or hold.

use std::{
    convert::Infallible,
    io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use arc_swap::ArcSwap;
use axum::response::Response;
use futures_util::{StreamExt, TryFutureExt, stream::FuturesUnordered};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use rustls::ServerConfig;
use socket2::SockRef;
use tokio::{
    io::{AsyncRead, AsyncWrite, BufReader},
    net::{TcpListener, TcpSocket, TcpStream},
    time::{sleep, timeout},
};
use tokio_rustls::TlsAcceptor;
use tokio_util::task::TaskTracker;
use tower::{Service, ServiceExt};

use super::seats::{Seat, Seats};
use crate::shared::Latch;

/// On each port, and as many again for callers that have shown a secret.
const SEATS: usize = 1024;
/// For the handshake, and again for the first request's headers.
const FIRST_REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
/// Longer than the API server's 90 s, so that it closes an idle connection and we never race it.
const IDLE_TIMEOUT: Duration = Duration::from_secs(120);
const READ_BUFFER_BYTES: usize = 32 * 1024;
const DRAIN_TIMEOUT: Duration = Duration::from_secs(10);

pub trait Routes:
    Service<http::Request<Incoming>, Response = Response, Error = Infallible, Future: Send> + Clone + Send + Sync + 'static
{
}

impl<S> Routes for S where
    S: Service<http::Request<Incoming>, Response = Response, Error = Infallible, Future: Send>
        + Clone
        + Send
        + Sync
        + 'static
{
}

#[derive(Clone)]
pub struct Tls {
    pub config: Arc<ArcSwap<ServerConfig>>,
    /// Called for each client that is turned away for its certificate.
    pub on_stranger: Arc<dyn Fn() + Send + Sync>,
}

impl Tls {
    pub fn for_any_client(config: ServerConfig) -> Self {
        Self { config: ArcSwap::from_pointee(config).into(), on_stranger: Arc::new(|| ()) }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Callers {
    Anyone,
    /// The routes that we serve over TLS succeed only for a caller with a secret.
    Checked,
}

struct Peer {
    address: SocketAddr,
    seat: Seat,
}

/// A port that is bound, but refuses connections until it is opened.
pub struct Listener {
    socket: TcpSocket,
    pub address: SocketAddr,
}

impl Listener {
    /// `[::]` means every address of both families, and on a host without IPv6 those of IPv4.
    pub fn bind(mut address: SocketAddr) -> io::Result<Self> {
        if address.ip() == Ipv6Addr::UNSPECIFIED && TcpSocket::new_v6().is_err() {
            address.set_ip(Ipv4Addr::UNSPECIFIED.into());
        }
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        if address.is_ipv6() {
            SockRef::from(&socket).set_only_v6(false)?;
        }
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        Ok(Self { address: socket.local_addr()?, socket })
    }

    /// Opens the port now. The future serves it until `stopping` is set and the requests in flight
    /// have finished.
    pub fn open(self, tls: Option<Tls>, router: impl Routes, stopping: Latch) -> io::Result<impl Future<Output = ()>> {
        Ok(accept(self.socket.listen(4096)?, tls, router, stopping))
    }

    /// Serves plain HTTP until the process ends. Decisions can occupy every worker of the main runtime,
    /// and a health check must not wait for them.
    pub fn serve_on_own_thread(self, router: impl Routes) -> io::Result<()> {
        let (opened, outcome) = std::sync::mpsc::channel();
        let serve = move || -> io::Result<()> {
            tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
                let serving = self.open(None, router, Latch::default())?;
                opened.send(()).ok();
                serving.await;
                Ok(())
            })
        };
        let thread = std::thread::Builder::new().name("admin".into()).spawn(serve)?;
        outcome.recv().or_else(|_| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    }
}

async fn accept(listener: TcpListener, tls: Option<Tls>, router: impl Routes, stopping: Latch) {
    let connections = TaskTracker::new();
    let seats = Seats::new(SEATS);
    while let Some(accepted) = stopping.run_until_set(listener.accept()).await {
        let (stream, address) = match accepted.and_then(|accepted| accepted.0.set_nodelay(true).map(|()| accepted)) {
            Ok(accepted) => accepted,
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                sleep(Duration::from_millis(50)).await;
                continue;
            }
        };
        connections.spawn(connect(
            stream,
            Peer { address, seat: seats.take() },
            tls.clone(),
            router.clone(),
            stopping.child(),
        ));
    }
    drop(listener);
    connections.close();
    if timeout(DRAIN_TIMEOUT, connections.wait()).await.is_err() {
        tracing::warn!(connections = connections.len(), "closing connections that did not finish");
    }
}

async fn connect(stream: TcpStream, peer: Peer, tls: Option<Tls>, router: impl Routes, stopping: Latch) {
    let Some(tls) = tls else { return serve(stream, peer, Callers::Anyone, router, stopping).await };
    // rustls alone reads a record of 16 KiB in five system calls.
    let stream = BufReader::with_capacity(READ_BUFFER_BYTES, stream);
    let handshake = timeout(FIRST_REQUEST_TIMEOUT, TlsAcceptor::from(tls.config.load_full()).accept(stream));
    match peer.seat.displaced.run_until_set(handshake).await {
        Some(Ok(Ok(stream))) => serve(stream, peer, Callers::Checked, router, stopping).await,
        Some(Ok(Err(error))) if is_about_client_certificate(&error) => (tls.on_stranger)(),
        Some(Ok(Err(error))) => tracing::debug!(%error, "TLS handshake failed"),
        Some(Err(_)) | None => tracing::debug!("TLS handshake did not finish in time"),
    }
}

fn is_about_client_certificate(error: &io::Error) -> bool {
    let cause = error.get_ref().and_then(|cause| cause.downcast_ref());
    matches!(cause, Some(rustls::Error::NoCertificatesPresented | rustls::Error::InvalidCertificate(_)))
}

#[derive(PartialEq)]
enum Close {
    Now,
    /// After the request in flight.
    Gracefully,
}

async fn serve(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    Peer { address, seat }: Peer,
    callers: Callers,
    router: impl Routes,
    stopping: Latch,
) {
    let has_request = AtomicBool::new(false);
    let is_trusted = AtomicBool::new(false);
    let note_trust = |response: &Response| {
        if callers == Callers::Checked && response.status().is_success() && !is_trusted.swap(true, Ordering::Relaxed) {
            seat.trust();
        }
    };
    let service = service_fn(|mut request: http::Request<_>| {
        // A review has no use for it, and is spared the allocation.
        if request.method() == http::Method::GET {
            request.extensions_mut().insert(address);
        }
        has_request.store(true, Ordering::Relaxed);
        router.clone().oneshot(request).inspect_ok(note_trust)
    });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(IDLE_TIMEOUT).max_buf_size(READ_BUFFER_BYTES);
    let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
    let sends_no_request = async {
        sleep(FIRST_REQUEST_TIMEOUT).await;
        if has_request.load(Ordering::Relaxed) {
            std::future::pending::<()>().await;
        }
    };
    let interruption = async {
        tokio::select! {
            () = sends_no_request => Close::Now,
            () = seat.displaced.wait() => if is_trusted.load(Ordering::Relaxed) { Close::Gracefully } else { Close::Now },
            () = stopping.wait() => Close::Gracefully,
        }
    };
    // FuturesUnordered polls a future only after its own waker has fired, so requests do not pay for this one.
    let mut interruption = FuturesUnordered::from_iter([interruption]);
    tokio::select! {
        _ = &mut connection => return,
        close = interruption.next() => if close == Some(Close::Now) { return },
    }
    connection.as_mut().graceful_shutdown();
    // An error here only means that the client has disconnected.
    connection.await.ok();
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The port is bound and never opened.
    #[test]
    fn the_unspecified_address_takes_in_ipv4_whether_or_not_the_host_has_ipv6() {
        let listener = Listener::bind("[::]:0".parse().unwrap()).unwrap();
        assert_eq!(listener.address.is_ipv6(), TcpSocket::new_v6().is_ok());
        assert!(listener.address.is_ipv4() || !SockRef::from(&listener.socket).only_v6().unwrap());
    }
}
