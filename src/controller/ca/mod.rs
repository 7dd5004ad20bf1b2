//! Our own CA. It lives in one Secret; each replica issues itself a certificate from it, in memory.

mod rotation;

use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::Secret;
use tokio::{sync::watch, time::timeout};

use super::{Context, RETRY_DELAY, changed, publish};
use crate::{
    cluster::{Mirror, Query, named, unless_conflict},
    installation::{
        ca::{CA_SECRET, CaSet},
        registration::Registration,
    },
    object::Kind,
    shared::DedupedLog,
    tls::{self, PemPair, ServingCertificate, life_left},
};

struct Reconciler<'a> {
    cx: &'a Context,
    certificate: &'a ServingCertificate,
    bundle: &'a watch::Sender<Option<String>>,
    /// What the Secret held when we last read it.
    loaded: Option<CaSet>,
    /// The serving certificate, in PEM.
    leaf: Option<String>,
    /// Since when the registration has had the bundle of `loaded`.
    registered_since: Option<Instant>,
}

pub async fn run(
    cx: &Context,
    certificate: &ServingCertificate,
    bundle: &watch::Sender<Option<String>>,
    configuration: watch::Receiver<Mirror>,
) {
    let mut secret = cx.api.mirror(Query::new(&Kind::secret(), &cx.options.namespace).named(CA_SECRET));
    let mut reconciler = Reconciler { cx, certificate, bundle, loaded: None, leaf: None, registered_since: None };
    let mut log = DedupedLog::default();
    loop {
        let mirror = secret.borrow_and_update().clone();
        let registered_bundle = Registration::from_mirror(&configuration.borrow()).and_then(|found| found.ca_bundle());
        log.ok_or_warn("cannot keep the CA", reconciler.reconcile(&mirror, registered_bundle).await);
        timeout(RETRY_DELAY, changed(&mut secret)).await.ok();
    }
}

impl Reconciler<'_> {
    async fn reconcile(&mut self, mirror: &Mirror, registered_bundle: Option<String>) -> anyhow::Result<()> {
        match mirror.object()? {
            Some(secret) => self.load_and_rotate(secret, registered_bundle).await,
            None if mirror.in_sync => self.create_secret().await,
            None => Ok(()),
        }
    }

    async fn create_secret(&self) -> anyhow::Result<()> {
        let Context { api, options, .. } = self.cx;
        let cas = CaSet::for_new_secret(self.loaded.clone(), PemPair::new_ca(options.ca_lifetime)?);
        let secret = Secret { metadata: named(CA_SECRET), data: Some(cas.to_data()), ..Secret::default() };
        unless_conflict(api.create_typed(&options.namespace, &secret).await)?;
        Ok(())
    }

    async fn load_and_rotate(&mut self, mut secret: Secret, registered_bundle: Option<String>) -> anyhow::Result<()> {
        let Context { api, options, .. } = self.cx;
        let cas = self.cx.check_secret(CA_SECRET, CaSet::from_data(&secret.data.take().unwrap_or_default()))?;
        self.renew_leaf(&cas.current)?;
        if self.loaded.as_ref() != Some(&cas) {
            (self.loaded, self.registered_since) = (Some(cas.clone()), None);
            publish(self.bundle, Some(cas.bundle()));
        }

        let is_registered = registered_bundle == Some(cas.bundle());
        self.registered_since = is_registered.then(|| self.registered_since.unwrap_or_else(Instant::now));
        let registered_for = self.registered_since.map_or(Duration::ZERO, |since| since.elapsed());
        if let Some(step) = cas.due_step(life_left(&cas.current.certificate)?, registered_for, options.ca_lifetime) {
            secret.data = Some(cas.after(step, options.ca_lifetime)?.to_data());
            unless_conflict(api.replace_typed(&options.namespace, &secret).await)?;
        }
        Ok(())
    }

    /// Issues a serving certificate if the signer is new, or the last one is half-way through its life.
    fn renew_leaf(&mut self, signer: &PemPair) -> anyhow::Result<()> {
        let Context { shared, options, .. } = self.cx;
        let has_new_signer = self.loaded.as_ref().is_none_or(|loaded| loaded.current != *signer);
        if has_new_signer || self.leaf.as_deref().map_or(Ok(0.0), life_left)? <= 0.5 {
            let leaf = signer.issue(options.hosts.clone(), options.ca_lifetime / 4)?;
            self.certificate.set(&leaf, &shared.metrics)?;
            shared.metrics.certificate_expiry.set("ca", tls::expiry(signer.certificate.as_bytes())?);
            tracing::info!(has_new_signer, "issued a serving certificate");
            self.leaf = Some(leaf.certificate);
        }
        Ok(())
    }
}
