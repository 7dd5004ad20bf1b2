//! The states that a copy can be in, and the one table of what each counts as. docs/states.md defines them.

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

/// In the order in which a summary lists them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Current,
    Remote,
    Detached,
    Unmarked,
    Failing,
    Stale,
    Edited,
    Diverged,
    Orphaned,
    Untargeted,
    Recreated,
    Missing,
    Unfilled,
    Conflict,
    Unresolved,
    Unreadable,
}

#[derive(Clone, Copy, PartialEq)]
enum Health {
    Healthy,
    Faulty,
    /// The copy might be in any other state, for all that we can tell.
    Unknown,
    /// The state is about our marks, and says nothing of the copy.
    Apart,
}

#[derive(Clone, Copy, PartialEq)]
enum Rotation {
    /// Whether it is done then depends on the grounds.
    MayBeDone,
    Waits,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Pruning {
    /// `prune` can be asked for the copies in this state.
    Selects,
    /// It is no reason for or against.
    Ignores,
    Spares,
}

/// In the server's metrics.
#[derive(Clone, Copy, PartialEq)]
pub enum Counted {
    /// It takes content or an operator's status, and the server looks at neither.
    Never,
    InTotal,
    AlsoByNamespace,
}

struct Row(&'static str, Health, Rotation, Pruning, Counted);

impl State {
    #[rustfmt::skip]
    fn row(self) -> Row {
        use self::{Counted::*, Health::*, Pruning::*, Rotation::*};
        match self {
            Self::Current    => Row("current",    Healthy, MayBeDone, Spares,  InTotal),
            Self::Remote     => Row("remote",     Unknown, Waits,     Spares,  InTotal),
            Self::Detached   => Row("detached",   Healthy, MayBeDone, Spares,  InTotal),
            Self::Unmarked   => Row("unmarked",   Apart,   MayBeDone, Ignores, AlsoByNamespace),
            Self::Failing    => Row("failing",    Faulty,  Waits,     Spares,  Never),
            Self::Stale      => Row("stale",      Faulty,  Waits,     Ignores, AlsoByNamespace),
            Self::Edited     => Row("edited",     Faulty,  Waits,     Ignores, Never),
            Self::Diverged   => Row("diverged",   Faulty,  Waits,     Ignores, Never),
            Self::Orphaned   => Row("orphaned",   Faulty,  Waits,     Selects, AlsoByNamespace),
            Self::Untargeted => Row("untargeted", Faulty,  Waits,     Selects, AlsoByNamespace),
            Self::Recreated  => Row("recreated",  Faulty,  Waits,     Ignores, AlsoByNamespace),
            Self::Missing    => Row("missing",    Faulty,  Waits,     Spares,  AlsoByNamespace),
            Self::Unfilled   => Row("unfilled",   Faulty,  Waits,     Spares,  AlsoByNamespace),
            Self::Conflict   => Row("conflict",   Faulty,  Waits,     Spares,  AlsoByNamespace),
            Self::Unresolved => Row("unresolved", Unknown, Waits,     Spares,  AlsoByNamespace),
            Self::Unreadable => Row("unreadable", Unknown, Waits,     Spares,  AlsoByNamespace),
        }
    }

    pub fn as_str(self) -> &'static str {
        self.row().0
    }

    pub fn is_healthy(self) -> bool {
        self.row().1 == Health::Healthy
    }

    pub fn is_unknown(self) -> bool {
        self.row().1 == Health::Unknown
    }

    pub fn holds_up_a_rotation(self) -> bool {
        self.row().2 == Rotation::Waits
    }

    pub fn pruning(self) -> Pruning {
        self.row().3
    }

    pub fn counted(self) -> Counted {
        self.row().4
    }

    pub fn all() -> impl Iterator<Item = Self> {
        Self::value_variants().iter().copied()
    }

    pub fn counted_by_the_server() -> impl Iterator<Item = Self> {
        Self::all().filter(|state| state.counted() != Counted::Never)
    }
}
