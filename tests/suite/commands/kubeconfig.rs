//! Kubeconfigs, flags and variables that kubectl accepts. Each case is given to the real kubectl too.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use serde_json::{Value, json};

use crate::support::*;

/// The administrator's kubeconfig, with these merged into its cluster and put in place of its user.
fn kubeconfig(cluster: &Cluster, its_cluster: Value, user: Value) -> PathBuf {
    let path = cluster.kubeconfig("admin");
    let mut config: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    json_patch::merge(&mut config["clusters"][0]["cluster"], &its_cluster);
    config["users"][0]["user"] = user;
    fs::write(&path, config.to_string()).unwrap();
    path
}

fn with_user(cluster: &Cluster, user: Value) -> PathBuf {
    kubeconfig(cluster, json!({}), user)
}

fn admin() -> Value {
    json!({"token": "admin"})
}

type Variables<'a> = &'a [(&'a str, &'a str)];

/// Both read the Secrets of one namespace.
fn run(program: &Path, cluster: &Cluster, variables: Variables<'_>, flags: &[&str]) -> Ran {
    let command: &[&str] = if program == Path::new(BINARY) { &["audit"] } else { &["get", "secrets"] };
    Ran::of(isolated(program, cluster.dir()).envs(variables.iter().copied()).args(command).args(flags))
}

fn ours(cluster: &Cluster, path: &Path, flags: &[&str]) -> Ran {
    run(BINARY.as_ref(), cluster, &[("KUBECONFIG", path.to_str().unwrap())], flags)
}

#[track_caller]
fn assert_both_accept(cluster: &Cluster, variables: Variables<'_>, flags: &[&str]) {
    run(&tool("kubectl"), cluster, variables, flags).ok();
    run(BINARY.as_ref(), cluster, variables, flags).ok();
}

#[track_caller]
fn assert_both_read(cluster: &Cluster, path: &Path) {
    assert_both_accept(cluster, &[("KUBECONFIG", path.to_str().unwrap())], &[]);
}

#[test]
fn missing_and_empty_files_in_the_list_are_passed_over() {
    let cluster = Cluster::shared();
    fs::write(cluster.dir().join("empty"), "").unwrap();
    fs::write(cluster.dir().join("unset"), "apiVersion: v1\nkind: Config\nclusters: null\ncurrent-context: \"\"\n")
        .unwrap();
    let list = format!("missing::empty:unset:{}", cluster.kubeconfig("admin").display());
    assert_both_accept(&cluster, &[("KUBECONFIG", &list)], &[]);
}

#[test]
fn a_server_without_a_scheme_gets_plain_http_and_no_credentials() {
    let cluster = Cluster::shared();
    for program in [tool("kubectl"), BINARY.into()] {
        let listener = TcpListener::bind((loopback(), 0)).unwrap();
        let flags = [&format!("--server={}", listener.local_addr().unwrap()), "--token=hunter2"];
        let first_request = std::thread::spawn(move || {
            let lines = BufReader::new(listener.accept().unwrap().0).lines().map(Result::unwrap);
            String::from_iter(lines.take_while(|line| !line.is_empty()))
        });
        run(&program, &cluster, &[], &flags);
        let head = first_request.join().unwrap();
        assert!(head.starts_with("GET /") && !head.contains("hunter2"), "{head}");
    }
}

#[test]
fn a_server_without_a_scheme_gets_tls_if_the_kubeconfig_has_its_authority() {
    let cluster = Cluster::shared();
    ours(&cluster, &kubeconfig(&cluster, json!({"server": cluster.address()}), admin()), &[]).ok();
}

#[test]
fn a_server_that_is_no_address_is_an_error() {
    let cluster = Cluster::shared();
    for server in ["/only/a/path", "ftp://host", "https://", "a b"] {
        ours(&cluster, &kubeconfig(&cluster, json!({"server": server}), admin()), &[]).fails_with("neither a URL nor");
    }
}

#[test]
fn empty_fields_are_unset_and_a_token_file_may_end_in_a_newline() {
    let cluster = Cluster::shared();
    fs::write(cluster.dir().join("token"), "admin\n").unwrap();
    let user = json!({"token": "", "tokenFile": "token", "client-certificate": "", "client-key-data": ""});
    assert_both_read(&cluster, &kubeconfig(&cluster, json!({"proxy-url": "", "certificate-authority-data": ""}), user));
}

#[test]
fn a_broken_kubeconfig_is_named_and_not_quoted() {
    let cluster = Cluster::shared();
    fs::write(cluster.dir().join("broken"), "users:\n- user: {token: hunter2\n").unwrap();
    let ran = ours(&cluster, Path::new("broken"), &[]);
    ran.fails_with("broken: line 2");
    assert!(!ran.err.contains("hunter2"));
}

#[test]
fn flags_alone_are_enough() {
    let cluster = Cluster::shared();
    let server = format!("https://{}", cluster.address());
    for trust in ["--certificate-authority=ca.crt", "--insecure-skip-tls-verify"] {
        let more = ["--request-timeout=20", "--cache-dir=cache", "-v=0", "--disable-compression=true"];
        assert_both_accept(&cluster, &[], &[&["-s", &server, "--token=admin", trust], &more[..]].concat());
    }
}

#[test]
fn another_user_can_be_impersonated() {
    let cluster = Cluster::shared();
    let path = cluster.kubeconfig("admin");
    ours(&cluster, &path, &["--as", "nobody"]).fails_with("User \"nobody\" cannot list");
    assert_both_accept(
        &cluster,
        &[("KUBECONFIG", path.to_str().unwrap())],
        &["--as=nobody", "--as-group=system:masters"],
    );
}

#[test]
fn the_request_timeout_ends_a_call_that_is_never_answered() {
    let cluster = Cluster::shared();
    let silent = TcpListener::bind((loopback(), 0)).unwrap();
    let path = cluster.kubeconfig_via("admin", &silent.local_addr().unwrap().to_string());
    assert_eq!(ours(&cluster, &path, &["--request-timeout=50ms"]).code, 2);
}

/// It notes each run in the file `runs`.
fn plugin(cluster: &Cluster, script: &str) -> PathBuf {
    let program = cluster.dir().join("plugin");
    fs::write(&program, format!("#!/bin/sh\necho run >> runs\n{script}\n")).unwrap();
    fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).unwrap();
    let env = json!([{"name": "TOKEN", "value": "admin"}]);
    let exec = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "./plugin", "env": env, "interactiveMode": "IfAvailable"});
    with_user(cluster, json!({"exec": exec}))
}

#[test]
fn a_credential_plugin_runs_once() {
    let cluster = Cluster::shared();
    let answer = r#"{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": "%s", "expirationTimestamp": "2999-01-01T00:00:00Z"}}"#;
    let path = plugin(&cluster, &format!("printf '{answer}' \"$TOKEN\""));
    fs::write(cluster.dir().join("runs"), "").unwrap();
    assert_both_read(&cluster, &path);
    assert_eq!(fs::read_to_string(cluster.dir().join("runs")).unwrap(), "run\nrun\n");
}

#[test]
fn a_credential_plugins_bad_answer_is_not_quoted() {
    let cluster = Cluster::shared();
    let ran = ours(&cluster, &plugin(&cluster, "echo hunter2"), &[]);
    ran.fails_with("plugin printed no ExecCredential");
    assert!(!ran.err.contains("hunter2"));
}

#[test]
fn a_credential_plugin_that_is_not_installed_is_named_with_its_hint() {
    let cluster = Cluster::shared();
    let exec = json!({"command": "cloud-login", "installHint": "Get it with:\n  cloud install login"});
    ours(&cluster, &with_user(&cluster, json!({"exec": exec})), &[])
        .fails_with("cloud-login is not installed. Get it with: cloud install login");
}

#[test]
fn an_expired_oidc_token_says_how_to_refresh_it() {
    let cluster = Cluster::shared();
    let token = format!("e30.{}.signature", URL_SAFE_NO_PAD.encode(r#"{"exp": 1000}"#));
    let user = json!({"auth-provider": {"name": "oidc", "config": {"id-token": token}}});
    ours(&cluster, &with_user(&cluster, user), &[]).fails_with("run `kubectl version`");
}

#[test]
fn a_client_certificate_of_version_1_says_what_to_do() {
    let cluster = Cluster::shared();
    let issued = rcgen::generate_simple_self_signed(["admin".into()]).unwrap();
    let mut der = issued.cert.der().to_vec();
    let version = der.windows(5).position(|bytes| bytes == [0xa0, 3, 2, 1, 2]).unwrap() + 4;
    der[version] = 0;
    let text = base64::engine::general_purpose::STANDARD.encode(der);
    fs::write(
        cluster.dir().join("v1.crt"),
        format!("-----BEGIN CERTIFICATE-----\n{text}\n-----END CERTIFICATE-----\n"),
    )
    .unwrap();
    fs::write(cluster.dir().join("v1.key"), issued.signing_key.serialize_pem()).unwrap();
    let user = json!({"client-certificate": "v1.crt", "client-key": "v1.key"});
    ours(&cluster, &with_user(&cluster, user), &[])
        .fails_with("run `kubectl proxy`, and give --kubeconfig=/dev/null --server=");
}

#[test]
fn kubectl_proxy_serves_for_credentials_that_only_kubectl_can_use() {
    let cluster = Cluster::shared();
    let ip = loopback();
    let mut kubectl = cluster.command(&tool("kubectl"), "admin");
    kubectl.args(["proxy", &format!("--address={ip}"), &format!("--accept-hosts=^{ip}$")]);
    let _proxy = Process::spawn(&mut kubectl, &cluster.dir().join("proxy.log"));
    eventually("the proxy", || std::net::TcpStream::connect((ip, 8001)));
    assert_both_accept(&cluster, &[], &["--kubeconfig=/dev/null", &format!("--server={ip}:8001")]);
}

#[test]
fn a_server_on_loopback_is_reached_without_the_proxy_of_the_environment() {
    let cluster = Cluster::shared();
    let path = cluster.kubeconfig("admin");
    let closed = format!("http://{}:9", loopback());
    let variables = [("KUBECONFIG", path.to_str().unwrap()), ("HTTPS_PROXY", &closed), ("NO_PROXY", "example.test,")];
    assert_both_accept(&cluster, &variables, &[]);
}

#[test]
fn the_kubeconfigs_own_proxy_is_asked_for_a_tunnel() {
    let cluster = Cluster::shared();
    let proxy = TcpListener::bind((loopback(), 0)).unwrap();
    let path = kubeconfig(&cluster, json!({"proxy-url": format!("http://{}", proxy.local_addr().unwrap())}), admin());
    let asked = std::thread::spawn(move || {
        let (mut client, _) = proxy.accept().unwrap();
        let line = BufReader::new(&client).lines().next().unwrap().unwrap();
        client.write_all(b"HTTP/1.1 403 Forbidden\r\n\r\n").unwrap();
        line
    });
    ours(&cluster, &path, &[]).fails_with("cannot reach the API server");
    assert_eq!(asked.join().unwrap(), format!("CONNECT {} HTTP/1.1", cluster.address()));
}

/// The plugin gives the token in the file `token`. It states no expiry, so only a 401 shows that it has run out.
#[test]
fn a_long_command_outlasts_its_token() {
    let cluster = Cluster::shared();
    let admin = &cluster.admin;
    let source = admin.create(&pushing_to("platform/db", "team-a"));
    let account = admin.create(&object("v1", "ServiceAccount", "platform/reader"));
    let subjects = json!([{"kind": "ServiceAccount", "namespace": "platform", "name": "reader"}]);
    let binding = json!({"roleRef": {"kind": "ClusterRole", "name": "cluster-admin"}, "subjects": subjects});
    admin.create(&merged(&object("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "tenant"), binding));
    fs::write(cluster.dir().join("token"), cluster.token_of("platform", "reader")).unwrap();
    fs::write(cluster.dir().join("runs"), "").unwrap();
    let answer =
        r#"{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": "%s"}}"#;
    let path = plugin(&cluster, &format!("printf '{answer}' \"$(cat token)\""));
    let runs = || fs::read_to_string(cluster.dir().join("runs")).unwrap().lines().count();

    let mut command = isolated(BINARY, cluster.dir());
    command.env("KUBECONFIG", path).args(["copies", "secret/db", "-n", "platform", "--wait", "--timeout=80s"]);
    let mut waiting = Process::spawn(&mut command, &cluster.dir().join("wait.log"));
    until("the first calls", || !cluster.calls_by("system:serviceaccount:platform:reader").is_empty());
    fs::write(cluster.dir().join("token"), "admin").unwrap();
    admin.delete(&account);
    until("a second run", || runs() > 1);
    cluster.push(&source, "team-a");
    assert!(waiting.0.wait().unwrap().success(), "{}", fs::read_to_string(cluster.dir().join("wait.log")).unwrap());
    assert_eq!(runs(), 2);
}

#[test]
fn a_server_error_with_retry_after_is_tried_again_and_one_without_is_not() {
    let dir = tempfile::TempDir::new().unwrap();
    let answers = [("500", "Retry-After: 0\r\n"), ("502", "Retry-After: 0\r\n"), ("503", ""), ("500", "")];
    let listener = TcpListener::bind((loopback(), 0)).unwrap();
    let server = format!("--server={}", listener.local_addr().unwrap());
    let paths = std::thread::spawn(move || {
        answers.map(|(status, header)| {
            let (mut socket, _) = listener.accept().unwrap();
            let head =
                Vec::from_iter(BufReader::new(&socket).lines().map(Result::unwrap).take_while(|line| !line.is_empty()));
            write!(socket, "HTTP/1.1 {status} No\r\n{header}Content-Length: 0\r\nConnection: close\r\n\r\n").unwrap();
            head[0].clone()
        })
    });
    Ran::of(isolated(BINARY, dir.path()).args(["doctor", &server])).fails_with("the API server answered 500");
    assert!(paths.join().unwrap().windows(2).all(|pair| pair[0] == pair[1]));
}
