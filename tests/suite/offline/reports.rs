//! `audit -o html` and `-o openreport`. `tests/browser` has the page at work, and `tests/copiers` the real CRD.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::{dumps::*, *};

fn reports(dump: &Value, flags: &[&str]) -> Vec<Value> {
    serde_saphyr::from_multiple(&audit_of(dump, &[&["-o", "openreport"], flags].concat()).out).unwrap()
}

fn results(reports: &[Value]) -> Vec<&Value> {
    reports.iter().flat_map(|report| report["results"].as_array().unwrap()).collect()
}

#[test]
fn a_report_has_the_exit_code_of_the_table() {
    for format in ["html", "openreport"] {
        assert_eq!([1, 2].map(|namespaces| audit_of(&pushed_everywhere(1, namespaces), &["-o", format]).code), [0, 1]);
    }
}

#[test]
fn a_report_holds_no_data() {
    let dump = pushed_everywhere(1, 2);
    let value = dump["items"][3]["data"]["password"].as_str().unwrap();
    for format in ["html", "openreport"] {
        let report = audit_of(&dump, &["-o", format]).out;
        assert!(report.contains("platform/db-0") && !report.contains(value), "{report}");
    }
}

#[test]
fn the_page_escapes_what_comes_from_the_cluster() {
    let page = audit_of(&with_markup(), &["-o", "html"]).out;
    assert!(page.contains("onerror") && !page.contains("<img") && !page.contains('\u{202e}'), "{page}");
}

#[test]
fn a_report_of_an_audit_that_could_not_see_everything_says_so() {
    let only_namespaces = json!({"apiVersion": "v1", "kind": "List", "items": [namespace("team-a")]});
    assert!(audit_of(&only_namespaces, &["-o", "html"]).out.contains("but the audit did not pass</h1>"));
    assert_eq!(reports(&only_namespaces, &[])[0]["summary"]["error"], 1);
}

#[test]
fn many_findings_are_split_into_reports_that_kubectl_can_apply() {
    let reports = reports(&pushed_everywhere(10, 100), &[]);
    let names = BTreeSet::from_iter(reports.iter().map(|report| report["metadata"]["name"].as_str().unwrap()));
    assert!(reports.len() > 1 && names.len() == reports.len());
    assert!(reports.iter().all(|report| report.to_string().len() < 256 << 10));
    let total = |outcome: &str| reports.iter().map(|report| report["summary"][outcome].as_u64().unwrap()).sum::<u64>();
    assert_eq!((total("pass"), total("fail")), (500, 500));
    let messages = BTreeSet::from_iter(results(&reports).into_iter().map(|result| result["message"].as_str()));
    assert_eq!(messages.len(), 1000, "Policy Reporter would merge results that read the same");
}

#[test]
fn a_state_that_fail_on_leaves_out_is_a_warning() {
    let reports = reports(&pushed_everywhere(1, 10), &["--fail-on", "missing"]);
    assert_eq!(reports[0]["summary"], json!({"pass": 5, "fail": 1, "warn": 4, "error": 0, "skip": 0}));
}

#[test]
fn a_report_that_leaves_copies_out_says_so() {
    for format in ["html", "openreport"] {
        let report = audit_of(&pushed_everywhere(1, 2), &["-o", format, "--state", "orphaned"]).out;
        assert!(report.contains("only the copies that pass --state orphaned"), "{report}");
    }
}

#[test]
fn the_reports_of_one_namespace_do_not_replace_those_of_all() {
    let metadata = |flags| reports(&pushed_everywhere(1, 2), flags)[0]["metadata"].take();
    let (all, one) = (metadata(&[]), metadata(&["-n", "team-1"]));
    assert!(all["name"] != one["name"] && all["labels"] != one["labels"], "{all} {one}");
}
