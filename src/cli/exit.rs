//! The exit codes, besides 0.

/// The command ran, and found something that needs attention.
pub const ATTENTION: u8 = 1;
pub const FAILURE: u8 = 2;
