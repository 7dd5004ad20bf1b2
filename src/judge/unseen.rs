//! What could not be seen, and why. Every command says that its answer may be incomplete by this one type.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use smol_str::SmolStr;

use crate::{
    decision::view::{Gap, MAX_OWNER_DEPTH, Read},
    index::{NAMESPACES, Scope},
    object::Resource,
    record::Source,
    words::{count, listed, quoted},
};

/// A dump of these stands for a whole cluster.
const WHOLE_DUMP: [&str; 3] = ["secrets", "configmaps", "namespaces"];

#[derive(Clone, Debug, PartialEq)]
pub enum Unseen {
    Objects(Read, Why),
    /// The API server is not ready, so its discovery may lack kinds.
    Discovery,
    /// The kinds of an API group that is not answering.
    Group(SmolStr),
    Policies,
    InvalidPolicy {
        name: SmolStr,
        problem: String,
    },
    /// The dump has no object of a kind that is copied, in this namespace or with "" in any.
    NothingCopied(SmolStr),
    /// The dump has no object of a kind that the policy covers, in this namespace or with "" in any.
    KindsOfPolicy {
        policy: SmolStr,
        resources: Vec<Resource>,
        namespace: SmolStr,
    },
    /// Whether this namespace, in which nothing was found, exists.
    Namespace(SmolStr),
    /// Where this source should have copies.
    TargetsOf(Box<Source>, Gap),
    /// The sources of so many copies.
    Sources(usize),
    /// What so many records say, and why they do not open.
    Records(usize, String),
    /// The key to some records, and why.
    Key(String),
    /// The states of so many copies.
    States(usize),
    /// A part of an object that could not be searched, and why.
    Body(Box<Source>, String),
    /// What is wrong with the dump as a whole.
    Dump(&'static str),
    /// A whole cluster, with what went wrong.
    Cluster(String),
    /// Something in another cluster than the current one.
    InCluster(SmolStr, Box<Unseen>),
}

/// Why a read did not bring all that was asked for.
#[derive(Clone, Debug, PartialEq)]
pub enum Why {
    /// With the API server's status and its words.
    Refused {
        status: u16,
        message: String,
    },
    GroupDown,
    /// The kind exists, and discovery lacks it.
    NotServed,
    ServerNotReady,
    Undecodable,
    NotInDump,
    OnePage,
}

impl Unseen {
    /// The current cluster has the empty id.
    pub fn in_cluster(self, cluster: &SmolStr) -> Self {
        if cluster.is_empty() { self } else { Self::InCluster(cluster.clone(), self.into()) }
    }

    pub fn into_why(self) -> Option<Why> {
        if let Self::Objects(_, why) = self { Some(why) } else { None }
    }

    pub fn code(&self) -> &'static str {
        match self {
            Self::Objects(..) | Self::NothingCopied(_) | Self::KindsOfPolicy { .. } | Self::Namespace(_) => "NotRead",
            Self::Discovery | Self::Group(_) => "DiscoveryIncomplete",
            Self::Policies => "PoliciesNotRead",
            Self::InvalidPolicy { .. } => "PolicyNotReady",
            Self::TargetsOf(..) => "TargetsUnknown",
            Self::Sources(_) => "SourcesUnknown",
            Self::Records(..) | Self::Key(_) => "RecordSealed",
            Self::States(_) => "NotJudged",
            Self::Body(..) | Self::Dump(_) => "NotSearched",
            Self::Cluster(_) | Self::InCluster(..) => "ClusterNotRead",
        }
    }

    /// One sentence for each cause.
    pub fn summarize(all: &[Self]) -> Vec<String> {
        let mut groups: Vec<(&Self, Vec<&Self>)> = Vec::new();
        let mut positions = BTreeMap::new();
        for unseen in all {
            let position = *positions.entry(unseen.cause()).or_insert(groups.len());
            match groups.get_mut(position) {
                Some((_, others)) => others.push(unseen),
                None => groups.push((unseen, Vec::new())),
            }
        }
        groups.iter().map(|(first, others)| first.together_with(others)).collect()
    }

    fn together_with(&self, others: &[&Self]) -> String {
        let mut other_kinds: BTreeSet<&str> = others.iter().filter_map(|other| other.resource()).collect();
        other_kinds.retain(|resource| Some(*resource) != self.resource());
        let other_kinds = Vec::from_iter(other_kinds);
        match self {
            _ if others.is_empty() => self.to_string(),
            _ if other_kinds.is_empty() => format!("{self} (and {} more like it)", others.len()),
            Self::Objects(read, Why::NotInDump) => {
                let kinds = [&[read.resource.as_str()], other_kinds.as_slice()].concat();
                format!("the dump may lack some {}; {}", listed(&kinds), Why::way_to_dump(kinds.clone()))
            }
            _ => format!("{self} (and likewise {})", other_kinds.join(", ")),
        }
    }

    pub fn resource(&self) -> Option<&str> {
        match self {
            Self::Objects(read, _) => Some(&read.resource),
            Self::InCluster(_, unseen) => unseen.resource(),
            _ => None,
        }
    }

    fn cause(&self) -> String {
        match self {
            Self::Objects(_, Why::Refused { status, .. }) => format!("refused {status}"),
            Self::Objects(_, why) => format!("{why:?}"),
            Self::TargetsOf(_, Gap::RuleNotUnderstood { rule, .. }) => format!("targets {rule}"),
            Self::TargetsOf(_, Gap::MissingField { field, .. }) => format!("targets {field}"),
            Self::TargetsOf(_, Gap::Unread(read)) => format!("targets {}", read.resource),
            Self::Body(_, why) => why.clone(),
            Self::InCluster(cluster, unseen) => format!("{cluster} {}", unseen.cause()),
            other => other.to_string(),
        }
    }
}

impl fmt::Display for Unseen {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let within =
            |namespace: &str| if namespace.is_empty() { String::new() } else { format!(" in namespace {namespace}") };
        match self {
            Self::Objects(read, why) => {
                write!(f, "{}: ", Gap::Unread(read.clone()))?;
                why.describe(&read.resource, f)
            }
            Self::Discovery => write!(f, "the API server is not ready, so it may have kinds that it does not list yet"),
            Self::Group(group) => write!(f, "the API group {group} is not answering"),
            Self::Policies => write!(f, "you may not list provenancepolicies, so only the built-in profiles are known"),
            Self::InvalidPolicy { name, problem } => {
                write!(f, "policy {name} is invalid, so what it describes may be missed: {problem}")
            }
            Self::NothingCopied(namespace) => {
                write!(f, "the dump holds no object of a kind that is copied{}", within(namespace))
            }
            Self::KindsOfPolicy { policy, resources, namespace } => {
                write!(
                    f,
                    "policy {policy} covers {}, and the dump holds none{}",
                    resources.join(","),
                    within(namespace)
                )
            }
            Self::Namespace(name) => write!(f, "namespace {name} is empty or does not exist; you may not read which"),
            Self::TargetsOf(source, gap) => write!(f, "copies of {source} may be missing: {gap}"),
            Self::Sources(number) => {
                write!(
                    f,
                    "the source of {} is unknown; see `audit -o wide`",
                    count(*number, "other copy", "other copies")
                )
            }
            Self::Records(number, why) => {
                write!(f, "{} may name this source: {why}", count(*number, "sealed record", "sealed records"))
            }
            Self::States(number) => write!(
                f,
                "{} could not be judged; see `audit --state remote,unresolved,unreadable -o wide`",
                count(*number, "copy", "copies")
            ),
            Self::Key(why) => write!(f, "sealed records cannot be opened: {why}"),
            Self::Body(object, why) => write!(f, "{object} could not be searched in full: {why}"),
            Self::Dump(fault) => write!(f, "the dump {fault}"),
            Self::Cluster(error) => f.write_str(error),
            Self::InCluster(cluster, unseen) => write!(f, "in cluster {}: {unseen}", quoted(cluster).trim_matches('"')),
        }
    }
}

impl Why {
    fn describe(&self, resource: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused { message, .. } => f.write_str(message),
            Self::GroupDown => write!(f, "the API group is not answering"),
            Self::NotServed => write!(f, "the kind is not served"),
            Self::ServerNotReady => write!(f, "the API server is not ready"),
            Self::Undecodable => write!(f, "an object does not decode"),
            Self::NotInDump => write!(f, "the dump may lack some; {}", Self::way_to_dump([resource])),
            Self::OnePage => write!(f, "the dump holds one page of a longer list"),
        }
    }

    /// The command for a dump that stands for the whole cluster, and has these kinds too.
    pub fn way_to_dump<'a>(resources: impl IntoIterator<Item = &'a str>) -> String {
        let others = resources.into_iter().filter(|resource| !WHOLE_DUMP.contains(resource));
        format!("use `kubectl get {} -A -o yaml`", Vec::from_iter(WHOLE_DUMP.into_iter().chain(others)).join(","))
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unread(Read { resource, scope }) => match scope {
                Scope::All if resource == NAMESPACES => write!(f, "not all namespaces could be read"),
                Scope::All => write!(f, "{resource} could not be read in all namespaces"),
                Scope::Namespace(namespace) => write!(f, "{resource} in namespace {namespace} could not be read"),
                Scope::Name(name) => write!(f, "{resource} named {name} could not be read in all namespaces"),
                Scope::Object { namespace, name } if namespace.is_empty() => {
                    write!(f, "{resource}/{name} could not be read")
                }
                Scope::Object { namespace, name } => write!(f, "{resource} {namespace}/{name} could not be read"),
            },
            Self::WatchBehind(resource) => {
                write!(f, "the watch on {resource} has not reached the version that was copied")
            }
            Self::MissingField { object, field } => write!(f, "{object} was given without its {field}"),
            Self::MalformedMarker(key) => {
                write!(f, "the marker {key} is empty, or not in the form that the profile expects")
            }
            Self::RuleNotUnderstood { object, rule } => {
                write!(f, "we cannot evaluate the rule {} on {object}", quoted(rule))
            }
            Self::TooManyRules => {
                write!(f, "the objects of this name have more patterns than are evaluated for one copy")
            }
            Self::OwnerChainTooLong => {
                write!(f, "its chain of owners is longer than the {MAX_OWNER_DEPTH} that are followed")
            }
        }
    }
}
