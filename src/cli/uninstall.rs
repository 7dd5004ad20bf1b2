//! `uninstall`: shows what is ours in a cluster, asks, and takes it off.

use std::{process::ExitCode, time::Duration};

use super::{
    connect::Globals,
    durations::{Patience, duration_between},
    exit::ATTENTION,
    terminal,
};
use crate::{
    actions::uninstall::{Left, Plan, Reach, Request, Uninstall},
    decode::text,
    judge::{Unseen, Why},
    object::names,
    words::{abridged, count},
};

const MOST_LEFTOVERS: usize = 5;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kubectl provenance uninstall --dry-run
  kubectl provenance uninstall --yes
  kubectl provenance uninstall --finalizers-only -n team-a    Let a stuck namespace finish deleting

The CRD, the Deployment, the key and CA Secrets and the namespaces' opt-in labels stay.")]
pub struct Args {
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
    /// Only show what would be done
    #[arg(long)]
    dry_run: bool,
    /// Look only at the kinds that the server has listed as marked. Without that list, look at all
    #[arg(long)]
    marked_kinds: bool,
    /// Go on although the sealing key cannot be read, or does not open the records. Keys that came from templates then stay for good
    #[arg(long)]
    without_key: bool,
    /// Only take our finalizers off: in the namespace that -n names, or else in all. Everything else stays
    #[arg(long)]
    finalizers_only: bool,
    /// Give up on copies that still wait for their copiers after this long
    #[arg(long, default_value = "4m", value_name = "DURATION", value_parser = duration_between(0, 86_400))]
    timeout: Duration,
    #[command(flatten)]
    patience: Patience,
}

pub async fn run(args: Args, globals: &Globals) -> anyhow::Result<ExitCode> {
    let api = globals.connect()?;
    api.await_readiness().await?;
    let (home, reach) = match args.finalizers_only {
        true => {
            (globals.home(&api).await?, Reach::Finalizers { namespace: globals.namespace.clone().unwrap_or_default() })
        }
        false => (globals.installation(&api).await?, Reach::Everything),
    };
    let request = Request {
        home,
        reach: reach.clone(),
        keeps_to_marked_kinds: args.marked_kinds,
        may_go_without_key: args.without_key,
    };
    let uninstall = Uninstall::prepare(api, request).await?;
    if let Some(cause) = &uninstall.keyless {
        terminal::note(
            "warning",
            &format!("{cause}, so keys that came from templates cannot be told apart, and will stay"),
        );
    }
    terminal::print(&describe(&uninstall.plan, &reach))?;
    if args.dry_run {
        return Ok(report(Left { objects: Vec::new(), unseen: uninstall.plan.unseen }));
    }
    let has_work = !uninstall.plan.is_empty();
    if has_work && !args.yes && !terminal::confirm()? {
        terminal::note("cancelled", "nothing was changed; --yes skips the question");
        return Ok(ATTENTION.into());
    }

    let mut has_said_why = false;
    let on_wait = |copies| {
        if !std::mem::replace(&mut has_said_why, true) {
            let copies = count(copies, "copy", "copies");
            terminal::note("waiting", &format!("for the copiers of {copies} to be quiet, so that no update is lost"));
        }
    };
    let left = uninstall.carry_out(args.patience.copier_patience, args.timeout, on_wait).await?;
    if has_work && left.objects.is_empty() && left.unseen.is_empty() {
        terminal::print("Done.\n")?;
    }
    Ok(report(left))
}

fn report(Left { objects, unseen }: Left) -> ExitCode {
    if objects.is_empty() && unseen.is_empty() {
        return ExitCode::SUCCESS;
    }
    let failures = abridged(objects, MOST_LEFTOVERS).into_iter().chain(unseen.iter().map(with_remedy));
    failures.for_each(|failure| terminal::note("error", &failure));
    terminal::note("incomplete", "something of ours may be left; mend the above, and run this again");
    ATTENTION.into()
}

fn with_remedy(unseen: &Unseen) -> String {
    match unseen {
        Unseen::Objects(read, Why::Refused { message, .. }) => format!("cannot list {}: {message}", read.resource),
        Unseen::Objects(read, Why::NotServed) => {
            format!(
                "cannot look at {}: its CRD serves no version; set served: true on one, or delete the CRD",
                read.resource
            )
        }
        Unseen::Group(_) => format!("{unseen}; mend or delete its APIService"),
        other => other.to_string(),
    }
}

fn describe(Plan { policies, is_registered, marked, unseen, .. }: &Plan, reach: &Reach) -> String {
    let marks = if *reach == Reach::Everything { "marks" } else { "finalizers" };
    let mut steps: Vec<_> = policies
        .iter()
        .map(|policy| format!("delete ProvenancePolicy {}", text(&policy["metadata"]["name"])))
        .collect();
    steps.extend(is_registered.then(|| format!("delete MutatingWebhookConfiguration {}", names::PRODUCT)));
    for (kind, objects) in marked {
        let held = objects.iter().filter(|object| reach.finalizers_on(object).next().is_some());
        let terminating = held.clone().filter(|object| object.is_deleting()).count();
        let objects = count(objects.len(), "object", "objects");
        steps.push(format!(
            "take our {marks} off {objects} of {} ({} held, {terminating} waiting to be deleted)",
            kind.resource,
            held.count()
        ));
    }
    match steps.is_empty() {
        true if !unseen.is_empty() => "Found nothing to remove where it could look.\n".into(),
        true => "Found nothing of kube-provenance's to remove.\n".into(),
        false => format!(
            "This will:\n{}",
            steps.iter().map(|step| format!("  {}\n", terminal::clean(step))).collect::<String>()
        ),
    }
}
