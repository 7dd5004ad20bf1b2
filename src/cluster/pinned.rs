//! For an API server whose certificate is its own CA, as `openssl req -x509` makes it. kubectl
//! accepts that when the kubeconfig holds this very certificate; rustls does not.

use std::sync::Arc;

use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder};
use hyper_util::rt::TokioExecutor;
use kube::{
    Config,
    client::{Body, ConfigExt},
};
use rustls::{
    DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        WebPkiServerVerifier,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_name,
    },
    pki_types::{CertificateDer, ServerName, UnixTime},
    server::ParsedCertificate,
};
use tower::{BoxError, ServiceBuilder};

/// `None` unless one of the trusted certificates is itself for the server's name.
pub fn client(config: &Config) -> Result<Option<kube::Client>, BoxError> {
    let host = config.tls_server_name.as_deref().or(config.cluster_url.host()).unwrap_or_default();
    let Ok(name) = ServerName::try_from(host.trim_matches(['[', ']']).to_owned()) else { return Ok(None) };
    let trusted: Vec<_> = config.root_cert.iter().flatten().cloned().map(CertificateDer::from).collect();
    let is_for_server = |der: &&CertificateDer<'_>| {
        ParsedCertificate::try_from(*der).is_ok_and(|c| verify_server_name(&c, &name).is_ok())
    };
    let pinned: Vec<_> = trusted.iter().filter(is_for_server).cloned().collect();
    if pinned.is_empty() || config.proxy_url.is_some() || config.accept_invalid_certs {
        return Ok(None);
    }

    let mut tls = config.rustls_client_config()?;
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(trusted);
    let usual = WebPkiServerVerifier::builder_with_provider(roots.into(), tls.crypto_provider().clone()).build()?;
    tls.dangerous().set_certificate_verifier(Arc::new(Verifier { pinned, usual }));
    let connector = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http();
    let connector = connector.with_server_name_resolver(FixedServerNameResolver::new(name)).enable_http1().build();
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(hyper_util::client::legacy::Client::builder(TokioExecutor::new()).build::<_, Body>(connector));
    Ok(Some(kube::Client::new(service, config.default_namespace.clone())))
}

#[derive(Debug)]
struct Verifier {
    pinned: Vec<CertificateDer<'static>>,
    usual: Arc<WebPkiServerVerifier>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let is_current = || x509_parser::parse_x509_certificate(presented).is_ok_and(|(_, c)| c.validity.is_valid());
        match self.pinned.contains(presented) && is_current() {
            true => Ok(ServerCertVerified::assertion()),
            false => self.usual.verify_server_cert(presented, intermediates, name, ocsp, now),
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        signer: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.usual.verify_tls12_signature(message, signer, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        signer: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.usual.verify_tls13_signature(message, signer, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.usual.supported_verify_schemes()
    }
}
