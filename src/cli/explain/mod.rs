//! `explain`: why an object has the marks that it has, or none.

mod marks;
mod policies;
mod readiness;
mod text;
mod unchanged;

use anyhow::Context as _;
use serde::Serialize;

use super::{
    connect::{Globals, Target},
    link::{Link, Reason, Reference, changes},
    survey::{Fleet, HOME, Input, Survey},
    terminal,
    trace::not_found,
};
use crate::{
    decision::{
        Context, Decision, OptIn, Write,
        reason::{self, Obstacle},
        view::Detail,
    },
    judge::{Cause, State},
    object::{Address, Kind},
    record::{Evidence, Subject},
};
use marks::Mark;
use policies::{Circumstances, PolicyReport};
pub use unchanged::Unchanged;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kubectl provenance explain secret/registry -n team-a
  kubectl provenance explain secret/registry -n team-a -f dump.yaml --policy policy.yaml")]
pub struct Args {
    #[command(flatten)]
    target: Target,
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Output>,
    #[command(flatten)]
    input: Input,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Output {
    Json,
    Yaml,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Explanation {
    object: Reference,
    /// What holds for the object under any policy.
    reasons: Vec<Reason>,
    policies: Vec<PolicyReport>,
    /// One for each agent whose copy it is.
    sources: Vec<SourceReport>,
    /// Our keys and finalizers that are on the object, or that repair would put there.
    marks: Vec<Mark>,
    /// Keys that a policy wants and the object does not get.
    omitted: Vec<Mark>,
    /// What repair would change now. `None` if that cannot be told.
    repair: Option<Vec<String>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct SourceReport {
    #[serde(flatten)]
    link: Link,
    how: String,
}

pub async fn run(args: Args, globals: &Globals) -> anyhow::Result<()> {
    let mut fleet = Fleet::open(&args.input, globals).await?;
    let survey = &mut fleet.home;
    let (kind, address) = survey.read_target(&args.target, globals).await?;
    let (namespace, name) = (&address.namespace, &address.name);
    anyhow::ensure!(survey.world().index.get(&address).is_some(), not_found(&kind.resource, Some(name), namespace));
    let explanation = explain(&mut fleet, &kind, &address).await?;
    terminal::print(&match args.output {
        None => text::render(&explanation),
        Some(Output::Json) => serde_json::to_string_pretty(&explanation)? + "\n",
        Some(Output::Yaml) => terminal::yaml(&explanation)?,
    })?;
    fleet.home.print_notes(&explanation.sources.into_iter().map(|report| report.link).collect::<Vec<_>>());
    Ok(())
}

async fn explain(fleet: &mut Fleet, kind: &Kind, address: &Address) -> anyhow::Result<Explanation> {
    let survey = &mut fleet.home;
    survey.recall_what_the_server_has_seen().await;
    let unready = readiness::suspend_unready(survey, &kind.resource);
    if survey.has_observers() {
        survey.decision(address, |write| Write { rehearse: true, ..write }).await?;
    }
    let decision = if kind.namespaced { survey.decision(address, |write| write).await? } else { Decision::default() };
    let mut links = survey.links(std::slice::from_ref(address)).await?;
    fleet.follow(&HOME, &mut links).await?;
    let survey = &fleet.home;
    let field_managers = survey.field_managers(kind, address).await?;

    let world = survey.world();
    let (_, object) = world.index.get(address).context("the object has just been deleted")?;
    let circumstances =
        Circumstances { kind, object, decision: &decision, unready: &unready, field_managers: &field_managers };
    let reasons = general_reasons(survey, &circumstances, &links);
    let is_unknown = |reason: &Reason| ["PoliciesNotRead", "RecordSealed", "NamespaceNotRead"].contains(&reason.code);
    let (marks, omitted) = marks::describe(survey, kind, object, &decision);
    let report = |link: &Link| SourceReport { how: how_found(survey, link), link: link.clone() };
    Ok(Explanation {
        object: Reference::of(kind, object),
        policies: world
            .policies
            .iter()
            .filter(|_| kind.namespaced)
            .map(|policy| circumstances.report(policy))
            .collect(),
        sources: links
            .iter()
            .filter(|link| !link.states.is_empty() || !link.would_change.is_empty())
            .map(report)
            .collect(),
        marks,
        omitted,
        repair: (decision.changes_anything() || !reasons.iter().any(is_unknown))
            .then(|| changes(object, &Decision::default(), &decision)),
        reasons,
    })
}

fn general_reasons(survey: &Survey, circumstances: &Circumstances<'_>, links: &[Link]) -> Vec<Reason> {
    let (world, namespace) = (survey.world(), &circumstances.object.namespace);
    if !circumstances.kind.namespaced {
        return vec![Reason::new(
            "ClusterScoped",
            "only objects in a namespace are marked; `copies` shows what was made from this one",
        )];
    }
    let mut reasons = Vec::new();
    let opt_in =
        Context::new(Write::repair(circumstances.kind, circumstances.object), world, Detail::ResultOnly).opt_in;
    if matches!(opt_in, OptIn::No) && links.iter().all(|link| link.states.is_empty()) {
        let message = "it has no known copier's markers; a source gets no marks, and its namespace need not opt in";
        reasons.push(Reason::new("NotACopy", message));
    }
    reasons.extend(match opt_in {
        OptIn::Yes(_) => None,
        OptIn::Assumed(_) => Some(Reason::new(
            "OptInAssumed",
            format!("namespace {namespace} is not in the dump, and is taken to have opted in"),
        )),
        OptIn::No | OptIn::NotBack => policies::about_namespace(&Obstacle::NotOptedIn, namespace),
        OptIn::Excluded => policies::about_namespace(&Obstacle::NamespaceExcluded, namespace),
        OptIn::Unknown => policies::about_namespace(&Obstacle::NamespaceUnknown, namespace),
    });
    let lacking = links.iter().flat_map(|link| &link.causes).find(|cause| matches!(cause, Cause::NoPolicy(_)));
    let write_one = "kubectl provenance init | kubectl apply -f -";
    reasons.extend(match lacking {
        _ if !world.knows_all_policies() && survey.is_dump() => Some(
            Reason::new("PoliciesNotRead", "the dump holds no policy")
                .mended_by("give --policy FILE, or dump provenancepolicies too"),
        ),
        _ if !world.knows_all_policies() => Some(Reason::new("PoliciesNotRead", "you may not list provenancepolicies")),
        Some(cause) => Some(Reason::from(cause).mended_by(write_one)),
        None => world
            .policies
            .is_empty()
            .then(|| Reason::new("NoPolicy", "there is no ProvenancePolicy").mended_by(write_one)),
    });
    for reason in &circumstances.decision.reasons {
        if let reason::Reason::RecordKept(hindrance) = reason {
            reasons.push(policies::about_hindrance(*hindrance));
        }
    }
    reasons.dedup_by_key(|reason| reason.code);
    reasons
}

fn how_found(survey: &Survey, link: &Link) -> String {
    let is_recorded = survey
        .world()
        .index
        .get(&link.object.address())
        .is_some_and(|(kind, object)| !survey.world().keys.open(Subject { kind, object }).entries().is_empty());
    let grounds = match (link.evidence, is_recorded) {
        (Some(Evidence::Witnessed), true) => "The record says that the agent's own write was seen.",
        (Some(Evidence::Inferred), true) => {
            "The agent was not seen to write these markers; the source was worked out from them afterwards."
        }
        (Some(_), false) => "This goes by what the object says openly, which anyone may have typed.",
        (None, _) if link.states.contains(&State::Unreadable) => "The source cannot be told from what could be read.",
        (None, _) => "No source was found.",
    };
    let way = link.way_to_source.as_ref().map(|way| format!("\nBy its copier's profile, the source is {way}."));
    format!("{grounds}{}", way.unwrap_or_default())
}
