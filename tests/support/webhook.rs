//! Small servers that a test puts beside ours: another mutating webhook, or a stand-in for a backend.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::TcpListener,
    sync::Arc,
    thread,
};

use k8s_openapi::ByteString;
use rcgen::{CertificateParams, KeyPair};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};

use super::{Cluster, authority, loopback, merged, webhook_configuration};

pub const MOST_CALLS: usize = 10_000;

/// `patch` turns each request into a JSON Patch. The API server calls webhooks in the order of their
/// configurations' names.
pub fn register_webhook(
    cluster: &Cluster,
    name: &str,
    matching: Value,
    patch: impl Fn(&Value) -> Value + Send + 'static,
) {
    let listener = TcpListener::bind((loopback(), 0)).unwrap();
    let key = KeyPair::generate().unwrap();
    let address = listener.local_addr().unwrap();
    let authority = authority(&[]);
    let certificate = CertificateParams::new([address.ip().to_string()]).unwrap().signed_by(&key, &authority).unwrap();
    let tls = ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let tls = tls.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let key = key.serialize_der().try_into().unwrap();
    let tls = Arc::new(tls.with_single_cert(vec![certificate.into()], key).unwrap());
    let review = move |_: &str, review: Value| {
        let operations = patch(&review["request"]);
        let mut response = json!({"uid": review["request"]["uid"], "allowed": true});
        if operations != json!([]) {
            response = merged(
                &response,
                json!({"patchType": "JSONPatch", "patch": ByteString(operations.to_string().into())}),
            );
        }
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})
    };
    thread::spawn(move || {
        for socket in listener.incoming().take(MOST_CALLS).flatten() {
            answer_json(StreamOwned::new(ServerConnection::new(tls.clone()).unwrap(), socket), &review).ok();
        }
    });

    let webhook = json!({
        "name": "other.example.org",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"url": format!("https://{address}/"), "caBundle": ByteString(authority.pem().into_bytes())},
    });
    let webhooks = json!({"metadata": {"name": name}, "webhooks": [merged(&webhook, matching)]});
    cluster.admin.create(&merged(&webhook_configuration(), webhooks));
}

/// Serves one HTTP request. `answer` gets its first line and its body.
pub fn answer_json(stream: impl Read + Write, answer: impl Fn(&str, Value) -> Value) -> io::Result<()> {
    let mut connection = BufReader::new(stream);
    let head: Vec<_> = connection.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
    let body = serde_json::from_reader(connection.by_ref().take(length.unwrap_or(0))).unwrap_or_default();
    let body = answer(head.first().ok_or(io::ErrorKind::UnexpectedEof)?, body).to_string();
    let head = "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nConnection: close";
    connection.get_mut().write_all(format!("{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len()).as_bytes())
}
