//! What `prune` must know beyond the links: the copies' bodies, and the objects that they own.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use serde_json::Value;

use super::{
    Inventory,
    reader::Extent,
    scan::{Scan, scan},
};
use crate::{
    cluster::Error,
    index::Scope,
    judge::Reference,
    object::{Address, Object},
    progress,
};

impl Inventory {
    /// These objects, whole.
    pub async fn bodies_at(&self, addresses: &BTreeSet<Address>) -> Result<Scan<(Address, Value)>, Error> {
        let mut all = Scan::default();
        for kind in &self.snapshot.catalog.kinds {
            let wanted: BTreeSet<_> =
                addresses.iter().filter(|address| address.resource == kind.resource).cloned().collect();
            let scopes = wanted.iter().map(|address| Scope::object(&address.namespace, &address.name)).collect();
            let resource = kind.resource.clone();
            let keep = move |object: Object, body| Some((wanted.get(&object.address(&resource))?.clone(), body));
            all.add(scan(self.reader(), (kind, scopes, Extent::Whole), keep).await?);
        }
        Ok(all)
    }

    /// The objects of any kind that have one of these for an owner, each with that owner.
    pub async fn dependents_of(&self, owners: &BTreeSet<Address>) -> Result<Scan<(Reference, Address)>, Error> {
        if owners.is_empty() {
            return Ok(Scan::default());
        }
        let with_uid = |address: &Address| Some((self.snapshot.get(address)?.object.uid.clone(), address.clone()));
        let by_uid: Arc<HashMap<_, _>> = Arc::new(owners.iter().filter_map(with_uid).collect());
        let namespaces: BTreeSet<_> = owners.iter().map(|address| Scope::within(&address.namespace)).collect();
        let kinds = self
            .snapshot
            .catalog
            .kinds
            .iter()
            .filter(|kind| kind.namespaced && kind.is_stored && kind.plural() != "events");
        let kinds: Vec<_> = kinds.collect();
        let mut all = Scan { kept: Vec::new(), unseen: self.unlisted_kinds() };
        for kind in progress::bar("Looking for dependents", kinds.len()).wrap_iter(kinds.into_iter()) {
            let its_kind = kind.clone();
            let by_uid = by_uid.clone();
            let keep = move |object: Object, _| {
                let owned = |owner: &Address| (Reference::to(&its_kind, &object), owner.clone());
                let owners = object.owners.iter().filter_map(|owner| by_uid.get(&owner.uid));
                Some(Vec::from_iter(owners.map(owned))).filter(|owners| !owners.is_empty())
            };
            let Scan { kept, unseen } = scan(self.reader(), (kind, namespaces.clone(), Extent::Metadata), keep).await?;
            all.add(Scan { kept: kept.concat(), unseen });
        }
        Ok(all)
    }
}
