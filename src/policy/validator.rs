//! Collects a policy's problems while it is compiled, and resolves the kinds that it names.

use super::Problem;
use crate::object::{Catalog, Path, Resource, Unresolved, names};

pub(super) struct Validator<'a> {
    pub catalog: &'a Catalog,
    pub problems: Vec<Problem>,
}

impl Validator<'_> {
    pub fn fail(&mut self, field: impl Into<String>, message: impl ToString) {
        self.problems.push(Problem::new(field, message));
    }

    pub fn path(&mut self, field: &str, text: &str) -> Option<Path> {
        Path::parse(text).map_err(|message| self.fail(field, message)).ok()
    }

    pub fn resolve(&self, spelling: &str) -> Result<Resource, Unresolved> {
        match self.catalog.resolve(spelling) {
            Ok(kind) => Ok(kind.resource.clone()),
            Err(_) if self.catalog.is_partial && names::is_dns_subdomain(spelling) => Ok(spelling.into()),
            Err(error) => Err(error),
        }
    }

    pub fn resource(&mut self, field: &str, spelling: &str) -> Option<Resource> {
        let problem =
            |error| Problem { is_absent_kind: !self.catalog.may_hide(spelling), ..Problem::new(field, error) };
        self.resolve(spelling).map_err(problem).map_err(|problem| self.problems.push(problem)).ok()
    }

    /// A kind whose objects we can mark.
    pub fn markable(&mut self, field: &str, spelling: &str) -> Option<Resource> {
        let resource = self.resource(field, spelling)?;
        match self.catalog.get(&resource) {
            Some(kind) if !kind.namespaced => self.fail(field, format!("{resource} is not in a namespace")),
            Some(kind) if !kind.is_stored => self.fail(field, format!("{resource} cannot be listed and patched")),
            _ => return Some(resource),
        }
        None
    }
}
