//! The Secret that holds our own CA.

use std::collections::BTreeMap;

use anyhow::Context;
use k8s_openapi::ByteString;

use crate::tls::PemPair;

pub const CA_SECRET: &str = "kube-provenance-ca";

#[derive(Clone, PartialEq)]
pub struct CaSet {
    /// Signs the serving certificates.
    pub current: PemPair,
    /// Trusted already, and not yet signing.
    pub next: Option<PemPair>,
    /// Still trusted, and no longer signing.
    pub previous: Option<String>,
}

impl CaSet {
    pub fn from_data(data: &BTreeMap<String, ByteString>) -> anyhow::Result<Self> {
        let text = |field: &str| String::from_utf8(data.get(field)?.0.clone()).ok();
        let pair = |name: &str| {
            let both = text(&format!("{name}.crt")).zip(text(&format!("{name}.key")));
            let Some((certificate, key)) = both else { return Ok(None) };
            let pair = PemPair { certificate, key };
            pair.certified_key()
                .ok()
                .with_context(|| format!("Secret {CA_SECRET}: {name}.key does not fit {name}.crt"))?;
            anyhow::Ok(Some(pair))
        };
        let current = pair("ca")?.with_context(|| format!("Secret {CA_SECRET} lacks ca.crt or ca.key"))?;
        Ok(Self { current, next: pair("next")?, previous: text("previous.crt") })
    }

    pub fn to_data(&self) -> BTreeMap<String, ByteString> {
        let mut fields = vec![("ca.crt", &self.current.certificate), ("ca.key", &self.current.key)];
        if let Some(next) = &self.next {
            fields.extend([("next.crt", &next.certificate), ("next.key", &next.key)]);
        }
        if let Some(previous) = &self.previous {
            fields.push(("previous.crt", previous));
        }
        fields.into_iter().map(|(field, pem)| (field.into(), ByteString(pem.clone().into_bytes()))).collect()
    }

    /// Every certificate that the API server should trust, in PEM.
    pub fn bundle(&self) -> String {
        let next = self.next.iter().map(|next| &next.certificate);
        [&self.current.certificate].into_iter().chain(next).chain(&self.previous).map(String::as_str).collect()
    }
}
