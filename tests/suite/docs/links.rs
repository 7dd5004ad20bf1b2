//! Links between the pages.

use std::fs;

use super::pages;
use crate::support::*;

/// As GitHub makes it from a heading.
fn anchor(heading: &str) -> String {
    let text = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
    text.chars().filter(|c| c.is_alphanumeric() || "-_".contains(*c)).collect()
}

fn leads_somewhere(page: &str, link: &str) -> bool {
    let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
    let path = if file.is_empty() { repository(page) } else { repository(page).with_file_name(file) };
    let has_heading = |text: String| text.lines().any(|line| line.starts_with('#') && anchor(line) == wanted);
    path.exists() && (wanted.is_empty() || fs::read_to_string(path).is_ok_and(has_heading))
}

#[test]
fn every_link_within_the_repository_leads_to_a_file_or_a_heading() {
    let mut broken = Vec::new();
    for (page, text) in pages() {
        let links = text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        let is_broken = |link: &&str| !link.starts_with("https://") && !leads_somewhere(&page, link);
        broken.extend(links.filter(is_broken).map(|link| format!("{page}: {link}")));
    }
    assert!(broken.is_empty(), "{broken:#?}");
}
