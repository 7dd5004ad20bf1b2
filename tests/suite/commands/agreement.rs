//! The live reader and the dump reader agree, so what `tests/dumps` shows of a dump holds for a cluster too.

use std::fs;

use super::{assert_source_is_current, cluster_with_every_state, every_state};
use crate::support::*;

#[test]
fn a_cluster_and_its_dump_give_the_same_answers() {
    let cluster = cluster_with_every_state();
    let unmarked = cluster.admin.get(&object("v1", "Secret", "team-out/current"));
    cluster.await_repair(&unmarked);
    let kinds = "secrets,configmaps,namespaces,provenancepolicies";
    let dump = cluster.run("kubectl", &["get", kinds, "-A", "-o", "yaml", "--show-managed-fields"]).ok();
    fs::write(cluster.dir().join("dump.yaml"), &dump).unwrap();

    let audit = cluster.cli(&["audit", "-A", "-o", "json"]).json();
    assert_eq!(states(&audit), every_state());
    assert_source_is_current(&cluster, &audit["items"][0]);

    let mut commands = vec![
        "audit -A".to_owned(),
        "audit -n team-a --state orphaned,edited".into(),
        "audit -A -l case=current".into(),
        "copies secret/current -n platform".into(),
        "copies secret/orphaned -n platform".into(),
    ];
    for place in every_state().into_keys() {
        let (namespace, name) = place.split_once('/').unwrap();
        commands.push(format!("trace secret/{name} -n {namespace}"));
    }
    for command in commands {
        let args = Vec::from_iter(command.split(' ').chain(["-o", "json"]));
        let live = cluster.cli(&args);
        let dumped = cluster.cli(&[&args[..], &["-f", "dump.yaml"]].concat());
        assert_eq!((live.code, &live.json()["items"]), (dumped.code, &dumped.json()["items"]), "{command}");
    }
}
