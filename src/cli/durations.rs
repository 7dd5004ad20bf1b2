//! The flags that take a duration.

use std::time::Duration;

use anyhow::ensure;

#[derive(clap::Args)]
pub struct Patience {
    /// Write to a copy only after its source and its copier have been quiet for this long
    #[arg(long, env = "KUBE_PROVENANCE_COPIER_PATIENCE", default_value = "10s", value_name = "DURATION", value_parser = duration_between(0, 3600))]
    pub copier_patience: Duration,
}

/// A parser for a duration flag. The bounds are in seconds.
pub fn duration_between(least: u64, most: u64) -> impl Fn(&str) -> anyhow::Result<Duration> + Clone + Send + Sync {
    move |text| {
        let duration = humantime::parse_duration(text)?;
        ensure!((least..=most).contains(&duration.as_secs()), "must be from {least} to {most} seconds");
        Ok(duration)
    }
}
