//! What the user should know before they apply a policy.

use super::role;
use crate::policy::Policy;

#[derive(Debug, PartialEq)]
pub enum Note {
    /// A fact of the cluster that a policy rests on.
    Found(String),
    Info(String),
    Warning(String),
}

/// `is_new` is false for a policy that is stored already.
pub fn about_policy(policy: &Policy, is_new: bool) -> Vec<Note> {
    let name = &policy.name;
    let mut notes = Vec::new();
    if is_new && policy.has_default_resources && policy.resources.iter().any(|resource| role::is_withheld(resource)) {
        notes.push(Note::Info(format!(
            "{name} also copies Roles and RoleBindings; see rbac.replicatedRoles in docs/install.md"
        )));
    }
    if policy.observe {
        notes.push(Note::Info(format!("policy {name} only observes; to begin marking, add --observe=false")));
    }
    notes.extend(about_existing_copies(policy).map(Note::Info));
    let problems = policy.problems.iter().map(|problem| format!("is invalid: {problem}"));
    let warnings = policy.warnings.iter().map(|warning| format!("will warn: {warning}"));
    notes.extend(problems.chain(warnings).map(|text| Note::Warning(format!("policy {name} {text}"))));
    notes
}

/// `None` where they are simply marked.
fn about_existing_copies(policy: &Policy) -> Option<String> {
    let tool = &policy.profile.name;
    Some(match (policy.has_numbered_versions(), policy.backfill) {
        (true, true) if policy.has_rebase_rules => return None,
        (true, true) => format!(
            "existing versions get their labels too. The price: at its next deploy {tool} makes one more version of \
             each, which rolls out what refers to it. To leave them without labels until they change, add --backfill=false"
        ),
        (true, false) => format!(
            "versions from before the policy get no labels, so the selector finds nothing until {tool} makes the next. \
             --backfill labels them now, at the price of one more version of each"
        ),
        (false, false) => format!("existing copies are marked only when {tool} next writes them"),
        (false, true) => return None,
    })
}
