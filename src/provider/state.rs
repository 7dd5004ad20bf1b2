//! All that changes while the provider runs, behind one lock.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    time::Instant,
};

use super::{
    agenda::{Agenda, Job},
    feed::{Outage, Site},
    memory::Memory,
    plan::Planner,
    row::Key,
    rules::Rules,
};
use crate::{cluster::Api, installation::lease::Leadership};

/// Something that is read before any watch can begin.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Prerequisite {
    Export,
    PublishedResources,
    /// Those of one shard. They must also fit the flags.
    Kinds(Site),
}

impl fmt::Display for Prerequisite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Export => write!(f, "the APIExport"),
            Self::PublishedResources => write!(f, "the PublishedResources"),
            Self::Kinds(site) => write!(f, "the kinds at {site}"),
        }
    }
}

#[derive(Default)]
pub struct State {
    /// `None` until the export has been read.
    pub rules: Option<Rules>,
    pub memory: Memory,
    /// Only a leader has one.
    pub agenda: Option<Agenda>,
    pub apis: BTreeMap<Site, Api>,
    pub lacking: BTreeMap<Prerequisite, Outage>,
    /// With `--release`, the objects that have been written.
    pub released: Option<BTreeSet<Key>>,
}

impl State {
    pub fn set_leadership(&mut self, leadership: Leadership) {
        self.agenda = (leadership == Leadership::Leader).then(Agenda::default);
        match leadership {
            Leadership::Leader => self.memory.keep_changes(),
            Leadership::Follower => self.memory.drop_changes(),
        }
    }

    pub fn planner(&self) -> Option<Planner<'_>> {
        Some(Planner { memory: &self.memory, rules: self.rules.as_ref()? })
    }

    pub fn plan_changes(&mut self, now: Instant) -> Option<&mut Agenda> {
        let changed = self.memory.take_changes();
        let agenda = self.agenda.as_mut()?;
        agenda.follow(&Planner { memory: &self.memory, rules: self.rules.as_ref()? }, changed, now);
        Some(agenda)
    }

    pub fn next_job(&mut self, now: Instant) -> Option<Job> {
        self.plan_changes(now)?.next(now)
    }

    /// What does not work, each with its name.
    pub fn outages(&self) -> impl Iterator<Item = (String, &Outage)> {
        let watches = self.memory.feeds().filter_map(|(_, feed)| Some((feed.name(), feed.outage.as_ref()?)));
        self.lacking.iter().map(|(what, outage)| (what.to_string(), outage)).chain(watches)
    }

    /// One line for each outage.
    pub fn troubles(&self) -> Vec<String> {
        let cause = |outage: &Outage| outage.cause.clone().unwrap_or_else(|| "not read yet".into());
        self.outages().map(|(name, outage)| format!("{name}: {}", cause(outage))).collect()
    }
}
