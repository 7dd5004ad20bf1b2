//! The leader's counts, for its gauges and the policies' status. Each object adds its tally, and takes it
//! back when that changes.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use smol_str::SmolStr;

use crate::{
    judge::{MissingCopies, State},
    policy::crd::Progress,
    shared::Metrics,
};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Breakdown {
    #[default]
    ClusterWide,
    ByNamespace,
}

/// One thing that an object counts as.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Count {
    Copy(State),
    CopyIn {
        namespace: SmolStr,
        state: State,
    },
    Held {
        agent: SmolStr,
    },
    /// Its deletion began at this Unix time.
    HeldUp {
        agent: SmolStr,
        namespace: Option<SmolStr>,
        since: i64,
    },
    OfPolicy(SmolStr, Column),
}

/// The counts in a policy's status that follow from the objects alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Column {
    Copies,
    Held,
    Pending,
    WouldChange,
}

/// Most objects count alike, and share one.
pub type Tally = Arc<Vec<Count>>;

#[derive(Debug, Default, PartialEq)]
pub struct Census {
    counts: BTreeMap<Count, i64>,
    tallies: HashSet<Tally>,
    /// No object stands for these. Empty until they have been searched for.
    missing: Vec<(Count, i64)>,
}

impl Census {
    pub fn add(&mut self, counts: Vec<Count>) -> Tally {
        counts.iter().for_each(|count| *self.counts.entry(count.clone()).or_default() += 1);
        let tally = self.tallies.get(&counts).cloned().unwrap_or_else(|| counts.into());
        self.tallies.insert(tally.clone());
        tally
    }

    pub fn take_back(&mut self, tally: Tally) {
        for count in tally.iter() {
            match self.counts.get_mut(count) {
                Some(number) if *number > 1 => *number -= 1,
                _ => _ = self.counts.remove(count),
            }
        }
        let is_last = Arc::strong_count(&tally) == 2;
        if is_last {
            self.tallies.remove(&tally);
        }
    }

    pub fn by_policy(&self) -> BTreeMap<SmolStr, Progress> {
        let mut all = BTreeMap::<_, Progress>::new();
        for (count, number) in &self.counts {
            let Count::OfPolicy(policy, column) = count else { continue };
            let progress = all.entry(policy.clone()).or_default();
            *match column {
                Column::Copies => &mut progress.copies,
                Column::Held => &mut progress.held,
                Column::Pending => &mut progress.pending,
                Column::WouldChange => &mut progress.would_change,
            } = *number;
        }
        all
    }

    /// Takes the place of what the last search found.
    pub fn set_missing(&mut self, missing: MissingCopies, breakdown: Breakdown) {
        let state = State::Missing;
        self.missing = vec![(Count::Copy(state), missing.values().sum())];
        let by_namespace = missing.into_iter().filter(|_| breakdown == Breakdown::ByNamespace);
        self.missing.extend(by_namespace.map(|(namespace, number)| (Count::CopyIn { namespace, state }, number)));
    }

    pub fn report(&self, metrics: &Metrics) {
        let of_objects = State::counted_by_the_server().filter(|state| *state != State::Missing);
        let mut copies = BTreeMap::from_iter(of_objects.map(|state| (state.as_str(), 0)));
        let mut held = BTreeMap::new();
        let mut held_since = BTreeMap::new();
        let mut namespace_copies = BTreeMap::new();
        let mut namespace_held_since = BTreeMap::new();
        for (count, &number) in self.counts.iter().chain(self.missing.iter().map(|(count, number)| (count, number))) {
            match count.clone() {
                Count::Copy(state) => _ = copies.insert(state.as_str(), number),
                Count::CopyIn { namespace, state } => {
                    _ = namespace_copies.insert([namespace, state.as_str().into()], number)
                }
                Count::Held { agent } => _ = held.insert(agent, number),
                Count::HeldUp { agent, namespace, since } => {
                    keep_oldest(&mut held_since, [agent.clone()], since);
                    if let Some(namespace) = namespace {
                        keep_oldest(&mut namespace_held_since, [namespace, agent], since);
                    }
                }
                Count::OfPolicy(..) => {}
            }
        }
        metrics.copies.replace(copies);
        metrics.held_objects.replace(held);
        metrics.held_since.replace_all(held_since);
        metrics.namespace_copies.replace_all(namespace_copies);
        metrics.namespace_held_since.replace_all(namespace_held_since);
    }
}

fn keep_oldest<K: Ord>(times: &mut BTreeMap<K, i64>, key: K, time: i64) {
    times.entry(key).and_modify(|oldest| *oldest = time.min(*oldest)).or_insert(time);
}
