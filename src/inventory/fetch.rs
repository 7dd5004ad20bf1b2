//! The one loop that fetches what a question lacks.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde_json::{Value, value::RawValue};

use super::{
    Inventory,
    reader::{Extent, Page, fault_of_one_kind},
    scan::{Scan, scan},
    walk::{Keep, Next, cover, walk},
};
use crate::{
    cluster::Error,
    decision::view::Read,
    files,
    index::Scope,
    judge::{Authorship, Content, Needs, Snapshot, Unseen, Why, operators::Statement},
    object::{Address, Kind, Object, Resource, is_custom},
    policy::{ListCompiler, Selector, list_fields},
};

/// What is kept of an object's body, besides the fields that policies read.
#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Content,
    Authorship,
}

/// An object as it has just been read.
pub struct Fetched {
    pub object: Object,
    content: Option<Content>,
    authorship: Option<Authorship>,
    statement: Option<Statement>,
}

impl Inventory {
    /// Asks the question until it lacks nothing that can be read, and returns its last answer. Each round
    /// asks the reader for something new, so the loop ends.
    pub async fn ask<T>(&mut self, mut question: impl FnMut(&Snapshot, &mut Needs) -> T) -> Result<T, Error> {
        loop {
            let mut needs = Needs::default();
            let answer = question(&self.snapshot, &mut needs);
            let Needs { reads, contents, authorships } = self.snapshot.lacks(needs);
            // Bodies come last, when it is clear whose are needed.
            if !reads.is_empty() {
                self.fetch_objects(reads).await?;
            } else if contents.is_empty() && authorships.is_empty() {
                return Ok(answer);
            } else {
                self.fetch_bodies(contents, Part::Content).await?;
                self.fetch_bodies(authorships, Part::Authorship).await?;
            }
        }
    }

    /// The objects that the command line names. A cluster's refusal of those ends the command.
    pub async fn read_named(
        &mut self,
        kind: &Kind,
        scope: Scope,
        selector: Option<&Selector>,
    ) -> anyhow::Result<Vec<Object>> {
        let read = Read { resource: kind.resource.clone(), scope };
        self.ask(|_, needs| needs.reads.insert(read.clone())).await?;
        match self.snapshot.unseen(&read) {
            Some(Unseen::Objects(_, Why::Refused { message, .. })) => anyhow::bail!(message),
            Some(unseen) if self.broken.contains_key(&kind.resource) => anyhow::bail!(unseen.to_string()),
            _ => {}
        }
        let objects = self.snapshot.world.index.table(&kind.resource).into_iter().flat_map(|table| table.objects());
        let is_named = |it: &&Object| {
            read.scope.contains(&it.namespace, &it.name) && selector.is_none_or(|s| s.matches(&it.labels))
        };
        Ok(objects.filter(is_named).cloned().collect())
    }

    /// These objects, whole.
    pub async fn bodies_at(&self, addresses: &BTreeSet<Address>) -> Result<Scan<(Address, Value)>, Error> {
        let mut all = Scan::default();
        for kind in &self.snapshot.catalog.kinds {
            let wanted: BTreeSet<_> =
                addresses.iter().filter(|address| address.resource == kind.resource).cloned().collect();
            let scopes = wanted.iter().map(|address| Scope::object(&address.namespace, &address.name)).collect();
            let resource = kind.resource.clone();
            let keep = move |object: Object, body| Some((wanted.get(&object.address(&resource))?.clone(), body));
            all.add(scan(self.reader(), (kind, scopes, Extent::Whole), keep).await?);
        }
        Ok(all)
    }

    /// What a cluster has refused so far, or hides. A dump is not expected to hold all that a question consults.
    pub fn unseen_so_far(&self) -> Vec<Unseen> {
        if self.is_dump() {
            return Vec::new();
        }
        let unread = self.snapshot.unread.iter().map(|(read, why)| Unseen::Objects(read.clone(), why.clone()));
        self.unknown_profiles().into_iter().chain(unread).collect()
    }

    async fn fetch_objects(&mut self, reads: BTreeSet<Read>) -> Result<(), Error> {
        for (resource, scopes) in by_resource(reads.into_iter().map(|read| (read.resource, read.scope))) {
            let unread = match self.snapshot.catalog.get(&resource).cloned() {
                Some(kind) => {
                    let keep = self.keeper(&kind, None, |_| true);
                    let extent = self.extent_of(&kind, None);
                    let read = async |scope: &Scope, _: &[Scope]| self.list(&kind, scope, &keep, |_| extent).await;
                    cover(scopes, read).await?
                }
                None => self.account_for_lacking_kind(&resource, scopes),
            };
            let failure = |(scope, why)| (Read { resource: resource.clone(), scope }, why);
            self.snapshot.unread.extend(unread.into_iter().map(failure));
        }
        Ok(())
    }

    /// A kind that surely does not exist has no objects. Returns the scopes that stay unread.
    fn account_for_lacking_kind(&mut self, resource: &Resource, scopes: BTreeSet<Scope>) -> Vec<(Scope, Why)> {
        if let Some(why) = self.hidden.doubt_about(&self.snapshot.catalog, resource) {
            return scopes.into_iter().map(|scope| (scope, why.clone())).collect();
        }
        let kind = Kind { resource: resource.clone(), namespaced: true, ..Kind::default() };
        self.snapshot.world.index.open_table(&kind).coverage.add(Scope::All);
        Vec::new()
    }

    /// Reads one scope into the index. `extent_after` is first given no object, and then each page, and says how
    /// much of the next is to be read.
    pub(super) async fn list(
        &mut self,
        kind: &Kind,
        scope: &Scope,
        keep: &Keep<Fetched>,
        mut extent_after: impl FnMut(&[Fetched]) -> Extent,
    ) -> Result<Option<Why>, Error> {
        let Self { reader, snapshot, retention, broken, .. } = self;
        let first = extent_after(&[]);
        let each = |page: Vec<Fetched>| {
            let extent = extent_after(&page);
            page.into_iter().for_each(|fetched| fetched.store(kind, snapshot));
            Next::Page(extent)
        };
        let outcome = match broken.get(&kind.resource) {
            Some(why) => Ok(Page { gap: Some(why.clone()), ..Page::default() }),
            None => walk(&**reader, (kind, scope, first), keep, each).await,
        };
        let last = match outcome {
            // Any kind can own a Secret, and one that no copier needs must not end the command.
            Err(error) if is_custom(kind.group()) && !retention.contains_key(&kind.resource) => {
                let why = fault_of_one_kind(error)?;
                broken.insert(kind.resource.clone(), why.clone());
                Page { gap: Some(why), ..Page::default() }
            }
            outcome => outcome?,
        };
        let table = snapshot.world.index.open_table(kind);
        table.advance_to(&last.version);
        match &last.gap {
            None => table.coverage.add(scope.clone()),
            Some(why) => drop(
                snapshot.unread.insert(Read { resource: kind.resource.clone(), scope: scope.clone() }, why.clone()),
            ),
        }
        Ok(last.gap)
    }

    /// The index takes the metadata that comes with a body, so that both are of one moment.
    async fn fetch_bodies(&mut self, addresses: BTreeSet<Address>, part: Part) -> Result<(), Error> {
        let bodies = &mut self.snapshot.bodies;
        match part {
            Part::Content => bodies.contents.extend(addresses.iter().map(|address| (address.clone(), None))),
            Part::Authorship => bodies.authorships.extend(addresses.iter().map(|address| (address.clone(), None))),
        }
        let scope_of = |Address { resource, namespace, name }| (resource, Scope::Object { namespace, name });
        for (resource, scopes) in by_resource(addresses.into_iter().map(scope_of)) {
            let Some(kind) = self.snapshot.catalog.get(&resource).cloned() else { continue };
            let wanted = scopes.clone();
            let keep =
                self.keeper(&kind, Some(part), move |it| wanted.contains(&Scope::object(&it.namespace, &it.name)));
            let extent = self.extent_of(&kind, Some(part));
            let Self { reader, snapshot, .. } = self;
            let read = async |scope: &Scope, members: &[Scope]| {
                let mut lacking = members.len();
                let until_all_are_found = |page: Vec<Fetched>| {
                    lacking = lacking.saturating_sub(page.len());
                    page.into_iter().for_each(|fetched| fetched.store(&kind, snapshot));
                    if lacking == 0 { Next::Stop } else { Next::Page(extent) }
                };
                Ok(walk(&**reader, (&kind, scope, extent), &keep, until_all_are_found).await?.gap)
            };
            let unread = cover(scopes, read).await?;
            let failure = |(scope, why)| (Read { resource: resource.clone(), scope }, why);
            self.snapshot.unread.extend(unread.into_iter().map(failure));
        }
        Ok(())
    }

    pub(super) fn extent_of(&self, kind: &Kind, part: Option<Part>) -> Extent {
        let has_fields = self.retention.get(&kind.resource).is_some_and(|keep| !keep.extracts.is_empty());
        if has_fields || part.is_some() || is_custom(kind.group()) { Extent::Whole } else { Extent::Metadata }
    }

    /// Content is kept only of a page that was read whole.
    pub(super) fn keeper(
        &self,
        kind: &Kind,
        part: Option<Part>,
        is_wanted: impl Fn(&Object) -> bool + Send + Sync + 'static,
    ) -> Keep<Fetched> {
        let extracts = self.retention.get(&kind.resource).map(|keep| keep.extracts.clone()).unwrap_or_default();
        let lists = ListCompiler::new(list_fields(&self.snapshot.world.policies, &kind.resource));
        let is_from_file = self.is_dump();
        let is_custom = is_custom(kind.group());
        let described = self.snapshot.description_of(&kind.resource).cloned();
        let kind = kind.clone();
        Arc::new(move |mut object, json, extent| {
            if !is_wanted(&object) {
                return None;
            }
            let has_content = part == Some(Part::Content) && extent == Extent::Whole;
            let body = (has_content || is_custom || !extracts.is_empty())
                .then(|| serde_json::from_str::<&RawValue>(json).ok())
                .flatten();
            let content = body.filter(|_| has_content).map(|body| match is_from_file {
                true => Content::from_file(&kind, &object, body),
                false => Content::from_cluster(&object, body),
            });
            let statement = body.filter(|_| is_custom && !object.is_unreadable).map(|body| match is_from_file {
                true => Statement::from_file(&kind, &object, body, described.as_ref()),
                false => Statement::from_cluster(&kind, &object, body, described.as_ref()),
            });
            if let Some(body) = body.filter(|_| !object.is_unreadable && !extracts.is_empty()) {
                object = if is_from_file {
                    files::with_fields(object, body, &extracts)
                } else {
                    object.with_fields(body, &extracts)
                };
            }
            lists.compile_into(&mut object);
            let authorship = (part == Some(Part::Authorship)).then(|| serde_json::from_str(json).ok()).flatten();
            Some(Fetched { object, content, statement, authorship: authorship.as_ref().map(Authorship::of) })
        })
    }
}

impl Fetched {
    fn store(self, kind: &Kind, snapshot: &mut Snapshot) {
        let Self { object, content, authorship, statement } = self;
        snapshot.statements.extend(statement.map(|it| (object.address(&kind.resource), it)));
        snapshot.bodies.contents.extend(content.map(|it| (object.address(&kind.resource), Some(it))));
        snapshot.bodies.authorships.extend(authorship.map(|it| (object.address(&kind.resource), Some(it))));
        if let Some(table) = snapshot.world.index.table_mut(&kind.resource) {
            table.advance_past(&object);
            table.apply(object);
        }
    }
}

fn by_resource(scopes: impl Iterator<Item = (Resource, Scope)>) -> BTreeMap<Resource, BTreeSet<Scope>> {
    let mut by_resource = BTreeMap::<_, BTreeSet<_>>::new();
    scopes.for_each(|(resource, scope)| _ = by_resource.entry(resource).or_default().insert(scope));
    by_resource
}
