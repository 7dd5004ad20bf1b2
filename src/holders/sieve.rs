//! Which objects of a dump are kept for a search, so that it is never whole in memory.

use std::sync::Arc;

use parking_lot::Mutex;

use super::{
    body::{Origin, Outline, examine},
    values::Values,
};
use crate::{
    judge::Unseen,
    object::{group_of, is_custom},
    record::KEY_SECRET,
};

pub struct Sieve {
    values: Arc<Values>,
    keeps: Keeps,
    namespace: Option<String>,
    met: Mutex<Met>,
}

/// What some object of the dump has been.
#[derive(Default)]
struct Met {
    secret_with_data: bool,
    page: bool,
    in_the_namespace: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Keeps {
    Holders,
    /// Also what it takes to trace them: custom resources, namespaces and the key to the records.
    AlsoLineage,
}

impl Sieve {
    pub fn new(values: Arc<Values>, keeps: Keeps, namespace: Option<&str>) -> Self {
        Self { values, keeps, namespace: namespace.map(Into::into), met: Mutex::default() }
    }

    /// What is no object passes too, so that it gets its error.
    pub fn passes(&self, json: &str) -> bool {
        let Ok(examined) = examine(&self.values, json, "", Origin::File) else { return true };
        let Outline { api_version, kind, namespace, name, has_data, is_a_page } = &examined.outline;
        let mut met = self.met.lock();
        met.secret_with_data |= *has_data && examined.outline.is_a_secret();
        met.page |= is_a_page;
        met.in_the_namespace |= self.namespace.as_ref().is_some_and(|searched| searched == namespace);
        let is_lineage = is_custom(group_of(api_version))
            || ["Namespace", "CustomResourceDefinition"].contains(&kind.as_str())
            || name == KEY_SECRET;
        let may_hold = !examined.hits.is_empty() || examined.doubt.is_some();
        may_hold || name.is_empty() || (is_lineage && self.keeps == Keeps::AlsoLineage)
    }

    /// Why the dump shows less than it may seem to.
    pub fn unseen(&self) -> Vec<Unseen> {
        let met = self.met.lock();
        let lacks_data = (!met.secret_with_data).then_some("holds no Secret with its data");
        let is_a_page = met.page.then_some("holds one page of a longer list");
        let lacks_namespace =
            (self.namespace.is_some() && !met.in_the_namespace).then_some("holds no object in that namespace");
        lacks_data.into_iter().chain(is_a_page).chain(lacks_namespace).map(Unseen::Dump).collect()
    }
}
