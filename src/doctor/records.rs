//! For `doctor`: records that wait for something that a restore has yet to bring.

use std::collections::{BTreeMap, BTreeSet};

use smol_str::SmolStr;

use super::check::{Check, Doctor, Finding, fail};
use crate::{
    cluster::{Error, Query, object_parser},
    decision::Seen,
    installation::{keys, marked_kinds, seen},
    object::{Address, Kind, Object, names},
    record::{KEY_SECRET, KeyRing, Opened, Subject},
    words::count,
};

/// In the order in which they are best mended.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Wait {
    Key(u32),
    /// The ring has a key of this number, and the record does not open with it.
    OtherBytes(u32),
    Policy(SmolStr),
    OptIn(SmolStr),
}

struct Tally {
    ring: KeyRing,
    seen: Seen,
    /// The namespaces that have never opted in here.
    never_in: BTreeSet<SmolStr>,
    opted_in: BTreeSet<String>,
    opened: usize,
    keys_that_open: BTreeSet<u32>,
    /// With how many records wait, and the first of them.
    waits: BTreeMap<Wait, (usize, Address)>,
}

impl Tally {
    fn add(&mut self, kind: &Kind, object: &Object) {
        let subject = Subject { kind, object };
        let Some(key) = subject.key_number().filter(|_| !object.is_passed_through(kind)) else { return };
        // Elsewhere anyone can type a record, and a copier passes records on.
        let is_guarded = self.opted_in.contains(object.namespace.as_str());
        let mut waits = Vec::new();
        match self.ring.open(subject) {
            Opened::Entries(entries) => {
                self.opened += 1;
                self.keys_that_open.insert(key);
                let listed = entries.into_iter().flat_map(|entry| entry.policies);
                waits.extend(listed.filter(|name| !self.seen.policies.contains(name)).map(Wait::Policy));
                waits.extend(self.never_in.get(&object.namespace).cloned().map(Wait::OptIn));
            }
            Opened::MissingKey(_) if is_guarded => waits.push(Wait::Key(key)),
            Opened::Absent if is_guarded && self.ring.has(key) => waits.push(Wait::OtherBytes(key)),
            _ => {}
        }
        for wait in waits {
            self.waits.entry(wait).or_insert_with(|| (0, object.address(&kind.resource))).0 += 1;
        }
    }
}

impl Doctor {
    pub(super) async fn records(&self) -> Check {
        let Ok((_, ring)) = keys::read(&self.api, &self.home).await else {
            return Ok(Finding::Warn("cannot check without the sealing key".into(), "see the check above".into()));
        };
        let Tally { opened, keys_that_open, mut waits, .. } = self.tally(ring).await?;
        // A clone's record fails to open too, so only a key that opens none is suspect.
        waits.retain(|wait, _| !matches!(wait, Wait::OtherBytes(key) if keys_that_open.contains(key)));
        let Some((wait, (number, example))) = waits.pop_first() else {
            let records = count(opened, "record opens", "records open");
            return Ok(Finding::Pass(format!("{records}, and none waits for a key, a policy or an opt-in")));
        };
        let (problem, remedy) = self.describe(&wait);
        let more = if waits.is_empty() { String::new() } else { format!("; {} more of the like", waits.len()) };
        fail(format!("{problem}: {}, such as that of {example}{more}", count(number, "record", "records")), remedy)
    }

    fn describe(&self, wait: &Wait) -> (String, String) {
        let label = names::OPT_IN_LABEL;
        match wait {
            Wait::Key(id) => (
                format!("key {id} is missing from Secret {KEY_SECRET}"),
                format!(
                    "kubectl provenance restore-key FILE, with a backup of that Secret; \
                    if there is none, kubectl provenance restore-key --lost {id}"
                ),
            ),
            Wait::OtherBytes(id) => {
                (format!("key {id} of Secret {KEY_SECRET} opens nothing that names it"), self.way_to_mend_keys())
            }
            Wait::Policy(name) => (
                format!("policy {name} has never been here"),
                "restore it; to have its marks retracted, create any policy of that name and delete it again".into(),
            ),
            Wait::OptIn(name) => (
                format!("namespace {name} has never opted in here"),
                format!(
                    "kubectl label namespace {name} {label}=enabled; to have the marks retracted, take that off again"
                ),
            ),
        }
    }

    async fn tally(&self, ring: KeyRing) -> Result<Tally, Error> {
        let mut seen = seen::read(&self.api, &self.home).await?.unwrap_or_default();
        seen.policies.extend(self.stored_policies().await?.into_iter().map(|policy| policy.metadata.name.into()));
        let opted_in = BTreeSet::from_iter(self.opted_in().await?);
        let mut namespaces = self.api.list_metadata(&Query::new(&Kind::namespace(), "")).await?;
        namespaces
            .retain(|it| !it.is_deleting() && !opted_in.contains(it.name.as_str()) && !seen.opt_ins.contains(&it.uid));
        let never_in = namespaces.into_iter().map(|namespace| namespace.name).collect();
        let mut tally = Tally {
            ring,
            seen,
            never_in,
            opted_in,
            opened: 0,
            keys_that_open: BTreeSet::new(),
            waits: BTreeMap::new(),
        };

        // Before any policy is back, nothing lists the kinds.
        let mut resources = marked_kinds::read(&self.api, &self.home).await?.unwrap_or_default();
        resources.extend([Kind::secret().resource, Kind::config_map().resource]);
        for kind in resources.iter().filter_map(|resource| self.catalog.get(resource)) {
            let each = |page: Vec<Object>| page.iter().for_each(|object| tally.add(kind, object));
            self.api.list(&Query::new(kind, ""), &object_parser(Vec::new()), each).await?;
        }
        Ok(tally)
    }
}
