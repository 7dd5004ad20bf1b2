//! What a cluster shows of the operator behind one kind: what it may create, what it has created, and the schema.

use std::collections::{BTreeSet, HashMap, HashSet};

use futures_util::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::authorization::v1::ResourceAttributes;
use serde_json::Value;
use smol_str::SmolStr;

use crate::{
    cluster::{Api, Error, Query, object_parser},
    decode::text,
    object::{Catalog, Kind, Object, Resource, Schema},
    policy::{WORKLOADS, profile},
};

const REVIEWS_AT_ONCE: usize = 8;
/// An operator's rights are seldom different in its other namespaces, and each costs a review for every kind.
const MAX_REVIEWED_NAMESPACES: usize = 3;

#[derive(Default)]
pub struct Operator {
    /// The owners' kind.
    pub kind: Kind,
    pub schema: Option<Schema>,
    pub owners: Vec<Value>,
    /// The kinds that one of its accounts may create.
    pub creatable: BTreeSet<Resource>,
    /// Those of the objects below the owners, as far as the operator or a workload controller can have made them.
    pub seen: BTreeSet<Resource>,
    /// Those of objects with several owners and no controller, of which one is ours.
    pub shared: BTreeSet<Resource>,
    /// Those that could not be listed.
    pub unseen: Vec<Resource>,
}

/// The kinds that the profile `owner` marks by default.
pub fn usual_children() -> impl Iterator<Item = &'static str> {
    profile::built_in(profile::OWNER).into_iter().flat_map(|owner| &owner.resources).map(String::as_str)
}

/// An account is `namespace/name`. An empty namespace means all of them.
pub async fn examine(
    api: &Api,
    catalog: &Catalog,
    kind: &Kind,
    accounts: &[String],
    namespace: &str,
) -> Result<Operator, Error> {
    let owners = api.list_values(Query::new(kind, if kind.namespaced { namespace } else { "" })).await?;
    let in_use = owners.iter().map(|owner| text(&owner["metadata"]["namespace"]));
    let in_use = Vec::from_iter(BTreeSet::from_iter(in_use).into_iter().take(MAX_REVIEWED_NAMESPACES - 1));
    let mut creatable = BTreeSet::new();
    for account in accounts.iter().filter_map(|account| account.split_once('/')) {
        for namespace in BTreeSet::from_iter(in_use.iter().copied().chain([account.0])) {
            creatable.extend(creatable_by(api, catalog, account, namespace).await?);
        }
    }
    let schema = api.schema_of(kind).await?;
    let mut operator = Operator { kind: kind.clone(), schema, owners, creatable, ..Operator::default() };
    if !operator.owners.is_empty() {
        operator.find_children(api, catalog, namespace).await?;
    }
    Ok(operator)
}

fn is_workload_or_pod(resource: &str) -> bool {
    WORKLOADS.iter().any(|workload| [workload.resource, workload.children].contains(&resource))
}

fn can_be_child(kind: &&Kind) -> bool {
    kind.namespaced && kind.is_stored && kind.plural() != "events"
}

async fn creatable_by(
    api: &Api,
    catalog: &Catalog,
    account: (&str, &str),
    namespace: &str,
) -> Result<Vec<Resource>, Error> {
    let review = async |kind: &Kind| {
        let attributes = ResourceAttributes {
            verb: Some("create".into()),
            group: Some(kind.group().into()),
            resource: Some(kind.plural().into()),
            namespace: Some(namespace.into()),
            ..Default::default()
        };
        Ok::<_, Error>(api.account_may_access(account, attributes).await?.then(|| kind.resource.clone()))
    };
    let reviews = stream::iter(catalog.kinds.iter().filter(can_be_child)).map(&review).buffered(REVIEWS_AT_ONCE);
    Ok(reviews.try_collect::<Vec<_>>().await?.into_iter().flatten().collect())
}

impl Operator {
    async fn find_children(&mut self, api: &Api, catalog: &Catalog, namespace: &str) -> Result<(), Error> {
        let roots: HashSet<SmolStr> = self.owners.iter().map(|owner| text(&owner["metadata"]["uid"]).into()).collect();
        let mut by_parent = HashMap::<SmolStr, Vec<(&Resource, SmolStr)>>::new();
        for kind @ Kind { resource, .. } in catalog.kinds.iter().filter(can_be_child) {
            if !self.creatable.contains(resource) && !is_workload_or_pod(resource) {
                continue;
            }
            let mut note = |object: Object| match object.parent() {
                Some(parent) => by_parent.entry(parent.uid.clone()).or_default().push((resource, object.uid)),
                None if object.owners.iter().any(|owner| roots.contains(&owner.uid)) => {
                    self.shared.insert(resource.clone());
                }
                None => {}
            };
            let each = |page: Vec<Object>| page.into_iter().for_each(&mut note);
            match api.list(&Query::new(kind, namespace), &object_parser(Vec::new()), each).await {
                Err(Error::Refused { .. } | Error::Timeout) => self.unseen.push(resource.clone()),
                listed => drop(listed?),
            }
        }
        // Each list of children is taken once, so a circle of owners ends too.
        let mut parents = Vec::from_iter(roots);
        while let Some(parent) = parents.pop() {
            for (resource, uid) in by_parent.remove(&parent).unwrap_or_default() {
                self.seen.insert(resource.clone());
                parents.push(uid);
            }
        }
        Ok(())
    }
}
