//! Compiling the namespace lists of objects as a watch brings them, so that no decision has to.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use smol_str::SmolStr;

use super::{
    KNOWN_COPIERS, Policy,
    profile::{Permit, RuleField},
};
use crate::object::{LIST_BUDGET, NamespaceList, Object, Syntax};

/// Where objects of one resource keep a list, and how its tool reads it.
pub type ListField = (RuleField, Syntax);

/// Those of all built-in profiles count, since decisions consult them too.
pub fn list_fields(policies: &[Policy], resource: &str) -> Vec<ListField> {
    let mut fields = Vec::new();
    for policy in KNOWN_COPIERS.iter().chain(policies).filter(|p| p.profile.dialect.patterns != Syntax::Names) {
        for locator in &policy.profile.locators {
            let is_source = policy.source_resources(locator).iter().any(|source| source == resource);
            let permits = locator.rules().filter(|rule| rule.resource.as_ref().map_or(is_source, |r| r == resource));
            for field in permits.flat_map(Permit::lists) {
                let field = (field.clone(), policy.profile.dialect.patterns);
                if !fields.contains(&field) {
                    fields.push(field);
                }
            }
        }
    }
    fields
}

pub struct ListCompiler {
    fields: Vec<ListField>,
    /// Objects with the same list share one, and so do the versions of one object.
    compiled: Mutex<HashMap<(Syntax, SmolStr), Weak<NamespaceList>>>,
}

impl ListCompiler {
    pub fn new(fields: Vec<ListField>) -> Self {
        Self { fields, compiled: Mutex::default() }
    }

    /// Stops, for each field, where a decision would.
    pub fn compile_into(&self, object: &mut Object) {
        let mut lists = Vec::new();
        for (field, syntax) in &self.fields {
            let mut spent = 0;
            for text in field.texts(object).unwrap_or_default() {
                let list = self.compile(*syntax, text);
                spent += list.cost();
                lists.push(list);
                if spent > LIST_BUDGET {
                    break;
                }
            }
        }
        object.namespace_lists = lists.into();
    }

    fn compile(&self, syntax: Syntax, text: SmolStr) -> Arc<NamespaceList> {
        let mut compiled = self.compiled.lock();
        let key = (syntax, text.clone());
        compiled.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            if compiled.len() == compiled.capacity() {
                compiled.retain(|_, list| list.strong_count() > 0);
            }
            let list = Arc::new(NamespaceList::compile(syntax, text));
            compiled.insert(key, Arc::downgrade(&list));
            list
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{metadata_of, source};

    #[test]
    fn a_list_is_compiled_once_for_all_objects_and_decisions() {
        let compiler = ListCompiler::new(list_fields(&[], "secrets"));
        let mut objects = [metadata_of(&source()), metadata_of(&source())];
        objects.iter_mut().for_each(|object| compiler.compile_into(object));
        let [first, second] = objects.map(|object| object.namespace_list(Syntax::GoAnchored, &"team".into()));
        assert!(Arc::ptr_eq(&first, &second));
    }
}
