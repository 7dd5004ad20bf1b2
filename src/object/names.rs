//! The names that we write, and Kubernetes' rules for names.

use smol_str::{SmolStr, format_smolstr};

/// Our field manager, and the name of our webhook configuration and Lease.
pub const PRODUCT: &str = "kube-provenance";
/// With an agent's name after it, the field manager of an empty patch that takes that agent out of a record.
pub const RETRACTING_MANAGER_PREFIX: &str = "kube-provenance-retract-";
pub const PREFIX: &str = "kube-provenance.io/";
pub const FINALIZER_PREFIX: &str = "agent.kube-provenance.io/";

pub const OPT_IN_LABEL: &str = "kube-provenance.io/inject";
pub const OPT_IN_VALUE: &str = "enabled";
pub const OPT_OUT_VALUE: &str = "disabled";

/// The API server gives every Namespace this label.
pub const NAMESPACE_NAME_LABEL: &str = "kubernetes.io/metadata.name";

/// kcp gives every object this annotation, with the id of its workspace.
pub const KCP_CLUSTER: &str = "kcp.io/cluster";

pub const RECORD: &str = "kube-provenance.io/record";
pub const AGENT: &str = "kube-provenance.io/agent";
/// `doctor` forges that key with this value, in a dry run.
pub const PROBING_AGENT: &str = "doctor";
pub const EVIDENCE: &str = "kube-provenance.io/evidence";
pub const SOURCE_KIND: &str = "kube-provenance.io/source-kind";
pub const SOURCE_NAMESPACE: &str = "kube-provenance.io/source-namespace";
pub const SOURCE_NAME: &str = "kube-provenance.io/source-name";
pub const SOURCE_UID: &str = "kube-provenance.io/source-uid";
pub const SOURCE_VERSION: &str = "kube-provenance.io/source-version";
pub const SOURCE_CLUSTER: &str = "kube-provenance.io/source-cluster";
pub const ANNOTATIONS: [&str; 9] =
    [RECORD, AGENT, EVIDENCE, SOURCE_KIND, SOURCE_NAMESPACE, SOURCE_NAME, SOURCE_UID, SOURCE_VERSION, SOURCE_CLUSTER];

pub const ORIGINAL_NAME: &str = "kube-provenance.io/original-name";
pub const VERSION: &str = "kube-provenance.io/version";
pub const LATEST: &str = "kube-provenance.io/latest";
pub const LABELS: [&str; 3] = [ORIGINAL_NAME, VERSION, LATEST];

/// The API server's limit on a request.
pub const MAX_OBJECT_BYTES: usize = 3 << 20;
/// The API server writes `<` as `\u003c`, so one byte of an object can take six on the wire.
pub const MAX_OBJECT_JSON_BYTES: usize = 6 * MAX_OBJECT_BYTES;
pub const MAX_ANNOTATION_BYTES: usize = 256 * 1024;
pub const MAX_LABEL_BYTES: usize = 63;

pub fn is_ours(key: &str) -> bool {
    key.starts_with(PREFIX)
}

/// Whether this annotation embeds the whole object, Secret data included.
pub fn bears_data(key: &str) -> bool {
    matches!(
        key,
        "kubectl.kubernetes.io/last-applied-configuration"
            | "kapp.k14s.io/original"
            | "objectset.rio.cattle.io/applied"
            | "banzaicloud.com/last-applied"
            | "kopf.zalando.org/last-handled-configuration"
    )
}

pub fn finalizer(agent: &str) -> SmolStr {
    format_smolstr!("{FINALIZER_PREFIX}{agent}")
}

pub fn agent_of_finalizer(finalizer: &str) -> Option<&str> {
    finalizer.strip_prefix(FINALIZER_PREFIX)
}

fn is_word(text: &str, edge: fn(&u8) -> bool, inner: &[u8]) -> bool {
    let bytes = text.as_bytes();
    bytes.first().is_some_and(edge)
        && bytes.last().is_some_and(edge)
        && bytes.iter().all(|b| edge(b) || inner.contains(b))
}

fn is_dns_word(text: &str) -> bool {
    is_word(text, |b| b.is_ascii_lowercase() || b.is_ascii_digit(), b"-")
}

pub fn is_dns_label(text: &str) -> bool {
    text.len() <= MAX_LABEL_BYTES && is_dns_word(text)
}

pub fn is_dns_subdomain(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(is_dns_word)
}

pub fn is_label_value(text: &str) -> bool {
    text.is_empty() || (text.len() <= MAX_LABEL_BYTES && is_word(text, u8::is_ascii_alphanumeric, b"-_."))
}

/// Whether this is valid as the key of a label or annotation, or as a finalizer.
pub fn is_key(text: &str) -> bool {
    let (prefix_is_valid, name) = match text.split_once('/') {
        Some((prefix, name)) => (is_dns_subdomain(prefix), name),
        None => (true, text),
    };
    prefix_is_valid && !name.is_empty() && is_label_value(name)
}
