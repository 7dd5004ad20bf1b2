//! From kubectl's flags and files to a client's configuration, by kubectl's rules.
//!
//! kube parses and merges the files, and reads the certificates and credentials. Its own choice of context
//! cannot be used: that also reads `NO_PROXY`, and fails on one that kubectl takes, as with a comma at its end.

mod proxy;

use std::{
    env,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context as _, anyhow, ensure};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use k8s_openapi::jiff::Timestamp;
use kube::config::{AuthInfo, Cluster, ExecAuthCluster, Kubeconfig};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use secrecy::ExposeSecret;
use serde_json::Value;

/// Each is kubectl's flag of that name.
#[derive(clap::Args)]
pub struct Flags {
    /// The kubeconfig file [default: $KUBECONFIG, ~/.kube/config, or the Pod's service account]
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context. --cluster, --user, --server, --token and kubectl's other flags for the connection work too
    #[arg(long, global = true, env = "KUBE_PROVENANCE_CONTEXT")]
    context: Option<String>,
    /// Act as this user. For mutate: who writes
    #[arg(long = "as", global = true, value_name = "USER")]
    pub as_user: Option<String>,
    /// A group of that user; may be repeated
    #[arg(long = "as-group", global = true, value_name = "GROUP")]
    pub as_groups: Vec<String>,
    /// How long to wait for one answer, such as 30s [default: from 10s to 60s, by the kind of call]
    #[arg(long, global = true, value_name = "DURATION", value_parser = seconds_or_duration)]
    request_timeout: Option<Duration>,
    #[arg(long, global = true, hide = true)]
    as_uid: Option<String>,
    #[arg(long, global = true, hide = true)]
    cluster: Option<String>,
    #[arg(long, global = true, hide = true)]
    user: Option<String>,
    #[arg(short, long, global = true, hide = true)]
    server: Option<String>,
    #[arg(long, global = true, hide = true)]
    token: Option<String>,
    #[arg(long, global = true, hide = true)]
    certificate_authority: Option<String>,
    #[arg(long, global = true, hide = true)]
    client_certificate: Option<String>,
    #[arg(long, global = true, hide = true)]
    client_key: Option<String>,
    #[arg(long, global = true, hide = true)]
    tls_server_name: Option<String>,
    #[arg(long, global = true, hide = true, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    insecure_skip_tls_verify: Option<bool>,
    /// We keep no cache, ask for no compression and have no levels of verbosity.
    #[arg(long, global = true, hide = true)]
    cache_dir: Option<String>,
    #[arg(long, global = true, hide = true, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    disable_compression: Option<bool>,
    #[arg(short = 'v', long = "v", global = true, hide = true)]
    verbosity: Option<u32>,
}

fn seconds_or_duration(text: &str) -> Result<Duration, humantime::DurationError> {
    text.parse().map(Duration::from_secs).or_else(|_| humantime::parse_duration(text))
}

/// kubectl writes and reads an empty string as not set.
fn set(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.is_empty())
}

/// What one context comes to.
#[derive(Default)]
struct Choice {
    cluster: Cluster,
    user: AuthInfo,
    namespace: Option<String>,
}

impl Flags {
    pub fn read_files(&self) -> anyhow::Result<Kubeconfig> {
        let listed = env::var_os("KUBECONFIG").filter(|paths| !paths.is_empty());
        let mut paths = match &listed {
            Some(paths) => env::split_paths(paths).collect(),
            None => Vec::from_iter(env::home_dir().map(|home| home.join(".kube/config"))),
        };
        paths.retain(|path| path.exists());
        let mut merged = Kubeconfig::default();
        for path in self.kubeconfig.clone().map_or(paths, |path| vec![path]) {
            merged = merged.merge(read_file(&path)?)?;
        }
        Ok(merged)
    }

    /// The flags that choose the same server, or that of another context. None of them is a credential.
    pub fn for_kubectl(&self, other_context: Option<&str>) -> Vec<String> {
        let kubeconfig = self.kubeconfig.as_ref().map(|path| path.display().to_string());
        let own = |flag| set(flag).filter(|_| other_context.is_none());
        let flags = [
            ("kubeconfig", kubeconfig.as_deref()),
            ("context", other_context.or(set(&self.context))),
            ("cluster", own(&self.cluster)),
            ("server", own(&self.server)),
        ];
        flags.into_iter().filter_map(|(flag, value)| Some(format!("--{flag}={}", value?))).collect()
    }

    /// `None` where there is no kubeconfig, as in a Pod.
    pub fn context_name(&self) -> Option<String> {
        set(&self.context).map(Into::into).or_else(|| self.read_files().ok()?.current_context)
    }

    pub fn config(&self) -> anyhow::Result<kube::Config> {
        let files = self.read_files()?;
        let context = set(&self.context).or(files.current_context.as_deref());
        let is_unconfigured = context.is_none() && self.server.is_none() && self.cluster.is_none();
        let mut config = if is_unconfigured && env::var_os("KUBERNETES_SERVICE_HOST").is_some() {
            kube::Config::incluster()?
        } else {
            ensure!(
                !is_unconfigured,
                "no kubeconfig has a current context; set KUBECONFIG or --context, or read a dump with -f"
            );
            self.overriding(choose(&files, context, set(&self.cluster), set(&self.user))?).into_config()?
        };
        ensure!(
            self.as_user.is_some() || (self.as_groups.is_empty() && self.as_uid.is_none()),
            "--as-group and --as-uid need --as"
        );
        if let Some(name) = set(&self.as_user) {
            let user = &mut config.auth_info;
            (user.impersonate, user.impersonate_uid) = (Some(name.into()), self.as_uid.clone());
            user.impersonate_groups = Some(self.as_groups.clone());
        }
        Ok(self.with_timeout(config))
    }

    /// For another cluster. The flags that give a server or credentials are not meant for it.
    pub fn config_of(&self, context: &str) -> anyhow::Result<kube::Config> {
        Ok(self.with_timeout(choose(&self.read_files()?, Some(context), None, None)?.into_config()?))
    }

    /// The current context of another file. No flag is meant for it.
    pub fn config_in(path: &Path) -> anyhow::Result<kube::Config> {
        let file = read_file(path)?;
        let context = file.current_context.as_deref().ok_or_else(|| anyhow!("it has no current context"))?;
        choose(&file, Some(context), None, None)?.into_config()
    }

    /// Whether `config` is that of the Pod's account.
    pub fn uses_pods_account(&self) -> bool {
        self.context_name().is_none() && self.server.is_none() && self.cluster.is_none()
    }

    fn with_timeout(&self, mut config: kube::Config) -> kube::Config {
        config.read_timeout = self.request_timeout.filter(|timeout| !timeout.is_zero());
        config
    }

    fn overriding(&self, Choice { mut cluster, mut user, namespace }: Choice) -> Choice {
        cluster.server = self.server.clone().or(cluster.server);
        cluster.tls_server_name =
            self.tls_server_name.clone().or(cluster.tls_server_name.filter(|_| self.server.is_none()));
        if self.certificate_authority.is_some() || self.insecure_skip_tls_verify == Some(true) {
            (cluster.certificate_authority, cluster.certificate_authority_data) =
                (self.certificate_authority.clone(), None);
            cluster.insecure_skip_tls_verify = self.insecure_skip_tls_verify;
        }
        if let Some(token) = set(&self.token) {
            (user.token, user.auth_provider) = (Some(token.into()), None);
        }
        if self.client_certificate.is_some() {
            (user.client_certificate, user.client_certificate_data) = (self.client_certificate.clone(), None);
        }
        if self.client_key.is_some() {
            (user.client_key, user.client_key_data) = (self.client_key.clone(), None);
        }
        Choice { cluster, user, namespace }
    }
}

fn read_file(path: &Path) -> anyhow::Result<Kubeconfig> {
    let mut file = Kubeconfig::read_from(path).map_err(|error| anyhow!("{}: {}", path.display(), cause_of(&error)))?;
    file.current_context.take_if(|name| name.is_empty());
    Ok(file)
}

/// Only the first line: the rest may quote the file, credentials included.
fn cause_of(error: &dyn std::error::Error) -> String {
    let cause = error.source().unwrap_or(error).to_string();
    let cause = cause.trim_start_matches("failed to parse kubeconfig YAML: ");
    cause.lines().next().unwrap_or_default().trim_start_matches("error: ").into()
}

fn choose(
    files: &Kubeconfig,
    context: Option<&str>,
    cluster: Option<&str>,
    user: Option<&str>,
) -> anyhow::Result<Choice> {
    let missing = |what: &str, name: &str| anyhow!("the kubeconfig has no {what} {name:?}");
    let find_context =
        |name| files.contexts.iter().find(|named| named.name == name).ok_or_else(|| missing("context", name));
    let context = context.map(find_context).transpose()?.and_then(|named| named.context.clone()).unwrap_or_default();
    let mut choice = Choice { namespace: set(&context.namespace).map(Into::into), ..Choice::default() };
    if let Some(name) = cluster.or(Some(context.cluster.as_str()).filter(|name| !name.is_empty())) {
        let found = files.clusters.iter().find(|named| named.name == name).ok_or_else(|| missing("cluster", name))?;
        choice.cluster = found.cluster.clone().unwrap_or_default();
    }
    match (files.auth_infos.iter().find(|named| Some(named.name.as_str()) == user.or(set(&context.user))), user) {
        (Some(found), _) => choice.user = found.auth_info.clone().unwrap_or_default(),
        (None, Some(name)) => return Err(missing("user", name)),
        (None, None) => {}
    }
    Ok(choice)
}

impl Choice {
    fn into_config(self) -> anyhow::Result<kube::Config> {
        let Self { mut cluster, mut user, namespace } = self;
        let authority = &mut cluster.certificate_authority;
        let certificate = &mut user.client_certificate;
        // kube has put the kubeconfig's folder before each path, even an empty one.
        for path in [authority, certificate, &mut user.client_key, &mut user.token_file] {
            path.take_if(|path| path.is_empty() || path.ends_with('/'));
        }
        for data in [&mut cluster.certificate_authority_data, &mut user.client_certificate_data] {
            data.take_if(|data| data.is_empty());
        }
        for secret in [&mut user.token, &mut user.client_key_data] {
            secret.take_if(|secret| secret.expose_secret().is_empty());
        }
        let loaded = ExecAuthCluster::try_from(&cluster)
            .map_err(|error| anyhow!("the certificate authority: {}", cause_of(&error)))?;
        let is_insecure = cluster.insecure_skip_tls_verify == Some(true);
        let has_certificate = user.client_certificate.is_some() || user.client_certificate_data.is_some();
        let has_tls = is_insecure || has_certificate || loaded.certificate_authority_data.is_some();
        let server = set(&cluster.server).context("the kubeconfig names no server")?;
        let url = server_url(server, has_tls)?;
        // Like kubectl, we send no credentials in the clear because a scheme was forgotten.
        if !has_tls && !server.contains("://") {
            user = AuthInfo::default();
        }

        let mut config = kube::Config::new(url);
        let certificates =
            |pem: &Vec<u8>| CertificateDer::pem_slice_iter(pem).flatten().map(|der| der.to_vec()).collect();
        config.root_cert = loaded.certificate_authority_data.as_ref().map(certificates);
        config.accept_invalid_certs = is_insecure;
        config.tls_server_name = set(&cluster.tls_server_name).map(Into::into);
        config.default_namespace = namespace.unwrap_or(config.default_namespace);
        config.proxy_url = proxy::for_server(&config.cluster_url, set(&cluster.proxy_url), |name| env::var(name).ok())?;
        ensure!(
            !has_expired_oidc_token(&user),
            "the OIDC token has expired; run `kubectl version`, which refreshes it"
        );
        if let Some(plugin) = user.exec.as_mut().filter(|plugin| plugin.provide_cluster_info) {
            plugin.cluster = Some(loaded);
        }
        config.auth_info = user;
        Ok(config)
    }
}

/// We do not refresh one: a refresh that is not written back to the kubeconfig could use up kubectl's refresh token.
fn has_expired_oidc_token(user: &AuthInfo) -> bool {
    let expiry = || {
        let claims = user.auth_provider.as_ref()?.config.get("id-token")?.split('.').nth(1)?;
        serde_json::from_slice::<Value>(&URL_SAFE_NO_PAD.decode(claims).ok()?).ok()?["exp"].as_i64()
    };
    expiry().is_some_and(|expiry| expiry <= Timestamp::now().as_second())
}

fn server_url(server: &str, has_tls: bool) -> anyhow::Result<http::Uri> {
    let scheme = if server.contains("://") {
        ""
    } else if has_tls {
        "https://"
    } else {
        "http://"
    };
    let url = format!("{scheme}{server}").parse::<http::Uri>().ok();
    let is_usable = |url: &http::Uri| {
        matches!(url.scheme_str(), Some("http" | "https")) && url.host().is_some_and(|host| !host.is_empty())
    };
    url.filter(is_usable).with_context(|| format!("the server {server:?} is neither a URL nor a host and port"))
}
