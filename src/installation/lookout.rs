//! Yielding to copiers without a watch, for `uninstall` and `kcp-provider`. Two looks that are far enough apart,
//! and that find the same, show that a copier has nothing to do.

use std::{
    collections::{BTreeSet, HashMap},
    time::{Duration, Instant},
};

use crate::{
    cluster::{Api, Error, Query, object_parser},
    decision::{Context, World, Write, view::Detail},
    index::Scope,
    object::{Address, Catalog, Kind, Object, Resource},
    policy,
    yielding::{Activity, Progress, Standing, Upstream, Wait},
};

pub struct Lookout {
    activity: Activity,
    /// Of every copy at the last look. `None` before the first.
    progress: Option<HashMap<Address, Progress>>,
    waits: HashMap<Address, Wait>,
}

pub enum Turn {
    /// Provided that [`are_unchanged`] says so of these, just before the write.
    Now(Vec<Upstream>),
    NotBefore(Instant),
}

impl Lookout {
    pub fn new(patience: Duration) -> Self {
        Self { activity: Activity::new(patience), progress: None, waits: HashMap::new() }
    }

    /// One turn for each of the objects that we mean to write. `world` has the policies and keys, and gets
    /// a new index.
    pub async fn look(
        &mut self,
        api: &Api,
        catalog: &Catalog,
        world: &mut World,
        objects: &[(&Kind, &Object)],
    ) -> Result<Vec<Turn>, Error> {
        let began = Instant::now();
        read_sources(api, catalog, world, objects).await?;
        let now = Instant::now();
        self.note_progress(world, now);

        let mut earlier = std::mem::take(&mut self.waits);
        let mut turns = Vec::new();
        for (kind, object) in objects {
            let Some(standing) = standing(world, kind, object) else {
                turns.push(Turn::Now(Vec::new()));
                continue;
            };
            let address = object.address(&kind.resource);
            let mut wait = earlier.remove(&address).unwrap_or_else(|| Wait::begin(standing.clone(), now));
            wait.update(standing, now);
            // The lists say nothing of the time after the first of them began.
            turns.push(match self.activity.postpone(&mut wait, began) {
                None => Turn::Now(wait.standing().sources.to_vec()),
                Some(due) => Turn::NotBefore(due),
            });
            self.waits.insert(address, wait);
        }
        Ok(turns)
    }

    fn note_progress(&mut self, world: &World, now: Instant) {
        let mut seen = HashMap::new();
        for table in world.index.tables() {
            for object in (0..table.id_limit()).filter_map(|id| table.peek_by_id(id)) {
                let Some(standing) = standing(world, &table.kind, &object) else { continue };
                let address = object.address(&table.kind.resource);
                let earlier = self.progress.as_ref().map(|all| all.get(&address).copied().unwrap_or_default());
                if earlier.is_some_and(|earlier| standing.progress().is_step_from(earlier)) {
                    self.activity.note_progress(&standing, now);
                }
                seen.insert(address, standing.progress());
            }
        }
        self.progress = Some(seen);
    }
}

fn standing(world: &World, kind: &Kind, object: &Object) -> Option<Standing> {
    Standing::of(&Context::new(Write::repair(kind, object), world, Detail::ResultOnly))
}

/// Lists each kind that the standing of these objects depends on. One that we may not list stays unknown.
async fn read_sources(
    api: &Api,
    catalog: &Catalog,
    world: &mut World,
    objects: &[(&Kind, &Object)],
) -> Result<(), Error> {
    world.index = Default::default();
    let mut tried = BTreeSet::new();
    loop {
        let consulted = objects.iter().flat_map(|(kind, object)| consulted(world, kind, object));
        let lacking: BTreeSet<_> = consulted.filter(|resource| !tried.contains(resource)).collect();
        if lacking.is_empty() {
            return Ok(());
        }
        for kind in lacking.iter().filter_map(|resource| catalog.get(resource)) {
            match read_kind(api, world, kind).await {
                Err(error) if error.is(403) || error.is(404) => {}
                read => read?,
            }
        }
        tried.extend(lacking);
    }
}

/// For a copy these include its own kind, which has the copier's other work.
fn consulted(world: &World, kind: &Kind, object: &Object) -> Vec<Resource> {
    let cx = Context::new(Write::repair(kind, object), world, Detail::Explained);
    if Standing::of(&cx).is_none() {
        return Vec::new();
    }
    cx.view.take_reads().into_iter().map(|read| read.resource).chain([kind.resource.clone()]).collect()
}

async fn read_kind(api: &Api, world: &mut World, kind: &Kind) -> Result<(), Error> {
    let pruning = policy::pruning(&world.policies, &kind.resource);
    let table = world.index.open_table(kind);
    table.retention.keys = policy::lookup_keys(&world.policies, &kind.resource);
    let keep = |page: Vec<Object>| {
        for mut object in page {
            pruning.iter().for_each(|pruning| pruning.apply(&mut object));
            table.apply(object);
        }
    };
    let version = api.list(&Query::new(kind, ""), &object_parser(Vec::new()), keep).await?;
    table.advance_to(&version);
    table.coverage.add(Scope::All);
    Ok(())
}

/// The last thing to ask before a write to a copy: whether the API server still has these versions of its
/// sources. A source that we may no longer read cannot be allowed to keep a finalizer on.
pub async fn are_unchanged(api: &Api, sources: &[Upstream]) -> Result<bool, Error> {
    for Upstream { kind, address, version, .. } in sources {
        // A list, since a policy needs no `get` on its sources.
        match api.list_metadata(&Query::new(kind, &address.namespace).named(&address.name)).await {
            Ok(live) if live.iter().any(|source| source.resource_version == *version) => {}
            Ok(_) => return Ok(false),
            Err(error) if error.is(403) || error.is(404) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(true)
}
