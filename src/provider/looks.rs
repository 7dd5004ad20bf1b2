//! What to read from the API servers before a release. A late watch looks just like a last user or a copy gone.

use std::collections::BTreeSet;

use smol_str::SmolStr;

use super::{
    feed::{FeedId, Role, Site},
    plan::{Planner, Step},
    row::{Item, Key},
};
use crate::{
    cluster::Query,
    object::{Address, Kind, Object},
    syncagent::CLUSTER_LABEL,
};

/// The memory must know all that this shows.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Look {
    /// A workspace's objects, or their copies. An empty namespace means all of them.
    List {
        feed: FeedId,
        workspace: SmolStr,
        namespace: SmolStr,
    },
    One {
        feed: FeedId,
        key: Key,
    },
}

impl Planner<'_> {
    pub fn looks_before(&self, step: &Step) -> BTreeSet<Look> {
        let found = self.memory.item(&step.key).zip(self.memory.feed_of(&step.key));
        match found.filter(|_| step.releases()) {
            None => BTreeSet::new(),
            Some((item, (_, feed))) if item.bound.is_some() => self.looks_for_bound(item, &feed.site),
            Some(_) if self.rules.holding.agent().is_none() => BTreeSet::new(),
            Some((item, (_, feed))) => self.looks_for_claimed(item, &feed.site),
        }
    }

    /// Either another object still keeps the binding, or nothing is left for which to keep it.
    fn looks_for_bound(&self, item: &Item, site: &Site) -> BTreeSet<Look> {
        match self.memory.other_held(&item.key).and_then(|other| Some((other, self.memory.feed_of(other)?))) {
            Some((other, (feed, _))) => [Look::One { feed, key: other.clone() }].into(),
            None => self.feeds(site, Role::Claimed).map(|(feed, _)| Look::list(feed, &item.key, "")).collect(),
        }
    }

    fn looks_for_claimed(&self, item: &Item, site: &Site) -> BTreeSet<Look> {
        let key = &item.key;
        let namespace = if self.rules.crosses_namespaces { "" } else { key.address.namespace.as_str() };
        let mut looks =
            BTreeSet::from_iter(self.feeds(site, Role::Bound).map(|(feed, _)| Look::list(feed, key, namespace)));
        for (user, used) in self.users_of(key).filter(|(_, used)| item.is_deleting() && used.is_to_be_held) {
            match self.memory.copy_of(user) {
                Some(copy) => looks.extend(self.looks_at(Role::Copies, &copy.address)),
                // Only a search by label finds it, for which the API server may read every copy.
                None => {
                    looks.extend(self.feeds(&Site::Service, Role::Copies).map(|(feed, _)| Look::list(feed, key, "")))
                }
            }
            if let Some(place) = self.memory.place_of_related_copy(user, used) {
                looks.extend(self.looks_at(Role::RelatedCopies, place));
            }
        }
        looks
    }

    fn looks_at(&self, role: Role, address: &Address) -> Option<Look> {
        let (feed, _) = self.feeds(&Site::Service, role).find(|(_, kind)| kind.resource == address.resource)?;
        Some(Look::One { feed, key: Key::on_service_cluster(address.clone()) })
    }

    fn feeds(&self, site: &Site, role: Role) -> impl Iterator<Item = (FeedId, &Kind)> {
        let feeds = self.memory.feeds().filter(move |(_, feed)| feed.site == *site && feed.role == role);
        feeds.map(|(id, feed)| (id, &feed.kind))
    }

    /// `live` is what the look has found.
    pub fn is_behind(&self, look: &Look, live: &[Object]) -> bool {
        let Some(feed) = self.memory.feed(look.feed()) else { return true };
        let prefix = &self.rules.prefix;
        let is_marked = |object: &Object| {
            object.finalizers.iter().any(|name| prefix.owns(name))
                || prefix.debug_keys().iter().any(|key| object.annotations.contains(key))
        };
        let mut relevant = live.iter().filter(|object| feed.role != Role::Claimed || is_marked(object));
        let is_gone = matches!(look, Look::One { key, .. } if live.is_empty() && feed.members.contains(key));
        is_gone || relevant.any(|object| object.resource_version.parse().map_or(true, |it: u64| it > feed.version))
    }

    /// The write to make once `asked` have been looked at. The memory may have moved on meanwhile.
    pub fn confirmed(&self, planned: &Step, asked: &BTreeSet<Look>) -> Option<Step> {
        self.plan(&planned.key).filter(|fresh| fresh.goal == planned.goal && self.looks_before(fresh).is_subset(asked))
    }
}

impl Look {
    fn list(feed: FeedId, key: &Key, namespace: &str) -> Self {
        Self::List { feed, workspace: key.workspace.clone(), namespace: namespace.into() }
    }

    pub fn feed(&self) -> FeedId {
        let (Self::List { feed, .. } | Self::One { feed, .. }) = self;
        *feed
    }

    pub fn workspace(&self) -> &SmolStr {
        let (Self::List { workspace, .. } | Self::One { key: Key { workspace, .. }, .. }) = self;
        workspace
    }

    pub fn query(&self, kind: &Kind, role: Role) -> Query {
        match self {
            Self::List { workspace, .. } if role == Role::Copies => {
                Query::new(kind, "").labelled(&format!("{CLUSTER_LABEL}={workspace}"))
            }
            Self::List { namespace, .. } => Query::new(kind, namespace),
            Self::One { key, .. } => Query::new(kind, &key.address.namespace).named(&key.address.name),
        }
    }
}
