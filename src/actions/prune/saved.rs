//! A plan in a file, as docs/formats.md describes it. It holds names and uids, and no data.

use std::{fs, path::Path};

use anyhow::{bail, ensure};
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::{
    plan::Plan,
    request::{Listed, Options},
};
use crate::{
    files::{self, Document},
    judge::{Pruning, Reference},
    object::{Kind, names},
};

const KIND: &str = "PrunePlan";
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SavedPlan {
    kind: String,
    version: u32,
    /// The uid of the namespace `kube-system`.
    cluster: Option<SmolStr>,
    pub options: Options,
    copies: Vec<SavedCopy>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct SavedCopy {
    kind: CopyKind,
    namespace: SmolStr,
    name: SmolStr,
    uid: SmolStr,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
enum CopyKind {
    Secret,
    ConfigMap,
}

impl SavedPlan {
    pub fn of(plan: &Plan, options: &Options) -> Self {
        let saved = |Reference { kind, namespace, name, uid, .. }: &Reference| SavedCopy {
            kind: if kind == "Secret" { CopyKind::Secret } else { CopyKind::ConfigMap },
            namespace: namespace.clone(),
            name: name.clone(),
            uid: uid.clone(),
        };
        Self {
            kind: KIND.into(),
            version: VERSION,
            cluster: plan.cluster.clone(),
            options: options.clone(),
            copies: plan.deletions().map(|(_, entry)| saved(&entry.link.object)).collect(),
        }
    }

    pub fn read(path: &Path) -> anyhow::Result<Self> {
        match files::read_settings(&[path.into()])?.as_slice() {
            [document] if document.kind() == KIND => Ok(Self::from_document(document)?),
            _ => bail!("{}: not a plan from `prune --save-plan`", path.display()),
        }
    }

    fn from_document(document: &Document) -> Result<Self, files::Error> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        if document.decode::<Versioned>()?.version != VERSION {
            return Err(document.error("version", format!("this release reads only version {VERSION}")));
        }
        let plan: Self = document.decode()?;
        if plan.options.states.iter().any(|state| state.pruning() != Pruning::Selects) {
            return Err(document.error("options.states", "expected orphaned or untargeted"));
        }
        let is_faulty = |SavedCopy { namespace, name, uid, .. }: &SavedCopy| {
            !names::is_dns_label(namespace) || !names::is_dns_subdomain(name) || uid.is_empty()
        };
        match plan.copies.iter().position(is_faulty) {
            Some(i) => Err(document.error(&format!("copies[{i}]"), "expected a valid namespace and name, and a uid")),
            None => Ok(plan),
        }
    }

    /// It replaces only another plan. The file may be a backup, and all that is left of some copies.
    pub fn write(&self, path: &Path) -> anyhow::Result<()> {
        let has_content = path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0);
        ensure!(!has_content || Self::read(path).is_ok(), "it exists, and is no plan");
        Ok(fs::write(path, serde_json::to_string_pretty(self)? + "\n")?)
    }

    pub fn listed(&self) -> Listed {
        let reference = |SavedCopy { kind, namespace, name, uid }: &SavedCopy| {
            let kind = match kind {
                CopyKind::Secret => Kind::secret(),
                CopyKind::ConfigMap => Kind::config_map(),
            };
            Reference::new(&kind, namespace, name, uid)
        };
        self.copies.iter().map(reference).map(|reference| (reference.address(), reference)).collect()
    }

    /// In another cluster, every copy would seem to be gone already.
    pub fn is_for_another_cluster_than(&self, plan: &Plan) -> bool {
        self.cluster.as_ref().zip(plan.cluster.as_ref()).is_some_and(|(saved, now)| saved != now)
    }
}
