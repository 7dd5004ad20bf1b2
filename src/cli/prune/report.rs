//! What `prune` says of its plan, and of what became of each copy.

use serde::Serialize;

use crate::{
    actions::prune::{Objection, Outcome, Outcomes, Plan},
    cli::{
        output::{LinkJson, Reason, states_text},
        terminal::{self, NONE, clean},
    },
    judge::Link,
    object::names,
    words::{count, listed},
};

#[derive(Serialize)]
pub struct Report<'a> {
    items: Vec<Item<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    unseen: Vec<Reason>,
}

/// A copy in the output.
#[derive(Serialize)]
struct Item<'a> {
    #[serde(flatten, serialize_with = "as_json")]
    link: &'a Link,
    action: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    because: Option<Reason>,
}

fn as_json<S: serde::Serializer>(link: &Link, serializer: S) -> Result<S::Ok, S::Error> {
    LinkJson::from(link).serialize(serializer)
}

impl<'a> Report<'a> {
    pub fn new(plan: &'a Plan, outcomes: &Outcomes) -> Self {
        let mut items = Vec::new();
        for (address, entry) in &plan.entries {
            let (action, because) = match (&entry.objection, outcomes.get(address)) {
                (Some(objection), _) | (None, Some(Outcome::Spared(objection))) => {
                    let action = if *objection == Objection::Gone { "gone" } else { "spare" };
                    (action, Some(Reason::new(objection.code(), objection.to_string())))
                }
                (None, None) => ("delete", None),
                (None, Some(Outcome::Deleted)) => ("deleted", None),
                (None, Some(Outcome::Terminating(finalizers))) => (
                    "terminating",
                    Some(Reason::new("HeldByFinalizers", format!("it waits for {}", listed(finalizers)))),
                ),
                (None, Some(Outcome::Failed(error))) => ("failed", Some(Reason::new("Failed", error))),
            };
            items.push(Item { link: &entry.link, action, because });
        }
        items.sort_by_key(|item| (item.because.is_some(), &item.link.object.namespace));
        Self { items, unseen: plan.unseen.iter().map(Into::into).collect() }
    }
}

pub fn describe(plan: &Plan) -> String {
    if plan.entries.is_empty() {
        return "Found no copies to prune.\n".into();
    }
    let row = |Item { link, action, because }: Item<'_>| {
        let source = link.source().map_or(NONE.into(), ToString::to_string);
        let states = if link.finding.is_some() { states_text(link) } else { NONE.into() };
        let why = because.map(|reason| reason.message).unwrap_or_default();
        let cells = [action, &link.object.namespace, &link.object.kubectl_name(), &source, &states, &why];
        cells.map(|cell| clean(cell).into_owned()).to_vec()
    };
    let header = ["ACTION", "NAMESPACE", "NAME", "SOURCE", "STATE", "WHY"].map(String::from).to_vec();
    let rows =
        Vec::from_iter([header].into_iter().chain(Report::new(plan, &Outcomes::new()).items.into_iter().map(row)));
    let deletions = plan.deletions().count();
    let spared = plan.objections().filter(|objection| **objection != Objection::Gone).count();
    let gone = match plan.entries.len() - deletions - spared {
        0 => String::new(),
        gone => format!(", {gone} gone already"),
    };
    let caveat = match deletions {
        0 => "",
        _ => " No reference to them was found, but a program may still read one through the API.",
    };
    format!(
        "{}\n{} to delete, {spared} spared{gone}.{caveat}\n",
        terminal::table(&rows),
        count(deletions, "copy", "copies")
    )
}

pub fn describe_outcomes(plan: &Plan, outcomes: &Outcomes) -> String {
    if outcomes.is_empty() {
        return String::new();
    }
    let mut text = String::new();
    for (object, outcome) in
        outcomes.iter().filter_map(|(it, outcome)| Some((&plan.entries.get(it)?.link.object, outcome)))
    {
        let news = match outcome {
            Outcome::Deleted => continue,
            Outcome::Spared(Objection::Gone) => "was gone already".into(),
            Outcome::Spared(Objection::BeingDeleted) => "is being deleted by someone else".into(),
            Outcome::Spared(objection) => format!("was spared after all: {objection}"),
            Outcome::Terminating(finalizers) => {
                let is_ours = finalizers.iter().any(|name| names::agent_of_finalizer(name).is_some());
                let hint = if is_ours {
                    "; `explain` says why ours is there, and `doctor` whether the server runs"
                } else {
                    ""
                };
                format!("is not gone yet: it waits for {}{hint}", listed(finalizers))
            }
            Outcome::Failed(error) => format!("could not be deleted: {error}"),
        };
        text += &format!("{}\n", clean(&format!("{object} {news}")));
    }
    let deleted = outcomes.values().filter(|outcome| matches!(outcome, Outcome::Deleted)).count();
    format!("{text}Deleted {}.\n", count(deleted, "copy", "copies"))
}

pub fn print_hints(plan: &Plan) {
    if plan.objections().any(|objection| matches!(objection, Objection::OtherManager { .. })) {
        terminal::note(
            "note",
            "if a field manager that spared a copy is the copier's own, give it with --copier-manager",
        );
    }
    if plan.objections().any(|objection| matches!(objection, Objection::ConsumersUnknown(_))) {
        terminal::note(
            "note",
            "nothing is deleted that something unseen may refer to. Run this as someone who may list every kind, \
             once each API answers. If a kind or an API group cannot refer to a copy, give it with --ignore-kind",
        );
    }
}

pub fn print_hints_for_a_dump(plan: &Plan) {
    if plan.objections().any(|objection| *objection == Objection::AuthorshipUnknown) {
        terminal::note("note", "kubectl leaves managedFields out of a dump, unless given --show-managed-fields");
    }
    if plan.deletions().next().is_some() {
        terminal::note("note", "only what the dump holds was searched; a run on the cluster reads every kind");
    }
}
