//! One namespace of one workspace.

use std::fmt;

use smol_str::SmolStr;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub workspace: SmolStr,
    pub namespace: SmolStr,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "namespace {} of workspace {}", self.namespace, self.workspace)
    }
}
