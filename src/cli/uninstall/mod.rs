//! `uninstall`: takes everything of ours off the cluster, with no server. It searches and cleans in turns, and
//! succeeds only on a complete search that finds nothing. So a run that was interrupted can be repeated.

mod cleaner;
mod records;
mod search;

use std::{
    collections::{BTreeMap, BTreeSet},
    process::ExitCode,
    time::{Duration, Instant},
};

use anyhow::bail;
use tokio::time::{sleep, sleep_until};

use super::{
    ATTENTION,
    connect::{Globals, read_keys},
    serve::{Patience, duration_between},
    terminal::{self, count},
};
use crate::{
    cluster::{Api, Error, Query},
    decision::World,
    decode::text,
    installation::{keys, lookout::Lookout, marked_kinds, seen},
    object::{Kind, Object, Resource, names},
    policy,
    record::{KEY_SECRET, KeyRing, Opened},
};
use cleaner::{Cleaner, Round};
use records::{REVISIONS, Records};
use search::{Reach, Remains, Search, await_readiness};

/// For a write that was admitted just before the registration went, and for a tool that puts marks back.
const SETTLING: Duration = Duration::from_millis(500);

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
    await_readiness(&api).await?;
    let (home, reach) = match args.finalizers_only {
        true => {
            (globals.home(&api).await, Reach::Finalizers { namespace: globals.namespace.clone().unwrap_or_default() })
        }
        false => (globals.installation(&api).await, Reach::Everything),
    };
    let kinds = if args.marked_kinds { kinds_that_may_be_marked(&api, &home).await? } else { None };
    let search = Search { reach: reach.clone(), kinds };
    let remains = search.run(&api).await?;

    let ring = read_keys(&api, &home).await.map(|(_, ring)| ring);
    let keys = ring.as_ref().map_or_else(|_| KeyRing::public(), KeyRing::clone);
    let mut records = Records::new(keys.clone());
    records.learn(&remains);
    if reach == Reach::Everything {
        let key = KeyCheck { api: &api, home: &home, may_go_without: args.without_key };
        key.check(&remains, &records, ring.err()).await?;
    }
    terminal::print(&describe(&remains, &reach))?;
    if args.dry_run {
        return Ok(report(remains.unseen.into_iter().collect()));
    }
    let has_work = !remains.is_empty();
    if has_work && !args.yes && !terminal::confirm()? {
        terminal::note("cancelled", "nothing was changed; --yes skips the question");
        return Ok(ATTENTION.into());
    }

    let policies = policy::compile_stored(remains.policies.iter(), &remains.catalog);
    let mut cleaner = Cleaner {
        api: api.clone(),
        reach,
        records,
        lookout: Lookout::new(args.patience.copier_patience),
        world: World { policies: policies.into(), keys, ..World::without_policies() },
        attempts: BTreeMap::new(),
    };
    let remains = clean(&mut cleaner, &search, remains, Instant::now() + args.timeout).await?;
    let mut failures = terminal::abridged(cleaner.describe_leftovers(&remains));
    failures.extend(remains.unseen);
    if failures.is_empty() {
        if search.reach == Reach::Everything {
            marked_kinds::delete(&api, &home).await?;
            seen::delete(&api, &home).await?;
        }
        terminal::print(if has_work { "Done.\n" } else { "" })?;
    }
    Ok(report(failures))
}

/// `None` if the server's list is gone, or was never written.
async fn kinds_that_may_be_marked(api: &Api, home: &str) -> Result<Option<BTreeSet<Resource>>, Error> {
    let mut kinds = marked_kinds::read(api, home).await?;
    kinds.iter_mut().for_each(|kinds| kinds.extend(REVISIONS.map(Into::into)));
    Ok(kinds)
}

/// Returns the last search, after which nothing was written.
async fn clean(
    cleaner: &mut Cleaner,
    search: &Search,
    mut remains: Remains,
    deadline: Instant,
) -> Result<Remains, Error> {
    let mut has_said_why = false;
    while !remains.is_empty() {
        match cleaner.round(&remains).await? {
            Round::NothingToTry => break,
            Round::Wrote => sleep(SETTLING).await,
            Round::Waiting(..) if Instant::now() >= deadline => break,
            Round::Waiting(copies, time) => {
                if !std::mem::replace(&mut has_said_why, true) {
                    let copies = count(copies, "copy", "copies");
                    terminal::note(
                        "waiting",
                        &format!("for the copiers of {copies} to be quiet, so that no update is lost"),
                    );
                }
                sleep_until(time.min(deadline).into()).await;
            }
        }
        remains = search.run(&cleaner.api).await?;
    }
    Ok(remains)
}

fn report(failures: Vec<String>) -> ExitCode {
    if failures.is_empty() {
        return ExitCode::SUCCESS;
    }
    failures.iter().for_each(|failure| terminal::note("error", failure));
    terminal::note("incomplete", "something of ours may be left; mend the above, and run this again");
    ATTENTION.into()
}

/// Removing a record without its key loses the list of what else we added.
struct KeyCheck<'a> {
    api: &'a Api,
    home: &'a str,
    may_go_without: bool,
}

impl KeyCheck<'_> {
    async fn check(
        &self,
        remains: &Remains,
        records: &Records,
        key_error: Option<anyhow::Error>,
    ) -> anyhow::Result<()> {
        let locked: Vec<_> = remains.objects().filter(|(_, object)| records.is_locked_out_of(object)).collect();
        let Some((kind, first)) = locked.first() else { return Ok(()) };
        let cause = match &key_error {
            Some(error) => format!("{error:#}"),
            None => format!(
                "Secret {}/{KEY_SECRET} does not open {}, such as that of {}",
                self.home,
                count(locked.len(), "record", "records"),
                first.address(&kind.resource)
            ),
        };
        let remedy = match key_error {
            _ if self.may_go_without => None,
            Some(_) => self.way_to_the_key().await,
            None => self.is_wrong_key(&locked, records).await.then(|| "Restore the key that sealed them".into()),
        };
        if let Some(remedy) = remedy {
            bail!("{cause}. {remedy}, or go on with --without-key");
        }
        terminal::note(
            "warning",
            &format!("{cause}, so keys that came from templates cannot be told apart, and will stay"),
        );
        Ok(())
    }

    /// `None` if it is nowhere to be had, so that stopping would gain nothing.
    async fn way_to_the_key(&self) -> Option<String> {
        match self.api.list_metadata(&keys::query("")).await.as_deref() {
            Ok([]) => None,
            Ok([secret, ..]) => Some(format!("If kube-provenance is installed in {0}, give -n {0}", secret.namespace)),
            Err(_) => Some("Run this as someone who may read it".into()),
        }
    }

    /// A record also fails to open on a clone, and anyone can type one outside the namespaces that we guard.
    async fn is_wrong_key(&self, locked: &[(&Kind, &Object)], records: &Records) -> bool {
        let selector = format!("{}={}", names::OPT_IN_LABEL, names::OPT_IN_VALUE);
        let opted_in = self.api.list_metadata(&Query::new(&Kind::namespace(), "").labelled(&selector)).await;
        let opted_in = opted_in.ok().map(|all| BTreeSet::from_iter(all.into_iter().map(|namespace| namespace.name)));
        let is_guarded = |object: &Object| opted_in.as_ref().is_none_or(|all| all.contains(&object.namespace));
        let mut guarded = locked.iter().filter(|(_, object)| is_guarded(object));
        guarded.any(|(kind, object)| !records.has_opened_any() || records.open(kind, object) != Opened::Absent)
    }
}

fn describe(Remains { policies, is_registered, marked, unseen, .. }: &Remains, reach: &Reach) -> String {
    let marks = if *reach == Reach::Everything { "marks" } else { "finalizers" };
    let mut steps: Vec<_> = policies
        .iter()
        .map(|policy| format!("delete ProvenancePolicy {}", text(&policy["metadata"]["name"])))
        .collect();
    steps.extend(is_registered.then(|| format!("delete MutatingWebhookConfiguration {}", names::PRODUCT)));
    for (kind, objects) in marked {
        let held = objects.iter().filter(|object| object.holders().next().is_some());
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
