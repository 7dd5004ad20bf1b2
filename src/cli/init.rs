//! `init`: policies for the copiers that run in this cluster, and the RBAC that they need.

use std::collections::BTreeMap;

use serde_json::json;

use super::{connect::Globals, terminal};
use crate::{
    installation::rbac::{self, EscalationRule, Verbs},
    inventory::running::{self, Running},
    object::{Catalog, Resource, names},
    policy::{self, crd},
};

/// The chart gives the server these.
const GRANTED: [&str; 3] = ["configmaps", "namespaces", "secrets"];

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kubectl provenance init > policies.yaml
  kubectl provenance init | kubectl apply -f -
  kubectl provenance init --observe | kubectl apply -f -    See what would change, with `audit -A`")]
pub struct Args {
    /// Policies that change nothing, and only count what they would change
    #[arg(long)]
    observe: bool,
}

pub async fn run(args: Args, globals: &Globals) -> anyhow::Result<()> {
    let api = globals.connect()?;
    let catalog = api.discover_when_ready().await?;
    let copiers = running::copiers(&api, &catalog, globals.namespace.as_deref().unwrap_or_default()).await?;
    if copiers.is_empty() {
        terminal::note(
            "note",
            "found no copier that runs in the cluster. kapp and operators need a policy written by hand; see examples/",
        );
        return Ok(());
    }
    let proposals = Vec::from_iter(copiers.into_iter().map(|copier| Proposal::new(copier, args.observe)));
    let roles = proposals.iter().filter_map(|proposal| proposal.role(&catalog));
    terminal::print(&Vec::from_iter(roles.chain(proposals.iter().map(Proposal::policy))).join("---\n"))?;
    let label = format!("{}={}", names::OPT_IN_LABEL, names::OPT_IN_VALUE);
    terminal::note("next", &format!("apply this, then opt namespaces in: kubectl label namespace NAME {label}"));
    Ok(())
}

struct Proposal {
    profile: &'static str,
    accounts: Vec<String>,
    /// When to stop observing, if it only does that.
    observes_until: Option<&'static str>,
}

impl Proposal {
    fn new(Running { profile, accounts, untrusted_accounts }: Running, observes: bool) -> Self {
        let profile = profile.name.as_str();
        if !untrusted_accounts.is_empty() {
            let consequence = if accounts.is_empty() { "so the policy only observes" } else { "so it is left out" };
            let untrusted = untrusted_accounts.join(", ");
            terminal::note(
                "warning",
                &format!("{untrusted} runs {profile} but may not read other namespaces, {consequence}"),
            );
        }
        match accounts.is_empty() {
            true => Self {
                profile,
                accounts: untrusted_accounts,
                observes_until: Some("remove this once you trust the account"),
            },
            false => Self {
                profile,
                accounts,
                observes_until: observes.then_some("apply `init` without --observe to begin marking"),
            },
        }
    }

    fn policy(&self) -> String {
        let api_version = crd::API_VERSION;
        let kind = crd::KIND;
        let name = self.profile;
        let accounts = json!(self.accounts);
        let observe = self.observes_until.map(|until| format!("  observe: true # {until}\n")).unwrap_or_default();
        format!(
            "apiVersion: {api_version}\nkind: {kind}\nmetadata:\n  name: {name}\nspec:\n  profile: {name}\n  mode: private\n  agent:\n    serviceAccounts: {accounts}\n{observe}"
        )
    }

    /// `None` if the server needs nothing more for this policy.
    fn role(&self, catalog: &Catalog) -> Option<String> {
        let spec = json!({"profile": self.profile, "agent": {"serviceAccounts": self.accounts}, "observe": self.observes_until.is_some()});
        let mut needed = BTreeMap::<Resource, Verbs>::new();
        for required in rbac::requirements(&policy::compile(self.profile, &spec, catalog)) {
            let verbs = needed.entry(required.resource).or_insert(required.verbs);
            *verbs = required.verbs.max(*verbs);
        }
        // Marking Roles takes rights that amount to cluster-admin, which nobody should grant in passing.
        if needed.extract_if(.., |resource, _| EscalationRule::of(resource).is_some()).count() > 0 {
            terminal::note(
                "note",
                &format!(
                    "{} also copies Roles and RoleBindings; see rbac.replicatedRoles in docs/install.md",
                    self.profile
                ),
            );
        }
        needed.retain(|resource, _| !GRANTED.contains(&resource.as_str()));
        let rule =
            |(resource, verbs): (&Resource, &Verbs)| Some(format!("  - {}\n", verbs.rule(catalog.get(resource)?)));
        let rules: String = needed.iter().filter_map(rule).collect();
        let metadata = format!(
            "  name: {}-for-{}\n  labels: {{{}: \"true\"}}",
            names::PRODUCT,
            self.profile,
            rbac::AGGREGATE_LABEL
        );
        (!rules.is_empty()).then(|| {
            format!(
                "apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata:\n{metadata}\nrules:\n{rules}"
            )
        })
    }
}
