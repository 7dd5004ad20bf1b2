//! Which objects a provider holds.

use smol_str::SmolStr;

#[derive(Clone)]
pub enum Holding {
    For {
        agent: SmolStr,
        references: Vec<Reference>,
    },
    /// Every finalizer of this export's is taken off.
    Nothing,
}

/// As a policy's `finalizer.references`.
#[derive(Clone)]
pub struct Reference {
    pub from: String,
    pub name_path: String,
    pub to: String,
}
