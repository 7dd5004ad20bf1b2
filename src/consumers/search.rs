//! From one object of any kind to all that it has to do with the wanted ones. Nothing of its body is kept but paths.

use std::collections::HashMap;

use aho_corasick::BuildError;
use serde_json::Value;
use smol_str::SmolStr;

use super::{
    known::{has_known_fields, has_pod_spec, ignores_restarts, pointers},
    names::{NameSearch, Subject, Vocabulary},
    node_cache::Tenure,
    pod::LivePod,
    pointer::Pointer,
    reach::Reach,
    referrers::Referrer,
    restart::Uptake,
    selectors::selectors,
    wanted::{Use, Wanted},
};
use crate::object::{Address, Kind, Object};

pub struct Search {
    pub wanted: Wanted,
    by_uid: HashMap<SmolStr, Address>,
    names: NameSearch,
}

impl Search {
    /// Each wanted address comes with the object there, if there is one.
    pub fn new(objects: Vec<(Address, Option<Object>)>, vocabulary: Vocabulary) -> Result<Self, BuildError> {
        let with_uid = objects.iter().filter_map(|(address, it)| Some((it.as_ref()?.uid.clone(), address.clone())));
        let by_uid = with_uid.filter(|(uid, _)| !uid.is_empty()).collect();
        let wanted = objects.into_iter().map(|(address, it)| (address, it.unwrap_or_default().labels)).collect();
        Ok(Self { names: NameSearch::new(&wanted, vocabulary)?, wanted, by_uid })
    }

    /// `None` for an object that has nothing to do with them. It fails on a body that it must read and cannot.
    pub fn examine(&self, kind: &Kind, object: &Object, json: &str) -> serde_json::Result<Option<Referrer>> {
        let is_worth_reading =
            self.names.may_match(json) || json.contains("elector") || has_known_fields(&kind.resource);
        let (tenure, ignores_restarts, uses) = if is_worth_reading {
            let body = serde_json::from_str(json)?;
            (Tenure::of(&kind.resource, &body), ignores_restarts(&body), self.uses(kind, object, body))
        } else {
            Default::default()
        };
        let owners = Vec::from_iter(object.owners.iter().filter_map(|owner| self.by_uid.get(&owner.uid)).cloned());
        let may_be_between = kind.resource != "pods" && has_pod_spec(&kind.resource) && object.controller().is_some();
        let matters = may_be_between || !uses.is_empty() || !owners.is_empty();
        Ok(matters.then(|| {
            Referrer::new(kind, object, uses)
                .owned_by(owners)
                .with_tenure(tenure)
                .ignoring_restarts_if(ignores_restarts)
        }))
    }

    fn uses(&self, kind: &Kind, object: &Object, mut body: Value) -> Vec<Use> {
        let resource = kind.resource.as_str();
        // A dump gives the whole object, whatever was asked for.
        if let Some(fields) = body.as_object_mut().filter(|_| Reach::of(resource).is_some_and(|it| it.is_metadata_only))
        {
            fields.retain(|field, _| field == "metadata");
        }
        // A file does not say whether a kind is namespaced.
        let is_placed =
            body["metadata"]["namespace"].as_str().is_some_and(|it| !it.is_empty()) || has_pod_spec(resource);
        let namespace = Some(&object.namespace).filter(|namespace| is_placed && !namespace.is_empty());
        let uptake = LivePod::of(resource, &body).map_or(Uptake::Later, LivePod::through_the_api);

        let mut known = pointers(resource, namespace.map_or("", SmolStr::as_str), &body);
        known.extend(selectors(resource, namespace, &body));
        let known = Pointer::bounded(known);
        let mut uses = Vec::from_iter(known.iter().flat_map(|pointer| self.wanted.uses_by(pointer)));
        let subject = Subject { resource, name: &object.name, namespace, body: &body, known: &known, uptake };
        uses.extend(self.names.uses(&self.wanted, &subject));
        uses
    }
}
