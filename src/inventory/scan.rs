//! Looking through objects for what the index does not keep. Each is reduced as it arrives.

use std::{collections::BTreeSet, sync::Arc};

use serde_json::Value;

use super::{
    reader::{Extent, Reader},
    walk::{Keep, Next, cover, walk},
};
use crate::{
    cluster::Error,
    decision::view::Read,
    index::Scope,
    judge::{Unseen, Why},
    object::{Kind, Object},
};

/// What was kept of the objects of one kind.
pub struct Scan<T> {
    pub kept: Vec<T>,
    /// Why some may be missing.
    pub unseen: Vec<Unseen>,
}

impl<T> Default for Scan<T> {
    fn default() -> Self {
        Self { kept: Vec::new(), unseen: Vec::new() }
    }
}

impl<T> Scan<T> {
    pub fn add(&mut self, more: Self) {
        self.kept.extend(more.kept);
        self.unseen.extend(more.unseen);
    }
}

/// `keep` may also meet objects outside the scopes.
pub async fn scan<T: Send + 'static>(
    reader: &dyn Reader,
    what: (&Kind, BTreeSet<Scope>, Extent),
    keep: impl Fn(Object, Value) -> Option<T> + Send + Sync + 'static,
) -> Result<Scan<T>, Error> {
    scan_json(reader, what, move |object, json| Ok(keep(object, serde_json::from_str(json)?))).await
}

/// For a `keep` that need not decode every object. One on which it fails is unseen.
pub async fn scan_json<T: Send + 'static>(
    reader: &dyn Reader,
    (kind, scopes, extent): (&Kind, BTreeSet<Scope>, Extent),
    keep: impl Fn(Object, &str) -> serde_json::Result<Option<T>> + Send + Sync + 'static,
) -> Result<Scan<T>, Error> {
    let keep: Keep<Result<T, Scope>> = Arc::new(move |object, json, _| {
        let place = Scope::object(&object.namespace, &object.name);
        if object.is_unreadable { Some(Err(place)) } else { keep(object, json).map_err(|_| place).transpose() }
    });
    let mut outcomes = Vec::new();
    let read = async |scope: &Scope, members: &[Scope]| {
        let earlier = outcomes.len();
        let each = |page| {
            outcomes.extend(page);
            Next::Page(extent)
        };
        let gap = walk(reader, (kind, scope, extent), &keep, each).await?.gap;
        // The narrower requests that follow bring these again.
        if gap.is_some() && !members.contains(scope) {
            outcomes.truncate(earlier);
        }
        Ok(gap)
    };
    let mut unread = cover(scopes, read).await?;
    let mut kept = Vec::new();
    for outcome in outcomes {
        match outcome {
            Ok(item) => kept.push(item),
            Err(object) => unread.push((object, Why::Undecodable)),
        }
    }
    let unseen = |(scope, why)| Unseen::Objects(Read { resource: kind.resource.clone(), scope }, why);
    Ok(Scan { kept, unseen: unread.into_iter().map(unseen).collect() })
}

/// The whole objects of one scope.
pub async fn bodies(reader: &dyn Reader, kind: &Kind, scope: Scope) -> Result<Scan<Value>, Error> {
    scan(reader, (kind, [scope].into(), Extent::Whole), |_, body| Some(body)).await
}
