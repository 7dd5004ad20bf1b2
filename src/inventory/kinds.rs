//! Whether a kind that discovery lacks has no objects. It may only be hidden: the server is starting, its API
//! group is down, or its CRD serves no version.

use std::{collections::BTreeSet, sync::Arc};

use super::{
    reader::{Discovery, Extent, Origin, Reader, Request},
    scan::scan,
};
use crate::{
    cluster::{Error, is_established},
    consumers,
    index::{NAMESPACES, Scope},
    judge::{Unseen, Why},
    object::{Catalog, Kind, Object, Resource, Unserved, group_of_resource},
    policy::KNOWN_COPIERS,
};

/// Those of Kubernetes' own that have a kind which we rely on. Each serves it as v1.
const BUILT_IN_GROUPS: [&str; 6] =
    ["", "apps", "batch", "networking.k8s.io", "rbac.authorization.k8s.io", "storage.k8s.io"];

pub struct Hidden {
    is_ready: bool,
    /// The kinds that exist and that discovery lacks.
    unserved: BTreeSet<Resource>,
    /// Why the CRDs could not be listed.
    definitions_unread: Option<Why>,
}

impl Hidden {
    /// Also notes in the catalog which groups have kinds that are not served.
    pub async fn find(reader: &dyn Reader) -> Result<(Catalog, Self), Error> {
        let Discovery { mut catalog, is_ready } = reader.discover().await?;
        let mut hidden = Self { is_ready, unserved: BTreeSet::new(), definitions_unread: None };
        if !matches!(reader.origin(), Origin::Cluster(_)) {
            return Ok((catalog, Self { definitions_unread: Some(Why::NotInDump), ..hidden }));
        }
        hidden.add_custom_kinds(reader, &catalog).await?;
        hidden.add_built_in_kinds(reader, &catalog).await?;
        catalog.unserved = match hidden.definitions_unread {
            None if is_ready => {
                Unserved::InGroups(hidden.unserved.iter().map(|it| group_of_resource(it).into()).collect())
            }
            _ => Unserved::Unknown,
        };
        Ok((catalog, hidden))
    }

    async fn add_custom_kinds(&mut self, reader: &dyn Reader, catalog: &Catalog) -> Result<(), Error> {
        let kind = Kind::definition();
        let names = scan(reader, (&kind, [Scope::All].into(), Extent::Metadata), |it, _| Some(it.name)).await?;
        self.definitions_unread = names.unseen.into_iter().find_map(Unseen::into_why);
        self.unserved.extend(names.kept.into_iter().filter(|name| catalog.get(name).is_none()));
        let scopes = self.unserved.iter().map(|name| Scope::object("", name)).collect();
        let never_served = |it: Object, body| (!is_established(&body)).then_some(it.name);
        for name in scan(reader, (&kind, scopes, Extent::Whole), never_served).await?.kept {
            self.unserved.remove(&name);
        }
        Ok(())
    }

    /// kcp has no workloads. So one of Kubernetes' own kinds exists only if it can be listed.
    async fn add_built_in_kinds(&mut self, reader: &dyn Reader, catalog: &Catalog) -> Result<(), Error> {
        let needed = KNOWN_COPIERS.iter().flat_map(|copier| copier.needs()).map(|need| need.resource);
        let referring = consumers::kinds_with_known_fields().cloned();
        for resource in BTreeSet::from_iter(needed.chain(referring).chain([NAMESPACES.into()])) {
            let group = group_of_resource(&resource);
            if catalog.get(&resource).is_some() || !BUILT_IN_GROUPS.contains(&group) {
                continue;
            }
            let api_version = if group.is_empty() { "v1".into() } else { format!("{group}/v1").into() };
            let kind = Kind { resource: resource.clone(), api_version, ..Kind::default() };
            let request = Request { kind: &kind, scope: &Scope::All, extent: Extent::Metadata, page: "" };
            if reader.read(request, Arc::new(|_, _| {})).await?.gap.is_none() {
                self.unserved.insert(resource);
            }
        }
        Ok(())
    }

    /// What shows that a kind which the catalog lacks may have objects. Without any, a ready server is believed.
    pub fn sign_of(&self, catalog: &Catalog, resource: &str) -> Option<Why> {
        if catalog.silent_groups.iter().any(|group| group == group_of_resource(resource)) {
            Some(Why::GroupDown)
        } else if self.unserved.contains(resource) {
            Some(Why::NotServed)
        } else {
            (!self.is_ready).then_some(Why::ServerNotReady)
        }
    }

    /// `None` only if the kind is known not to exist, as it must be before an owner of that kind is called gone.
    pub fn doubt_about(&self, catalog: &Catalog, resource: &str) -> Option<Why> {
        self.sign_of(catalog, resource).or(self.definitions_unread.clone())
    }

    pub fn is_server_ready(&self) -> bool {
        self.is_ready
    }

    pub fn unserved_kinds(&self) -> impl Iterator<Item = &Resource> {
        self.unserved.iter()
    }
}
