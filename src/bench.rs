//! The parts that the benchmarks time on their own. This is not an interface: it exists only with
//! the `bench` feature, and changes without notice.

use std::{hint::black_box, net::SocketAddr, path::Path, sync::Arc};

use axum::body::Body;

use crate::{
    admission::{Request, Verdict, evaluate, respond},
    decision::World,
    files::{self, Files},
    object::names,
    record::Subject,
    server::{Listener, Tls, body::read_body, routes},
    shared::{Latch, Metrics},
    tls::{CertificateDirectory, ServingCertificate, WithoutCa},
};

/// One review, with each stage's input at hand.
pub struct Stages {
    body: Vec<u8>,
    world: World,
    request: Request,
    verdict: Verdict,
}

impl Stages {
    pub fn new(policy: &str, objects: &str, body: Vec<u8>) -> anyhow::Result<Self> {
        let objects = files::parse("objects", objects)?;
        let world = Files::new(&objects, "default")?.world(&files::parse("policy", policy)?, names::PRODUCT)?;
        let request = Request::decode(&body).map_err(|undecodable| undecodable.error)?;
        let verdict = evaluate(&request, &world, None);
        anyhow::ensure!(verdict.decision.agent.is_some(), "the review is no agent's write");
        Ok(Self { body, world, request, verdict })
    }

    /// The record that the object of another review gets.
    pub fn record_for(&self, body: &[u8]) -> Option<String> {
        let keys = evaluate(&Request::decode(body).ok()?, &self.world, None).decision.keys?;
        keys.annotations.get(names::RECORD).map(ToString::to_string)
    }

    pub fn parse(&self) {
        black_box(Request::decode(black_box(&self.body)).is_ok());
    }

    /// Sealing included.
    pub fn decide(&self) {
        black_box(evaluate(black_box(&self.request), &self.world, None));
    }

    pub fn seal(&self) {
        let subject = self.request.objects().map(|(object, _)| (self.request.kind(), object));
        black_box(subject.map(|(kind, object)| {
            self.world.keys.seal(Subject { kind: &kind, object }, &self.verdict.decision.entries)
        }));
    }

    pub fn respond(&self) {
        black_box(respond(&self.request.uid, self.request.objects().map(|(object, _)| (object, &self.verdict))));
    }
}

/// The server's own runtime, listener, TLS and body reader, with `answer` in place of all the rest.
pub fn serve_floor(address: SocketAddr, tls_dir: &Path, answer: fn(&[u8]) -> Vec<u8>) -> anyhow::Result<()> {
    let certificate = Arc::new(ServingCertificate::default());
    CertificateDirectory::new(tls_dir, WithoutCa::LeaveBundle).load(&certificate, &Metrics::new())?;
    let router = tower::service_fn(move |request: http::Request<hyper::body::Incoming>| async move {
        let body = read_body(Body::new(request.into_body())).await;
        Ok(routes::json(body.map(|(body, _)| answer(&body.bytes)).unwrap_or_default()))
    });
    let tls = Tls::for_any_client(certificate.open_config()?);
    crate::cli::runtime()?.block_on(async {
        tokio::spawn(Listener::bind(address)?.open(Some(tls), router, Latch::default())?).await?;
        Ok(())
    })
}
