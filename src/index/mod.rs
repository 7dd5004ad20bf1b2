//! What we know of the cluster: plain structs, fed by watches or by files.

mod coverage;
mod history;
mod journal;
mod postings;
mod retention;
mod row;
mod store;
mod table;
mod term;

use std::collections::BTreeMap;

use crate::object::{Address, Kind, Object, Owner, Resource, group_of};
pub use coverage::{Coverage, Scope};
pub use history::FormerHolder;
pub use journal::{Changes, Journal};
pub use postings::Postings;
pub use retention::{LookupKeys, Pruning, Retention};
pub use row::Row;
pub use store::Id;
pub use table::{Awaited, Identifier, Offer, Shortlist, Table};
pub use term::{Dependency, Term, TermHash};

pub const NAMESPACES: &str = "namespaces";

#[derive(Default)]
pub struct Index {
    tables: BTreeMap<Resource, Table>,
}

impl Index {
    pub fn table(&self, resource: &str) -> Option<&Table> {
        self.tables.get(resource)
    }

    pub fn table_mut(&mut self, resource: &str) -> Option<&mut Table> {
        self.tables.get_mut(resource)
    }

    pub fn tables(&self) -> impl Iterator<Item = &Table> {
        self.tables.values()
    }

    /// The table for `kind`, made if need be.
    pub fn open_table(&mut self, kind: &Kind) -> &mut Table {
        let table = self.tables.entry(kind.resource.clone()).or_default();
        table.kind.clone_from(kind);
        table
    }

    /// Also true once the watch is down, since waiting for it is then pointless.
    pub fn has_reached(&self, awaited: &Awaited) -> bool {
        self.table(&awaited.resource).is_none_or(|table| !table.is_watched() || table.version() >= awaited.version)
    }

    /// Dropping what is returned takes long.
    #[must_use]
    pub fn remove_table(&mut self, resource: &str) -> Option<Table> {
        self.tables.remove(resource)
    }

    /// For a change outside the index that every decision may depend on.
    pub fn note_everything(&mut self) {
        self.tables.values_mut().for_each(|table| table.journal.note_everything());
    }

    pub fn trim(&mut self) {
        self.tables.values_mut().for_each(Table::trim);
    }

    pub fn get(&self, address: &Address) -> Option<(&Kind, &Object)> {
        let table = self.table(&address.resource)?;
        Some((&table.kind, table.get(&address.namespace, &address.name)?))
    }

    /// For a walk over many objects: it leaves this one packed.
    pub fn peek(&self, address: &Address) -> Option<(&Kind, Object)> {
        let table = self.table(&address.resource)?;
        Some((&table.kind, table.peek(&address.namespace, &address.name)?))
    }

    /// The table that would hold this owner.
    pub fn table_of(&self, owner: &Owner) -> Option<&Table> {
        self.tables().find(|t| t.kind.kind == owner.kind && t.kind.group() == group_of(&owner.api_version))
    }
}
