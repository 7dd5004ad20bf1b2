//! One watch: of one kind, on one shard or on the service cluster.

use std::{collections::BTreeSet, fmt, time::Instant};

use smol_str::SmolStr;

use super::row::Key;
use crate::object::Kind;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Site {
    Service,
    /// By the URL of its virtual workspace.
    Shard(SmolStr),
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if let Self::Shard(url) = self { url } else { "the service cluster" })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// One of the export's own kinds.
    Bound,
    /// One that it claims, such as Secrets.
    Claimed,
    /// On the service cluster, the copies of the first.
    Copies,
    /// And those of the second.
    RelatedCopies,
}

/// None is used twice.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FeedId(pub u64);

/// Since when something has not worked, and why.
#[derive(Clone)]
pub struct Outage {
    pub since: Instant,
    /// `None` during the first attempt.
    pub cause: Option<String>,
}

impl Outage {
    pub fn beginning(now: Instant) -> Self {
        Self { since: now, cause: None }
    }
}

pub struct Feed {
    pub site: Site,
    pub role: Role,
    pub kind: Kind,
    /// The resourceVersion that it has reached.
    pub version: u64,
    pub outage: Option<Outage>,
    pub(super) members: BTreeSet<Key>,
    /// During a list, the members that it has yet to bring.
    pub(super) unconfirmed: BTreeSet<Key>,
}

impl Feed {
    pub fn new(site: Site, role: Role, kind: Kind, now: Instant) -> Self {
        let outage = Some(Outage::beginning(now));
        Self { site, role, kind, version: 0, outage, members: BTreeSet::new(), unconfirmed: BTreeSet::new() }
    }

    pub fn name(&self) -> String {
        format!("{} at {}", self.kind.resource, self.site)
    }

    pub fn is_in_sync(&self) -> bool {
        self.outage.is_none()
    }
}
