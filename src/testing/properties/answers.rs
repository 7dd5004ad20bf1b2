//! What the commands say of a stage.

use std::collections::BTreeSet;

use super::stage::{COPIER, Server, Stage, Withheld, address_of};
use crate::{
    actions::prune,
    index::Scope,
    inventory::{self, Audited, Clusters, Inventory, Reader},
    judge::{
        Link, State,
        audit::{Criteria, Outcome},
        rotation::holdups,
    },
    object::{Address, Kind},
    testing::clusters::{at_once, dump, unmarked},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Command {
    Audit,
    AuditOfTeam,
    Wait,
    Prune,
    Trace,
}

#[derive(Debug, Default)]
pub struct Answer {
    /// The audit passes, or the rotation is done.
    pub is_success: bool,
    /// The copies that need no attention, or that are to be deleted.
    pub approved: BTreeSet<Address>,
    pub links: Vec<Link>,
    pub says_it_is_incomplete: bool,
    /// Copies were then judged by their markers alone, as they were before they had records.
    pub lacks_the_key: bool,
}

impl Answer {
    fn has_an_unreadable_copy(&self) -> bool {
        self.links.iter().any(|link| link.is_in_any(&[State::Unreadable]))
    }

    pub fn passes_but_for_marks(&self) -> bool {
        let is_well = |link: &Link| !link.needs_attention() || link.states()[..] == [State::Unmarked];
        self.is_success
            || (!self.says_it_is_incomplete
                && self.links.iter().any(Link::needs_attention)
                && self.links.iter().all(is_well))
    }

    pub fn places(&self) -> Vec<Address> {
        self.links.iter().map(|link| link.object.address()).collect()
    }

    pub fn summary(&self) -> String {
        let link = |link: &Link| {
            format!("{} from {:?} is {:?} by {:?}", link.object, link.source(), link.states(), link.grounds())
        };
        format!("{} {:?} {:?}", self.is_success, self.approved, Vec::from_iter(self.links.iter().map(link)))
    }
}

impl Command {
    /// An error is no success, and says that the answer is incomplete.
    pub fn answer(self, stage: &Stage, reader: impl Reader + 'static) -> Answer {
        at_once(self.run(stage, Box::new(reader)))
            .unwrap_or(Answer { says_it_is_incomplete: true, ..Answer::default() })
    }

    /// What it says of the same cluster with no record in it.
    pub fn by_markers(self, stage: &Stage) -> Answer {
        self.answer(stage, Server::new(&dump(&unmarked(&stage.objects())).into(), Withheld::Nothing))
    }

    async fn run(self, stage: &Stage, reader: Box<dyn Reader>) -> anyhow::Result<Answer> {
        let mut clusters = Clusters::new(Inventory::open(reader, "home", None).await?, Vec::new(), None)?;
        let mut answer = Answer { lacks_the_key: clusters.home.keyless.is_some(), ..Answer::default() };
        let unseen = match (self, &stage.root) {
            (Self::Audit | Self::AuditOfTeam, _) => {
                let audited =
                    Audited { namespace: if self == Self::Audit { "" } else { "team" }, ..Default::default() };
                let audit = Criteria::default().judge(inventory::audit(&mut clusters, audited).await?);
                let troubled = BTreeSet::from_iter(
                    audit.links.iter().filter(|it| it.needs_attention()).map(|it| it.object.address()),
                );
                answer.approved =
                    &audit.links.iter().map(|link| link.object.address()).collect::<BTreeSet<_>>() - &troubled;
                answer.is_success = audit.outcome == Outcome::Passed;
                answer.links = audit.links;
                audit.unseen
            }
            (Self::Wait, None) => Vec::new(),
            (Self::Wait, Some((kind, root))) => {
                let kind = clusters.home.resolve(&kind.resource)?;
                let family = inventory::family(&mut clusters, &kind, root).await?;
                answer.is_success = holdups(&family).is_empty();
                answer.links = family.links().cloned().collect();
                [family.unseen, family.unseen_elsewhere].concat()
            }
            (Self::Prune, _) => {
                let states = vec![State::Orphaned, State::Untargeted];
                let options = prune::Options {
                    states,
                    include_unmarked: true,
                    copier_managers: vec![COPIER.into()],
                    ..Default::default()
                };
                let plan = prune::plan(clusters, &prune::Request { options, ..Default::default() }, None).await?;
                answer.approved = plan.deletions().map(|(address, _)| address.clone()).collect();
                answer.links = plan.entries.into_values().map(|entry| entry.link).collect();
                let says_it_is_incomplete = !plan.unseen.is_empty() || answer.has_an_unreadable_copy();
                return Ok(Answer { says_it_is_incomplete, ..answer });
            }
            (Self::Trace, _) => {
                let copy = address_of(&stage.copy);
                clusters.home.read_named(&Kind::secret(), Scope::object(&copy.namespace, &copy.name), None).await?;
                let chain = inventory::chain(&mut clusters, &[copy]).await?;
                answer.links = chain.links;
                chain.unseen
            }
        };
        // The commands print a note of a key that they lack.
        let is_sealed = answer.lacks_the_key
            && answer.links.iter().any(|link| link.finding.iter().any(|it| it.unmarked.is_empty()));
        answer.says_it_is_incomplete = !unseen.is_empty() || is_sealed || answer.has_an_unreadable_copy();
        Ok(answer)
    }
}
