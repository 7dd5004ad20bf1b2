//! What kcp's api-syncagent syncs, judged from both ends. A copy's markers lead only to a source that has a copy,
//! and related resources have none. The PublishedResource says what else should be there.

mod agreement;
mod merge;
mod pair;
mod sighting;

pub use merge::{Unlinked, merge};
pub use pair::{End, Pair};
pub use sighting::{Shelf, Sighting};
