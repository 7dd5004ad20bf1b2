//! `audit -o openreport` against the real CRD of openreports.io.

use serde_json::Value;

use crate::{
    lab::{file_of, install},
    support::{dumps::*, *},
};

/// Pipes the report into the command that docs/reports.md gives, and returns the results that are then stored.
fn publish(cluster: &Cluster, dump: &Value) -> Vec<Value> {
    let page = std::fs::read_to_string(repository("docs/reports.md")).unwrap().replace("\\\n", "");
    let (_, apply) = page.lines().find_map(|line| line.split_once("-o openreport | kubectl ")).unwrap();
    let report = audit_of(dump, &["-o", "openreport"]).out;
    let mut kubectl = cluster.command(&tool("kubectl"), "admin");
    Ran::with_input(kubectl.args(apply.split_whitespace()).arg("--validate=strict"), &report).ok();
    let stored = cluster.admin.list("/apis/openreports.io/v1alpha1/clusterreports");
    let printed: Vec<Value> = report.split("\n---\n").map(|text| serde_saphyr::from_str(text).unwrap()).collect();
    for report in &stored {
        let same = printed.iter().find(|it| it["metadata"]["name"] == report["metadata"]["name"]).unwrap();
        assert_eq!(report["results"], same["results"], "the API server has pruned something");
    }
    stored.iter().flat_map(|report| report["results"].as_array().unwrap().clone()).collect()
}

#[test]
fn openreports_takes_ten_thousand_findings_and_a_later_report_replaces_them_all() {
    let cluster = Cluster::bare(&[]);
    install(&cluster, &file_of("openreports", "manifests.yaml"), "default");
    let results = publish(&cluster, &pushed_everywhere(20, 1000));
    assert_eq!((results.len(), results.iter().filter(|it| it["result"] == "fail").count()), (20_000, 10_000));
    assert_eq!(publish(&cluster, &pushed_everywhere(1, 10)).len(), 10);
    assert!(publish(&cluster, &with_markup()).iter().any(|result| result["policy"] == "copies"));
}
