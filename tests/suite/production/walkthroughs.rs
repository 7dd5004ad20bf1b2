//! The commands in the docs' `console` blocks, and the output that is printed under them.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::json;
use tempfile::TempDir;
use wildmatch::WildMatchPattern;

use super::Installation;
use crate::support::*;

struct Step {
    command: String,
    /// `…` stands for any text.
    output: String,
}

fn steps(page: &str) -> Vec<Step> {
    let text = fs::read_to_string(repository(page)).unwrap();
    let blocks = text.split("```console\n").skip(1).map(|rest| format!("\n{}", rest.split("```").next().unwrap()));
    let step = |text: &str| {
        let (command, output) = text.split_once('\n').unwrap_or((text, ""));
        Step { command: command.into(), output: output.trim_end().into() }
    };
    let steps: Vec<_> =
        blocks.flat_map(|block| Vec::from_iter(block.replace("\\\n", "").split("\n$ ").skip(1).map(step))).collect();
    assert!(!steps.is_empty(), "{page}");
    steps
}

/// In the repository, with our programs first on the PATH.
#[track_caller]
fn follow(Step { command, output }: &Step, mut shell: Command, tools: &[PathBuf]) {
    let folders = [Path::new(BINARY)]
        .into_iter()
        .chain(tools.iter().map(PathBuf::as_path))
        .map(|program| program.parent().unwrap().into());
    let path = env::join_paths(folders.chain(env::split_paths(&env::var_os("PATH").unwrap()))).unwrap();
    let ran =
        Ran::of(shell.env("PATH", path).current_dir(repository("")).args(["-c", &format!("exec 2>&1; {command}")]));
    let is_as_shown = WildMatchPattern::<'…', '\0'>::new(output).matches(ran.out.trim_end());
    assert!(is_as_shown, "$ {command}\nprints\n{}\nand the page has\n{output}", ran.out);
}

#[test]
fn the_pages_that_need_no_cluster_show_what_their_commands_print() {
    let home = TempDir::new().unwrap();
    for step in ["README.md", "docs/custom-profile.md"].into_iter().flat_map(steps) {
        follow(&step, isolated("bash", home.path()), &[]);
    }
}

/// What the tutorial takes to be there: the replicator, as its chart installs it.
fn cluster_with_the_replicator() -> Cluster {
    let mut cluster = Cluster::bare(&[]);
    cluster.start_controllers();
    for line in [
        "create serviceaccount kubernetes-replicator -n kube-system",
        "create deployment kubernetes-replicator -n kube-system --image=kubernetes-replicator",
        "set serviceaccount deployment/kubernetes-replicator kubernetes-replicator -n kube-system",
        "create clusterrolebinding replicator --clusterrole=cluster-admin --serviceaccount=kube-system:kubernetes-replicator",
    ] {
        cluster.run("kubectl", &Vec::from_iter(line.split(' '))).ok();
    }
    cluster
}

/// The test plays the kubelet, and the replicator's one push.
#[test]
fn the_tutorial_leads_from_the_install_to_a_first_trace_and_out_again() {
    let cluster = cluster_with_the_replicator();
    let tools = ["kubectl", "helm"].map(tool);
    let mut installation = None;
    for step in steps("docs/tutorial.md") {
        let mut shell = cluster.command("bash".as_ref(), "admin");
        shell.env("REGISTRY", "registry.test");
        if step.command.starts_with("helm uninstall") {
            super::manifests::helm_uninstall(&cluster);
            continue;
        }
        follow(&step, shell, &tools);
        match Vec::from_iter(step.command.split(' ').take(3)).as_slice() {
            ["helm", "install", _] => installation = Some(Installation::start_bare(&cluster)),
            ["kubectl", "wait", _] => installation.as_ref().unwrap().await_policy("kubernetes-replicator"),
            ["kubectl", "annotate", _] => {
                drop(cluster.push(&cluster.admin.get(&secret("platform/db", json!({}))), "team-a"))
            }
            _ => {}
        }
    }
}
