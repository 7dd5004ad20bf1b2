//! Whether the policies name the accounts that do the copying. A policy that names another is `Ready`,
//! and marks nothing as it is written.

use std::collections::BTreeSet;

use k8s_openapi::jiff::Timestamp;

use super::check::{Check, Doctor, Finding};
use crate::{
    cluster::{Error, Query, found, item, object_parser},
    decode::{items, text},
    installation::keys,
    inventory::running::Running,
    object::{Address, Kind, Object},
    policy::{
        Policy, User,
        profile::{Locator, Method, Proof},
    },
    record::{Entry, Evidence, KeyRing, Subject},
    words::count,
};

/// The copies of one policy's profile that were made while it existed.
#[derive(Default)]
struct NewCopies {
    by_its_agent: usize,
    by_others: usize,
    example: Option<Address>,
}

fn warn_of(problems: Vec<String>, remedy: &str, otherwise: &str) -> Check {
    Ok(if problems.is_empty() {
        Finding::Pass(otherwise.into())
    } else {
        Finding::Warn(problems.join("; "), remedy.into())
    })
}

impl Doctor {
    pub(super) async fn accounts(&self, running: &[Running]) -> Check {
        let kind = Kind::guessed("v1", "ServiceAccount", true);
        let mut problems = Vec::new();
        for stored in self.stored_policies().await? {
            let of_profile = running.iter().filter(|copier| stored.spec["profile"] == copier.profile.name.as_str());
            let actual = Vec::from_iter(of_profile.flat_map(|copier| copier.accounts.clone())).join(", ");
            let instead = if actual.is_empty() { actual } else { format!(", and the copier runs as {actual}") };
            for (namespace, name) in
                items(&stored.spec["agent"]["serviceAccounts"]).filter_map(|account| text(account).split_once('/'))
            {
                if found(self.api.get_metadata(&item(&kind, namespace, name)).await)?.is_none() {
                    problems.push(format!(
                        "policy {} names {namespace}/{name}, which does not exist{instead}",
                        stored.metadata.name
                    ));
                }
            }
        }
        warn_of(problems, "correct spec.agent.serviceAccounts", "every ServiceAccount that a policy names exists")
    }

    pub(super) async fn copiers(&self, running: &[Running]) -> Check {
        let policies = Vec::from_iter(self.stored_policies().await?.iter().map(|stored| self.compiled(stored)));
        let mut problems = Vec::new();
        for Running { profile, accounts, .. } in running {
            let is_named =
                |account: &&String| policies.iter().any(|policy| policy.identities.include(&User::of_account(account)));
            let unnamed = Vec::from_iter(accounts.iter().filter(|account| !is_named(account)).cloned()).join(", ");
            problems.extend(
                (!unnamed.is_empty()).then(|| format!("{} runs as {unnamed}, which no policy names", profile.name)),
            );
        }
        warn_of(
            problems,
            "`kubectl provenance init` prints a policy for it, or says how to add the account to yours",
            "each one that was found has a policy",
        )
    }

    /// This also finds a copier that runs outside the cluster, or from an image that we do not know.
    pub(super) async fn writers(&self) -> Check {
        let Ok((_, keys)) = keys::read(&self.api, &self.home).await else {
            return Ok(Finding::Warn(
                "not checked, since the records cannot be opened".into(),
                "see the sealing key".into(),
            ));
        };
        let opted_in = BTreeSet::from_iter(self.opted_in().await?);
        let mut problems = Vec::new();
        for stored in self.stored_policies().await? {
            let policy = self.compiled(&stored);
            let since = stored.metadata.creation_timestamp;
            let is_narrowed = !policy.namespace_selector.is_empty() || !policy.object_selector.is_empty();
            if policy.observe || is_narrowed || policy.identities.are_all_catch_alls() || !policy.problems.is_empty() {
                continue;
            }
            if let NewCopies { by_its_agent: 0, by_others, example: Some(example) } =
                self.new_copies(&policy, since, &opted_in, &keys).await?
            {
                let copies = count(by_others, "copy is", "copies are");
                let name = &policy.name;
                problems.push(format!(
                    "{copies} newer than policy {name}, such as {example}, and its agent was seen to write none"
                ));
            }
        }
        let remedy = "unless they were written during an outage or before the namespace opted in, find their writer in the API server's audit log, and add it to spec.agent";
        warn_of(problems, remedy, "no policy has missed all of its copier's new copies")
    }

    async fn new_copies(
        &self,
        policy: &Policy,
        since: Option<Timestamp>,
        namespaces: &BTreeSet<String>,
        keys: &KeyRing,
    ) -> Result<NewCopies, Error> {
        let mut copies = NewCopies::default();
        for kind in policy.resources.iter().filter_map(|resource| self.catalog.get(resource)) {
            let is_new_copy = |object: &&Object| {
                namespaces.contains(object.namespace.as_str())
                    && object.created_at() >= since
                    && policy
                        .profile
                        .locators_for(object)
                        .next()
                        .is_some_and(|locator| can_be_witnessed(locator, object))
            };
            let each = |page: Vec<Object>| {
                for object in page.iter().filter(is_new_copy) {
                    let is_by_an_agent = |entry: &Entry| entry.evidence != Some(Evidence::Inferred);
                    match keys.open(Subject { kind, object }).entries().iter().any(is_by_an_agent) {
                        true => copies.by_its_agent += 1,
                        false => {
                            (copies.by_others, copies.example) =
                                (copies.by_others + 1, Some(object.address(&kind.resource)))
                        }
                    }
                }
            };
            self.api.list(&Query::new(kind, ""), &object_parser(Vec::new()), each).await?;
        }
        Ok(copies)
    }
}

/// Whether the object is surely a copy by this locator, and its agent's write would have shown in the record.
fn can_be_witnessed(locator: &Locator, object: &Object) -> bool {
    match &locator.method {
        Method::Reference(reference) => reference.proof != Proof::Permit,
        Method::Owner(owner) => locator
            .owners(object)
            .any(|its| Kind::guessed(&its.api_version, &its.kind, true).resource == owner.resource),
        Method::SameName { .. } | Method::Remote(_) | Method::VersionedName(_) => true,
        Method::Import { .. } | Method::Agent => false,
    }
}
