//! What all the sources of a cluster target. A source is asked about a namespace only once someone wants to
//! know, since a thousand sources that each target a thousand namespaces are a million questions.

use std::{
    cell::OnceCell,
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use smol_str::SmolStr;

use super::{push::Push, rivals::note_targeting, shortlist::Namespaces};
use crate::{
    decision::view::{Answer, Gap, Lookup, Stored},
    index::{NAMESPACES, Scope},
    judge::{Cause, Finding, Snapshot, State, Unseen},
    object::{Address, Object},
    policy::Policy,
    record::Source,
};

/// With more sources of one name than this, each is asked once for all that it targets.
const FEW_SOURCES: usize = 8;

pub struct Targets<'a> {
    snapshot: &'a Snapshot,
    namespaces: Option<Namespaces<'a>>,
    /// By the copies' name, which is their source's, and their resource.
    by_name: BTreeMap<(&'a str, &'a str), Namesakes<'a>>,
}

#[derive(Default)]
struct Namesakes<'a> {
    /// In order of source.
    offers: Vec<Offer<'a>>,
    by_namespace: OnceCell<Reach>,
}

/// A source, and one way in which it has itself pushed.
struct Offer<'a> {
    push: Push<'a>,
    object: &'a Object,
    source: Source,
    /// Set if it is not known to want such copies.
    doubt: Option<Gap>,
}

#[derive(Default)]
struct Reach {
    /// The positions of the offers that target each namespace.
    offers: HashMap<SmolStr, Vec<usize>>,
    doubt: Option<Unseen>,
}

/// The sources that target one name in one namespace.
#[derive(Default)]
pub struct Targeting<'a> {
    pub sources: Vec<Source>,
    /// That of the first.
    policy: Option<&'a Policy>,
    /// Why there may be more.
    pub doubt: Option<Unseen>,
}

/// Where some sources should have copies.
#[derive(Default)]
pub struct Targeted {
    pub addresses: BTreeSet<Address>,
    /// Why there may be more.
    pub doubts: Vec<Unseen>,
}

impl<'a> Targets<'a> {
    /// The snapshot should hold all sources and namespaces that can be read.
    pub fn of(snapshot: &'a Snapshot) -> Self {
        let index = &snapshot.world.index;
        let mut by_name = BTreeMap::<_, Namesakes<'a>>::new();
        for push in index.tables().flat_map(|table| Push::all(snapshot.profiles(), &table.kind)) {
            let Some(table) = index.table(push.source_resource()) else { continue };
            let sources: Vec<_> = if push.locator.resource().is_some() {
                table.objects().collect()
            } else {
                table.all_offers().collect()
            };
            for object in sources {
                let doubt = match push.is_offered_by(Stored { kind: &table.kind, object }) {
                    Answer::No => continue,
                    Answer::Unknown(gap) => Some(gap),
                    Answer::Yes => None,
                };
                let offer = Offer { push, object, source: Source::of(&table.kind, object), doubt };
                by_name.entry((object.name.as_str(), push.kind.resource.as_str())).or_default().offers.push(offer);
            }
        }
        by_name.values_mut().for_each(|namesakes| namesakes.offers.sort_by_cached_key(|offer| offer.source.address()));
        Self { snapshot, namespaces: index.table(NAMESPACES).map(Namespaces::new), by_name }
    }

    /// The kinds whose objects can target anything.
    pub fn source_resources(snapshot: &Snapshot) -> BTreeSet<&str> {
        let pushes = snapshot.copy_kinds().into_iter().flat_map(|kind| Push::all(snapshot.profiles(), kind));
        pushes.map(Push::source_resource).collect()
    }

    /// Of all sources, in one namespace or with "" in all.
    pub fn in_namespace(&self, namespace: &str) -> Targeted {
        self.targeted_by(self.by_name.values().flat_map(|namesakes| &namesakes.offers), namespace)
    }

    pub fn of_source(&self, source: &Address) -> Targeted {
        let name = source.name.as_str();
        let namesakes = self.by_name.range((name, "")..).take_while(|((its, _), _)| *its == name);
        let own = namesakes.flat_map(|(_, Namesakes { offers, .. })| {
            let first = offers.partition_point(|offer| offer.source.address() < *source);
            offers[first..].iter().take_while(|offer| offer.source.address() == *source)
        });
        self.targeted_by(own, "")
    }

    fn targeted_by<'o>(&self, offers: impl Iterator<Item = &'o Offer<'o>>, namespace: &str) -> Targeted {
        let mut targeted = Targeted::default();
        let mut doubts = BTreeMap::new();
        for offer in offers {
            let doubt = self.visit_targets(offer, namespace, |namespace| {
                let resource = offer.push.kind.resource.clone();
                targeted.addresses.insert(Address {
                    resource,
                    namespace: namespace.clone(),
                    name: offer.source.name.clone(),
                });
            });
            doubts.extend(doubt.map(|doubt| (offer.source.address(), doubt)));
        }
        Targeted { doubts: doubts.into_values().collect(), ..targeted }
    }

    /// Calls `each` with the namespaces that it targets, of this one or with "" of all. Returns why there may be more.
    fn visit_targets(&self, offer: &Offer<'_>, within: &str, mut each: impl FnMut(&SmolStr)) -> Option<Unseen> {
        let view = self.snapshot.view();
        let (candidates, mut doubt) = match (within, &self.namespaces) {
            _ if offer.doubt.is_some() => (Vec::new(), offer.doubt.clone()),
            ("", Some(all)) => {
                let dialect = offer.push.policy.profile.dialect;
                (all.shortlist(dialect, offer.push.locator, offer.object), view.gap(NAMESPACES, Scope::All))
            }
            ("", None) => (Vec::new(), view.gap(NAMESPACES, Scope::All)),
            (name, _) => match view.namespace(name) {
                Lookup::Found(namespace) => (vec![namespace.object], None),
                Lookup::Absent => (Vec::new(), None),
                Lookup::Unknown(gap) => (Vec::new(), Some(gap)),
            },
        };
        // Nothing can be created in a namespace that is being deleted.
        for namespace in candidates.into_iter().filter(|namespace| !namespace.is_deleting()) {
            match offer.push.reaches(&self.snapshot.world, &offer.source, &namespace.name) {
                Answer::No => {}
                Answer::Unknown(gap) => doubt = doubt.or(Some(gap)),
                Answer::Yes => each(&namespace.name),
            }
        }
        doubt.map(|gap| Unseen::TargetsOf(offer.source.clone().into(), gap))
    }

    pub fn at(&self, Address { resource, namespace, name }: &Address) -> Targeting<'a> {
        let Some(Namesakes { offers, by_namespace }) = self.by_name.get(&(name.as_str(), resource.as_str())) else {
            return Targeting::default();
        };
        let here;
        let reach = if offers.len() > FEW_SOURCES {
            by_namespace.get_or_init(|| self.reach(offers, ""))
        } else {
            here = self.reach(offers, namespace);
            &here
        };
        let mut reaching: Vec<_> = reach.offers.get(namespace).into_iter().flatten().map(|&i| &offers[i]).collect();
        reaching.dedup_by(|a, b| std::ptr::eq(a.object, b.object));
        Targeting {
            sources: reaching.iter().map(|offer| offer.source.clone()).collect(),
            policy: reaching.first().map(|offer| offer.push.policy),
            doubt: reach.doubt.clone(),
        }
    }

    fn reach(&self, offers: &[Offer<'_>], within: &str) -> Reach {
        let mut reach = Reach::default();
        for (position, offer) in offers.iter().enumerate() {
            let add = |namespace: &SmolStr| reach.offers.entry(namespace.clone()).or_default().push(position);
            let doubt = self.visit_targets(offer, within, add);
            reach.doubt = reach.doubt.or(doubt);
        }
        reach
    }

    /// Adds the rivals to the findings for what is at this address. Returns the finding for a copy that should
    /// be there, and is not.
    pub fn judge(&self, address: &Address, present: &mut [Finding]) -> Option<Finding> {
        let Targeting { sources, policy, .. } = self.at(address);
        let (first, policy) = sources.first().zip(policy)?;
        note_targeting(present, &sources);
        // A record outlasts the markers, and does not make the object the copy that is wanted.
        let has_markers = |it: Stored<'_>| {
            self.snapshot.profiles().any(|policy| policy.profile.locators_for(it.object).next().is_some())
        };
        let has_only_a_record =
            || self.snapshot.get(address).is_some_and(|it| it.object.is_marked() && !has_markers(it));
        let may_be_the_copy = |finding: &Finding| match &finding.source {
            _ if finding.verdict.is(State::Detached) => false,
            _ if finding.verdict.is(State::Conflict) => true,
            _ if finding.verdict.is_unknown() && has_only_a_record() => false,
            Some(named) => named.cluster.is_empty() && named.address() == first.address(),
            None => finding.verdict.is_unknown(),
        };
        let only = (sources.len() == 1).then(|| first.clone());
        let cause = match self.snapshot.view().get(&address.resource, &address.namespace, &address.name) {
            _ if present.iter().any(may_be_the_copy) => return None,
            Lookup::Absent => Cause::NoCopy,
            Lookup::Found(_) => Cause::NameTaken,
            Lookup::Unknown(gap) => return Some(self.unread_target(gap, policy, sources)),
        };
        let sources: Arc<[Source]> = sources.into();
        let mut finding = Finding { source: only, ..Finding::by(policy, cause(sources.clone())) };
        if sources.len() > 1 {
            finding.verdict.add(Cause::SeveralTargeting(sources));
        }
        Some(finding)
    }

    fn unread_target(&self, gap: Gap, policy: &Policy, mut sources: Vec<Source>) -> Finding {
        let mut finding = Finding::by(policy, Cause::Gap(gap));
        self.snapshot.explain_gaps(&mut finding.verdict, &SmolStr::default());
        match sources.len() {
            1 => finding.source = sources.pop(),
            _ => finding.verdict.add(Cause::SeveralTargeting(sources.into())),
        }
        finding
    }
}
