//! The resources that name one object, and which of them a finding is about. A tenant can write any number of
//! them, so nothing here tries each against each.

use std::{collections::HashMap, sync::Arc};

use super::{
    index::{Described, Operators},
    statement::Terms,
};
use crate::{
    decision::view::Stored,
    judge::{Cause, Finding},
    object::{Address, Object},
    policy::profile::{Locator, Method},
    record::Source,
};

#[derive(Clone, Copy)]
pub(super) struct Naming<'o, 'a> {
    pub by: &'o Described<'a>,
    pub terms: &'o Terms,
    /// Its operator writes only its own keys.
    pub is_shared: bool,
    /// The object should exist now.
    pub is_due: bool,
    pub is_owner: bool,
}

#[derive(Default)]
pub(super) struct Namings<'o, 'a> {
    /// Those that are due come first.
    pub all: Vec<Naming<'o, 'a>>,
    positions: HashMap<Address, usize>,
    owners: Vec<usize>,
}

impl<'a> Operators<'a> {
    /// `object` is the one at that address, if there is one.
    pub(super) fn namings(&self, target: &Address, object: Option<&Object>) -> Namings<'_, 'a> {
        let mut all = Vec::new();
        for (by, terms) in self.resources_that_name(target) {
            let uid = &by.statement.object.uid;
            all.push(Naming {
                by,
                terms,
                is_shared: terms.is_shared || object.is_some_and(|object| is_invited(terms, object)),
                is_due: self.is_due(by, terms),
                is_owner: object.is_some_and(|it| it.owners.iter().any(|owner| owner.uid == *uid && !uid.is_empty())),
            });
        }
        all.sort_by_key(|naming| !naming.is_due);
        let numbered = || all.iter().enumerate();
        let positions = numbered().map(|(i, naming)| (naming.by.statement.object.address(), i)).collect();
        let owners = numbered().filter(|(_, naming)| naming.is_owner).map(|(i, _)| i).collect();
        Namings { all, positions, owners }
    }
}

fn is_invited(terms: &Terms, object: &Object) -> bool {
    terms.invited_by.as_ref().is_some_and(|key| object.annotations.get(key).is_some())
}

impl<'o, 'a> Namings<'o, 'a> {
    /// The positions of those whose work the finding is about. An import owns a copy whose source is another object.
    pub fn positions_behind(&self, finding: &Finding) -> Vec<usize> {
        if self.all.is_empty() {
            return Vec::new();
        }
        let sources = finding.source.iter().chain(&finding.possible_sources).filter(|it| it.cluster.is_empty());
        let named = sources.filter_map(|source| self.positions.get(&source.address()));
        let is_its_tool = |i: &&usize| finding.copier == self.all[**i].by.policy.profile.name;
        let owners = self.owners.iter().filter(is_its_tool).filter(|_| !is_undisclosed(finding));
        named.chain(owners).copied().collect()
    }

    pub fn behind(&self, finding: &Finding) -> Option<Naming<'o, 'a>> {
        self.positions_behind(finding).into_iter().min().map(|i| self.all[i])
    }

    /// `None` unless several each claim the whole object.
    pub fn rivals(&self) -> Option<Arc<[Source]>> {
        let rivals = self.all.iter().filter(|naming| naming.is_due && !naming.is_shared);
        Some(Arc::from_iter(rivals.map(|it| it.by.statement.object.clone()))).filter(|it: &Arc<[Source]>| it.len() > 1)
    }
}

pub(super) fn is_undisclosed(finding: &Finding) -> bool {
    finding.source.is_none() && finding.verdict.causes().contains(&Cause::SourceUndisclosed)
}

impl Naming<'_, '_> {
    /// Whether the object shows that this resource's operator writes it.
    pub fn is_confirmed_by(&self, copy: Stored<'_>) -> bool {
        let goes_by_markers = |locator: &Locator| !matches!(locator.method, Method::Owner(_) | Method::Import { .. });
        self.terms.is_markerless
            || self.is_owner
            || is_invited(self.terms, copy.object)
            || self.by.policy.profile.locators_for(copy.object).any(goes_by_markers)
    }
}
