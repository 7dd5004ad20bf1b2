//! `--client-ca`: the CAs whose certificates a caller must have. The file is read again when it changes.

use std::{fs, path::PathBuf, sync::Arc};

use arc_swap::ArcSwap;
use rustls::{ServerConfig, crypto::aws_lc_rs::default_provider, server::WebPkiClientVerifier};

use super::{Error, ServingCertificate, directory::POLL_INTERVAL, roots};
use crate::shared::DedupedLog;

pub struct ClientCa {
    path: PathBuf,
    certificate: Arc<ServingCertificate>,
    loaded: Vec<u8>,
}

impl ClientCa {
    pub fn new(path: PathBuf, certificate: Arc<ServingCertificate>) -> Self {
        Self { path, certificate, loaded: Vec::new() }
    }

    /// Returns whether the file had changed. A new configuration resumes no session of the old one.
    pub fn load(&mut self, config: &ArcSwap<ServerConfig>) -> Result<bool, Error> {
        let pem = fs::read(&self.path).map_err(|source| Error::Read { path: self.path.clone(), source })?;
        if pem == self.loaded && !pem.is_empty() {
            return Ok(false);
        }
        let clients = WebPkiClientVerifier::builder_with_provider(roots(&pem), default_provider().into()).build();
        let clients = clients.map_err(|_| Error::ClientCa(self.path.clone()))?;
        config.store(self.certificate.clone().config(clients)?.into());
        self.loaded = pem;
        Ok(true)
    }

    /// Never returns.
    pub async fn keep_reloading(mut self, config: Arc<ArcSwap<ServerConfig>>) {
        let mut log = DedupedLog::default();
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            if log.ok_or_warn("keeping the last good client CA", self.load(&config)) == Some(true) {
                tracing::info!("reloaded the client CA");
            }
        }
    }
}
