//! The JSON and YAML that docs/output.md describes. Programs rely on these names.

use serde::{Serialize, Serializer};
use smol_str::SmolStr;

use crate::{
    consumers::{Consumer, Restart},
    judge::{Cause, Finalizer, Ground, Link, Reference, State, Unmarked, Unseen, operators::StoreKey},
    record::Evidence,
};

/// A code for programs, as in a Kubernetes condition, and the same in words.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Reason {
    pub code: &'static str,
    pub message: String,
    /// The command or the field that mends it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remedy: Option<String>,
}

impl Reason {
    pub fn new(code: &'static str, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), remedy: None }
    }

    pub fn mended_by(self, remedy: impl Into<String>) -> Self {
        Self { remedy: Some(remedy.into()), ..self }
    }

    /// Why the link is not simply `current`.
    pub fn all_of(link: &Link) -> impl Iterator<Item = Self> {
        let let_go = link.grounds().iter().filter(|ground| **ground == Ground::CopierLetGo);
        let unmarked = link.finding.iter().flat_map(|finding| &finding.unmarked);
        let_go.map(Self::from).chain(link.causes().iter().map(Self::from)).chain(unmarked.map(Self::from))
    }
}

impl From<&Cause> for Reason {
    fn from(cause: &Cause) -> Self {
        Self::new(cause.code(), cause.to_string())
    }
}

impl From<&Ground> for Reason {
    fn from(ground: &Ground) -> Self {
        Self::new(ground.code(), ground.message())
    }
}

impl From<&Unmarked> for Reason {
    fn from(unmarked: &Unmarked) -> Self {
        Self::new(unmarked.code(), unmarked.to_string())
    }
}

impl From<&Unseen> for Reason {
    fn from(unseen: &Unseen) -> Self {
        Self::new(unseen.code(), unseen.to_string())
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ReferenceJson<'a> {
    api_version: &'a str,
    kind: &'a str,
    namespace: &'a str,
    name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    uid: Option<&'a str>,
    #[serde(skip_serializing_if = "str::is_empty")]
    cluster: &'a str,
}

impl<'a> From<&'a Reference> for ReferenceJson<'a> {
    fn from(Reference { api_version, kind, namespace, name, uid, cluster, .. }: &'a Reference) -> Self {
        Self { api_version, kind, namespace, name, uid: Some(uid), cluster }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ConsumerJson<'a> {
    object: ReferenceJson<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool: Option<&'a str>,
    via: &'a str,
    r#match: &'static str,
    likely: bool,
    needs_restart: Restart,
    #[serde(skip_serializing_if = "Option::is_none")]
    workload: Option<ReferenceJson<'a>>,
}

impl<'a> From<&'a Consumer> for ConsumerJson<'a> {
    fn from(Consumer { object, tool, via, found, needs_restart, workload, .. }: &'a Consumer) -> Self {
        Self {
            object: object.into(),
            tool: *tool,
            via,
            r#match: found.as_str(),
            likely: found.is_likely(),
            needs_restart: *needs_restart,
            workload: workload.as_ref().map(Into::into),
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FinalizerJson<'a> {
    name: &'a str,
    waiting_for: &'a [String],
}

impl<'a> From<&'a Finalizer> for FinalizerJson<'a> {
    fn from(Finalizer { name, waiting_for }: &'a Finalizer) -> Self {
        Self { name, waiting_for }
    }
}

#[derive(Serialize)]
struct StoreKeyJson<'a> {
    store: &'a str,
    key: &'a str,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    may: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pushed: bool,
}

impl<'a> From<&'a StoreKey> for StoreKeyJson<'a> {
    fn from(stated: &'a StoreKey) -> Self {
        Self { store: &stated.store, key: &stated.key, may: !stated.is_sure(), pushed: stated.is_pushed() }
    }
}

#[derive(Serialize)]
struct ExceptionJson<'a> {
    reason: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    expires: Option<&'a str>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct LinkJson<'a> {
    object: ReferenceJson<'a>,
    source: Option<ReferenceJson<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    workspace_path: Option<&'a SmolStr>,
    copier: Option<&'a SmolStr>,
    agent: Option<&'a SmolStr>,
    evidence: Option<Evidence>,
    states: Vec<State>,
    reasons: Vec<Reason>,
    grounds: Vec<Reason>,
    #[serde(skip_serializing_if = "Option::is_none")]
    contact: Option<&'a SmolStr>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    external: Vec<StoreKeyJson<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    possible_sources: Vec<ReferenceJson<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    rivals: Vec<ReferenceJson<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    finalizers: Vec<FinalizerJson<'a>>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    would_change: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    consumers: Option<Vec<ConsumerJson<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    exception: Option<ExceptionJson<'a>>,
}

impl<'a> From<&'a Link> for LinkJson<'a> {
    fn from(link: &'a Link) -> Self {
        let finding = link.finding.as_ref();
        Self {
            object: ReferenceJson { uid: (!link.is_missing).then_some(&link.object.uid), ..(&link.object).into() },
            source: link.source().map(Into::into),
            workspace_path: link.workspace_path(),
            copier: link.copier(),
            agent: finding.and_then(|finding| finding.agent.as_ref()),
            evidence: finding.and_then(|finding| finding.evidence),
            states: link.states().into_vec(),
            reasons: Reason::all_of(link).collect(),
            grounds: link.grounds().iter().map(Into::into).collect(),
            contact: link.contact.as_ref(),
            external: link.external.iter().map(Into::into).collect(),
            possible_sources: link.possible_sources().iter().map(Into::into).collect(),
            rivals: link.rivals().iter().map(Into::into).collect(),
            finalizers: link.finalizers.iter().map(Into::into).collect(),
            would_change: &link.would_change,
            consumers: link.consumers.as_ref().map(|consumers| consumers.iter().map(Into::into).collect()),
            exception: link
                .exception
                .as_ref()
                .map(|it| ExceptionJson { reason: &it.reason, expires: it.expires.as_deref() }),
        }
    }
}

/// A list of links, and why it may be incomplete.
#[derive(Serialize)]
pub struct Items<'a> {
    #[serde(serialize_with = "one_at_a_time")]
    items: &'a [&'a Link],
    #[serde(skip_serializing_if = "Vec::is_empty")]
    unseen: Vec<Reason>,
}

impl<'a> Items<'a> {
    pub fn new(items: &'a [&'a Link], unseen: &[Unseen]) -> Self {
        Self { items, unseen: unseen.iter().map(Into::into).collect() }
    }
}

fn one_at_a_time<S: Serializer>(links: &[&Link], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(links.iter().copied().map(LinkJson::from))
}
