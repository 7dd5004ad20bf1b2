//! The names that `kcp-provider` writes in a consumer's workspace. They are a stored format.

use smol_str::{SmolStr, format_smolstr};

use super::CLEANUP;
use crate::{
    object::{Kind, Object, names::FINALIZER_PREFIX},
    record::Digest,
};

const DIGITS: usize = 8;

/// Several exports, and an installation of the consumer's own, may hold one Secret. Each takes only the names
/// with its own prefix for its own. None is a key of the webhook's, so that leaves them alone on a copy.
#[derive(Clone, Debug, PartialEq)]
pub struct Prefix(SmolStr);

impl Prefix {
    /// `workspace` is the id of the one that has the APIExport.
    pub fn of_export(workspace: &str, export: &str) -> Self {
        let digits: String = Digest::of(&format!("{workspace}/{export}")).to_hex().chars().take(DIGITS).collect();
        Self(format_smolstr!("{digits}.{FINALIZER_PREFIX}"))
    }

    pub fn finalizer(&self, agent: &str) -> SmolStr {
        format_smolstr!("{}{agent}", self.0)
    }

    pub fn owns(&self, finalizer: &str) -> bool {
        finalizer.starts_with(self.0.as_str())
    }

    /// The annotations of debug mode: the agent's name, and the object's copies.
    pub fn debug_keys(&self) -> [SmolStr; 2] {
        ["agent", "copy"].map(|name| format_smolstr!("{}{name}", self.0))
    }
}

/// Whether the `kcp-provider` of any export writes such a finalizer.
pub fn is_providers(finalizer: &str) -> bool {
    finalizer.split_once('.').is_some_and(|(digits, rest)| {
        digits.len() == DIGITS && digits.bytes().all(|it| it.is_ascii_hexdigit()) && rest.starts_with(FINALIZER_PREFIX)
    })
}

/// What such a finalizer waits for, as far as the object alone shows. No export offers a kind of the core group.
pub fn awaited(kind: &Kind, object: &Object) -> String {
    match object.has_finalizer(CLEANUP) {
        _ if kind.group().is_empty() => "its copies on the provider's service cluster to be deleted".into(),
        true => format!("the finalizer {CLEANUP}"),
        false => "the provider's kcp-provider, which first releases the related resources".into(),
    }
}

/// What a consumer runs once their provider cannot reach an object that it holds.
pub fn command_to_free(namespace: &str) -> String {
    let place = if namespace.is_empty() { String::new() } else { format!(" -n {namespace}") };
    format!("kubectl provenance uninstall --finalizers-only{place}")
}

/// The Lease of the `kcp-provider` for this APIExportEndpointSlice, in the provider's workspace.
pub fn lease_name(slice: &str) -> String {
    format!("kube-provenance-{slice}")
}
