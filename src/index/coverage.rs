//! How much of a resource a table is known to hold. Only within its coverage does "not in the
//! table" mean "does not exist".

use std::collections::BTreeSet;

use smol_str::SmolStr;

/// A set of objects of one resource that a single list or get returns.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    All,
    Namespace(SmolStr),
    /// The objects of this name, in every namespace.
    Name(SmolStr),
    /// A cluster-scoped object has the empty namespace.
    Object {
        namespace: SmolStr,
        name: SmolStr,
    },
}

impl Scope {
    pub fn object(namespace: &str, name: &str) -> Self {
        Self::Object { namespace: namespace.into(), name: name.into() }
    }

    /// One namespace, or with "" all of them.
    pub fn within(namespace: &str) -> Self {
        if namespace.is_empty() { Self::All } else { Self::Namespace(namespace.into()) }
    }

    /// The narrowest list that returns all of it.
    pub fn list(&self) -> Self {
        match self {
            Self::All | Self::Name(_) => Self::All,
            Self::Namespace(namespace) | Self::Object { namespace, .. } => Self::within(namespace),
        }
    }

    pub fn contains(&self, its_namespace: &str, its_name: &str) -> bool {
        match self {
            Self::All => true,
            Self::Namespace(namespace) => namespace == its_namespace,
            Self::Name(name) => name == its_name,
            Self::Object { namespace, name } => namespace == its_namespace && name == its_name,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Coverage {
    /// A connected watch keeps the table complete, so waiting can bring newer objects.
    Watched,
    /// These scopes were read completely, and nothing more will arrive.
    Listed(BTreeSet<Scope>),
}

/// Covers nothing. That is also the state of a table whose watch is down or listing anew: the
/// objects in it did exist, and any other may.
impl Default for Coverage {
    fn default() -> Self {
        Self::Listed(BTreeSet::new())
    }
}

impl Coverage {
    pub fn add(&mut self, scope: Scope) {
        if let Self::Listed(scopes) = self {
            scopes.insert(scope);
        }
    }

    pub fn includes(&self, scope: &Scope) -> bool {
        let Self::Listed(scopes) = self else { return true };
        let is_in_wider_scope = || match scope {
            Scope::Object { namespace, name } => {
                scopes.contains(&Scope::Namespace(namespace.clone())) || scopes.contains(&Scope::Name(name.clone()))
            }
            Scope::All | Scope::Namespace(_) | Scope::Name(_) => false,
        };
        scopes.contains(&Scope::All) || scopes.contains(scope) || is_in_wider_scope()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listed(scope: Scope) -> Coverage {
        Coverage::Listed([scope].into())
    }

    #[test]
    fn a_listed_namespace_covers_its_own_objects_only() {
        let coverage = listed(Scope::within("a"));
        assert!(coverage.includes(&Scope::object("a", "x")));
        assert!(!coverage.includes(&Scope::object("b", "x")));
    }

    #[test]
    fn a_listed_namespace_says_nothing_of_a_name_elsewhere() {
        assert!(!listed(Scope::within("a")).includes(&Scope::Name("x".into())));
    }

    #[test]
    fn one_object_does_not_cover_its_namespace() {
        assert!(!listed(Scope::object("a", "x")).includes(&Scope::within("a")));
    }
}
