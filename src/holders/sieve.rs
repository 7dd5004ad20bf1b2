//! Which objects of a dump are kept for a search, so that it is never whole in memory.

use std::{
    cell::{Cell, RefCell},
    sync::Arc,
};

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
    /// The one that is searched, until an object in it has been met.
    unmet_namespace: RefCell<Option<String>>,
    has_met_secret_data: Cell<bool>,
    has_met_a_page: Cell<bool>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Keeps {
    Holders,
    /// Also what it takes to trace them: custom resources, namespaces and the key to the records.
    AlsoLineage,
}

impl Sieve {
    pub fn new(values: Arc<Values>, keeps: Keeps, namespace: Option<&str>) -> Self {
        let unmet_namespace = RefCell::new(namespace.map(Into::into));
        Self { values, keeps, unmet_namespace, has_met_secret_data: Cell::new(false), has_met_a_page: Cell::new(false) }
    }

    /// What is no object passes too, so that it gets its error.
    pub fn passes(&self, json: &str) -> bool {
        let Ok(examined) = examine(&self.values, json, "", Origin::File) else { return true };
        let Outline { api_version, kind, namespace, name, has_data, is_a_page } = &examined.outline;
        self.has_met_secret_data.update(|met| met || (*has_data && examined.outline.is_a_secret()));
        self.unmet_namespace.borrow_mut().take_if(|wanted| wanted == namespace);
        self.has_met_a_page.update(|met| met || *is_a_page);
        let is_lineage = is_custom(group_of(api_version))
            || ["Namespace", "CustomResourceDefinition"].contains(&kind.as_str())
            || name == KEY_SECRET;
        let may_hold = !examined.hits.is_empty() || examined.doubt.is_some();
        may_hold || name.is_empty() || (is_lineage && self.keeps == Keeps::AlsoLineage)
    }

    /// Why the dump shows less than it may seem to.
    pub fn unseen(&self) -> Vec<Unseen> {
        let lacks_data = (!self.has_met_secret_data.get()).then_some("holds no Secret with its data");
        let is_a_page = self.has_met_a_page.get().then_some("holds one page of a longer list");
        let lacks_namespace = self.unmet_namespace.borrow().as_ref().map(|_| "holds no object in that namespace");
        lacks_data.into_iter().chain(is_a_page).chain(lacks_namespace).map(Unseen::Dump).collect()
    }
}
