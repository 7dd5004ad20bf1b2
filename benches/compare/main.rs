//! The server beside OPA and beside the floor, and at scale. docs/performance.md has the method.
//!
//! With no argument it runs every part; the names in `PARTS` choose some.

#[path = "../../tests/support/mod.rs"]
#[allow(dead_code, unused_imports, reason = "the benchmark uses some parts, and the tests others")]
mod support;

#[path = "../../tests/browser/driver.rs"]
#[allow(dead_code, reason = "as for the support")]
mod browser;
#[path = "../../tests/copiers/kyverno_programs.rs"]
mod kyverno_programs;
#[path = "../../tests/copiers/lab.rs"]
#[allow(dead_code, reason = "as for the support")]
mod lab;
#[path = "../../tests/copiers/kcp/provider.rs"]
#[allow(dead_code, reason = "as for the support")]
mod provider;
#[path = "../../tests/copiers/kcp/shards.rs"]
#[allow(dead_code, reason = "as for the support")]
mod shards;
#[path = "../../tests/copiers/vault.rs"]
#[allow(dead_code, reason = "the lab needs it")]
mod vault;

mod chart;
mod cpu;
mod find;
mod growth;
mod kcp;
mod kinds;
mod kyverno;
mod latency;
mod million;
mod operators;
mod peers;
mod process;
mod references;
mod report;
mod scale;
mod stand_in;

use std::ops::Range;

const PARTS: [(&str, fn()); 12] = [
    ("cpu", cpu::run),
    ("latency", latency::run),
    ("kyverno", kyverno::run),
    ("scale", scale::run),
    ("operators", operators::run),
    ("find", find::run),
    ("report", report::run),
    ("million", million::run),
    ("growth", growth::run),
    ("kinds", kinds::run),
    ("references", references::run),
    ("kcp", kcp::run),
];
/// The parts that need a folder from outside, and the variable that names it.
const FOLDERS: [(&str, &str); 3] = [("kyverno", lab::FOLDER), ("kcp", lab::FOLDER), ("references", references::FOLDER)];
/// Names another build of the program, to be measured beside this one.
const BASELINE: &str = "KUBE_PROVENANCE_BASELINE";
const WRITERS: usize = 8;

fn main() {
    let args: Vec<_> = std::env::args().skip(1).filter(|arg| !arg.starts_with("--")).collect();
    if let [role, address, tls_dir] = args.as_slice()
        && role == peers::FLOOR_ROLE
    {
        return peers::be_the_floor(address, tls_dir);
    }
    for (name, run) in PARTS.into_iter().filter(|(name, _)| args.is_empty() || args.iter().any(|arg| arg == name)) {
        println!("\n## {name}\n");
        let unset = FOLDERS.iter().find(|(part, variable)| *part == name && std::env::var_os(variable).is_none());
        if let Some((_, variable)) = unset.filter(|_| args.is_empty()) {
            println!("NOT MEASURED: {variable} is not set; see CONTRIBUTING.md");
            continue;
        }
        // On a thread of its own, since a part may pin itself to a core.
        std::thread::spawn(run).join().unwrap();
    }
}

fn quantile(samples: &[f64], share: f64) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[((sorted.len() - 1) as f64 * share).round() as usize]
}

fn median(samples: &[f64]) -> f64 {
    quantile(samples, 0.5)
}

fn judge(what: &str, value: f64, at_most: f64) {
    println!(
        "{} {what}: {value:.3} (target: at most {at_most:.3})",
        if value <= at_most { "met   " } else { "MISSED" }
    );
}

/// From the CPU seconds at two sizes, the second ten times the first.
fn judge_growth(what: &str, small: f64, large: f64) {
    judge(&format!("{what}: {small:.3} s, then {large:.3} s"), large / small, 15.0);
}

fn in_parallel(range: Range<usize>, work: impl Fn(usize) + Sync) {
    std::thread::scope(|scope| {
        for writer in 0..WRITERS {
            let range = range.clone();
            let work = &work;
            scope.spawn(move || range.skip(writer).step_by(WRITERS).for_each(work));
        }
    });
}
