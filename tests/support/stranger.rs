//! A caller who is not the API server, and posts a review in the replicator's name.

use std::io::{Read, Write};

use k8s_openapi::ByteString;
use serde_json::{Value, json};

use super::{Cluster, Server, connect_tls_to, merged, pushed, pushing, recording, until, webhook_configuration};

fn client_config(cluster: &Cluster) -> Value {
    cluster.admin.get(&webhook_configuration())["webhooks"][0]["clientConfig"].take()
}

pub fn registered_path(cluster: &Cluster) -> String {
    let config = client_config(cluster);
    match config["url"].as_str() {
        Some(url) => url.parse::<http::Uri>().unwrap().path().into(),
        None => config["service"]["path"].as_str().unwrap_or("/").into(),
    }
}

/// The whole response, which is empty if TLS failed. The review is of a push of `platform/hidden`.
pub fn post_as_stranger(cluster: &Cluster, server: &Server, path: &str) -> String {
    post_as_stranger_to(cluster, &server.address(), path)
}

pub fn post_as_stranger_to(cluster: &Cluster, address: &str, path: &str) -> String {
    let copy = pushed(&cluster.admin.apply("test", &pushing("platform/hidden")), "team-a");
    let user = json!({"username": "system:serviceaccount:kube-system:kubernetes-replicator"});
    let review = merged(&recording("replicator-push-create"), json!({"request": {"object": null}}));
    let body = merged(&review, json!({"request": {"object": copy, "userInfo": user}})).to_string();

    let ByteString(authority) = serde_json::from_value(client_config(cluster)["caBundle"].take()).unwrap();
    let Ok(mut tls) = connect_tls_to(address, "kube-provenance.kube-provenance.svc", &authority) else {
        return String::new();
    };
    let head = format!("POST {path} HTTP/1.1\r\nHost: x\r\nContent-Length: {}\r\nConnection: close", body.len());
    let mut response = Vec::new();
    write!(tls, "{head}\r\n\r\n{body}").and_then(|()| tls.read_to_end(&mut response)).ok();
    String::from_utf8(response).unwrap()
}

/// The same review gets an answer on the registered path, so it is only the path that strangers lack.
#[track_caller]
pub fn assert_strangers_are_refused(cluster: &Cluster, server: &Server) {
    until("an answer on the registered path", || {
        post_as_stranger(cluster, server, &registered_path(cluster)).contains(r#""source-name":"hidden""#)
    });
    let guess = format!("/mutate/1-9999999999-{}", "0".repeat(32));
    for path in ["/mutate", "/", &guess] {
        let mut response = String::new();
        let count = || response = post_as_stranger(cluster, server, path);
        let counted = server.metric_increase("refused_requests_total", "unauthenticated", count);
        assert!(response.starts_with("HTTP/1.1 403") && !response.contains("hidden"), "{path}: {response}");
        assert_eq!(counted, 1.0);
    }
}
