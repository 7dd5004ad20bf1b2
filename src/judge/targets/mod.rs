//! A source *targets* a name in a namespace if its copier would put a copy there unasked. That shows
//! what looking at copies cannot: that one is `missing`, or that several sources are in `conflict` over it.

mod all;
mod missing;
mod push;
mod rivals;
mod shortlist;
mod since;

pub use all::Targets;
pub use missing::{MissingCopies, MissingSearch};
pub use rivals::search_for_rivals;
pub use since::Window;
