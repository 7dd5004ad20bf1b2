//! Finds what is left of ours, and says where it could not look.

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use serde_json::Value;
use tokio::time::sleep;

use crate::{
    cli::terminal,
    cluster::{Api, Error, Query, found, object_parser},
    decode::items,
    installation::registration,
    object::{Catalog, Kind, Map, Object, Resource, names},
    policy::crd,
};

/// For an API server that is starting.
const LONGEST_START: Duration = Duration::from_secs(60);
/// Discovery can be a moment behind the CRDs, so a search with a hole in it is made this many times.
const SEARCHES: usize = 3;
const PAUSE: Duration = Duration::from_secs(1);

#[derive(Clone, PartialEq)]
pub enum Reach {
    Everything,
    /// An empty namespace means all of them.
    Finalizers {
        namespace: String,
    },
}

pub struct Search {
    pub reach: Reach,
    /// `None` is every kind.
    pub kinds: Option<BTreeSet<Resource>>,
}

#[derive(Default)]
pub struct Remains {
    pub catalog: Catalog,
    pub policies: Vec<Value>,
    pub is_registered: bool,
    pub marked: Vec<(Kind, Vec<Object>)>,
    /// Where more may be left, each with how to go on.
    pub unseen: BTreeSet<String>,
    /// Some of `unseen` may be gone at the next try.
    may_clear_up: bool,
}

impl Remains {
    pub fn is_empty(&self) -> bool {
        self.policies.is_empty() && !self.is_registered && self.marked.is_empty()
    }

    pub fn objects(&self) -> impl Iterator<Item = (&Kind, &Object)> + Clone {
        self.marked.iter().flat_map(|(kind, objects)| objects.iter().map(move |object| (kind, object)))
    }

    fn could_not_list(&mut self, resource: &str, error: &Error) {
        self.may_clear_up |= !error.is(403);
        self.unseen.insert(format!("cannot list {resource}: {error}"));
    }
}

impl Search {
    pub async fn run(&self, api: &Api) -> Result<Remains, Error> {
        let mut remains = self.once(api).await?;
        for _ in 1..SEARCHES {
            if remains.may_clear_up {
                sleep(PAUSE).await;
                remains = self.once(api).await?;
            }
        }
        Ok(remains)
    }

    async fn once(&self, api: &Api) -> Result<Remains, Error> {
        await_readiness(api).await?;
        let mut remains = Remains { catalog: api.discover().await?, ..Remains::default() };
        self.note_undiscovered(api, &mut remains).await;
        if self.reach == Reach::Everything {
            if remains.catalog.get(&crd::kind().resource).is_some() {
                remains.policies = api.list_values(Query::new(&crd::kind(), "")).await?;
            }
            remains.is_registered = found(api.get_metadata(&registration::url()).await)?.is_some();
        }
        let is_searched = |kind: &&Kind| kind.namespaced && kind.is_stored && self.covers(&kind.resource);
        let kinds: Vec<_> = remains.catalog.kinds.iter().filter(is_searched).cloned().collect();
        let bar = terminal::progress("Looking", kinds.len());
        for kind in bar.wrap_iter(kinds.into_iter()) {
            bar.set_message(kind.resource.to_string());
            self.scan(api, kind, &mut remains).await?;
        }
        Ok(remains)
    }

    fn covers(&self, resource: &str) -> bool {
        self.kinds.as_ref().is_none_or(|kinds| kinds.contains(resource))
    }

    /// Discovery leaves out kinds whose objects exist: those of a CRD that is not served, and of an API that is down.
    async fn note_undiscovered(&self, api: &Api, remains: &mut Remains) {
        let policy_kind = (self.reach == Reach::Everything).then(|| crd::kind().resource);
        let is_lacking = |resource: &str| {
            remains.catalog.get(resource).is_none()
                && (self.covers(resource) || policy_kind.as_deref() == Some(resource))
        };
        let named = self.kinds.as_ref().map(|kinds| kinds.iter().chain(&policy_kind).filter(|kind| is_lacking(kind)));
        let lacking: Option<Vec<_>> = named.map(Iterator::collect);
        if lacking.as_ref().is_some_and(Vec::is_empty) {
            return;
        }
        let is_in = |group: &str, resource: &str| resource.split_once('.').is_some_and(|(_, its)| its == group);
        let matters =
            |group: &str| lacking.as_ref().is_none_or(|all| all.iter().any(|resource| is_in(group, resource)));
        let silent = remains.catalog.silent_groups.iter().filter(|group| matters(group));
        let mut holes: Vec<_> = silent
            .map(|group| format!("the API group {group} is not answering; mend or delete its APIService"))
            .collect();
        match unserved_definitions(api, is_lacking).await {
            Ok(unserved) => holes.extend(unserved.iter().map(|name| {
                format!("cannot look at {name}: its CRD serves no version; set served: true on one, or delete the CRD")
            })),
            Err(error) => remains.could_not_list(&Kind::definition().resource, &error),
        }
        remains.may_clear_up |= !holes.is_empty();
        remains.unseen.extend(holes);
    }

    async fn scan(&self, api: &Api, kind: Kind, remains: &mut Remains) -> Result<(), Error> {
        let namespace = match &self.reach {
            Reach::Everything => "",
            Reach::Finalizers { namespace } => namespace,
        };
        let mut objects = Vec::new();
        let each = |page: Vec<Object>| {
            let unreadable = page.iter().filter(|object| object.is_unreadable);
            remains.unseen.extend(unreadable.map(|object| format!("cannot read {}", object.address(&kind.resource))));
            objects.extend(page.into_iter().filter(|object| self.reach.finds_marks_on(object)))
        };
        match api.list(&Query::new(&kind, namespace), &object_parser(Vec::new()), each).await {
            Err(error @ Error::Unreachable(_)) => return Err(error),
            Err(error) => remains.could_not_list(&kind.resource, &error),
            Ok(_) => {}
        }
        remains.marked.extend((!objects.is_empty()).then_some((kind, objects)));
        Ok(())
    }
}

impl Reach {
    fn finds_marks_on(&self, object: &Object) -> bool {
        let mut keys = Map::BOTH.into_iter().flat_map(|map| object.keys(map).ours());
        object.holders().next().is_some()
            || (*self == Self::Everything && keys.any(|(key, _)| key != names::OPT_IN_LABEL))
    }
}

/// Until it is ready, an API server's discovery and its 404s mean nothing.
pub async fn await_readiness(api: &Api) -> Result<(), Error> {
    let deadline = Instant::now() + LONGEST_START;
    loop {
        match api.check_ready().await {
            Err(Error::Refused { code: 500.., .. }) if Instant::now() < deadline => sleep(PAUSE / 4).await,
            outcome => return outcome,
        }
    }
}

/// Of the CRDs that discovery lacks, those that can have objects with our marks, or our policies.
async fn unserved_definitions(api: &Api, is_lacking: impl Fn(&str) -> bool) -> Result<Vec<Resource>, Error> {
    let all = Query::new(&Kind::definition(), "");
    let mut unserved = Vec::new();
    for Object { name, .. } in api.list_metadata(&all).await?.into_iter().filter(|crd| is_lacking(&crd.name)) {
        let Some(definition) = api.list_values(all.clone().named(&name)).await?.pop() else { continue };
        let is_established = items(&definition["status"]["conditions"])
            .any(|condition| condition["type"] == "Established" && condition["status"] == "True");
        if is_established && (definition["spec"]["scope"] == "Namespaced" || name == crd::kind().resource) {
            unserved.push(name);
        }
    }
    Ok(unserved)
}
