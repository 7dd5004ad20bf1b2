//! A line for the user, beside the objects that are printed.

#[derive(Debug, PartialEq)]
pub enum Note {
    /// A fact of the cluster that a policy rests on.
    Found(String),
    Info(String),
    Warning(String),
}
