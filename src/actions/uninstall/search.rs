//! Finds what is left of ours, and says where it could not look.

use std::{collections::BTreeSet, time::Duration};

use tokio::time::sleep;

use super::{Plan, Reach};
use crate::{
    cluster::{Api, Error, Query, found, is_established, object_parser},
    decision::view::Read,
    index::Scope,
    installation::registration,
    judge::{Unseen, Why},
    object::{Kind, Object, Resource, group_of_resource},
    policy::crd,
    progress,
};

/// Discovery can be a moment behind the CRDs, so a search with a hole in it is made this many times.
const SEARCHES: usize = 3;
const PAUSE: Duration = Duration::from_secs(1);

pub struct Search {
    pub reach: Reach,
    /// `None` is every kind.
    pub kinds: Option<BTreeSet<Resource>>,
}

fn unseen(resource: &Resource, scope: Scope, why: Why) -> Unseen {
    Unseen::Objects(Read { resource: resource.clone(), scope }, why)
}

fn could_not_list(plan: &mut Plan, resource: &Resource, error: &Error) {
    plan.may_clear_up |= !error.is(403);
    plan.unseen.push(unseen(
        resource,
        Scope::All,
        Why::Refused { status: error.status().unwrap_or_default(), message: error.to_string() },
    ));
}

impl Search {
    pub async fn run(&self, api: &Api) -> Result<Plan, Error> {
        let mut plan = self.once(api).await?;
        for _ in 1..SEARCHES {
            if plan.may_clear_up {
                sleep(PAUSE).await;
                plan = self.once(api).await?;
            }
        }
        Ok(plan)
    }

    async fn once(&self, api: &Api) -> Result<Plan, Error> {
        let mut plan = Plan { catalog: api.discover_when_ready().await?, ..Plan::default() };
        self.note_undiscovered(api, &mut plan).await;
        if self.reach == Reach::Everything {
            if plan.catalog.get(&crd::kind().resource).is_some() {
                plan.policies = api.list_values(Query::new(&crd::kind(), "")).await?;
            }
            plan.is_registered = found(api.get_metadata(&registration::url()).await)?.is_some();
        }
        let is_searched = |kind: &&Kind| self.reach.includes(kind) && self.covers(&kind.resource);
        let kinds: Vec<_> = plan.catalog.kinds.iter().filter(is_searched).cloned().collect();
        let bar = progress::bar("Looking", kinds.len());
        for kind in bar.wrap_iter(kinds.into_iter()) {
            bar.set_message(kind.resource.to_string());
            self.scan(api, kind, &mut plan).await?;
        }
        Ok(plan)
    }

    fn covers(&self, resource: &str) -> bool {
        self.kinds.as_ref().is_none_or(|kinds| kinds.contains(resource))
    }

    /// Discovery leaves out kinds whose objects exist: those of a CRD that is not served, and of an API that is down.
    async fn note_undiscovered(&self, api: &Api, plan: &mut Plan) {
        let policy_kind = (self.reach == Reach::Everything).then(|| crd::kind().resource);
        let is_lacking = |resource: &str| {
            plan.catalog.get(resource).is_none() && (self.covers(resource) || policy_kind.as_deref() == Some(resource))
        };
        let named = self.kinds.as_ref().map(|kinds| kinds.iter().chain(&policy_kind).filter(|kind| is_lacking(kind)));
        let lacking: Option<Vec<_>> = named.map(Iterator::collect);
        if lacking.as_ref().is_some_and(Vec::is_empty) {
            return;
        }
        let matters =
            |group: &str| lacking.as_ref().is_none_or(|all| all.iter().any(|it| group_of_resource(it) == group));
        let silent: BTreeSet<_> = plan.catalog.silent_groups.iter().filter(|group| matters(group)).cloned().collect();
        let mut holes: Vec<_> = silent.into_iter().map(Unseen::Group).collect();
        match unserved_definitions(api, is_lacking).await {
            Ok(unserved) => holes.extend(unserved.iter().map(|name| unseen(name, Scope::All, Why::NotServed))),
            Err(error) => could_not_list(plan, &Kind::definition().resource, &error),
        }
        plan.may_clear_up |= !holes.is_empty();
        plan.unseen.extend(holes);
    }

    async fn scan(&self, api: &Api, kind: Kind, plan: &mut Plan) -> Result<(), Error> {
        let namespace = match &self.reach {
            Reach::Everything => "",
            Reach::Finalizers { namespace } => namespace,
        };
        let mut objects = Vec::new();
        let each = |page: Vec<Object>| {
            let unreadable = page.iter().filter(|object| object.is_unreadable);
            plan.unseen.extend(
                unreadable.map(|it| unseen(&kind.resource, Scope::object(&it.namespace, &it.name), Why::Undecodable)),
            );
            objects.extend(page.into_iter().filter(|object| self.reach.finds_marks_on(object)))
        };
        match api.list(&Query::new(&kind, namespace), &object_parser(Vec::new()), each).await {
            Err(error @ Error::Unreachable(_)) => return Err(error),
            Err(error) => could_not_list(plan, &kind.resource, &error),
            Ok(_) => {}
        }
        plan.marked.extend((!objects.is_empty()).then_some((kind, objects)));
        Ok(())
    }
}

/// Of the CRDs that discovery lacks, those that can have objects with our marks, or our policies.
async fn unserved_definitions(api: &Api, is_lacking: impl Fn(&str) -> bool) -> Result<Vec<Resource>, Error> {
    let all = Query::new(&Kind::definition(), "");
    let mut unserved = Vec::new();
    for Object { name, .. } in api.list_metadata(&all).await?.into_iter().filter(|crd| is_lacking(&crd.name)) {
        let Some(definition) = api.list_values(all.clone().named(&name)).await?.pop() else { continue };
        if is_established(&definition) && (definition["spec"]["scope"] == "Namespaced" || name == crd::kind().resource)
        {
            unserved.push(name);
        }
    }
    Ok(unserved)
}
