//! `--tls-dir`: a certificate that someone else issues and renews.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use tokio::sync::watch;

use super::{
    Error, PemPair, ServingCertificate,
    serving::{CA_FILE, CERTIFICATE_FILE, KEY_FILE},
};
use crate::shared::Metrics;

/// Secret volumes change by swapping a symlink, which polling sees and file events miss.
pub(super) const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// What to register as the CA bundle when the directory has no `ca.crt`.
#[derive(Clone, Copy, PartialEq)]
pub enum WithoutCa {
    TrustLeaf,
    LeaveBundle,
}

#[derive(PartialEq)]
struct Files {
    pair: PemPair,
    ca: Option<String>,
}

pub struct CertificateDirectory {
    path: PathBuf,
    without_ca: WithoutCa,
    loaded: Option<Files>,
    /// What the API server should trust, if we know.
    pub ca_bundle: watch::Sender<Option<String>>,
}

impl CertificateDirectory {
    pub fn new(path: &Path, without_ca: WithoutCa) -> Self {
        Self { path: path.into(), without_ca, loaded: None, ca_bundle: watch::Sender::new(None) }
    }

    /// Returns whether the files had changed.
    pub fn load(&mut self, certificate: &ServingCertificate, metrics: &Metrics) -> Result<bool, Error> {
        let pair = PemPair { certificate: self.read(CERTIFICATE_FILE)?, key: self.read(KEY_FILE)? };
        let files = Files { pair, ca: self.read(CA_FILE).ok() };
        if self.loaded.as_ref() == Some(&files) {
            return Ok(false);
        }
        certificate.set(&files.pair, metrics)?;
        let ca = files.ca.as_ref().filter(|pem| !pem.trim().is_empty());
        let leaf = (self.without_ca == WithoutCa::TrustLeaf).then_some(&files.pair.certificate);
        self.ca_bundle.send_replace(ca.or(leaf).cloned());
        self.loaded = Some(files);
        Ok(true)
    }

    fn read(&self, name: &str) -> Result<String, Error> {
        let path = self.path.join(name);
        fs::read_to_string(&path).map_err(|source| Error::Read { path, source })
    }

    /// Never returns.
    pub async fn keep_reloading(mut self, certificate: &ServingCertificate, metrics: &Metrics) {
        let mut last_error = None;
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            match self.load(certificate, metrics).map_err(|error| error.to_string()) {
                Ok(true) => tracing::info!("reloaded the certificate"),
                Ok(false) => last_error = None,
                Err(error) if last_error.as_ref() == Some(&error) => {}
                Err(error) => {
                    tracing::warn!(error, "keeping the last good certificate");
                    last_error = Some(error);
                }
            }
        }
    }
}
