//! For `doctor`: the server's rights. It asks the API server, since a server that lacks one may be unable to say so.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::authorization::v1::ResourceAttributes;

use super::check::{Check, Doctor, Finding, fail};
use crate::{
    cluster::{Error, Query, found, item},
    installation::{
        LEASE,
        ca::CA_SECRET,
        marked_kinds,
        rbac::{self, AGGREGATE_LABEL, Requirement, Verbs},
        seen,
    },
    object::{Kind, Object, Resource, names},
    policy::{Role, crd::StoredPolicy},
    record::{Digest, KEY_SECRET},
};

const APPLY_AGAIN: &str = "the chart and the manifests grant that, so apply them again";
const AGGREGATE_BINDING: &str = "kube-provenance-aggregate";

/// What the server needs under any policy, as verb, group, resource and name.
const CLUSTER_RIGHTS: [[&str; 4]; 7] = [
    ["watch", "", "namespaces", ""],
    ["get", "", "namespaces", ""],
    ["watch", "kube-provenance.io", "provenancepolicies", ""],
    ["patch", "kube-provenance.io", "provenancepolicies/status", ""],
    ["watch", "admissionregistration.k8s.io", "mutatingwebhookconfigurations", names::PRODUCT],
    ["patch", "admissionregistration.k8s.io", "mutatingwebhookconfigurations", names::PRODUCT],
    ["list", "apiextensions.k8s.io", "customresourcedefinitions", ""],
];
const RIGHTS_AT_HOME: [[&str; 4]; 7] = [
    ["update", "coordination.k8s.io", "leases", LEASE],
    ["create", "", "secrets", ""],
    ["create", "", "configmaps", ""],
    ["patch", "", "secrets", KEY_SECRET],
    ["update", "", "secrets", CA_SECRET],
    ["patch", "", "configmaps", marked_kinds::CONFIG_MAP],
    ["patch", "", "configmaps", seen::CONFIG_MAP],
];

impl Doctor {
    pub(super) async fn rbac(&self) -> Check {
        let stored = self.stored_policies().await?;
        let account = item(&Kind::guessed("v1", "ServiceAccount", true), &self.home, names::PRODUCT);
        if found(self.api.get_metadata(&account).await)?.is_none() {
            return reported_by_policies(&stored);
        }
        let account = format!("ServiceAccount {}/{}", self.home, names::PRODUCT);
        if let Some(right) = self.first_missing_own_right().await? {
            return fail(format!("{account} may not {right}"), APPLY_AGAIN);
        }
        let missing = self.missing_for_policies(&stored).await?;
        if missing.is_empty() {
            let stranded = self.stranded_kinds().await?;
            if !stranded.is_empty() {
                let kinds = Vec::from_iter(stranded.iter().map(|required| required.resource.as_str())).join(", ");
                let remedy = self.commands_that_grant(&stranded).await?;
                return fail(
                    format!("{account} may no longer patch {kinds}, so our marks cannot come off them"),
                    remedy,
                );
            }
            return Ok(Finding::Pass("the ServiceAccount has what the policies need".into()));
        }
        let remedy = self.commands_that_grant(&missing).await?;
        let plurals = missing.iter().filter_map(|required| Some(self.catalog.get(&required.resource)?.plural()));
        let kinds = Vec::from_iter(BTreeSet::from_iter(plurals)).join(", ");
        Ok(match missing.iter().all(|required| required.is_optional) {
            true => Finding::Warn(format!("the server may not use {kinds}, so those copies are not marked"), remedy),
            false => Finding::Fail(format!("{account} may not use {kinds}"), remedy),
        })
    }

    async fn first_missing_own_right(&self) -> Result<Option<String>, Error> {
        let everywhere = CLUSTER_RIGHTS.map(|right| ("", right));
        let at_home = RIGHTS_AT_HOME.map(|right| (self.home.as_str(), right));
        for (namespace, [verb, group, resource, name]) in everywhere.into_iter().chain(at_home) {
            let (plural, subresource) = resource.split_once('/').unwrap_or((resource, ""));
            let attributes = ResourceAttributes {
                verb: Some(verb.into()),
                group: Some(group.into()),
                resource: Some(plural.into()),
                subresource: Some(subresource.into()),
                namespace: Some(namespace.into()),
                name: Some(name.into()),
                ..Default::default()
            };
            if !self.api.account_may_access((&self.home, names::PRODUCT), attributes).await? {
                return Ok(Some(format!("{verb} {resource} {name}").trim_end().into()));
            }
        }
        Ok(None)
    }

    async fn missing_for_policies(&self, stored: &[StoredPolicy]) -> Result<Vec<Requirement>, Error> {
        let mut missing = Vec::new();
        let mut answers = BTreeMap::new();
        for required in stored.iter().flat_map(|stored| rbac::requirements(&self.compiled(stored))) {
            let Some(kind) = self.catalog.get(&required.resource) else { continue };
            let question = (&kind.resource, required.verbs);
            let is_granted = match answers.get(&question) {
                Some(answer) => *answer,
                None => self.server_may(required.verbs, kind).await?,
            };
            answers.insert(question, is_granted);
            missing.extend((!is_granted).then_some(required));
        }
        Ok(missing)
    }

    /// The kinds that still have marks, although their role was deleted along with their policy.
    async fn stranded_kinds(&self) -> Result<Vec<Requirement>, Error> {
        let verbs = Verbs::ReadAndPatch;
        let mut stranded = Vec::new();
        for resource in marked_kinds::read(&self.api, &self.home).await?.unwrap_or_default() {
            let Some(kind) = self.catalog.get(&resource) else { continue };
            if !self.server_may(verbs, kind).await?
                && self.api.list_metadata(&Query::new(kind, "")).await?.iter().any(Object::is_marked)
            {
                stranded.push(Requirement { resource, role: Role::Marked, verbs, is_optional: false });
            }
        }
        Ok(stranded)
    }

    async fn server_may(&self, verbs: Verbs, kind: &Kind) -> Result<bool, Error> {
        for verb in verbs.names() {
            if !self.api.account_may((&self.home, names::PRODUCT), verb, (kind.group(), kind.plural())).await? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// One line for a shell. The roles' names follow from their rules, so a later remedy never meets an earlier one.
    async fn commands_that_grant(&self, missing: &[Requirement]) -> Result<String, Error> {
        let bindings = Kind::guessed("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", false);
        if found(self.api.get_metadata(&item(&bindings, "", AGGREGATE_BINDING)).await)?.is_none() {
            return Ok(format!(
                "ClusterRoleBinding {AGGREGATE_BINDING} is gone; apply the chart or the manifests again"
            ));
        }
        let mut by_verbs = BTreeMap::<Verbs, BTreeSet<&Resource>>::new();
        for required in missing {
            by_verbs.entry(required.verbs).or_default().insert(&required.resource);
        }
        let commands = by_verbs.into_iter().map(|(verbs, resources)| {
            let resources = Vec::from_iter(resources.into_iter().map(Resource::as_str));
            let rule = format!("--verb={} --resource={}", verbs.names().join(","), resources.join(","));
            let name = format!("kube-provenance-{:.8}", Digest::of(&rule).to_hex());
            format!(
                "kubectl create clusterrole {name} {rule} && kubectl label clusterrole {name} {AGGREGATE_LABEL}=true"
            )
        });
        Ok(Vec::from_iter(commands).join(" && "))
    }
}

/// For a server outside the cluster, whose account we do not know.
fn reported_by_policies(stored: &[StoredPolicy]) -> Check {
    let mut conditions = stored.iter().filter_map(|policy| policy.status().ready().cloned());
    match conditions.find(|ready| ready.reason == "MissingPermission") {
        Some(ready) => fail(ready.message, "grant that to the user of the server's kubeconfig"),
        None => Ok(Finding::Pass("no policy reports a missing rule".into())),
    }
}
