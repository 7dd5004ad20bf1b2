//! A small blocking Kubernetes client. Objects are JSON values, and each stands for its own address.

use std::{net::TcpStream, sync::Arc, time::Duration};

use rustls::{
    ClientConfig, ClientConnection, StreamOwned,
    pki_types::{CertificateDer, pem::PemObject},
};
use serde_json::{Value, json};
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use super::{eventually, until};

pub type Tls = StreamOwned<ClientConnection, TcpStream>;

/// A bare connection, for speaking HTTP by hand. The certificate must be for `localhost`.
pub fn connect_tls(address: &str, authority: &[u8]) -> std::io::Result<Tls> {
    connect_tls_to(address, "localhost", authority)
}

pub fn connect_tls_to(address: &str, name: &str, authority: &[u8]) -> std::io::Result<Tls> {
    let mut roots = rustls::RootCertStore::empty();
    roots.add_parsable_certificates(CertificateDer::pem_slice_iter(authority).flatten());
    // The suite that an API server asks for first.
    let cipher_suites = vec![rustls::crypto::aws_lc_rs::cipher_suite::TLS13_AES_128_GCM_SHA256];
    let provider = rustls::crypto::CryptoProvider { cipher_suites, ..rustls::crypto::aws_lc_rs::default_provider() };
    let builder = ClientConfig::builder_with_provider(provider.into());
    let config =
        builder.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots).with_no_client_auth();
    let socket = TcpStream::connect(address)?;
    socket.set_read_timeout(Some(Duration::from_secs(60)))?;
    socket.set_nodelay(true)?;
    let mut tls =
        StreamOwned::new(ClientConnection::new(Arc::new(config), name.to_owned().try_into().unwrap()).unwrap(), socket);
    tls.conn.complete_io(&mut tls.sock)?;
    Ok(tls)
}

pub(super) fn agent(authority_pem: &[u8]) -> ureq::Agent {
    let roots = RootCerts::new_with_certs(&[Certificate::from_pem(authority_pem).unwrap()]);
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let tls = TlsConfig::builder().root_certs(roots).unversioned_rustls_crypto_provider(provider).build();
    let config = ureq::Agent::config_builder().proxy(None).http_status_as_error(false).tls_config(tls);
    config.max_idle_connections_per_host(16).timeout_global(Some(Duration::from_secs(60))).build().into()
}

pub fn collection_of(object: &Value) -> String {
    let api_version = object["apiVersion"].as_str().unwrap();
    let kind = object["kind"].as_str().unwrap().to_lowercase();
    let root = if api_version.contains('/') { "apis" } else { "api" };
    let scope = object["metadata"]["namespace"].as_str().map(|ns| format!("/namespaces/{ns}")).unwrap_or_default();
    format!("/{root}/{api_version}{scope}/{}", plural_of(&kind))
}

pub(super) fn plural_of(kind: &str) -> String {
    match kind.strip_suffix('y').filter(|stem| !stem.ends_with('a')) {
        Some(stem) => format!("{stem}ies"),
        None if kind.ends_with('s') => format!("{kind}es"),
        None => format!("{kind}s"),
    }
}

pub fn url_of(object: &Value) -> String {
    format!("{}/{}", collection_of(object), object["metadata"]["name"].as_str().unwrap())
}

#[derive(Clone)]
pub struct Client {
    pub(super) agent: ureq::Agent,
    pub(super) base: String,
    pub(super) token: String,
    pub(super) user: Option<String>,
    pub(super) manager: Option<String>,
}

impl Client {
    pub fn new(base: &str, authority_pem: &str, token: &str) -> Self {
        Self {
            agent: agent(authority_pem.as_bytes()),
            base: base.into(),
            token: token.into(),
            user: None,
            manager: None,
        }
    }

    /// Writes as this user, whom RBAC lets do anything. The last part of the name is its field manager.
    pub fn named(&self, user: &str) -> Self {
        Self { user: Some(user.into()), ..self.with_manager(user.rsplit(':').next().unwrap()) }
    }

    pub fn with_manager(&self, manager: &str) -> Self {
        Self { manager: Some(manager.into()), ..self.clone() }
    }

    /// As `named`, for `namespace/name`.
    pub fn account(&self, account: &str) -> Self {
        self.named(&format!("system:serviceaccount:{}", account.replace('/', ":")))
    }

    /// The status is 0 if there was no answer.
    pub fn call(&self, method: &str, path: &str, content_type: &str, body: &Value) -> (u16, Value) {
        let mut request = http::Request::builder().method(method).uri(format!("{}{path}", self.base));
        request =
            request.header("Authorization", format!("Bearer {}", self.token)).header("Content-Type", content_type);
        if let Some(user) = &self.user {
            request = request.header("Impersonate-User", user).header("Impersonate-Group", "system:masters");
        }
        if let Some(manager) = &self.manager {
            request = request.header("User-Agent", manager);
        }
        let body = if body.is_null() { String::new() } else { body.to_string() };
        match self.agent.run(request.body(body).unwrap()) {
            Ok(mut response) => {
                let text = response.body_mut().with_config().limit(1 << 30).read_to_string().unwrap_or_default();
                (response.status().as_u16(), serde_json::from_str(&text).unwrap_or(Value::String(text)))
            }
            Err(error) => (0, error.to_string().into()),
        }
    }

    #[track_caller]
    pub fn expect(&self, method: &str, path: &str, content_type: &str, body: &Value) -> Value {
        let (status, answer) = self.call(method, path, content_type, body);
        assert!((200..300).contains(&status), "{method} {path}: {status} {answer}");
        answer
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> Value {
        self.expect("GET", path, "application/json", &Value::Null)
    }

    #[track_caller]
    pub fn list(&self, path: &str) -> Vec<Value> {
        let list = self.read(path);
        let kind = list["kind"].as_str().unwrap().strip_suffix("List").unwrap();
        let typed = |item: &Value| super::merged(item, json!({"apiVersion": list["apiVersion"], "kind": kind}));
        list["items"].as_array().unwrap().iter().map(typed).collect()
    }

    #[track_caller]
    pub fn find(&self, object: &Value) -> Option<Value> {
        let (status, answer) = self.call("GET", &url_of(object), "application/json", &Value::Null);
        assert!(status == 200 || status == 404, "GET {}: {status} {answer}", url_of(object));
        (status == 200).then_some(answer)
    }

    #[track_caller]
    pub fn get(&self, object: &Value) -> Value {
        self.read(&url_of(object))
    }

    pub fn try_create(&self, object: &Value) -> (u16, Value) {
        self.call("POST", &collection_of(object), "application/json", object)
    }

    #[track_caller]
    pub fn create(&self, object: &Value) -> Value {
        self.expect("POST", &collection_of(object), "application/json", object)
    }

    #[track_caller]
    pub fn dry_run(&self, object: &Value) -> Value {
        self.expect("POST", &format!("{}?dryRun=All", collection_of(object)), "application/json", object)
    }

    #[track_caller]
    pub fn replace(&self, object: &Value) -> Value {
        self.expect("PUT", &url_of(object), "application/json", object)
    }

    pub fn try_patch(&self, object: &Value, patch: Value) -> (u16, Value) {
        self.call("PATCH", &url_of(object), "application/merge-patch+json", &patch)
    }

    #[track_caller]
    pub fn patch(&self, object: &Value, patch: Value) -> Value {
        self.expect("PATCH", &url_of(object), "application/merge-patch+json", &patch)
    }

    /// Server-side apply.
    #[track_caller]
    pub fn apply(&self, manager: &str, object: &Value) -> Value {
        self.expect(
            "PATCH",
            &format!("{}?fieldManager={manager}", url_of(object)),
            "application/apply-patch+yaml",
            object,
        )
    }

    #[track_caller]
    pub fn delete(&self, object: &Value) {
        self.delete_with(object, "Background");
    }

    #[track_caller]
    pub fn delete_with(&self, object: &Value, propagation: &str) {
        self.expect("DELETE", &url_of(object), "application/json", &json!({"propagationPolicy": propagation}));
    }

    /// The object, once it is as described.
    #[track_caller]
    pub fn when(&self, object: &Value, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        eventually(&format!("{}: {what}", url_of(object)), || {
            match self.call("GET", &url_of(object), "", &Value::Null) {
                (200, now) if holds(&now) => Ok(now),
                (_, now) => Err(super::merged(&now, json!({"metadata": {"managedFields": null}}))),
            }
        })
    }

    #[track_caller]
    pub fn when_gone(&self, object: &Value) {
        until(&format!("{} to go", url_of(object)), || self.find(object).is_none());
    }
}
