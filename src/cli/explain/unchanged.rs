//! The same reasons for `mutate`: why its inputs got no patch. A dump has thousands of objects, so
//! each reason is given once, with the first object and a count.

use std::collections::BTreeMap;

use smol_str::SmolStr;

use super::policies::Circumstances;
use crate::{
    admission::{Request, write_of},
    cli::{output::Reason, terminal},
    decision::{World, Write, explain},
    judge::Reference,
    policy::Policy,
};

/// By policy and code.
type Groups = BTreeMap<(SmolStr, &'static str), Group>;

struct Group {
    first: Reference,
    reason: Reason,
    count: usize,
}

#[derive(Default)]
pub struct Unchanged {
    has_changes: bool,
    /// Objects that have a policy's markers, and so were presumably meant to change.
    copies: Groups,
    others: Groups,
}

impl Unchanged {
    pub fn count_change(&mut self) {
        self.has_changes = true;
    }

    pub fn add(&mut self, request: &Request, policy: &Policy, world: &World) {
        let kind = request.kind();
        let Some(write) = write_of(request, &kind, None) else { return };
        let object = write.object;
        let decision = explain(Write { rehearse: true, ..write }, world);
        let (unready, field_managers) = Default::default();
        let report = Circumstances {
            kind: &kind,
            object,
            decision: &decision,
            unready: &unready,
            field_managers: &field_managers,
        }
        .report(policy);
        let reason = match report.reasons.into_iter().next() {
            Some(reason) if reason.code == "NotOptedIn" => {
                let remedy = format!(
                    "{}; to rehearse anyway, give --assume-opted-in",
                    reason.remedy.as_deref().unwrap_or_default()
                );
                reason.mended_by(remedy)
            }
            Some(reason) if !report.applies => reason,
            _ => Reason::new("MarksInPlace", "its marks are in place"),
        };
        let has_markers = policy.profile.locators_for(object).next().is_some() && reason.code != "NotACopy";
        let groups = if has_markers { &mut self.copies } else { &mut self.others };
        let first = || Group { first: Reference::to(&kind, object), reason: reason.clone(), count: 0 };
        groups.entry((policy.name.clone(), reason.code)).or_insert_with(first).count += 1;
    }

    pub fn print(&self) {
        let groups = if self.has_changes || !self.copies.is_empty() { &self.copies } else { &self.others };
        if groups.is_empty() && !self.has_changes {
            terminal::note("unchanged", "only a CREATE or UPDATE of an object in a namespace is ever patched");
        }
        for ((policy, code), Group { first, reason, count }) in groups {
            let more = if *count > 1 { format!(" and {} more", count - 1) } else { String::new() };
            terminal::note("unchanged", &format!("{first}{more}, under policy {policy}: {code}: {}", reason.message));
            reason.remedy.iter().for_each(|remedy| terminal::note("  to mend", remedy));
        }
    }
}
