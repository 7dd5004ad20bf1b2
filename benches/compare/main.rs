//! The server beside OPA and beside the floor, and at scale. docs/performance.md has the method.
//!
//! With no argument it runs every part; `cpu`, `latency` and `scale` name one.

#[path = "../../tests/support/mod.rs"]
#[allow(dead_code, unused_imports, reason = "the benchmark uses some parts, and the tests others")]
mod support;

mod chart;
mod cpu;
mod latency;
mod peers;
mod scale;

fn main() {
    let args: Vec<_> = std::env::args().skip(1).filter(|arg| !arg.starts_with("--")).collect();
    if let [role, address, tls_dir] = args.as_slice()
        && role == peers::FLOOR_ROLE
    {
        return peers::be_the_floor(address, tls_dir);
    }
    let parts: [(&str, fn()); 3] = [("cpu", cpu::run), ("latency", latency::run), ("scale", scale::run)];
    for (name, run) in parts.into_iter().filter(|(name, _)| args.is_empty() || args.iter().any(|arg| arg == name)) {
        println!("\n## {name}\n");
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
