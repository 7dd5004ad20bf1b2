//! OPA and the floor. Both answer with a patch that adds two fixed annotations.

use std::{fs, net::TcpStream, path::Path, sync::LazyLock};

use k8s_openapi::ByteString;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

pub const FLOOR_ROLE: &str = "be-the-floor";
pub const FIXED_KEY: &str = "example.com/one";
const REGO: &str = r#"package system

patch := [
	{"op": "add", "path": "/metadata/annotations/example.com~1one", "value": "1"},
	{"op": "add", "path": "/metadata/annotations/example.com~1two", "value": "2"},
]

main := {
	"apiVersion": "admission.k8s.io/v1",
	"kind": "AdmissionReview",
	"response": {"uid": input.request.uid, "allowed": true, "patchType": "JSONPatch", "patch": base64.encode(json.marshal(patch))},
}
"#;

pub fn fixed_patch() -> Value {
    json!([
        {"op": "add", "path": "/metadata/annotations/example.com~1one", "value": "1"},
        {"op": "add", "path": "/metadata/annotations/example.com~1two", "value": "2"},
    ])
}

/// The answer is constant but for the uid, without which an API server would reject it. That is
/// copied from where it first appears, with no parsing.
pub fn be_the_floor(address: &str, tls_dir: &str) {
    static TAIL: LazyLock<String> = LazyLock::new(|| {
        format!(
            r#"","allowed":true,"patchType":"JSONPatch","patch":{}}}}}"#,
            json!(ByteString(fixed_patch().to_string().into_bytes()))
        )
    });
    let answer = |body: &[u8]| {
        let uid = body.windows(7).position(|window| window == br#""uid":""#).and_then(|at| body.get(at + 7..at + 43));
        let head = br#"{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":{"uid":""#;
        [head, uid.unwrap_or_default(), TAIL.as_bytes()].concat()
    };
    kube_provenance::bench::serve_floor(address.parse().unwrap(), Path::new(tls_dir), answer).unwrap();
}

/// A directory with a certificate for `localhost` and this address.
pub fn identity(ip: &str) -> TempDir {
    let dir = TempDir::new().unwrap();
    let identity = rcgen::generate_simple_self_signed(["localhost".into(), ip.into()]).unwrap();
    fs::write(dir.path().join("tls.crt"), identity.cert.pem()).unwrap();
    fs::write(dir.path().join("tls.key"), identity.signing_key.serialize_pem()).unwrap();
    dir
}

pub struct Peer {
    pub address: String,
    pub path: &'static str,
    pub certificate: Vec<u8>,
    pub process: Process,
    _dir: TempDir,
}

impl Peer {
    pub fn floor() -> Self {
        Self::start("/mutate", |address, dir| {
            let mut command = isolated(std::env::current_exe().unwrap(), dir);
            command.args([FLOOR_ROLE, address, "."]);
            command
        })
    }

    pub fn opa() -> Self {
        Self::start("/", |address, dir| {
            fs::write(dir.join("main.rego"), REGO).unwrap();
            let mut command = isolated(conda_program("opa", "opa-1", &["opa=1"]), dir);
            command.args(["run", "--server", "--skip-version-check", "--log-level=error", "--addr", address]);
            command.args(["--tls-cert-file=tls.crt", "--tls-private-key-file=tls.key", "main.rego"]);
            command
        })
    }

    fn start(path: &'static str, command: impl Fn(&str, &Path) -> std::process::Command) -> Self {
        let ip = loopback().to_string();
        let address = format!("{ip}:18443");
        let dir = identity(&ip);
        let process = Process::spawn(&mut command(&address, dir.path()), &dir.path().join("log"));
        eventually("a peer", || TcpStream::connect(&address));
        Self { address, path, certificate: fs::read(dir.path().join("tls.crt")).unwrap(), process, _dir: dir }
    }
}
