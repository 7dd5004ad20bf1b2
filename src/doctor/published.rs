//! The checks of api-syncagent's PublishedResources against our policies.

use super::check::{Check, Doctor, Finding, fail};
use crate::{
    cluster::Error,
    decision::NamespaceMode,
    installation::registration,
    object::names,
    policy::Policy,
    syncagent::{
        PROFILE, Publication, RELATED_PROFILE, Side,
        advice::{self, ALL_NAMESPACES, Edit, Lack},
    },
    words::listed,
};

impl Doctor {
    async fn compiled_policies(&self) -> Result<Vec<Policy>, Error> {
        Ok(self.stored_policies().await?.iter().map(|stored| self.compiled(stored)).collect())
    }

    /// A source in another cluster is never inferred afterwards, so the first write must reach us.
    pub(super) async fn synced_kinds(&self, published: &[Publication]) -> Check {
        let policies = self.compiled_policies().await?;
        let is_opt_in = registration::namespace_mode(&self.api).await? == NamespaceMode::OptIn;
        let opted_in = self.opted_in().await?;
        for publication in published.iter().filter(|publication| publication.is_synced) {
            let Some(kind) = publication.kind_in(Side::Service, &self.catalog).filter(|kind| kind.namespaced) else {
                continue;
            };
            let name = &publication.name;
            if !policies.iter().any(|policy| policy.profile.name == PROFILE && policy.covers(&kind.resource)) {
                let init = format!(
                    "kubectl provenance init --profile {PROFILE} --resource {} | kubectl apply -f -",
                    kind.resource
                );
                return Ok(Finding::Warn(format!("no policy marks the copies of {name}"), init));
            }
            match &publication.fixed_namespace {
                None if is_opt_in => {
                    return fail(
                        format!("the agent makes the namespaces for {name}, and none has opted in by its first copy"),
                        ALL_NAMESPACES,
                    );
                }
                Some(namespace) if is_opt_in && !opted_in.contains(namespace) => {
                    let label =
                        format!("kubectl label namespace {namespace} {}={}", names::OPT_IN_LABEL, names::OPT_IN_VALUE);
                    return fail(
                        format!("the copies of {name} go to namespace {namespace}, which has not opted in"),
                        label,
                    );
                }
                _ => {}
            }
        }
        Ok(Finding::Pass("their copies are marked from the first write".into()))
    }

    /// No webhook of ours sees what api-syncagent writes into a consumer's workspace.
    pub(super) async fn related_resources(&self, published: &[Publication]) -> Check {
        let policies = self.compiled_policies().await?;
        let edits = advice::edits(published);
        let is_marked_by = |edit: &Edit<'_>, is_profile: fn(&Policy) -> bool| {
            policies.iter().any(|policy| is_profile(policy) && policy.covers(edit.related.resource(Side::Service)))
        };
        let is_harmful = |edit: &&Edit<'_>| match edit.lack {
            Lack::Markers => is_marked_by(edit, |policy| policy.profile.name == RELATED_PROFILE),
            Lack::Stripping => is_marked_by(edit, |policy| !policy.profile.kcp),
            Lack::Watch => false,
        };
        if let Some(edit) = edits.iter().find(is_harmful) {
            let harm = if edit.lack == Lack::Markers {
                "a consumer can choose the recorded source of"
            } else {
                "our annotations would reach consumers on"
            };
            return fail(format!("{harm} {edit}"), edit.command());
        }
        let unwatched = Vec::from_iter(edits.iter().filter(|edit| edit.lack == Lack::Watch));
        if let Some(first) = unwatched.first() {
            let problem = format!("{} without `watch`: {}", listed(&unwatched), Lack::Watch.consequence());
            return Ok(Finding::Warn(problem, first.command()));
        }
        let mut related =
            published.iter().flat_map(|publication| publication.related.iter().map(move |it| (publication, it)));
        if let Some((publication, related, why)) =
            related.find_map(|(publication, it)| Some((publication, it, it.untold()?)))
        {
            return Ok(Finding::Warn(
                format!(
                    "the copies of {}/{} are neither followed nor waited for: {why}",
                    publication.name, related.identifier
                ),
                "name it by a reference or a template that docs/kcp.md lists".into(),
            ));
        }
        Ok(Finding::Pass("each is watched, and none carries our annotations to a consumer".into()))
    }
}
