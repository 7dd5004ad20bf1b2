//! What is there: a cluster or a dump, as far as this user may read it, and the other clusters that were named.
//!
//! An [`Inventory`] starts nearly empty. A question is a pure function of its snapshot, which says what it
//! consulted; `fetch` reads what was lacking of that, and asks again. What a [`Reader`] refuses stays unknown,
//! and any other failure ends the command. So nothing is taken to be absent that was not seen to be.

mod absence;
mod audit;
mod chain;
mod clusters;
mod consumers;
mod custom_resources;
mod decisions;
mod dump;
mod explanation;
mod family;
mod fetch;
mod holders;
mod kcp;
mod kinds;
mod links;
mod listing;
mod live;
mod members;
mod open;
pub mod operator;
mod pods;
mod reader;
mod remote;
mod rollout;
pub mod running;
mod scan;
mod sweep;
mod synced;
mod upstream;
mod waiting;
mod walk;

pub use absence::Absence;
pub use audit::{Audited, audit};
pub use chain::chain;
pub use clusters::{Clusters, Remote};
pub use consumers::{Found, PodSearch, may_hide_a_consumer_of};
pub use decisions::{Unready, awaited, changes};
pub use dump::Dump;
pub use explanation::{Facts, facts_about};
pub use family::{Changed, add_consumers, family, family_of_key};
pub use holders::{Holders, Range, Vouched, holders};
pub use kcp::Kcp;
pub use live::Live;
pub use open::Inventory;
pub use reader::Origin;
#[cfg(test)]
pub use reader::{Discovery, Page, Pending, Reader, Request, Visit};
pub use rollout::{Gate, rollout};
pub use waiting::{SHORTEST_PAUSE, until_done};
