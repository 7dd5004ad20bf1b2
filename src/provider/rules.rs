//! What the provider has asked for.

use std::collections::BTreeSet;

use smol_str::SmolStr;

use crate::{object::Path, syncagent::marks::Prefix};

#[derive(Clone)]
pub enum Holding {
    For {
        agent: SmolStr,
        references: Vec<Reference>,
        debug: DebugMode,
    },
    /// All that this export has written is taken off, in one workspace or in all.
    Nothing {
        workspace: Option<SmolStr>,
    },
}

/// As a policy's `finalizer.references`.
#[derive(Clone)]
pub struct Reference {
    pub from: String,
    pub name_path: Path,
    pub to: String,
}

#[derive(Clone)]
pub enum DebugMode {
    Everywhere,
    In(BTreeSet<SmolStr>),
}

#[derive(Clone)]
pub struct Rules {
    pub prefix: Prefix,
    pub holding: Holding,
    /// Whether a bound object may name one in another namespace.
    pub crosses_namespaces: bool,
}

impl Holding {
    pub fn references(&self) -> &[Reference] {
        if let Self::For { references, .. } = self { references } else { &[] }
    }

    pub fn agent(&self) -> Option<&SmolStr> {
        if let Self::For { agent, .. } = self { Some(agent) } else { None }
    }

    /// The agent's name, if this workspace is in debug mode.
    pub fn shown_agent(&self, workspace: &str) -> Option<&SmolStr> {
        match self {
            Self::For { agent, debug: DebugMode::Everywhere, .. } => Some(agent),
            Self::For { agent, debug: DebugMode::In(workspaces), .. } => {
                workspaces.contains(workspace).then_some(agent)
            }
            Self::Nothing { .. } => None,
        }
    }

    pub fn concerns(&self, workspace: &str) -> bool {
        !matches!(self, Self::Nothing { workspace: Some(only) } if only != workspace)
    }
}
