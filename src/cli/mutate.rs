//! `mutate`: the webhook's answer, offline.

use std::path::PathBuf;

use anyhow::ensure;
use console::style;
use serde_json::{Value, json};
use similar::{ChangeTag, TextDiff};

use super::{connect::Globals, explain::Unchanged, input::Recursion, terminal};
use crate::{
    admission::{Request, Verdict, evaluate, patch, respond},
    decision::{AssumedOptIn, Decision, World},
    files::{self, Document, Files},
    judge::Reference,
    object::{Kind, Map, Object, names},
    policy::{CONTROLLER_MANAGER, Policy, User},
};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kube-provenance mutate --policy policy.yaml --objects sources.yaml review.json
  kubectl get secrets,namespaces -A -o yaml | kube-provenance mutate --policy policy.yaml --assume-opted-in -

The writer is a review's own user, and for a manifest the agent of the first policy that fits. --as names another.")]
pub struct Args {
    /// The policies
    #[arg(long, value_name = "FILE", required = true)]
    policy: Vec<PathBuf>,
    /// More objects of the cluster, such as sources. A namespace that is not among them counts as opted in
    #[arg(long, value_name = "FILE")]
    objects: Vec<PathBuf>,
    /// Take every namespace to have opted in, whatever its labels say
    #[arg(long)]
    assume_opted_in: bool,
    #[arg(short, long, default_value = "diff", value_name = "FORMAT")]
    output: Output,
    /// AdmissionReviews, or manifests to be created; `-` is standard input
    #[arg(value_name = "FILE", required_unless_present = "filenames")]
    files: Vec<PathBuf>,
    /// The same, as kubectl takes them
    #[arg(short = 'f', long = "filename", value_name = "FILE")]
    filenames: Vec<PathBuf>,
    #[command(flatten)]
    recursion: Recursion,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Output {
    Diff,
    Object,
    Review,
}

pub fn run(args: &Args, globals: &Globals) -> anyhow::Result<()> {
    let policies = files::read_policies(&args.recursion.expand(&args.policy)?)?;
    let objects = files::read(&args.recursion.expand(&args.objects)?)?;
    let inputs = files::read(&args.recursion.expand(&[&args.filenames[..], &args.files].concat())?)?;
    ensure!(globals.cluster.as_user.is_some() || globals.cluster.as_groups.is_empty(), "--as-group needs --as");
    if inputs.is_empty() {
        terminal::note("note", "the input holds no object");
        return Ok(());
    }
    let is_review =
        |document: &Document| document.kind() == "AdmissionReview" || document.value().get("request").is_some();
    // A dump brings its own sources.
    let files = Files::new(
        objects.iter().chain(inputs.iter().filter(|input| !is_review(input))),
        globals.namespace.as_deref().unwrap_or("default"),
    )?;
    let mut world = files.world(&policies, globals.stated_home())?;
    if args.assume_opted_in {
        world.assumed_opt_in = AssumedOptIn::All;
    }
    let mut manifests = files.objects().skip(objects.len());

    let mut texts = Vec::new();
    let mut unchanged = Unchanged::default();
    for input in &inputs {
        let (mut request, body) = match if is_review(input) { None } else { manifests.next() } {
            Some((kind, object, _)) => (creation(kind, &object, &world), input.value()),
            None => (decode_review(input)?, input.value()["request"]["object"].take()),
        };
        if let Some(name) = &globals.cluster.as_user {
            request.user = user(name, &globals.cluster.as_groups);
        }
        let verdict = evaluate(&request, &world, None);
        texts.extend(render(args.output, &request, &verdict, &body)?);
        if verdict.decision.changes_anything() || verdict.rehearsal.is_some() {
            unchanged.count_change();
            continue;
        }
        for policy in &world.policies {
            if globals.cluster.as_user.is_none() && !is_review(input) {
                request.user = agent_of(policy);
            }
            unchanged.add(&request, policy, &world);
        }
    }
    terminal::print(&texts.join(if matches!(args.output, Output::Object) { "---\n" } else { "" }))?;
    unchanged.print();
    Ok(())
}

fn decode_review(input: &Document) -> Result<Request, files::Error> {
    Request::decode(input.json().get().as_bytes()).map_err(|undecodable| {
        // The position is in our re-encoding of the file; the field's line takes its place.
        let message = undecodable.error.message.split(" at line ").next().unwrap_or_default();
        input.error(&undecodable.error.field, message)
    })
}

/// The groups are those that the API server gives a user of this name.
fn user(name: &str, more: &[String]) -> User {
    User::named(name, ["system:authenticated"].into_iter().chain(more.iter().map(String::as_str)))
}

fn agent_of(policy: &Policy) -> User {
    User {
        username: policy.identities.users.first().cloned().unwrap_or_default(),
        groups: policy.identities.groups.as_slice().into(),
    }
}

/// The manifest as its agent would create it.
fn creation(kind: &Kind, object: &Object, world: &World) -> Request {
    let mut request = Request::creation(kind, object.clone());
    for candidate in world.policies.iter().map(agent_of).chain([user(CONTROLLER_MANAGER, &[])]) {
        request.user = candidate;
        let Verdict { decision, rehearsal, .. } = evaluate(&request, world, None);
        if decision.agent.is_some() || decision.finalizers.is_some() || rehearsal.is_some() {
            break;
        }
    }
    request
}

fn render(output: Output, request: &Request, verdict: &Verdict, body: &Value) -> anyhow::Result<Option<String>> {
    let object = request.objects().map(|(object, _)| object);
    Ok(match (output, object) {
        (Output::Review, _) => {
            Some(String::from_utf8(respond(&request.uid, object.map(|object| (object, verdict))))? + "\n")
        }
        (Output::Object, _) if body.is_null() => None,
        (Output::Object, _) => {
            let mut body = body.clone();
            if let Some(object) = object {
                json_patch::patch(&mut body, &patch(object, &verdict.decision))?;
            }
            Some(terminal::yaml(&body)?)
        }
        (Output::Diff, Some(object)) => diff(&request.kind(), object, verdict),
        (Output::Diff, None) => None,
    })
}

/// Only metadata is shown, so the output is safe to paste.
fn diff(kind: &Kind, object: &Object, verdict: &Verdict) -> Option<String> {
    let decision = verdict.rehearsal.as_ref().unwrap_or(&verdict.decision);
    let name = terminal::clean(&Reference::to(kind, object).to_string()).into_owned();
    let mut skips: Vec<_> = decision.skips.iter().map(|skip| skip.as_str()).collect();
    skips.dedup();
    if !skips.is_empty() {
        terminal::note("skipped", &format!("{name}: {}", skips.join(", ")));
    }
    if !decision.changes_anything() {
        return None;
    }
    let before = listing(object, &Default::default());
    let after = listing(object, decision);
    let remark = if verdict.rehearsal.is_some() { " (observed only)" } else { "" };
    let mut text = format!("{}\n", style(format!("--- {name}\n+++ {name}{remark}")).bold());
    for change in TextDiff::from_lines(&before, &after).iter_all_changes() {
        let line = terminal::clean(change.value().trim_end());
        text += &match change.tag() {
            ChangeTag::Equal => format!(" {line}\n"),
            ChangeTag::Insert => format!("{}\n", style(format!("+{line}")).green()),
            ChangeTag::Delete => format!("{}\n", style(format!("-{line}")).red()),
        };
    }
    Some(text)
}

fn listing(object: &Object, decision: &Decision) -> String {
    const SHOWN_RECORD_CHARS: usize = 32;
    let show = |key: &str, value: &str| match key {
        _ if names::bears_data(key) => "(not shown)".into(),
        names::RECORD => {
            format!("{}... (sealed)", terminal::clean(&value.chars().take(SHOWN_RECORD_CHARS).collect::<String>()))
        }
        _ => json!(value).to_string(),
    };
    let mut text = "metadata:\n".to_owned();
    for map in [Map::Annotations, Map::Labels].into_iter().filter(|&map| !decision.keys_of(object, map).is_empty()) {
        text += &format!("  {}:\n", map.field());
        text.extend(
            decision
                .keys_of(object, map)
                .iter()
                .map(|(key, value)| format!("    {}: {}\n", terminal::clean(key), show(key, value))),
        );
    }
    let finalizers = decision.finalizers_of(object);
    if !finalizers.is_empty() {
        text += "  finalizers:\n";
        text.extend(finalizers.iter().map(|finalizer| format!("  - {}\n", terminal::clean(finalizer))));
    }
    text
}
