//! Each folder of `tests/dumps` has a dump and `expected.txt`, a transcript of commands that read it.
//!
//! In a transcript, `## ` starts a comment and `$ ` a shell command. Its output follows, then what it wrote to
//! standard error, with `! ` before each line, and last its exit code unless that is 0.
//! `REWRITE=1 cargo test --test suite transcripts` runs the commands and writes the rest.

use std::{env, fs, path::Path};

use similar::TextDiff;
use tempfile::TempDir;

use crate::support::*;

const COMMENT: &str = "## ";
const PROMPT: &str = "$ ";

#[test]
fn every_dump_gives_its_expected_output() {
    let mut commands = 0;
    let mut differences = String::new();
    for folder in fs::read_dir(repository("tests/dumps")).unwrap().map(|entry| entry.unwrap().path()) {
        let path = folder.join("expected.txt");
        let expected = fs::read_to_string(&path).unwrap();
        let actual = replay_transcript(&folder, &expected);
        commands += expected.lines().filter(|line| line.starts_with(PROMPT)).count();
        if env::var_os("REWRITE").is_some() {
            fs::write(&path, actual).unwrap();
        } else {
            let diff = TextDiff::from_lines(&expected, &actual);
            differences += &diff.unified_diff().header(path.to_str().unwrap(), "actual").to_string();
        }
    }
    assert!(commands > 0 && differences.is_empty(), "{differences}");
}

fn replay_transcript(folder: &Path, transcript: &str) -> String {
    let mut replayed = String::new();
    for line in transcript.lines().filter(|line| line.starts_with(COMMENT) || line.starts_with(PROMPT)) {
        replayed += &format!("{line}\n");
        if let Some(command) = line.strip_prefix(PROMPT) {
            replayed += &format!("{}\n", outcome_of(command, folder));
        }
    }
    format!("{}\n", replayed.trim_end())
}

fn outcome_of(command: &str, folder: &Path) -> String {
    let home = TempDir::new().unwrap();
    let path = format!("{}:{}", Path::new(BINARY).parent().unwrap().display(), env::var("PATH").unwrap());
    let mut shell = isolated("bash", home.path());
    let ran = Ran::of(shell.env("PATH", path).current_dir(folder).args(["-o", "pipefail", "-c", command]));
    let errors = ran.err.lines().map(|line| format!("! {line}\n"));
    let code = (ran.code != 0).then(|| format!("[exit {}]\n", ran.code));
    [ran.out].into_iter().chain(errors).chain(code).collect()
}
