//! An explanation, for a terminal.

use console::style;

use super::{
    explanation::{Explanation, NOT_FOUND, SourceReport},
    marks::Mark,
};
use crate::{
    cli::{
        output::{Reason, coloured_states},
        terminal::{NONE, clean, table},
    },
    judge::Link,
    record::Evidence,
};

pub(super) fn render(explanation: &Explanation<'_>) -> String {
    let Explanation { object, reasons, policies, sources, synced, finalizers, marks, omitted, repair } = explanation;
    let mut text = format!("{}\n", style(clean(&object.to_string())).bold());
    text.extend(reasons.iter().map(|reason| with_remedy(reason, "  ")));

    let mut lines = String::new();
    for policy in policies {
        lines += &format!("  {}: {}\n", clean(&policy.name), if policy.applies { "applies" } else { "does not apply" });
        // What stops every policy has its remedy at the top.
        let once = |reason: &Reason| Reason {
            remedy: reason.remedy.clone().filter(|_| !reasons.contains(reason)),
            ..reason.clone()
        };
        lines.extend(policy.reasons.iter().map(|reason| with_remedy(&once(reason), "    ")));
    }
    text += &section("Policies", &lines);

    let copies: String = sources.iter().map(source).collect();
    let no_copy = "  None: it has no record, and no markers of a copier that is known here.\n";
    text += &section("Source", if copies.is_empty() { no_copy } else { &copies });
    if reasons.iter().any(|reason| reason.code == NOT_FOUND) {
        return text;
    }
    text += &section("Synced", &String::from_iter(synced.iter().map(synced_link)));
    text += &section("Finalizers of providers", &list(&Vec::from_iter(finalizers.iter().map(ToString::to_string))));
    text += &section("Marks", &if marks.is_empty() { "  None.\n".into() } else { marks_table(marks) });
    text += &section("Wanted, but not on the object", &marks_table(omitted));
    text += &section(
        "Repair",
        &match repair.as_deref() {
            None => "  Cannot be told from what could be read.\n".into(),
            Some([]) => "  Nothing to change.\n".into(),
            Some(changes) => list(changes),
        },
    );
    text + &section(
        "Observing policies would change",
        &sources.first().map(|report| list(&report.link.would_change)).unwrap_or_default(),
    )
}

fn section(title: &str, lines: &str) -> String {
    if lines.is_empty() { String::new() } else { format!("\n{}\n{lines}", style(title).bold()) }
}

fn list(items: &[String]) -> String {
    items.iter().map(|item| format!("  {}\n", clean(item))).collect()
}

fn with_remedy(reason: &Reason, indent: &str) -> String {
    let remedy = reason.remedy.as_ref().map(|remedy| format!("{indent}  to mend: {}\n", clean(remedy)));
    format!("{indent}{}: {}\n{}", reason.code, clean(&reason.message), remedy.unwrap_or_default())
}

fn source(SourceReport { link, how, .. }: &SourceReport<'_>) -> String {
    let Some(finding) = &link.finding else { return String::new() };
    let source = link.source_in_words().unwrap_or_else(|| "No source".into());
    let by = Vec::from_iter(finding.agent.as_deref().into_iter().chain(finding.evidence.map(Evidence::as_str)));
    let by = if by.is_empty() { String::new() } else { format!(" ({})", by.join(", ")) };
    let mut text = format!("  {}: {}\n", clean(&format!("{source}{by}")), coloured_states(link));
    text.extend(how.lines().map(|line| format!("    {}\n", clean(line))));
    // Why it is unmarked stands above, with the policies.
    text += &checked(link);
    text.extend(
        link.possible_sources().iter().map(|source| format!("    Possibly from {}\n", clean(&source.to_string()))),
    );
    text
}

fn synced_link(link: &Link) -> String {
    format!("  {}: {}\n{}", clean(&link.object.to_string()), coloured_states(link), checked(link))
}

fn checked(link: &Link) -> String {
    let reasons = link.causes().iter().map(Reason::from).chain(link.grounds().iter().map(Reason::from));
    reasons.map(|reason| with_remedy(&reason, "    ")).collect()
}

fn marks_table(marks: &[Mark]) -> String {
    let row = |mark: &Mark| {
        let cells =
            [&format!("  {} {}", mark.r#type, mark.name), mark.policy.as_deref().unwrap_or(NONE), &mark.reason.message];
        cells.map(|cell| clean(cell).into_owned()).to_vec()
    };
    let header = ["  NAME", "POLICY", "WHY"].map(String::from).to_vec();
    if marks.is_empty() {
        String::new()
    } else {
        table(&[header].into_iter().chain(marks.iter().map(row)).collect::<Vec<_>>())
    }
}
