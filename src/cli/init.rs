//! `init`: policies for the copiers in this cluster, and the RBAC that they need.

use clap::builder::PossibleValuesParser;
use serde_json::{Value, json};

use super::{connect::Globals, terminal};
use crate::{
    actions::init::{self, ACCOUNTS, Choices, Note, RESOURCES, Scope, Setting},
    decision::NamespaceMode,
    object::names,
    policy::profile,
};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("tool"), after_help = "\
A policy that exists is printed as it is, but for what the flags change. A final - takes an item out of a list.

Examples:
  kubectl provenance init | kubectl apply -f -
  kubectl provenance init --observe | kubectl apply -f -    See what would change, with `audit -A`
  kubectl provenance init --profile kubernetes-replicator --mode debug
  kubectl provenance init --profile external-secrets --propagate-annotation 'replicator.v1.mittwald.de/*'
  kubectl provenance init --owner alertmanagers --service-account monitoring/prometheus-operator
  kubectl provenance init --profile kapp")]
pub struct Args {
    /// Only this tool [default: each that runs in the cluster]
    #[arg(long, value_name = "NAME", group = "tool", value_parser = named_profiles())]
    profile: Option<String>,
    /// The operator of this custom resource. Its children and its template are looked up
    #[arg(long, value_name = "KIND", group = "tool")]
    owner: Option<String>,
    /// An account under which that tool writes. Repeatable
    #[arg(long, value_name = "NAMESPACE/NAME", requires = "tool", value_parser = account)]
    service_account: Vec<String>,
    /// debug also names the source in plain annotations, which tenants can read [default: private]
    #[arg(long, value_parser = ["private", "debug"])]
    mode: Option<String>,
    /// A label of the source that its copies get too. `*` and `?` are wildcards. Repeatable
    #[arg(long, value_name = "KEY")]
    propagate_label: Vec<String>,
    /// The same for an annotation
    #[arg(long, value_name = "KEY")]
    propagate_annotation: Vec<String>,
    /// Where the source has labels and annotations for its copies, such as spec.podMetadata. Empty for the default
    #[arg(long, value_name = "PATH", requires = "owner", conflicts_with = "profile")]
    template_path: Option<String>,
    /// One more kind to mark. Repeatable
    #[arg(long, value_name = "KIND", requires = "tool")]
    resource: Vec<String>,
    /// Change nothing, and only count what would change
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    observe: Option<bool>,
    /// Also mark the copies that exist
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    backfill: Option<bool>,
    /// kapp is run with our rebase rules, so every version may be marked
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    rebase_rules: Option<bool>,
}

/// `--owner` stands for the one that is left out.
fn named_profiles() -> PossibleValuesParser {
    PossibleValuesParser::new(profile::FILES.iter().map(|(name, _)| *name).filter(|name| *name != profile::OWNER))
}

fn account(text: &str) -> Result<String, &'static str> {
    let is_valid = text
        .strip_suffix('-')
        .unwrap_or(text)
        .split_once('/')
        .is_some_and(|(ns, name)| names::is_dns_label(ns) && names::is_dns_subdomain(name));
    is_valid.then(|| text.into()).ok_or("it is not NAMESPACE/NAME")
}

impl Args {
    fn scope(&self) -> Scope {
        self.profile.clone().map(Scope::Profile).or(self.owner.clone().map(Scope::Owner)).unwrap_or(Scope::Running)
    }

    fn choices(self) -> Choices {
        let values = [
            ("mode", self.mode.map(Value::from)),
            ("source.templatePath", self.template_path.map(|path| json!(Some(path).filter(|path| !path.is_empty())))),
            ("observe", self.observe.map(Value::from)),
            ("backfill", self.backfill.map(Value::from)),
            ("rebaseRules", self.rebase_rules.map(Value::from)),
        ];
        let mut settings =
            Vec::from_iter(values.into_iter().filter_map(|(field, value)| Some(Setting::Set(field, value?))));
        let (dropped, accounts) = self.service_account.into_iter().partition(|account| account.ends_with('-'));
        for (field, items) in [
            (ACCOUNTS, dropped),
            (RESOURCES, self.resource),
            ("propagate.labels", self.propagate_label),
            ("propagate.annotations", self.propagate_annotation),
        ] {
            settings.extend(items.iter().map(|item| Setting::of_list(field, item)));
        }
        Choices { accounts, settings }
    }
}

pub async fn run(args: Args, globals: &Globals) -> anyhow::Result<()> {
    let scope = args.scope();
    let choices = args.choices();
    let namespace = globals.namespace.as_deref().unwrap_or_default();
    let findings = init::gather(&globals.connect()?, &scope, &choices, namespace).await?;
    let plan = init::plan(&choices, &findings)?;
    for note in &plan.notes {
        match note {
            Note::Found(text) => terminal::note("found", text),
            Note::Info(text) => terminal::note("note", text),
            Note::Warning(text) => terminal::note("warning", text),
        }
    }
    let documents: anyhow::Result<Vec<_>> = plan.roles.iter().chain(&plan.policies).map(terminal::yaml).collect();
    terminal::print(&documents?.join("---\n"))?;
    if findings.tools.is_empty() {
        let others = "for kapp add --profile kapp, and for an operator --owner KIND --service-account NAMESPACE/NAME";
        terminal::note("note", &format!("found no copier that runs in the cluster; {others}"));
    } else if findings.namespace_mode == NamespaceMode::OptOut {
        terminal::note("next", "apply this; it holds for every namespace that has not opted out");
    } else {
        let label = format!("{}={}", names::OPT_IN_LABEL, names::OPT_IN_VALUE);
        terminal::note("next", &format!("apply this, then opt namespaces in: kubectl label namespace NAME {label}"));
    }
    Ok(())
}
