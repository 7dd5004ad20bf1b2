//! Installing only adds: what a caller is told of a cluster without us, they are told of it with us.

use std::{collections::BTreeSet, rc::Rc};

use serde_json::Value;

use super::{
    answers::{Answer, Command},
    stage::{Server, Stage, Withheld},
    stages,
};
use crate::{
    judge::{Cause, Link, State},
    object::names,
    record::{Evidence, KEY_SECRET},
    testing::{
        clusters::{dump, unmarked},
        ours,
    },
};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Caller {
    Administrator,
    /// Reads every namespace but ours.
    Viewer,
    Tenant,
    DumpWithoutOurNamespace,
    DumpWithoutData,
}

impl Caller {
    const ALL: [Self; 5] =
        [Self::Administrator, Self::Viewer, Self::Tenant, Self::DumpWithoutOurNamespace, Self::DumpWithoutData];

    fn ask(self, command: Command, stage: &Stage, mut objects: Vec<Value>) -> Answer {
        match self {
            Self::DumpWithoutOurNamespace => objects.retain(|object| object["metadata"]["namespace"] != "home"),
            Self::DumpWithoutData => objects.iter_mut().for_each(|it| drop(it.as_object_mut().unwrap().remove("data"))),
            Self::Administrator | Self::Viewer | Self::Tenant => {}
        }
        let withheld = match self {
            Self::Administrator => Withheld::Nothing,
            Self::Viewer => Withheld::Outside(&["team", "platform", "other"]),
            Self::Tenant => Withheld::Outside(&["team"]),
            Self::DumpWithoutOurNamespace | Self::DumpWithoutData => return command.answer(stage, dump(&objects)),
        };
        command.answer(stage, Server::new(&Rc::new(dump(&objects)), withheld))
    }
}

/// The same objects, had we never been there.
fn without_us(stage: &Stage) -> Vec<Value> {
    let mut objects = unmarked(&stage.objects());
    objects.retain(|object| object["kind"] != "ProvenancePolicy" && object["metadata"]["name"] != KEY_SECRET);
    objects
}

/// `kubectl replace` drops the markers, and the webhook puts the record back.
fn replace_by_hand(copy: &mut Value) {
    let metadata = copy["metadata"].as_object_mut().unwrap();
    metadata.retain(|field, _| !["labels", "ownerReferences"].contains(&field.as_str()));
    metadata["annotations"].as_object_mut().unwrap().retain(|key, _| names::is_ours(key));
}

/// All that a link tells of the copy, each as a sentence. What it tells of our marks is left out.
fn facts(link: &Link) -> BTreeSet<String> {
    let mut facts = BTreeSet::from_iter(link.copier().map(|name| format!("is kept by {name}")));
    facts.extend(link.source().map(|source| format!("is from {source}")));
    facts.extend(link.source().into_iter().chain(link.possible_sources()).map(|it| format!("may be from {it}")));
    facts.extend(link.external.iter().map(ToString::to_string));
    facts.extend(link.grounds().iter().map(|ground| format!("has the ground {}", ground.code())));
    facts.extend(
        link.causes().iter().filter(|it| !it.state().is_unknown()).map(|it| format!("is {}", it.state().as_str())),
    );
    facts.extend(link.finding.iter().filter(|it| !it.verdict.is_unknown()).map(|_| "is judged".into()));
    facts
}

/// A record that opens knows more than the markers, and may put them right: it saw another source being copied,
/// or an earlier object of that name, or that the markers led to no source when they were written.
fn is_corrected(before: &Link, after: &Link) -> bool {
    let is_witnessed = after.finding.as_ref().is_some_and(|it| it.evidence == Some(Evidence::Witnessed));
    let knows_the_source = before.source().is_none_or(|guess| after.source().is_some_and(|it| it.uid != guess.uid));
    let doubts_the_markers =
        after.causes().iter().any(|cause| matches!(cause, Cause::MarkersChanged(_) | Cause::SourceNeverFound));
    before.copier() == after.copier() && ((is_witnessed && knows_the_source) || doubts_the_markers)
}

#[test]
fn all_that_a_caller_is_told_before_we_mark_a_copy_they_are_told_afterwards() {
    let mut told = BTreeSet::new();
    let mut losses = Vec::new();
    let marked = stages(3).filter(|(stage, _)| ours(&stage.copy, names::RECORD).is_some());
    for (mut stage, mut random) in marked {
        if random.u8(..6) == 0 {
            replace_by_hand(&mut stage.copy);
        }
        for caller in Caller::ALL {
            let command = random.choice([Command::Trace, Command::Audit, Command::AuditOfTeam, Command::Wait]).unwrap();
            let before = caller.ask(command, &stage, without_us(&stage));
            let after = caller.ask(command, &stage, stage.objects());
            for link in &before.links {
                let same_object =
                    Vec::from_iter(after.links.iter().filter(|it| it.object.address() == link.object.address()));
                let lost = &facts(link) - &same_object.iter().flat_map(|it| facts(it)).collect();
                let is_corrected = || same_object.iter().any(|it| is_corrected(link, it));
                if !(lost.is_empty() || (caller == Caller::Administrator && is_corrected())) {
                    losses.push(format!(
                        "{command:?} of {} as {caller:?}: {} {lost:?}\n  {:?} {}",
                        stage.name,
                        link.object,
                        link.finding,
                        Vec::from_iter(same_object.iter().flat_map(|it| it.causes()).map(ToString::to_string))
                            .join("; ")
                    ));
                }
                told.extend(link.copier().map(|_| format!("{caller:?} {}", link.is_unknown())));
                told.extend(link.is_in_any(&[State::Orphaned]).then(|| format!("{caller:?} orphaned")));
            }
        }
    }
    assert!(losses.is_empty(), "{}", losses.join("\n"));
    for case in ["Tenant true", "Tenant false", "Viewer false", "DumpWithoutData orphaned", "Administrator orphaned"] {
        assert!(told.contains(case), "the clusters are too tame: no {case}");
    }
}

#[test]
fn a_tenant_is_told_nothing_of_a_private_source_that_the_markers_do_not_show() {
    let mut checked = 0;
    let is_private =
        |stage: &Stage| ours(&stage.copy, names::RECORD).is_some() && ours(&stage.copy, names::AGENT).is_none();
    for (stage, _) in stages(2).filter(|(stage, _)| is_private(stage)) {
        let all_facts = |objects| {
            let answer = Caller::Tenant.ask(Command::Trace, &stage, objects);
            BTreeSet::from_iter(answer.links.iter().flat_map(facts))
        };
        assert_eq!(all_facts(stage.objects()), all_facts(without_us(&stage)), "{}", stage.name);
        checked += 1;
    }
    assert!(checked > 10);
}
