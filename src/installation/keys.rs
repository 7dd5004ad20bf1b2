//! The Secret that holds the sealing keys.

use anyhow::{Context, bail};
use k8s_openapi::api::core::v1::Secret;

use crate::{
    cluster::{Api, Query, named},
    object::Kind,
    record::{KEY_SECRET, KeyRing},
};

pub fn query(namespace: &str) -> Query {
    Query::new(&Kind::secret(), namespace).named(KEY_SECRET)
}

pub fn ring(secret: &Secret) -> anyhow::Result<KeyRing> {
    Ok(KeyRing::from_secret(&secret.data.clone().unwrap_or_default())?)
}

pub fn new_secret(ring: &KeyRing) -> Secret {
    Secret { metadata: named(KEY_SECRET), data: Some(ring.to_secret()), ..Secret::default() }
}

pub async fn read(api: &Api, namespace: &str) -> anyhow::Result<(Secret, KeyRing)> {
    let secret = match api.get_typed(namespace, KEY_SECRET).await {
        Err(error) if error.is(403) => bail!("you may not read Secret {namespace}/{KEY_SECRET}"),
        Err(error) if error.is(404) => bail!("there is no Secret {namespace}/{KEY_SECRET}"),
        other => other.with_context(|| format!("cannot read Secret {namespace}/{KEY_SECRET}"))?,
    };
    let ring = ring(&secret)?;
    Ok((secret, ring))
}

/// Fails if the Secret has changed since `secret` was read.
pub async fn update(api: &Api, namespace: &str, mut secret: Secret, ring: &KeyRing) -> anyhow::Result<()> {
    let data = secret.data.get_or_insert_default();
    data.retain(|field, _| !KeyRing::owns_field(field));
    data.extend(ring.to_secret());
    let written = api.replace_typed(namespace, &secret).await;
    written.map(drop).with_context(|| format!("cannot update Secret {namespace}/{KEY_SECRET}"))
}
