//! `uninstall`: takes everything of ours off the cluster, with no server. Each step is idempotent,
//! so a run that was interrupted can be repeated.

use std::{collections::BTreeSet, process::ExitCode};

use futures_util::{StreamExt, stream};

use super::{
    ATTENTION,
    connect::{Globals, read_keys},
    terminal::{self, count},
};
use crate::{
    cluster::{Api, Error, Query, found, item, object_parser},
    decision::{World, Write, decide},
    installation::{Removal, keys, marked_kinds, registration},
    object::{Kind, Map, Object, names},
    policy::crd,
};

const CONCURRENCY: usize = 8;
const ATTEMPTS: usize = 5;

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
    /// Look only at the kinds that the server has marked, and not at all that discovery finds
    #[arg(long)]
    marked_kinds: bool,
    /// Go on although the sealing key cannot be read. Keys that came from templates then stay for good
    #[arg(long)]
    without_key: bool,
    /// Only take our finalizers off: in the namespace that -n names, or else in all. Everything else stays
    #[arg(long)]
    finalizers_only: bool,
}

enum Reach {
    /// With the world in which to open records.
    Everything(Box<World>),
    /// An empty namespace means all of them.
    Finalizers { namespace: String },
}

struct Cleaner {
    api: Api,
    reach: Reach,
    failures: BTreeSet<String>,
}

pub async fn run(args: Args, globals: &Globals) -> anyhow::Result<ExitCode> {
    let api = globals.connect()?;
    let home = if args.finalizers_only { globals.home(&api).await } else { globals.installation(&api).await };
    let (catalog, mut world) = (api.discover().await?, World::without_policies());
    let (reach, key_error) = if args.finalizers_only {
        (Reach::Finalizers { namespace: globals.namespace.clone().unwrap_or_default() }, None)
    } else {
        let key_error = read_keys(&api, &home).await.map(|(_, ring)| world.keys = ring).err();
        (Reach::Everything(world.into()), key_error)
    };
    let mut cleaner = Cleaner { api: api.clone(), reach, failures: BTreeSet::new() };

    let mut kinds: Vec<_> = catalog.kinds.iter().filter(|kind| kind.namespaced && kind.is_stored).collect();
    if args.marked_kinds {
        let marked = marked_kinds::read(&api, &home).await?;
        kinds.retain(|kind| marked.contains(&kind.resource));
    } else {
        cleaner
            .failures
            .extend(catalog.silent_groups.iter().map(|group| format!("the API group {group} is not answering")));
    }
    // A Deployment copies its annotations onto its ReplicaSets, so it must be clean first.
    kinds.sort_by_key(|kind| kind.resource == "replicasets.apps");

    let (mut policies, mut is_registered) = (Vec::new(), false);
    if !args.finalizers_only {
        policies = found(api.list_metadata(&Query::new(&crd::kind(), "")).await)?.unwrap_or_default();
        is_registered = found(api.get_metadata(&registration::url()).await)?.is_some();
    }
    let marked = cleaner.scan(&kinds).await?;
    let mut objects = marked.iter().flat_map(|(_, objects)| objects);
    if let Some(cause) = key_error.filter(|_| objects.any(|object| object.annotations.contains(names::RECORD))) {
        if !args.without_key {
            ensure_key_is_lost(&api, &cause).await?;
        }
        terminal::note(
            "warning",
            &format!("{cause:#}, so keys that came from templates cannot be told apart, and will stay"),
        );
    }
    terminal::print(&describe(&policies, is_registered, &marked, &cleaner.reach))?;
    let has_work = !policies.is_empty() || is_registered || !marked.is_empty();
    if args.dry_run {
        return Ok(cleaner.report());
    }
    if has_work && !args.yes && !terminal::confirm()? {
        terminal::note("cancelled", "nothing was changed; --yes skips the question");
        return Ok(ATTENTION.into());
    }

    for policy in &policies {
        api.delete(&item(&crd::kind(), "", &policy.name)).await?;
    }
    if is_registered {
        api.delete(&registration::url()).await?;
    }
    // The second round finds what was marked between the first scan and the end of the registration.
    cleaner.clean(&marked).await;
    if has_work && !args.finalizers_only {
        let late = cleaner.scan(&kinds).await?;
        cleaner.clean(&late).await;
    }
    if cleaner.failures.is_empty() {
        if !args.finalizers_only {
            marked_kinds::delete(&api, &home).await?;
        }
        terminal::print(if has_work { "Done.\n" } else { "" })?;
    }
    Ok(cleaner.report())
}

/// Removing a record without its key loses the list of what else we added. That is harmless only if
/// the key is nowhere to be had.
async fn ensure_key_is_lost(api: &Api, cause: &anyhow::Error) -> anyhow::Result<()> {
    let remedy = match api.list_metadata(&keys::query("")).await.as_deref() {
        Ok([]) => return Ok(()),
        Ok([secret, ..]) => format!("If kube-provenance is installed in {0}, give -n {0}", secret.namespace),
        Err(_) => "Run this as someone who may read it".into(),
    };
    anyhow::bail!("{cause:#}. {remedy}, or go on with --without-key")
}

fn describe(policies: &[Object], is_registered: bool, marked: &[(&Kind, Vec<Object>)], reach: &Reach) -> String {
    let marks = if matches!(reach, Reach::Everything(_)) { "marks" } else { "finalizers" };
    let mut steps: Vec<_> = policies.iter().map(|policy| format!("delete ProvenancePolicy {}", policy.name)).collect();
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
        true => "Found nothing of kube-provenance's to remove.\n".into(),
        false => format!(
            "This will:\n{}",
            steps.iter().map(|step| format!("  {}\n", terminal::clean(step))).collect::<String>()
        ),
    }
}

impl Reach {
    fn namespace(&self) -> &str {
        match self {
            Self::Everything(_) => "",
            Self::Finalizers { namespace } => namespace,
        }
    }
}

impl Cleaner {
    async fn scan<'a>(&mut self, kinds: &[&'a Kind]) -> Result<Vec<(&'a Kind, Vec<Object>)>, Error> {
        let (bar, mut marked) = (terminal::progress("Looking", kinds.len()), Vec::new());
        for &kind in bar.wrap_iter(kinds.iter()) {
            bar.set_message(kind.resource.to_string());
            let mut objects = Vec::new();
            let each = |page: Vec<Object>| {
                let unreadable = page.iter().filter(|object| object.is_unreadable);
                self.failures
                    .extend(unreadable.map(|object| format!("cannot read {}", object.address(&kind.resource))));
                objects.extend(page.into_iter().filter(|object| !removal(&self.reach, kind, object).is_empty()))
            };
            match found(
                self.api.list(&Query::new(kind, self.reach.namespace()), &object_parser(Vec::new()), each).await,
            ) {
                Err(error @ Error::Unreachable(_)) => return Err(error),
                Err(error) => drop(self.failures.insert(format!("cannot list {}: {error}", kind.resource))),
                Ok(_) => {}
            }
            marked.extend((!objects.is_empty()).then_some((kind, objects)));
        }
        Ok(marked)
    }

    async fn clean(&mut self, marked: &[(&Kind, Vec<Object>)]) {
        let bar = terminal::progress("Cleaning", marked.iter().map(|(_, objects)| objects.len()).sum());
        for (kind, objects) in marked {
            let clean = async |object: &Object| {
                let outcome = found(self.clean_one(kind, object.clone()).await);
                bar.inc(1);
                outcome.err().map(|error| format!("cannot clean {}: {error}", object.address(&kind.resource)))
            };
            let failures: Vec<_> = stream::iter(objects).map(clean).buffer_unordered(CONCURRENCY).collect().await;
            self.failures.extend(failures.into_iter().flatten());
        }
    }

    async fn clean_one(&self, kind: &Kind, mut object: Object) -> Result<(), Error> {
        let url = item(kind, &object.namespace, &object.name);
        let mut outcome = Ok(());
        for _ in 0..ATTEMPTS {
            let removal = removal(&self.reach, kind, &object);
            if removal.is_empty() {
                return Ok(());
            }
            outcome = self.api.patch(&url, &removal.patch(&object)).await.map(drop);
            match &outcome {
                Err(error) if error.is(409) => object = self.api.get_metadata(&url).await?,
                // The escalation check or a validating webhook may have rejected the change of keys, and
                // still allow a patch that only removes finalizers.
                Err(_) if !removal.keys.is_empty() && !removal.finalizers.is_empty() => {
                    self.api.patch(&url, &Removal { keys: Vec::new(), ..removal }.patch(&object)).await?;
                    break;
                }
                _ => break,
            }
        }
        outcome
    }

    fn report(&self) -> ExitCode {
        self.failures.iter().for_each(|failure| terminal::note("error", failure));
        if self.failures.is_empty() { ExitCode::SUCCESS } else { ATTENTION.into() }
    }
}

/// The keys that the record lists, and whatever has one of our names, even where repair would hold back.
fn removal(reach: &Reach, kind: &Kind, object: &Object) -> Removal {
    let mut removal = Removal { finalizers: object.holders().map(names::finalizer).collect(), keys: Vec::new() };
    let Reach::Everything(world) = reach else { return removal };
    let decision = decide(Write::repair(kind, object), world);
    for map in Map::BOTH {
        let is_retracted = |key: &str| names::is_ours(key) || !decision.keys_of(object, map).contains(key);
        let keys = object.keys(map).iter().filter(|(key, _)| is_retracted(key) && *key != names::OPT_IN_LABEL);
        removal.keys.extend(keys.map(|(key, _)| (map, key.clone())));
    }
    removal
}
