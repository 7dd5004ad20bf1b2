//! `audit -o html` in a real browser. With `REWRITE=1` it also writes the screenshots of the docs.

mod driver;
#[path = "../support/mod.rs"]
#[allow(dead_code, unused_imports, reason = "each target uses a part")]
mod support;

use std::{env, fs};

use serde_json::{Value, json};

use driver::Browser;
use support::{dumps::*, *};

const TROUBLED: &str = "#attention tbody b";
const IN_TREES: &str = "#sources li > p > b";

fn showing(dump: &Value) -> Browser {
    let browser = Browser::start();
    browser.open(&audit_of(dump, &["-o", "html"]).out);
    browser
}

fn demo() -> Value {
    let objects: Vec<Value> =
        serde_saphyr::from_multiple(&fs::read_to_string(repository("examples/demo/cluster.yaml")).unwrap()).unwrap();
    json!({"apiVersion": "v1", "kind": "List", "items": objects})
}

#[test]
fn it_opens_with_what_needs_attention() {
    let browser = showing(&demo());
    assert_eq!(browser.visible("h1"), ["3 of 5 copies need attention"]);
    assert_eq!(browser.visible(TROUBLED), ["team-a/old-token", "team-b/db", "team-c/db"]);
}

#[test]
fn each_copy_is_drawn_under_its_source() {
    let browser = showing(&demo());
    assert_eq!(browser.visible("summary b"), ["ExternalSecret platform/db", "Secret platform/old-token"]);
    assert_eq!(browser.visible("details > ul > li > p > b"), ["platform/db", "team-a/old-token"]);
    assert_eq!(browser.visible("li li > p > b"), ["team-a/db", "team-b/db", "team-c/db"]);
}

#[test]
fn the_filters_add_up_and_a_tree_keeps_the_way_to_what_matches() {
    let browser = showing(&demo());
    browser.choose("namespace", "team-a");
    assert_eq!(browser.visible(TROUBLED), ["team-a/old-token"]);
    assert_eq!(browser.visible(IN_TREES), ["platform/db", "team-a/db", "team-a/old-token"]);
    browser.choose("state", "current");
    assert!(browser.visible(TROUBLED).is_empty());
    assert_eq!(browser.visible(IN_TREES), ["platform/db", "team-a/db"]);
    browser.choose("namespace", "All");
    browser.choose("copier", "external-secrets");
    assert_eq!(browser.visible(IN_TREES), ["platform/db"]);
    assert_eq!(browser.console(), json!([]));
}

#[test]
fn it_loads_nothing_and_text_from_the_cluster_stays_text() {
    let browser = showing(&with_markup());
    assert!(browser.visible(TROUBLED)[0].contains("<img src="));
    assert_eq!(
        browser.evaluate("[document.images.length, performance.getEntriesByType('resource').length]"),
        json!([0, 0])
    );
    assert_eq!(browser.console(), json!([]));
}

#[test]
fn of_ten_thousand_copies_few_are_displayed_at_a_time_and_each_can_be_reached() {
    let browser = showing(&pushed_everywhere(200, 50));
    assert_eq!(browser.visible("output"), ["the first 100 of 5000", "the first 100 of 200"]);
    assert_eq!([TROUBLED, IN_TREES].map(|rows| browser.visible(rows).len()), [100, 0]);
    browser.click("//section[@id='attention']/button");
    assert_eq!(browser.visible(TROUBLED).len(), 200);
    browser.choose("namespace", "team-49");
    browser.type_into("name", "DB-199");
    assert_eq!([TROUBLED, IN_TREES].map(|rows| browser.visible(rows)), [["team-49/db-199"], ["team-49/db-199"]]);
}

#[test]
fn one_source_with_ten_thousand_copies_can_be_opened() {
    let browser = showing(&pushed_everywhere(1, 10_000));
    browser.click("//summary");
    assert_eq!(browser.visible(IN_TREES).len(), 10_000);
}

#[test]
fn it_follows_the_colour_scheme_and_fits_a_narrow_window() {
    let browser = showing(&demo());
    browser.resize(1200, 780);
    let backgrounds = ["light", "dark"].map(|scheme| {
        browser.prefer(scheme);
        if env::var_os("REWRITE").is_some() {
            fs::write(repository(&format!("docs/report-{scheme}.png")), browser.screenshot()).unwrap();
        }
        browser.evaluate("getComputedStyle(document.body).backgroundColor")
    });
    assert_ne!(backgrounds[0], backgrounds[1]);
    browser.resize(400, 800);
    assert_eq!(browser.evaluate("document.documentElement.scrollWidth <= innerWidth"), true);
}
