//! What `serve --standalone` has in place of a cluster.

use std::{
    fs,
    io::Write,
    net::SocketAddr,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Context;

use super::terminal;
use crate::{
    decision::World,
    files::{self, Files, read_policies},
    tls::{CA_FILE, CERTIFICATE_FILE, KEY_FILE, PemPair},
};

const POLICY: &str = include_str!("../../examples/standalone/policy.yaml");
const OBJECTS: &str = include_str!("../../examples/standalone/objects.yaml");
const REVIEW: &str = include_str!("../../examples/standalone/review.json");
const CERTIFICATES: &str = "certs";
const LIFETIME: Duration = Duration::from_secs(800 * 86_400);

pub fn world(policies: &[PathBuf], objects: &[PathBuf], own_namespace: &str) -> anyhow::Result<World> {
    let is_example = policies.is_empty() && objects.is_empty();
    let objects = if is_example { files::parse("the example", OBJECTS)? } else { files::read(objects)? };
    let policies = if policies.is_empty() { files::parse("the example", POLICY)? } else { read_policies(policies)? };
    let files = Files::new(&objects, "default")?;
    if files.keys(own_namespace)?.is_none() {
        tracing::info!("sealing with a public key: without a cluster, records are not private");
    }
    Ok(files.world(&policies, own_namespace)?)
}

/// Makes a certificate for loopback, unless an earlier run or the user has left one.
pub fn ensure_certificates() -> anyhow::Result<PathBuf> {
    let directory = PathBuf::from(CERTIFICATES);
    if directory.join(CERTIFICATE_FILE).exists() {
        return Ok(directory);
    }
    let ca = PemPair::new_ca(LIFETIME)?;
    let leaf = ca.issue(["localhost", "127.0.0.1", "::1"].map(String::from).into(), LIFETIME)?;
    let files =
        [(CA_FILE, 0o644, ca.certificate), (KEY_FILE, 0o600, leaf.key), (CERTIFICATE_FILE, 0o644, leaf.certificate)];
    for (name, mode, pem) in files {
        let path = directory.join(name);
        let create = |()| fs::File::options().write(true).create_new(true).mode(mode).open(&path);
        let written =
            fs::create_dir_all(&directory).and_then(create).and_then(|mut file| file.write_all(pem.as_bytes()));
        written.with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(directory)
}

/// Prints a `curl` command that sends the server a review.
pub fn print_curl_example(address: SocketAddr, tls_dir: &Path, is_example: bool) -> anyhow::Result<()> {
    let trusted = [CA_FILE, CERTIFICATE_FILE].map(|name| tls_dir.join(name)).into_iter().find(|path| path.exists());
    let trusted = std::path::absolute(trusted.unwrap_or_default())?.display().to_string().replace('\'', r"'\''");
    let address =
        if address.ip().is_unspecified() { SocketAddr::from(([127, 0, 0, 1], address.port())) } else { address };
    let (what, body) = match is_example {
        true => (
            "a Secret that kubernetes-replicator pushed",
            format!("'{}'", serde_json::from_str::<serde_json::Value>(REVIEW)?),
        ),
        false => ("an AdmissionReview of yours", "@review.json".into()),
    };
    let decode = r#"sed 's/.*"patch":"\([^"]*\)".*/\1/' | base64 -d; echo"#;
    let curl =
        format!("curl -sS --cacert '{trusted}' https://{address}/mutate -H 'Content-Type: application/json' -d {body}");
    Ok(terminal::print(&format!("\nIn another terminal, see the patch for {what}:\n\n{curl} | {decode}\n\n"))?)
}
