//! From a reader's pages to whole scopes, and the one plan of which requests to make for many scopes.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use parking_lot::Mutex;

use super::reader::{Extent, Page, Reader, Request, Visit};
use crate::{
    cluster::Error,
    index::Scope,
    judge::Why,
    object::{Kind, Object},
};

/// More gets than this are replaced by one list, and more lists of namespaces than this by one of all.
const MOST_GETS: usize = 16;
pub const MOST_LISTS: usize = 4;

/// What is kept of an object, given its JSON and how much of it was asked for.
pub type Keep<T> = Arc<dyn Fn(Object, &str, Extent) -> Option<T> + Send + Sync>;

pub enum Next {
    Page(Extent),
    /// All that was wanted has been found.
    Stop,
}

/// Calls `each` with what was kept of every page. Returns the last page.
pub async fn walk<T: Send + 'static>(
    reader: &dyn Reader,
    (kind, scope, mut extent): (&Kind, &Scope, Extent),
    keep: &Keep<T>,
    mut each: impl FnMut(Vec<T>) -> Next,
) -> Result<Page, Error> {
    let kept = Arc::new(Mutex::new(Vec::new()));
    let mut next = String::new();
    loop {
        let keep = keep.clone();
        let sink = kept.clone();
        let visit: Visit = Arc::new(move |object, json| sink.lock().extend(keep(object, json, extent)));
        let page = reader.read(Request { kind, scope, extent, page: &next }, visit).await?;
        let items = std::mem::take(&mut *kept.lock());
        match each(items) {
            Next::Stop => return Ok(Page::default()),
            Next::Page(_) if page.next.is_empty() => return Ok(page),
            Next::Page(wanted) => extent = wanted,
        }
        next = page.next;
    }
}

/// Has `read` cover the wanted scopes of one kind in few requests. Where a wide one fails, narrower ones are
/// tried. Returns the scopes that stay unread.
pub async fn cover(
    mut wanted: BTreeSet<Scope>,
    mut read: impl AsyncFnMut(&Scope, &[Scope]) -> Result<Option<Why>, Error>,
) -> Result<Vec<(Scope, Why)>, Error> {
    let mut failed = BTreeMap::<Scope, Why>::new();
    let mut unread = Vec::new();
    while !wanted.is_empty() {
        for (request, members) in plan(std::mem::take(&mut wanted), |scope| failed.contains_key(scope)) {
            if let Some(why) = failed.get(&request) {
                unread.extend(members.into_iter().map(|member| (member, why.clone())));
            } else if let Some(why) = read(&request, &members).await? {
                failed.insert(request, why);
                wanted.extend(members);
            }
        }
    }
    Ok(unread)
}

/// Each request, with the wanted scopes that it is for. A tenant can point at any number of objects, so where
/// their list has failed, many of them are not asked for one by one.
fn plan(wanted: BTreeSet<Scope>, has_failed: impl Fn(&Scope) -> bool) -> Vec<(Scope, Vec<Scope>)> {
    let mut by_list = BTreeMap::<Scope, Vec<Scope>>::new();
    wanted.into_iter().for_each(|scope| by_list.entry(scope.list()).or_default().push(scope));
    let mut requests = Vec::new();
    for (list, members) in by_list {
        if members.len() > MOST_GETS || (members.contains(&list) && !has_failed(&list)) {
            requests.push((list, members));
        } else {
            requests.extend(members.into_iter().map(|member| (member.clone(), vec![member])));
        }
    }
    let lists = requests.iter().filter(|(request, _)| matches!(request, Scope::Namespace(_))).count();
    let lists_all = requests.iter().any(|(request, _)| *request == Scope::All);
    if (lists_all || lists > MOST_LISTS || requests.len() > MOST_GETS) && !has_failed(&Scope::All) {
        return vec![(Scope::All, requests.into_iter().flat_map(|(_, members)| members).collect())];
    }
    requests
}

#[cfg(test)]
mod tests {
    use super::*;

    fn requests(wanted: impl Iterator<Item = Scope>, failed: &[Scope]) -> Vec<Scope> {
        plan(wanted.collect(), |scope| failed.contains(scope)).into_iter().map(|(request, _)| request).collect()
    }

    fn objects(namespaces: usize, each: usize) -> impl Iterator<Item = Scope> {
        (0..namespaces * each).map(move |i| Scope::object(&format!("n{}", i / each), &format!("o{i}")))
    }

    #[test]
    fn a_few_objects_are_got_one_by_one() {
        assert_eq!(requests(objects(2, 2), &[]), Vec::from_iter(objects(2, 2)));
    }

    #[test]
    fn many_objects_of_one_namespace_are_listed_there() {
        assert_eq!(requests(objects(1, 17), &[]), [Scope::within("n0")]);
    }

    #[test]
    fn objects_in_many_namespaces_are_listed_in_all() {
        assert_eq!(requests(objects(17, 1), &[]), [Scope::All]);
        assert_eq!(requests(objects(5, 17), &[]), [Scope::All]);
    }

    #[test]
    fn after_a_refusal_of_all_namespaces_each_is_tried() {
        assert_eq!(requests(objects(5, 17), &[Scope::All]).len(), 5);
    }
}
