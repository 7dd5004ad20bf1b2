//! The serving certificate, which can be swapped while connections are open.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use arc_swap::ArcSwapOption;
use rustls::{
    ServerConfig,
    crypto::aws_lc_rs::default_provider,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::{ClientHello, ResolvesServerCert},
    sign::CertifiedKey,
};
use tokio::sync::watch;
use tokio_rustls::TlsAcceptor;

use super::{
    Shared,
    certificates::{self, Pair},
};

pub const CERTIFICATE_FILE: &str = "tls.crt";
pub const KEY_FILE: &str = "tls.key";
pub const AUTHORITY_FILE: &str = "ca.crt";
/// Secret volumes change by swapping a symlink, which polling sees and file events miss.
const POLL: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}: {source}", path.display())]
    Read { path: PathBuf, source: io::Error },
    #[error("{CERTIFICATE_FILE} holds no PEM certificate")]
    Certificate,
    #[error("{KEY_FILE} holds no PEM private key")]
    Key,
    #[error("{KEY_FILE} does not go with {CERTIFICATE_FILE}: {0}")]
    Mismatch(#[from] rustls::Error),
}

#[derive(Debug, Default)]
pub struct Identity(ArcSwapOption<CertifiedKey>);

impl ResolvesServerCert for Identity {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.0.load_full()
    }
}

impl Identity {
    /// A pair that is refused leaves the last good one in use.
    pub fn set(&self, pair: &Pair, shared: &Shared) -> Result<(), Error> {
        let expiry = certificates::expiry(pair.certificate.as_bytes()).map_err(|_| Error::Certificate)?;
        let chain = CertificateDer::pem_slice_iter(pair.certificate.as_bytes()).collect::<Result<_, _>>();
        let key = PrivateKeyDer::from_pem_slice(pair.key.as_bytes()).map_err(|_| Error::Key)?;
        let certified = CertifiedKey::from_der(chain.map_err(|_| Error::Certificate)?, key, &default_provider())?;
        self.0.store(Some(Arc::new(certified)));
        shared.metrics.certificate_expiry.set("serving", expiry);
        Ok(())
    }

    pub fn acceptor(self: Arc<Self>) -> Result<TlsAcceptor, rustls::Error> {
        let builder = ServerConfig::builder_with_provider(default_provider().into());
        let mut config = builder.with_safe_default_protocol_versions()?.with_no_client_auth().with_cert_resolver(self);
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        Ok(Arc::new(config).into())
    }
}

/// A directory with a certificate from elsewhere.
pub struct Directory {
    path: PathBuf,
    /// Whether to trust the certificate itself when no authority comes with it.
    trusts_leaf: bool,
    seen: Option<(Pair, Option<String>)>,
    /// What the API server should trust, if we know.
    pub bundle: watch::Sender<Option<String>>,
}

impl Directory {
    pub fn new(path: &Path, trusts_leaf: bool) -> Self {
        Self { path: path.into(), trusts_leaf, seen: None, bundle: watch::Sender::new(None) }
    }

    /// Returns whether the files had changed.
    pub fn load(&mut self, identity: &Identity, shared: &Shared) -> Result<bool, Error> {
        let read = |name: &str| {
            let path = self.path.join(name);
            fs::read_to_string(&path).map_err(|source| Error::Read { path, source })
        };
        let files = (Pair { certificate: read(CERTIFICATE_FILE)?, key: read(KEY_FILE)? }, read(AUTHORITY_FILE).ok());
        if self.seen.as_ref() == Some(&files) {
            return Ok(false);
        }
        identity.set(&files.0, shared)?;
        let authority = files.1.clone().filter(|pem| !pem.trim().is_empty());
        self.bundle.send_replace(authority.or_else(|| self.trusts_leaf.then(|| files.0.certificate.clone())));
        self.seen = Some(files);
        Ok(true)
    }

    /// Never returns.
    pub async fn reload(mut self, identity: &Identity, shared: &Shared) {
        let mut last_error = None;
        loop {
            tokio::time::sleep(POLL).await;
            match self.load(identity, shared).map_err(|error| Some(error.to_string())) {
                Ok(true) => tracing::info!("reloaded the certificate"),
                Ok(false) => last_error = None,
                Err(error) if error == last_error => {}
                Err(error) => {
                    tracing::warn!(error, "keeping the last good certificate");
                    last_error = error;
                }
            }
        }
    }
}
