//! One synced object and its copy, either of which may be lacking, and the related resources between them.

use std::sync::Arc;

use smol_str::SmolStr;

use super::{Shelf, Sighting, agreement::Compared};
use crate::{
    judge::{Cause, Finding, Link, Reference, SyncFault, verdict::Verdict},
    object::{Address, Kind},
    record::Evidence,
    syncagent::{CLEANUP, Mutations, Publication, Related, Side, WORKSPACE_PATH, state_secret_name},
};

pub enum End {
    Found(Arc<Sighting>),
    /// Where it would be, and why it is not there or was not seen.
    Lacking(Box<Reference>, Cause),
}

pub struct Pair {
    pub publication: Arc<Publication>,
    /// The kind on the service cluster.
    pub local: Kind,
    /// Its id in kcp.
    pub workspace: SmolStr,
    pub source: End,
    pub copy: End,
}

/// The related resources in the workspace, and on the service cluster.
pub type Shelves<'a> = [&'a Shelf; 2];

impl End {
    pub fn reference(&self) -> &Reference {
        match self {
            Self::Found(found) => &found.reference,
            Self::Lacking(reference, _) => reference,
        }
    }

    pub fn found(&self) -> Option<&Sighting> {
        if let Self::Found(found) = self { Some(found) } else { None }
    }

    /// Why this source has no copy.
    pub fn no_copy(source: &Sighting, place: Reference, is_selected: bool, publication: &Publication) -> Self {
        let fault = match source.object.has_finalizer(CLEANUP) {
            _ if !is_selected => SyncFault::LeftOutByFilter(publication.name.clone()),
            true => SyncFault::NotCreated,
            false => SyncFault::NotSeenByAgent,
        };
        Self::Lacking(place.into(), fault.into())
    }
}

impl Pair {
    fn end(&self, side: Side) -> &End {
        if side == Side::Kcp { &self.source } else { &self.copy }
    }

    /// What must be on the shelf of that side.
    pub fn related_addresses(&self, side: Side) -> impl Iterator<Item = &Address> {
        self.end(side).found().into_iter().flat_map(Sighting::related_addresses)
    }

    pub fn state_secret(&self) -> Option<String> {
        self.copy.found().and(self.source.found()).map(|source| state_secret_name(&self.workspace, &source.reference))
    }

    /// That of the copy comes first.
    pub fn links(&self, shelves: Shelves<'_>) -> Vec<Link> {
        let mut links = Vec::from_iter(self.link_of_copy(shelves));
        let is_behind =
            links.iter().flat_map(Link::causes).any(|it| matches!(it.sync_fault(), Some(SyncFault::FieldsDiffer(_))));
        for (position, related) in self.publication.related.iter().enumerate() {
            let places = |side| self.end(side).found().and_then(|it| it.related.get(position)?.as_deref().ok());
            let origins = places(related.origin).unwrap_or_default();
            let destinations = places(related.origin.other()).unwrap_or_default();
            for index in 0..origins.len().max(destinations.len()) {
                let [origin, destination] = [origins, destinations].map(|all| all.get(index).and_then(Option::as_ref));
                links.extend(origin.and_then(|origin| self.absence_of(related, origin, shelves)));
                let link = match destination {
                    Some(destination) => self.link_of_related(related, origin, destination, shelves),
                    None => origin.and_then(|origin| self.link_to_unseen_workspace(related, origin, shelves)),
                };
                links.extend(link.map(|link| if is_behind { as_possible(link) } else { link }));
            }
        }
        let path = self.copy.found().and_then(|copy| copy.object.annotations.get(WORKSPACE_PATH));
        for finding in links.iter_mut().filter_map(|link| link.finding.as_mut()) {
            let is_from_kcp = finding.source.as_ref().is_some_and(|it| it.cluster == self.source.reference().cluster);
            finding.workspace_path = path.filter(|_| is_from_kcp).cloned();
        }
        links
    }

    fn link_of_copy(&self, shelves: Shelves<'_>) -> Option<Link> {
        let source = Some(self.source.reference().clone());
        Some(match (&self.source, &self.copy) {
            (End::Found(found), End::Lacking(..)) if found.object.is_deleting() => return None,
            (_, End::Lacking(place, cause)) => missing(Reference::clone(place), source, cause.clone()),
            (End::Lacking(_, cause), End::Found(copy)) => present(copy, source, cause.clone().into()),
            (End::Found(found), End::Found(copy)) => {
                let compared = self.compared(found, copy, &self.publication.mutations, shelves);
                let status = compared.status(&self.publication.status_mutations).filter(|_| self.local.has_status);
                let verdict = match compared.deletion() {
                    Some(fault) => Cause::from(fault).into(),
                    None => status.into_iter().map(Cause::from).fold(compared.content(), Verdict::and),
                };
                present(copy, source, verdict)
            }
        })
    }

    /// The agent is content if a related resource does not exist. A consumer who has named it is not.
    fn absence_of(&self, related: &Related, origin: &Address, shelves: Shelves<'_>) -> Option<Link> {
        let user = self.source.found().filter(|it| !it.object.is_deleting() && it.asked_for.contains(&origin.name))?;
        let shelf = shelves[Side::Kcp as usize];
        (related.origin == Side::Kcp && matches!(shelf.get(origin), Ok(None)))
            .then(|| missing(shelf.reference(origin), Some(user.reference.clone()), SyncFault::RelatedAbsent.into()))
    }

    fn link_of_related(
        &self,
        related: &Related,
        origin: Option<&Address>,
        destination: &Address,
        shelves: Shelves<'_>,
    ) -> Option<Link> {
        let there = shelves[related.origin as usize];
        let here = shelves[related.origin.other() as usize];
        let Some(origin) = origin else { return self.link_without_user(related, here.get(destination).ok()??) };
        let source = there.get(origin);
        let reference = source.ok().flatten().map_or_else(|| there.reference(origin), |it| it.reference.clone());
        let is_leaving = |it: &Sighting| it.object.is_deleting();
        let is_due = |source| {
            !is_leaving(source) && ![&self.source, &self.copy].iter().any(|end| end.found().is_some_and(is_leaving))
        };
        Some(match (source, here.get(destination)) {
            (Ok(None), Ok(None) | Err(_)) => return None,
            (Ok(Some(source)), Ok(None)) if !is_due(source) => return None,
            (Ok(Some(_)), Ok(None)) => {
                missing(here.reference(destination), Some(reference), SyncFault::RelatedNotCopied.into())
            }
            (Err(doubt), Ok(None) | Err(_)) | (Ok(Some(_)), Err(doubt)) => {
                missing(here.reference(destination), Some(reference), doubt.clone())
            }
            (Err(doubt), Ok(Some(copy))) => present(copy, Some(reference), doubt.clone().into()),
            (Ok(None), Ok(Some(copy))) => {
                present(copy, Some(reference.clone()), Cause::SourceGone(Some(reference.into())).into())
            }
            (Ok(Some(source)), Ok(Some(copy))) => {
                let compared = self.compared(source, copy, &related.mutations, shelves);
                present(
                    copy,
                    Some(reference),
                    compared.deletion().map_or_else(|| compared.content(), |it| Cause::from(it).into()),
                )
            }
        })
    }

    /// Only the synced object could say what the copy in its workspace is called, so it stands in for that.
    fn link_to_unseen_workspace(&self, related: &Related, origin: &Address, shelves: Shelves<'_>) -> Option<Link> {
        let End::Lacking(user, cause) = &self.source else { return None };
        let source = shelves[Side::Service as usize].get(origin).ok()??;
        (related.origin == Side::Service && cause.state().is_unknown())
            .then(|| missing(Reference::clone(user), Some(source.reference.clone()), cause.clone()))
    }

    /// Only the synced object could say what this was copied from.
    fn link_without_user(&self, related: &Related, copy: &Sighting) -> Option<Link> {
        let cause = match &self.source {
            End::Lacking(user, Cause::SourceGone(_)) => SyncFault::UserGone(Reference::clone(user)).into(),
            End::Lacking(_, cause) => cause.clone(),
            End::Found(_) => return None,
        };
        (related.origin == Side::Kcp).then(|| present(copy, None, cause.into()))
    }

    fn compared<'a>(
        &self,
        source: &'a Sighting,
        copy: &'a Sighting,
        mutations: &'a Mutations,
        shelves: Shelves<'a>,
    ) -> Compared<'a> {
        let service = shelves[Side::Service as usize];
        let Reference { kind, namespace, name, .. } = &source.reference;
        let states = self.state_secret().and_then(|secret| service.states.get(secret.as_str()));
        let last_synced = match (states, &service.states_doubt) {
            (None, Some(doubt)) => Err(doubt),
            _ => Ok(states.and_then(|states| states.get(&[kind, namespace, name].map(Clone::clone)))),
        };
        Compared { source, copy, mutations, last_synced }
    }
}

fn present(copy: &Sighting, source: Option<Reference>, verdict: Verdict) -> Link {
    let finding = Finding { evidence: source.as_ref().map(|_| Evidence::Inferred), source, ..Finding::new(verdict) };
    Link { object: copy.reference.clone(), finding: Some(finding), ..Link::default() }
}

fn missing(object: Reference, source: Option<Reference>, cause: Cause) -> Link {
    Link { object, is_missing: true, finding: Some(Finding { source, ..Finding::new(cause) }), ..Link::default() }
}

/// While the copy's spec is behind, the two ends may name different related resources.
fn as_possible(mut link: Link) -> Link {
    if let Some(finding) = link.finding.as_mut().filter(|_| !link.is_missing) {
        let is_left_behind = finding.verdict.is_left_behind();
        finding.withdraw_for(if is_left_behind {
            Cause::from(SyncFault::UserBehind).into()
        } else {
            finding.verdict.clone()
        });
    }
    link
}
