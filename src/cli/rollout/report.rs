//! The verdict of `rollout status`: text for people, and a receipt for programs.

use std::collections::BTreeSet;

use console::style;
use indicatif::ProgressBar;
use serde::Serialize;
use smol_str::SmolStr;

use crate::{
    cli::{
        origin,
        output::{Discreet, HolderJson, LinkJson, Reason, ReferenceJson, RemedyJson, Shell, holdups, warnings},
        terminal::clean,
    },
    inventory::Gate,
    judge::{
        Reference,
        rollout::{Left, PodUse, Rollout},
    },
    words::count,
};

const KIND: &str = "RolloutStatus";
const VERSION: u32 = 1;

pub struct Report<'a> {
    pub rollout: &'a Rollout,
    pub shell: Shell<'a>,
    pub gate: &'a Gate,
    pub excepted_stores: &'a [SmolStr],
}

#[derive(Serialize)]
pub struct Cluster {
    pub server: String,
    pub context: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Receipt<'a> {
    kind: &'static str,
    version: u32,
    done: bool,
    time: String,
    cluster: Cluster,
    caller: Option<String>,
    source: ReferenceJson<'a>,
    /// What the verdict does not cover.
    caveats: Vec<Reason>,
    left: Vec<LeftJson<'a>>,
    copies: Vec<LinkJson<'a>>,
    consumers: Vec<PodJson<'a>>,
    holders: Option<Vec<HolderJson<'a>>>,
    unseen: Vec<Reason>,
}

#[derive(Serialize)]
struct LeftJson<'a> {
    object: ReferenceJson<'a>,
    message: String,
    #[serde(flatten)]
    remedy: RemedyJson,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct PodJson<'a> {
    object: ReferenceJson<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    workload: Option<ReferenceJson<'a>>,
    of: ReferenceJson<'a>,
    via: &'a str,
    has_old_value: Option<bool>,
    grounds: Vec<Reason>,
    reasons: Vec<Reason>,
}

impl<'a> From<&'a PodUse> for PodJson<'a> {
    fn from(PodUse { pod, workload, of, via, exposure, .. }: &'a PodUse) -> Self {
        let (code, message) = exposure.describe();
        let (grounds, reasons) = [Reason::new(code, message)].into_iter().partition(|_| exposure.is_clear());
        let workload = workload.as_ref().map(Into::into);
        Self {
            object: pod.into(),
            workload,
            of: of.into(),
            via,
            has_old_value: exposure.has_old_value(),
            grounds,
            reasons,
        }
    }
}

impl Report<'_> {
    pub fn document(&self, cluster: Cluster, caller: Option<String>) -> Receipt<'_> {
        let Rollout { family, pods, holders, time, .. } = self.rollout;
        let left = self.rollout.left().into_iter().map(|left| {
            let (object, predicate) = describe(self.rollout, &left);
            let remedy = self.shell.remedy(&self.rollout.remedy(&left));
            LeftJson { object: object.into(), message: format!("{object} {predicate}"), remedy }
        });
        let holder = |it| HolderJson::new(it, "", self.shell.remedy(&self.rollout.remedy(&Left::Holder(it))));
        Receipt {
            kind: KIND,
            version: VERSION,
            done: self.rollout.is_done(),
            time: format!("{time:.0}"),
            cluster,
            caller,
            source: (&family.root).into(),
            caveats: self.caveats(),
            left: left.collect(),
            copies: family.links().map(Into::into).collect(),
            consumers: pods.iter().map(Into::into).collect(),
            holders: holders.as_ref().map(|holders| holders.iter().map(holder).collect()),
            unseen: self.rollout.all_unseen().iter().map(Into::into).collect(),
        }
    }

    pub fn text(&self) -> String {
        let lines = if self.rollout.is_done() { self.verdict() } else { self.what_is_left() };
        lines.iter().map(|line| format!("{line}\n")).collect()
    }

    fn verdict(&self) -> Vec<String> {
        let Rollout { family, pods, holders, .. } = self.rollout;
        let pods = BTreeSet::from_iter(pods.iter().map(|it| it.pod.location())).len();
        let mut lines = vec![
            style(clean(&format!("{} is rolled out.", family.root))).green().to_string(),
            format!("  Copies: {}, none behind.", family.nodes.len()),
            format!("  Pods: {pods}, none with the old value."),
        ];
        lines.extend(holders.is_some().then(|| "  No object holds the old value.".into()));
        lines.extend(self.caveats().iter().map(|caveat| format!("  But {}.", clean(&caveat.message))));
        lines
    }

    /// The commands come last, each once, so that they can be taken together.
    fn what_is_left(&self) -> Vec<String> {
        let heading = format!("{} is not rolled out.", self.rollout.family.root);
        let mut lines = vec![style(clean(&heading)).yellow().to_string()];
        let mut commands = Vec::new();
        for left in self.rollout.left() {
            let (object, predicate) = describe(self.rollout, &left);
            let RemedyJson { remedy, command } = self.shell.remedy(&self.rollout.remedy(&left));
            lines.push(format!("  {}", clean(&format!("{object} {predicate}"))));
            lines.push(format!("    {}", clean(&remedy)));
            commands.extend(command);
        }
        let unseen = warnings(&self.rollout.all_unseen());
        lines.extend(unseen.iter().map(|line| format!("  Not all could be seen: {}", clean(line))));
        let mut seen = BTreeSet::new();
        commands.retain(|command| seen.insert(command.clone()));
        if !commands.is_empty() {
            lines.extend([String::new(), "To mend it:".into()]);
            lines.extend(commands.iter().map(|command| format!("  {command}")));
        }
        lines
    }

    fn caveats(&self) -> Vec<Reason> {
        let by_hand = "copies that were made by hand cannot be known without --old-value-file";
        let mut caveats = Vec::from_iter(self.rollout.holders.is_none().then(|| Reason::new("NoOldValue", by_hand)));
        if self.rollout.holders.is_some() && !self.rollout.knows_mended_copies {
            let unknown = "no new value is long enough to know a mended copy by, so the Pods of one may be missed";
            caveats.push(Reason::new("NoNewValue", unknown));
        }
        let stores = Vec::from_iter(self.excepted_stores.iter().map(|store| format!("the store {store}")));
        let vouched = [&self.gate.vouched.kinds[..], &self.gate.vouched.objects, &stores].concat().join(", ");
        caveats
            .extend((!vouched.is_empty()).then(|| Reason::new("Ignored", format!("you have vouched for {vouched}"))));
        caveats.extend(origin::caveat_about_store(&self.rollout.family).map(|it| Reason::new("StoreNotAsked", it)));
        caveats.extend(self.rollout.family.unseen_elsewhere.iter().map(Reason::from));
        caveats
    }
}

/// A subject, and the rest of a sentence.
fn describe<'a>(rollout: &'a Rollout, left: &Left<'a>) -> (&'a Reference, String) {
    match left {
        Left::Copy(holdup) => (holdups::subject(&rollout.family, holdup), holdups::predicate(holdup, 1)),
        Left::Holder(holder) => (&holder.object, format!("holds the old value in {}", holder.via)),
        Left::Pods { worst, pods } => {
            let has = if worst.exposure.has_old_value().is_some() { "has" } else { "may have" };
            let within = worst.workload.as_ref().map(|_| format!(" in {}", count(pods.len(), "Pod", "Pods")));
            let why = worst.exposure.describe().1;
            (worst.top(), format!("{has} the old value{}, from {}: {why}", within.unwrap_or_default(), worst.of))
        }
    }
}

pub fn show_progress(bar: &ProgressBar, rollout: &Rollout, discreet: &Discreet) {
    let left = rollout.left();
    let workloads = BTreeSet::from_iter(rollout.pods.iter().map(|pod| pod.top().location()));
    let holders = left.iter().filter(|left| matches!(left, Left::Holder(_))).count();
    let all = (rollout.family.nodes.len() + workloads.len() + holders).max(left.len());
    bar.set_length(all as u64);
    bar.set_position((all - left.len()) as u64);
    let first = left.first().map(|left| describe(rollout, left)).map(|(object, rest)| format!("{object} {rest}"));
    bar.set_message(clean(&discreet.text(&first.unwrap_or_else(|| "not all could be seen".into()))).into_owned());
}
