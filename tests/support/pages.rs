//! The commands in a page's `console` blocks, and the output that is printed under them.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use wildmatch::WildMatchPattern;

use super::{BINARY, Ran, repository};

pub struct PageStep {
    pub command: String,
    /// `…` stands for any text.
    output: String,
}

pub fn steps(page: &str) -> Vec<PageStep> {
    let text = fs::read_to_string(repository(page)).unwrap();
    let blocks = text.split("```console\n").skip(1).map(|rest| format!("\n{}", rest.split("```").next().unwrap()));
    let step = |text: &str| {
        let (command, output) = text.split_once('\n').unwrap_or((text, ""));
        PageStep { command: command.into(), output: output.trim_end().into() }
    };
    let steps: Vec<_> =
        blocks.flat_map(|block| Vec::from_iter(block.replace("\\\n", "").split("\n$ ").skip(1).map(step))).collect();
    assert!(!steps.is_empty(), "{page}");
    steps
}

impl PageStep {
    /// For a name that differs from run to run.
    pub fn replacing(&self, shown: &str, real: &str) -> Self {
        Self { command: self.command.replace(shown, real), output: self.output.replace(shown, real) }
    }

    /// To be run in this folder.
    pub fn within(&self, folder: &Path) -> Self {
        Self { command: format!("cd '{}' && {}", folder.display(), self.command), output: self.output.clone() }
    }

    /// In the repository, with our programs and the tools first on the PATH. Fails unless it prints what the page shows.
    pub fn follow(&self, shell: Command, tools: &[PathBuf]) -> Result<(), String> {
        let Self { command, output } = self;
        let printed = self.run(shell, tools);
        let is_as_shown = WildMatchPattern::<'…', '\0'>::new(output).matches(printed.trim_end());
        is_as_shown.then_some(()).ok_or(format!("$ {command}\nprints\n{printed}\nand the page has\n{output}"))
    }

    /// Returns all that it prints, or that it had to be stopped.
    pub fn run(&self, mut shell: Command, tools: &[PathBuf]) -> String {
        let programs = [Path::new(BINARY)].into_iter().chain(tools.iter().map(PathBuf::as_path));
        let folders = programs.map(|program| program.parent().unwrap().into());
        let path = env::join_paths(folders.chain(env::split_paths(&env::var_os("PATH").unwrap()))).unwrap();
        let script = format!("exec 2>&1; {}", self.command);
        Ran::of(shell.env("PATH", path).current_dir(repository("")).args([
            "-c",
            r#"timeout 180 bash -c "$0"; [ $? != 124 ] || echo timed out"#,
            &script,
        ]))
        .out
    }
}
