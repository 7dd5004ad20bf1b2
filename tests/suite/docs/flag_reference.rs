//! docs/flags.md is made from `--help`. `REWRITE=1 cargo test --test suite flag_reference` writes it.

use std::{env, fs};

use similar::TextDiff;
use tempfile::TempDir;

use crate::support::*;

const HEAD: &str = "# Flags\n\nThis page is generated from `--help`, which also has examples. [Commands](cli.md) has the rules behind the flags.\n";
/// An argument that so many commands have stands once, at the end.
const SHARED_BY: usize = 3;

#[derive(Clone, PartialEq)]
struct Entry {
    name: String,
    meaning: String,
}

struct Help {
    command: String,
    about: String,
    entries: Vec<Entry>,
}

/// That of this command, or else those of the commands below it.
fn helps(command: &[&str]) -> Vec<Help> {
    let home = TempDir::new().unwrap();
    let mut program = isolated(BINARY, home.path());
    let text = Ran::of(program.env_remove("KUBE_PROVENANCE_COPIER_PATIENCE").args(command).arg("--help")).ok();
    let Some((_, commands)) = text.split_once("\nCommands:\n") else {
        let about = Vec::from_iter(text.lines().take_while(|line| !line.is_empty())).join(" ");
        let arguments = text.split("\nExample").next().unwrap().split_once("\nUsage:").unwrap().1;
        return vec![Help {
            command: command.join(" "),
            about,
            entries: entries(arguments.split_once("\n\n").unwrap().1),
        }];
    };
    let below = entries(commands.split("\n\n").next().unwrap());
    below.iter().flat_map(|it| helps(&[command, &[&it.name]].concat())).collect()
}

/// clap indents a name by at most six, and the rest of its meaning by more.
fn entries(text: &str) -> Vec<Entry> {
    let mut entries = Vec::<Entry>::new();
    for line in text.lines().filter(|line| line.starts_with(' ')) {
        let words = line.trim_start();
        let (name, meaning) = words.split_once("  ").unwrap_or((words, ""));
        match line.len() - words.len() {
            ..=6 => entries.push(Entry { name: name.into(), meaning: meaning.trim().into() }),
            _ => entries.last_mut().unwrap().meaning.extend([" ", words]),
        }
    }
    entries.retain(|entry| !["help", "-h, --help"].contains(&entry.name.as_str()));
    entries
}

fn table(entries: &[&Entry]) -> String {
    let as_markdown = |meaning: &str| meaning.trim().replace('|', "\\|").replace('<', "\\<");
    let rows =
        String::from_iter(entries.iter().map(|it| format!("| `{}` | {} |\n", it.name, as_markdown(&it.meaning))));
    if rows.is_empty() { rows } else { format!("\n| Argument | Meaning |\n| --- | --- |\n{rows}") }
}

fn page(helps: &[Help]) -> String {
    let users = |entry: &Entry| helps.iter().filter(|help| help.entries.contains(entry)).count();
    let mut page = String::from(HEAD);
    let mut shared = Vec::new();
    for Help { command, about, entries } in helps {
        let (common, own): (Vec<_>, Vec<_>) = entries.iter().partition(|entry| users(entry) >= SHARED_BY);
        let stop = if about.ends_with('?') { "" } else { "." };
        page += &format!("\n## {command}\n\n{about}{stop}\n{}", table(&own));
        let first_name = |entry: &&Entry| format!("`{}`", entry.name.split([',', ' ']).next().unwrap());
        let names = Vec::from_iter(common.iter().filter(|entry| users(entry) < helps.len()).map(first_name));
        page.extend((!names.is_empty()).then(|| format!("\n[Shared](#shared): {}.\n", names.join(", "))));
        shared.extend(Vec::from_iter(common.into_iter().filter(|entry| !shared.contains(entry))));
    }
    let (of_all, of_some): (Vec<_>, Vec<_>) = shared.into_iter().partition(|entry| users(entry) == helps.len());
    format!("{page}\n## Shared\n{}\n## Every command\n{}", table(&of_some), table(&of_all))
}

#[test]
fn the_reference_of_flags_is_what_help_says() {
    let page = page(&helps(&[]));
    let path = repository("docs/flags.md");
    if env::var_os("REWRITE").is_some() {
        fs::write(&path, &page).unwrap();
    }
    let stored = fs::read_to_string(path).unwrap();
    let drift = TextDiff::from_lines(&stored, &page).unified_diff().to_string();
    assert!(drift.is_empty(), "run `REWRITE=1 cargo test --test suite flag_reference`\n{drift}");
}
