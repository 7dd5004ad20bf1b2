//! What a process costs, by the kernel's account.

use std::{
    fs,
    process::{Command, Stdio},
    time::{Duration, Instant},
};

/// A short command is repeated until it has used this much, since the kernel counts in hundredths.
const LEAST_CPU_SECONDS: f64 = 0.3;

/// The time that the scheduler has given all its living threads, in the kernel too.
pub fn cpu_micros(pid: u32) -> f64 {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).unwrap();
    let stats = threads.filter_map(|thread| fs::read_to_string(thread.ok()?.path().join("schedstat")).ok());
    stats.map(|stat| stat.split(' ').next().unwrap().parse::<f64>().unwrap() / 1000.0).sum()
}

/// With that of threads that have ended.
pub fn cpu_seconds(pid: u32) -> f64 {
    seconds_in_stat(pid, 11)
}

/// The sum of a user time and the system time after it.
fn seconds_in_stat(pid: u32, field_after_name: usize) -> f64 {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    let fields = stat.rsplit_once(") ").unwrap().1.split(' ').skip(field_after_name).take(2);
    fields.map(|ticks| ticks.parse::<f64>().unwrap() / 100.0).sum()
}

/// `VmRSS` is resident memory now, `VmHWM` at its peak. It is 0 for a process that has ended.
pub fn memory_mib(pid: u32, field: &str) -> f64 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
    let line = status.lines().find(|line| line.starts_with(field));
    line.map_or(0.0, |line| line.split_whitespace().nth(1).unwrap().parse::<f64>().unwrap() / 1024.0)
}

#[derive(Clone, Copy)]
pub struct Cost {
    pub cpu_seconds: f64,
    pub seconds: f64,
    pub peak_mib: f64,
}

/// Of one run. The command must exit 0, or 1 for findings.
pub fn cost(command: &mut Command) -> Cost {
    let of_children = || seconds_in_stat(std::process::id(), 13);
    let errors = tempfile::NamedTempFile::new().unwrap();
    command.stdout(Stdio::null()).stderr(errors.reopen().unwrap());
    let cpu = of_children();
    let began = Instant::now();
    let mut runs = 0.0;
    let mut peak_mib = 0.0_f64;
    while of_children() - cpu < LEAST_CPU_SECONDS && began.elapsed() < Duration::from_secs(3) {
        let mut child = command.spawn().unwrap();
        let status = loop {
            std::thread::sleep(Duration::from_millis(1));
            peak_mib = peak_mib.max(memory_mib(child.id(), "VmHWM"));
            if let Some(status) = child.try_wait().unwrap() {
                break status;
            }
        };
        assert!(matches!(status.code(), Some(0 | 1)), "{command:?}: {}", fs::read_to_string(errors.path()).unwrap());
        runs += 1.0;
    }
    Cost { cpu_seconds: (of_children() - cpu) / runs, seconds: began.elapsed().as_secs_f64() / runs, peak_mib }
}
