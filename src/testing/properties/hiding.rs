//! One part of a cluster is hidden from the reader, or forged by the tenant who has the copy.

use std::collections::BTreeSet;

use fastrand::Rng;
use serde_json::{Value, json};

use super::{
    answers::{Answer, Command},
    stage::{Server, Stage, Withheld, address_of, kind_of},
    stages,
};
use crate::{
    judge::{Ground, Link, State},
    object::names,
    testing::{clusters::dump, *},
};

const PARTS_EACH: usize = 8;
const FIELDS: [&str; 6] = [
    "/metadata/resourceVersion",
    "/metadata/uid",
    "/metadata/creationTimestamp",
    "/metadata/managedFields",
    "/data",
    "/spec",
];

#[derive(Clone, Debug)]
enum Part {
    Withheld(Withheld),
    /// A dump lacks this field of the object with this position.
    Field(usize, &'static str),
    /// A dump has a placeholder for the data of the object with this position.
    Redacted(usize),
    /// The tenant takes this key off the copy.
    Removed(&'static str, String),
    /// The tenant types these annotations on the copy.
    Typed(Value),
}

impl Part {
    fn all_of(stage: &Stage) -> Vec<Vec<Self>> {
        let objects = stage.objects();
        let resources = BTreeSet::from_iter(objects.iter().map(|object| kind_of(object).resource.to_string()));
        let rights = resources.iter().flat_map(|it| {
            [&[][..], &["team"], &["team", "platform", "home"]].map(|ns| Withheld::Right(it.clone(), ns))
        });
        let kinds = resources.iter().cloned().map(Withheld::KindInDiscovery).chain([Withheld::CustomKinds]);
        let undecodable = objects.iter().map(|object| Withheld::Object(address_of(object)));
        let has = |field: &'static str| {
            (0..objects.len())
                .filter(|i| objects[*i].pointer(field).is_some() && objects[*i]["kind"] != "ProvenancePolicy")
                .collect::<Vec<_>>()
        };
        let fields = FIELDS.into_iter().flat_map(|field| has(field).into_iter().map(move |i| Self::Field(i, field)));
        let keys = |map: &'static str| {
            stage.copy["metadata"][map]
                .as_object()
                .into_iter()
                .flatten()
                .map(move |(key, _)| Self::Removed(map, key.clone()))
        };
        vec![
            rights.map(Self::Withheld).collect(),
            kinds.map(Self::Withheld).collect(),
            undecodable.map(Self::Withheld).collect(),
            fields.chain(has("/data").into_iter().map(Self::Redacted)).collect(),
            keys("labels").chain(keys("annotations")).collect(),
            forgeries(stage).into_iter().map(Self::Typed).collect(),
        ]
    }

    fn is_of_a_dump(&self) -> bool {
        matches!(self, Self::Field(..) | Self::Redacted(_))
    }

    fn destroys_the_record_of(&self, stage: &Stage) -> bool {
        let touches_it = match self {
            Self::Removed(_, key) => key == names::RECORD,
            Self::Typed(annotations) => annotations[names::RECORD].is_string(),
            Self::Withheld(_) | Self::Field(..) | Self::Redacted(_) => false,
        };
        touches_it && ours(&stage.copy, names::RECORD).is_some()
    }

    fn answer(&self, command: Command, stage: &Stage) -> Answer {
        let mut objects = stage.objects();
        let copy = objects.last_mut().unwrap();
        match self {
            Self::Withheld(withheld) => return command.answer(stage, Server::new(&stage.dump(), withheld.clone())),
            Self::Field(i, field) => drop(objects[*i].pointer_mut(field).unwrap().take()),
            Self::Redacted(i) => {
                objects[*i]["data"].as_object_mut().unwrap().values_mut().for_each(|it| *it = "REDACTED".into())
            }
            Self::Removed(map, key) => *copy = merged(copy, json!({"metadata": {*map: {key: null}}})),
            Self::Typed(annotations) => *copy = annotated(copy, annotations.clone()),
        }
        match self.is_of_a_dump() {
            true => command.answer(stage, dump(&objects)),
            false => command.answer(stage, Server::new(&dump(&objects).into(), Withheld::Nothing)),
        }
    }
}

/// Our own keys, with a record that no key opens, and the marker of a version that is up to date.
fn forgeries(stage: &Stage) -> Vec<Value> {
    let ours = json!({names::RECORD: "v9.typed", names::AGENT: "copier", names::EVIDENCE: "witnessed"});
    let naming = |source: &Value| {
        let Value::Object(metadata) = &source["metadata"] else { return ours.clone() };
        let keys = json!({names::SOURCE_KIND: source["kind"], names::SOURCE_NAMESPACE: metadata.get("namespace"), names::SOURCE_NAME: metadata["name"]});
        merged(&ours, keys)
    };
    let secrets = stage.others.iter().filter(|object| object["kind"] == "Secret");
    let has_version = !stage.copy["metadata"]["annotations"][FROM_VERSION].is_null();
    let versions = secrets
        .clone()
        .filter(|_| has_version)
        .map(|source| json!({FROM_VERSION: source["metadata"]["resourceVersion"]}));
    [ours.clone()].into_iter().chain(secrets.map(naming)).chain(versions).collect()
}

/// The two ways in which a copy may rightly fare better. Neither hides an old value.
fn is_excused(part: &Part, whole: &Answer, partial: &Answer, copy: &Link) -> bool {
    let before = whole.links.iter().find(|link| link.object.address() == copy.object.address());
    let was_only =
        |states: &[State]| before.is_some_and(|link| link.states().iter().all(|state| states.contains(state)));
    let has_sources_content = copy.grounds().contains(&Ground::ContentAgrees);
    match part {
        // A rival that cannot be read is not known to be one, and the answer says what it could not read.
        Part::Withheld(_) | Part::Field(..) => {
            was_only(&[State::Conflict, State::Unmarked]) && partial.says_it_is_incomplete
        }
        // What the tenant has typed is true: the content is that of the source.
        Part::Removed(..) | Part::Typed(_) => has_sources_content,
        Part::Redacted(_) => false,
    }
}

fn check(stage: &Stage, part: &Part, command: Command, whole: &Answer) {
    let partial = part.answer(command, stage);
    let context = || format!("{command:?} of {} with {part:?}\nwhole: {whole:#?}\npartial: {partial:#?}", stage.name);
    let is_excused = |link: &Link| match command {
        // Its record is gone, and with it all doubt that was only there. It takes `--include-unmarked` to prune it.
        Command::Prune => part.destroys_the_record_of(stage) && link.is_in_any(&[State::Unmarked]),
        _ => is_excused(part, whole, &partial, link),
    };
    let mut newly_approved =
        partial.links.iter().filter(|link| (&partial.approved - &whole.approved).contains(&link.object.address()));
    assert!(newly_approved.all(is_excused), "{}", context());

    // Unless a record names its source, nothing ties a copy to that once its markers are taken off.
    let copy = address_of(&stage.copy);
    let own = partial.links.iter().find(|link| link.object.address() == copy);
    let had_no_source = whole.links.iter().any(|link| link.object.address() == copy && link.source().is_none());
    let is_unrecorded = ours(&stage.copy, names::RECORD).is_none();
    let is_untied = is_unrecorded || (had_no_source && partial.says_it_is_incomplete);
    let is_disowned = matches!(part, Part::Removed(..)) && is_untied && own.is_none();
    assert!(whole.is_success || !partial.is_success || is_disowned || own.is_some_and(is_excused), "{}", context());
}

#[test]
fn hiding_or_forging_one_part_makes_no_copy_healthier_done_or_prunable() {
    let mut seen = BTreeSet::new();
    for (stage, mut random) in stages(2) {
        let commands = [Command::Audit, Command::Wait, Command::Prune];
        let live = commands.map(|command| command.answer(&stage, Server::new(&stage.dump(), Withheld::Nothing)));
        let dumped = Command::Audit.answer(&stage, dump(&stage.objects()));
        seen.extend(
            commands
                .iter()
                .zip(&live)
                .map(|(command, whole)| format!("{command:?} {} {}", whole.is_success, whole.approved.is_empty())),
        );
        for part in any_parts(&stage, &mut random) {
            match part.is_of_a_dump() {
                true => check(&stage, &part, Command::Audit, &dumped),
                false => commands.iter().zip(&live).for_each(|(command, whole)| check(&stage, &part, *command, whole)),
            }
        }
    }
    for outcome in ["Audit true false", "Audit false true", "Wait true true", "Wait false true", "Prune false false"] {
        assert!(seen.contains(outcome), "the clusters are too tame: no {outcome}");
    }
}

/// Some of each sort.
fn any_parts(stage: &Stage, random: &mut Rng) -> Vec<Part> {
    let sorts: Vec<_> = Part::all_of(stage).into_iter().filter(|sort| !sort.is_empty()).collect();
    sorts.iter().cycle().take(PARTS_EACH).filter_map(|sort| random.choice(sort).cloned()).collect()
}
