//! A copy whose source is in another cluster. Its own cluster can only say where to look. With a snapshot of
//! that place, the source is found here, and compared like any other.

use smol_str::SmolStr;

use super::{
    Cause, Depth, Finding, Needs, Snapshot, State, Unseen, Why,
    comparison::{Comparison, Distance, Mirroring},
    inquiry::Inquiry,
    published::SourceKind,
    verdict::Verdict,
};
use crate::{
    decision::view::{Lookup, Read, Stored, View},
    index::Scope,
    record::{Evidence, Source},
};

/// One cluster in which to look for the source of one copy.
pub struct Search {
    pub cluster: SmolStr,
    pub kinds: Vec<SourceKind>,
    pub by: Identity,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Identity {
    /// The markers name this cluster, so whatever has the source's name there counts.
    Name,
    /// They name no cluster that we know, so only an object with their uid counts.
    Uid,
}

/// What was learned of the other cluster.
pub struct Outcome {
    source: Option<Source>,
    verdict: Verdict,
}

impl From<Cause> for Outcome {
    fn from(cause: Cause) -> Self {
        Self { source: None, verdict: cause.into() }
    }
}

impl Outcome {
    /// That the copy has no record, or has rivals in its own cluster, still holds. All else was said without a
    /// look at the other cluster.
    pub fn replace(self, finding: &mut Finding) {
        let conflicts = finding.verdict.causes().iter().filter(|cause| cause.state() == State::Conflict);
        finding.verdict = conflicts.cloned().fold(self.verdict, Verdict::and);
        if let Some(source) = self.source {
            finding.evidence.get_or_insert(Evidence::Inferred);
            finding.source = Some(source);
            finding.possible_sources.clear();
        }
    }
}

/// A snapshot of one of the two clusters, and where to note what it lacks.
pub type Side<'a> = (&'a Snapshot, &'a mut Needs);

impl Search {
    /// `None` if a search by uid found nothing.
    pub fn judge(
        &self,
        copy: Stored<'_>,
        finding: &Finding,
        depth: Depth,
        here: Side<'_>,
        there: Side<'_>,
    ) -> Option<Outcome> {
        let remote = finding.remote.as_ref()?;
        let profile = &remote.policy(here.0.profiles())?.profile;
        let view = there.0.view();
        let bodies = depth.bodies(there.0);
        let inquiry = Inquiry::new(here.0, copy, depth.bodies(here.0));
        let compared = |(source, mirroring): (Source, Mirroring)| {
            let comparison = Comparison {
                inquiry: &inquiry,
                profile,
                locator: profile.locators_for(copy.object).next(),
                mirroring: if profile.content.is_empty() { Mirroring::Rewritten } else { mirroring },
                source: &source,
                evidence: finding.evidence,
                distance: Distance::OtherCluster,
                there: (&view, &bodies),
            };
            Outcome { verdict: comparison.verdict(), source: Some(source) }
        };
        let mut outcome = self.locate(there.0, &view, &remote.stated).map(|it| it.map_or_else(Outcome::from, compared));
        outcome.iter_mut().for_each(|outcome| there.0.explain_gaps(&mut outcome.verdict, &self.cluster));
        here.1.add(inquiry.take_needs());
        there.1.add(Needs { reads: view.take_reads(), ..bodies.take_needs() });
        outcome
    }

    /// The one object that has the stated name among all the kinds that it may have, or where that would be.
    fn locate(&self, there: &Snapshot, view: &View<'_>, stated: &Source) -> Option<Result<(Source, Mirroring), Cause>> {
        let mut found = Vec::new();
        let mut absent = None;
        let mut gap = None;
        let mut unserved = None;
        for wanted in &self.kinds {
            let Some(kind) = wanted.find_in(&there.catalog) else {
                unserved = Some(Read { resource: wanted.to_string().into(), scope: Scope::All });
                continue;
            };
            let place = Source {
                version: stated.version.clone(),
                cluster: self.cluster.clone(),
                ..Source::new(kind, &stated.namespace, &stated.name, &stated.uid)
            };
            match view.get(&kind.resource, &stated.namespace, &stated.name) {
                Lookup::Found(Stored { object, .. }) if self.by == Identity::Uid && object.uid != stated.uid => {}
                Lookup::Found(Stored { object, .. }) => {
                    let uid = if stated.uid.is_empty() { object.uid.clone() } else { stated.uid.clone() };
                    found.push((Source { uid, namespace: object.namespace.clone(), ..place }, wanted.mirroring));
                }
                Lookup::Unknown(unknown) => gap = Some(unknown),
                Lookup::Absent => absent = absent.or(Some((place, wanted.mirroring))),
            }
        }
        Some(match (found.len(), gap, unserved) {
            (0, ..) if self.by == Identity::Uid => return None,
            (_, Some(gap), _) => Err(Cause::Gap(gap)),
            // In kcp no CRD shows whether a kind that discovery lacks still has objects.
            (0, _, Some(read)) => {
                Err(Cause::Unseen(Unseen::Objects(read, Why::NotServed).in_cluster(&self.cluster).into()))
            }
            (0, ..) => Ok(absent?),
            (1, ..) => Ok(found.pop()?),
            _ => Err(Cause::SeveralSources(found.into_iter().map(|(source, _)| source).collect())),
        })
    }
}
