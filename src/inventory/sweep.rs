//! One pass over many kinds. A kind that fails is unseen, and the others are still read.

use std::{cell::RefCell, collections::BTreeSet, sync::Arc};

use futures_util::{StreamExt, TryStreamExt, stream};

use super::{
    Inventory,
    reader::{Extent, Request, fault_of_one_kind},
    scan::Scan,
};
use crate::{
    cluster::Error,
    consumers::Reach,
    decision::view::Read,
    index::Scope,
    judge::{Unseen, Why},
    object::{Kind, group_of_resource},
    progress,
};

const KINDS_AT_ONCE: usize = 4;

impl Inventory {
    /// Has `read` read each kind that matters. Whether an API group does is asked as `*.GROUP`.
    pub(super) async fn sweep<T>(
        &self,
        activity: &'static str,
        matters: impl Fn(&str) -> bool,
        read: impl AsyncFn(&Kind) -> Result<Scan<T>, Error>,
    ) -> Result<Scan<T>, Error> {
        let served = self.snapshot.catalog.kinds.iter().filter(|kind| kind.is_searchable);
        let kinds = Vec::from_iter(served.filter(|kind| matters(&kind.resource)));
        let bar = progress::bar(activity, kinds.len());
        // Each kind of a group that hangs would cost a timeout of its own.
        let hanging = RefCell::new(BTreeSet::new());
        let read_kind = async |kind: &Kind| {
            bar.set_message(kind.resource.to_string());
            let is_hanging = hanging.borrow().contains(kind.group());
            let outcome = if is_hanging { Err(Error::Timeout) } else { read(kind).await };
            if matches!(outcome, Err(Error::Timeout)) {
                hanging.borrow_mut().insert(kind.group().to_owned());
            }
            bar.inc(1);
            outcome.or_else(|error| unseen_for(&kind.resource, error))
        };
        let mut all = Scan { kept: Vec::new(), unseen: self.unlisted_kinds(&matters) };
        let mut scans = stream::iter(kinds).map(&read_kind).buffer_unordered(KINDS_AT_ONCE);
        while let Some(scan) = scans.try_next().await? {
            all.add(scan);
        }
        all.unseen.sort_by_cached_key(ToString::to_string);
        all.unseen.dedup();
        Ok(all)
    }

    /// What a search for consumers in all namespaces would not see. It reads one page of each kind.
    pub async fn unsearchable_kinds(&self) -> Result<Vec<Unseen>, Error> {
        let probe = async |kind: &Kind| {
            let request = Request { kind, scope: &Scope::All, extent: Extent::Metadata, page: "" };
            let gap = self.reader.read(request, Arc::new(|_, _| {})).await?.gap;
            Ok(Scan::<()> { kept: Vec::new(), unseen: Vec::from_iter(gap.map(|why| whole_kind(&kind.resource, why))) })
        };
        Ok(self.sweep("Trying each kind", |resource| Reach::of(resource).is_some(), probe).await?.unseen)
    }

    /// `None` for a kind that is not read.
    pub(super) fn reach_of(&self, resource: &str, ignored: &[String]) -> Option<Reach> {
        Reach::of(resource).filter(|_| !self.is_ignored(resource, ignored))
    }

    /// `ignored` are kinds and API groups that the user vouches for.
    pub(super) fn is_ignored(&self, resource: &str, ignored: &[String]) -> bool {
        let names_it = |spelling: &String| {
            [resource, group_of_resource(resource)].contains(&spelling.as_str())
                || self.snapshot.catalog.resolve(spelling).is_ok_and(|kind| kind.resource == resource)
        };
        ignored.iter().filter(|spelling| !spelling.is_empty()).any(names_it)
    }

    /// Where objects may lie whose kinds discovery lacks.
    fn unlisted_kinds(&self, matters: impl Fn(&str) -> bool) -> Vec<Unseen> {
        let groups = BTreeSet::from_iter(self.snapshot.catalog.silent_groups.iter().cloned());
        let groups = groups.into_iter().filter(|group| matters(&format!("*.{group}"))).map(Unseen::Group);
        let unserved = self.hidden.unserved_kinds().filter(|it| matters(it)).filter_map(|it| self.hidden_kind(it));
        groups.chain(unserved).chain((!self.hidden.is_server_ready()).then_some(Unseen::Discovery)).collect()
    }
}

fn whole_kind(resource: &str, why: Why) -> Unseen {
    Unseen::Objects(Read { resource: resource.into(), scope: Scope::All }, why)
}

/// Only a failure that would meet every other kind too ends the pass.
fn unseen_for<T>(resource: &str, error: Error) -> Result<Scan<T>, Error> {
    Ok(Scan { kept: Vec::new(), unseen: vec![whole_kind(resource, fault_of_one_kind(error)?)] })
}
