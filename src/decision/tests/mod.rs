//! The decision, from review to patched object.

mod agents;
mod harm;
mod keys;
mod mistakes;
mod properties;
mod released;
mod restores;
mod sources;
mod trust;
mod versions;
