//! Reading from a `kubectl get -o yaml` dump, and how much of the cluster that can be taken to show.

use std::collections::{BTreeMap, BTreeSet};

use smol_str::SmolStr;

use super::reader::{Discovery, Origin, Page, Pending, Reader, Request, Visit};
use crate::{
    files::{Document, Error, Files},
    index::{Coverage, NAMESPACES, Scope},
    judge::Why,
    object::{Catalog, Envelope, Object, Resource},
};

const PAGE_SIZE: usize = 500;

pub struct Dump {
    documents: Vec<Document>,
    catalog: Catalog,
    shelves: BTreeMap<Resource, Shelf>,
}

/// The objects of one kind.
#[derive(Default)]
struct Shelf {
    /// In order of namespace and name, and each once.
    entries: Vec<Entry>,
    /// What the dump holds completely, besides each object that it has.
    coverage: Coverage,
    newest_version: u64,
    has_a_page: bool,
}

struct Entry {
    namespace: SmolStr,
    name: SmolStr,
    document: usize,
}

/// The items of one List, or the objects that stand alone in one file.
#[derive(Default)]
struct Batch {
    is_list: bool,
    objects: usize,
    places: BTreeSet<(Resource, SmolStr)>,
}

impl Dump {
    /// An object that names no namespace is in `default_namespace`, as it is to kubectl.
    pub fn new(documents: Vec<Document>, default_namespace: &str) -> Result<Self, Error> {
        let files = Files::new(&documents, default_namespace)?;
        let mut shelves = BTreeMap::<Resource, Shelf>::new();
        let mut batches = BTreeMap::<_, Batch>::new();
        for (position, (kind, object, document)) in files.objects().enumerate() {
            let shelf = shelves.entry(kind.resource.clone()).or_default();
            shelf.newest_version = shelf.newest_version.max(object.resource_version.parse().unwrap_or(0));
            shelf.has_a_page |= document.is_paged;
            if !document.is_paged {
                let batch = batches.entry(document.batch()).or_default();
                batch.is_list = document.batch().1.is_some();
                batch.objects += 1;
                batch.places.insert((kind.resource.clone(), object.namespace.clone()));
            }
            shelf.entries.push(Entry { namespace: object.namespace, name: object.name, document: position });
        }
        shelves.values_mut().for_each(Shelf::put_in_order);
        for batch in batches.into_values() {
            for (resource, scope) in batch.listed_scopes(shelves.get(NAMESPACES)) {
                shelves.entry(resource).or_default().coverage.add(scope);
            }
        }
        Ok(Self { catalog: files.catalog, shelves, documents })
    }

    fn read_page(&self, Request { kind, scope, page, .. }: Request<'_>, visit: &Visit) -> Page {
        let Some(shelf) = self.shelves.get(&kind.resource) else {
            return Page { gap: Some(Why::NotInDump), ..Page::default() };
        };
        let candidates = shelf.candidates(scope);
        let start = page.parse().unwrap_or(0);
        let on_page = candidates.iter().skip(start).take(PAGE_SIZE);
        for Entry { namespace, document, .. } in on_page.filter(|entry| scope.contains(&entry.namespace, &entry.name)) {
            let document = &self.documents[*document];
            let object = document.decode::<Envelope>().map(|envelope| envelope.metadata).unwrap_or_default();
            visit(Object { namespace: namespace.clone(), ..object }, document.json().get());
        }
        if start + PAGE_SIZE < candidates.len() {
            return Page { next: (start + PAGE_SIZE).to_string(), ..Page::default() };
        }
        let is_whole =
            shelf.coverage.includes(scope) || (matches!(scope, Scope::Object { .. }) && !candidates.is_empty());
        let why = if shelf.has_a_page { Why::OnePage } else { Why::NotInDump };
        Page { version: shelf.newest_version.to_string(), next: String::new(), gap: (!is_whole).then_some(why) }
    }
}

impl Reader for Dump {
    fn origin(&self) -> Origin<'_> {
        if self.documents.is_empty() { Origin::EmptyDump } else { Origin::Dump }
    }

    fn discover(&self) -> Pending<'_, Discovery> {
        Box::pin(async { Ok(Discovery { catalog: self.catalog.clone(), is_ready: true }) })
    }

    fn read<'a>(&'a self, request: Request<'a>, visit: Visit) -> Pending<'a, Page> {
        Box::pin(async move { Ok(self.read_page(request, &visit)) })
    }
}

impl Shelf {
    /// Of an object that is there twice, the last counts.
    fn put_in_order(&mut self) {
        self.entries.sort_unstable_by(|a, b| (a.place(), b.document).cmp(&(b.place(), a.document)));
        self.entries.dedup_by(|a, b| a.place() == b.place());
        self.entries.shrink_to_fit();
    }

    /// They include all that are in the scope.
    fn candidates(&self, scope: &Scope) -> &[Entry] {
        let order = |entry: &Entry| match scope {
            Scope::All | Scope::Name(_) => std::cmp::Ordering::Equal,
            Scope::Namespace(namespace) => entry.namespace.cmp(namespace),
            Scope::Object { namespace, name } => entry.place().cmp(&(namespace, name)),
        };
        let start = self.entries.partition_point(|entry| order(entry).is_lt());
        &self.entries[start..self.entries.partition_point(|entry| order(entry).is_le())]
    }
}

impl Entry {
    fn place(&self) -> (&SmolStr, &SmolStr) {
        (&self.namespace, &self.name)
    }
}

impl Batch {
    /// A dump does not say what was asked for. But kubectl lists one namespace or all, so a batch of one stands
    /// for that, for each kind in it. One that spans several may have been put together, or filtered. It stands
    /// for all only if the Namespace of each of its objects is there too.
    fn listed_scopes(&self, namespaces: Option<&Shelf>) -> Vec<(Resource, Scope)> {
        let spanned =
            BTreeSet::from_iter(self.places.iter().map(|(_, namespace)| namespace).filter(|it| !it.is_empty()));
        let is_there =
            |name: &&SmolStr| namespaces.is_some_and(|all| !all.candidates(&Scope::object("", name)).is_empty());
        let scope_of = |namespace: &SmolStr| if spanned.len() > 1 { Scope::All } else { Scope::within(namespace) };
        if (self.objects == 1 && !self.is_list) || (spanned.len() > 1 && !spanned.iter().all(is_there)) {
            return Vec::new();
        }
        self.places.iter().map(|(resource, namespace)| (resource.clone(), scope_of(namespace))).collect()
    }
}
