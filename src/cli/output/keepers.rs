//! For someone who has found a copy in their namespace: which tool keeps it, and whom to ask.

use crate::{
    judge::{Cause, Finding, Link, State},
    policy::profile,
    words::{listed, quoted_up_to},
};

const LONGEST_CONTACT: usize = 500;

/// `links` are those of one object.
pub fn about_keepers<'a>(links: impl IntoIterator<Item = &'a Link>) -> Vec<String> {
    let mut lines = Vec::new();
    let mut contact = None;
    for link in links.into_iter().filter(|link| !link.is_missing) {
        let Some(sentence) = link.finding.as_ref().and_then(about_keeper) else { continue };
        lines.push(format!("{} {sentence}.", link.object));
        contact = link.contact.as_ref();
    }
    lines.dedup();
    lines.extend(contact.map(|contact| format!("Its contact is {}.", quoted_up_to(contact, LONGEST_CONTACT))));
    lines
}

/// `None` if no tool writes it.
fn about_keeper(finding: &Finding) -> Option<String> {
    let causes = finding.verdict.causes();
    if finding.verdict.is(State::Detached) || causes.iter().any(|cause| matches!(cause, Cause::MarkersCopied(_))) {
        return None;
    }
    let tool = tool_of(finding);
    Some(match finding.verdict.is_left_behind() {
        true => format!("was made by {tool}, which may still delete it or overwrite your edits"),
        false => format!("is kept by {tool}, which may overwrite your edits"),
    })
}

fn tool_of(finding: &Finding) -> String {
    let undecided = finding.verdict.causes().iter().find_map(|cause| match cause {
        Cause::SeveralCopiers(profiles) => Some(format!("one of {}", listed(profiles))),
        _ => None,
    });
    let names_a_tool = profile::built_in(&finding.copier).is_some() && finding.copier != "owner";
    match (&finding.source, &finding.agent) {
        _ if names_a_tool => finding.copier.to_string(),
        (Some(owner), _) if owner.is_custom_resource() => format!("the operator of {owner}"),
        (_, Some(agent)) => agent.to_string(),
        (_, None) => undecided.unwrap_or("a tool that is not known here".into()),
    }
}
