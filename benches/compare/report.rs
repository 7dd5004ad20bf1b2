//! `audit -o html` of 10,000 copies, half of which need attention, in a real browser.

use std::time::Instant;

use crate::{
    browser::Browser,
    median,
    support::dumps::{audit_of, pushed_everywhere},
};

const ROUNDS: usize = 5;

pub fn run() {
    let browser = Browser::start();
    for (sources, namespaces) in [(200, 50), (1, 10_000)] {
        let page = audit_of(&pushed_everywhere(sources, namespaces), &["-o", "html"]).out;
        let rounds = Vec::from_iter((0..ROUNDS).map(|_| {
            [
                seconds_for(&browser, || browser.open(&page)),
                seconds_for(&browser, || browser.choose("state", "stale")),
                seconds_for(&browser, || browser.click("//summary")),
            ]
        }));
        let [opening, filtering, unfolding] = [0, 1, 2].map(|i| median(&Vec::from_iter(rounds.iter().map(|it| it[i]))));
        println!(
            "{sources} sources in {namespaces} namespaces: {:.1} MB, opens in {opening:.2} s, is filtered in \
            {filtering:.2} s, and unfolds a tree in {unfolding:.2} s",
            page.len() as f64 / 1e6
        );
    }
}

/// Until the page has been laid out again.
fn seconds_for(browser: &Browser, action: impl FnOnce()) -> f64 {
    let began = Instant::now();
    action();
    browser.evaluate("document.body.offsetHeight");
    began.elapsed().as_secs_f64()
}
