//! For `doctor`: calls the webhook as anyone could, without the secret in its path.

use rustls::pki_types::{CertificateDer, pem::PemObject};
use serde_json::json;

use crate::{
    caller::{OPEN_PATH, REFUSAL},
    cluster::{Api, Error, item},
    installation::registration::Registration,
    object::Kind,
};

pub enum Reception {
    Refused,
    Answered,
    /// With the reason.
    NotReached(String),
}

/// A Service is called through the API server's proxy, which sends neither the path nor a client certificate.
pub async fn call(api: &Api, registration: &Registration) -> Reception {
    let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {"uid": "doctor"}});
    let (base, _) = registration.address();
    let answer = match &registration.webhook.client_config.service {
        Some(service) => {
            let target = format!("https:{}:{}", service.name, service.port.unwrap_or(443));
            let proxy = item(&Kind::guessed("v1", "Service", true), &service.namespace, &target);
            api.create(&format!("{proxy}/proxy{base}{OPEN_PATH}"), &review).await
        }
        None => match client_of(base, registration) {
            Ok(webhook) => webhook.create(OPEN_PATH, &review).await,
            Err(error) => return Reception::NotReached(error.to_string()),
        },
    };
    match answer {
        Ok(_) => Reception::Answered,
        Err(error) if is_refusal(&error) => Reception::Refused,
        Err(error) => Reception::NotReached(error.to_string()),
    }
}

/// It has none of the user's credentials.
fn client_of(url: &str, registration: &Registration) -> anyhow::Result<Api> {
    let mut config = kube::Config::new(url.parse()?);
    let certificates =
        |pem: String| CertificateDer::pem_slice_iter(pem.as_bytes()).flatten().map(|der| der.to_vec()).collect();
    config.root_cert = registration.ca_bundle().map(certificates);
    Ok(Api::new(config)?)
}

/// Under `--client-ca` the refusal is a TLS alert, which rustls and Go each put into their own words.
fn is_refusal(error: &Error) -> bool {
    [REFUSAL, "CertificateRequired", "certificate required"].iter().any(|words| error.to_string().contains(words))
}
