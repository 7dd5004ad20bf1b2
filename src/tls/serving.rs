//! The certificate that is served, which can be swapped while connections are open.

use std::{io, path::PathBuf, sync::Arc};

use arc_swap::ArcSwapOption;
use rustls::{
    RootCertStore, ServerConfig,
    client::{WebPkiServerVerifier, danger::ServerCertVerifier},
    crypto::aws_lc_rs::default_provider,
    pki_types::{CertificateDer, PrivateKeyDer, UnixTime, pem::PemObject},
    server::{ClientHello, ResolvesServerCert, WebPkiClientVerifier, danger::ClientCertVerifier},
    sign::CertifiedKey,
};

use super::certificates::{PemPair, expiry};
use crate::shared::Metrics;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}: {source}", path.display())]
    Read { path: PathBuf, source: io::Error },
    #[error("{CERTIFICATE_FILE} holds no PEM certificate")]
    Certificate,
    #[error("{} holds no PEM certificate", .0.display())]
    ClientCa(PathBuf),
    #[error("{KEY_FILE} holds no PEM private key")]
    Key,
    #[error("{KEY_FILE} does not go with {CERTIFICATE_FILE}: {0}")]
    Mismatch(#[from] rustls::Error),
}

#[derive(Debug, Default)]
pub struct ServingCertificate(ArcSwapOption<CertifiedKey>);

impl ResolvesServerCert for ServingCertificate {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.0.load_full()
    }
}

impl ServingCertificate {
    /// On an error, the last good pair stays in use.
    pub fn set(&self, pair: &PemPair, metrics: &Metrics) -> Result<(), Error> {
        let expiry = expiry(pair.certificate.as_bytes()).map_err(|_| Error::Certificate)?;
        self.0.store(Some(Arc::new(pair.certified_key()?)));
        metrics.certificate_expiry.set("serving", expiry);
        Ok(())
    }

    /// Whether a client that trusts this PEM bundle would accept the certificate for this host.
    pub fn is_trusted(&self, bundle: &str, host: &str) -> bool {
        let verify = || {
            let served = self.0.load_full()?;
            let (leaf, intermediates) = served.cert.split_first()?;
            let verifier =
                WebPkiServerVerifier::builder_with_provider(roots(bundle.as_bytes()), default_provider().into());
            verifier
                .build()
                .ok()?
                .verify_server_cert(leaf, intermediates, &host.try_into().ok()?, &[], UnixTime::now())
                .ok()
        };
        verify().is_some()
    }

    /// For clients with or without a certificate.
    pub fn open_config(self: Arc<Self>) -> Result<ServerConfig, Error> {
        self.config(WebPkiClientVerifier::no_client_auth())
    }

    pub(super) fn config(self: Arc<Self>, clients: Arc<dyn ClientCertVerifier>) -> Result<ServerConfig, Error> {
        let builder = ServerConfig::builder_with_provider(default_provider().into());
        let builder = builder.with_safe_default_protocol_versions()?.with_client_cert_verifier(clients);
        let mut config = builder.with_cert_resolver(self);
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        Ok(config)
    }
}

pub(super) fn roots(pem: &[u8]) -> Arc<RootCertStore> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(CertificateDer::pem_slice_iter(pem).flatten());
    roots.into()
}

impl PemPair {
    /// Fails unless the key is the certificate's.
    pub fn certified_key(&self) -> Result<CertifiedKey, Error> {
        let chain = CertificateDer::pem_slice_iter(self.certificate.as_bytes()).collect::<Result<_, _>>();
        let key = PrivateKeyDer::from_pem_slice(self.key.as_bytes()).map_err(|_| Error::Key)?;
        Ok(CertifiedKey::from_der(chain.map_err(|_| Error::Certificate)?, key, &default_provider())?)
    }
}

pub const CERTIFICATE_FILE: &str = "tls.crt";

pub const KEY_FILE: &str = "tls.key";

pub const CA_FILE: &str = "ca.crt";
