//! What tells a removal from a restore that has not finished. Both leave a policy or an opt-in missing, but only
//! one that this installation has seen can have been removed.

use std::collections::BTreeSet;

use smol_str::SmolStr;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Seen {
    /// By name.
    pub policies: BTreeSet<SmolStr>,
    /// The namespaces that have opted in at some time, by uid. One that is made anew has not.
    pub opt_ins: BTreeSet<SmolStr>,
}

impl Seen {
    pub fn len(&self) -> usize {
        self.policies.len() + self.opt_ins.len()
    }
}
