//! What the user should know before they apply a policy.

use super::{Note, RESOURCES, Setting, draft::Draft, role};
use crate::policy::{Policy, profile};

pub fn about_policy(policy: &Policy, draft: &Draft<'_>) -> Vec<Note> {
    let is_new = draft.stored.is_none();
    let name = &policy.name;
    let mut notes = Vec::new();
    if is_new && policy.has_default_resources && policy.resources.iter().any(|resource| role::is_withheld(resource)) {
        notes.push(Note::Info(format!(
            "{name} also copies Roles and RoleBindings; see rbac.replicatedRoles in docs/install.md"
        )));
    }
    if policy.observe {
        let trust = |account| format!(" --profile {} --service-account {account}", policy.profile.name);
        let more = draft.untrusted_account().map(trust).unwrap_or_default();
        notes.push(Note::Info(format!("policy {name} only observes; to begin marking, add --observe=false{more}")));
    }
    notes.extend(draft.idle_drops.iter().map(|setting| Note::Info(format!("policy {name} already has {setting}"))));
    notes.extend(draft.settings.iter().filter_map(|setting| about_kind(policy, draft, setting)));
    notes.extend(about_existing_copies(policy).map(Note::Info));
    let problems = policy.problems.iter().map(|problem| format!("is invalid: {problem}"));
    let warnings = policy.warnings.iter().map(|warning| format!("will warn: {warning}"));
    notes.extend(problems.chain(warnings).map(|text| Note::Warning(format!("policy {name} {text}"))));
    notes
}

fn about_kind(policy: &Policy, draft: &Draft<'_>, setting: &Setting) -> Option<Note> {
    let tool = &policy.profile.name;
    let is_usual = |kind: &String| profile::built_in(tool).is_some_and(|profile| profile.resources.contains(kind));
    match setting {
        Setting::Add(RESOURCES, kind) if !policy.follows_workloads() && !policy.profile.kcp && !is_usual(kind) => {
            Some(Note::Warning(format!("{tool} is not known to copy {kind}")))
        }
        Setting::Drop(RESOURCES, kind) if draft.stored.is_some() => Some(Note::Info(format!(
            "any rule for {kind} stays in the role {}, since our marks have yet to come off; then take it out",
            role::name_for(&policy.name)
        ))),
        _ => None,
    }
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
