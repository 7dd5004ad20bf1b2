//! `rotate-key`: a new sealing key, in two steps, so that no replica meets a record it cannot open.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::{connect::Globals, durations::duration_between, terminal};
use crate::{installation::keys, record::KEY_SECRET};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  kubectl provenance rotate-key\n\nIf it is interrupted, run it again.")]
pub struct Args {
    /// How long the replicas get to see the new key before it seals anything
    #[arg(long, default_value = "30s", value_name = "DURATION", value_parser = duration_between(0, 86_400))]
    wait: Duration,
}

pub async fn run(args: Args, globals: &Globals) -> anyhow::Result<()> {
    let api = globals.connect()?;
    let home = globals.installation(&api).await?;

    let (secret, mut ring) = keys::read(&api, &home).await?;
    let id = ring.stage(Timestamp::now().as_second())?;
    keys::update(&api, &home, secret, &ring).await?;
    terminal::print(&format!(
        "Key {id} is staged. Waiting {} for the replicas to see it.\n",
        humantime::format_duration(args.wait)
    ))?;
    tokio::time::sleep(args.wait).await;

    let (secret, mut ring) = keys::read(&api, &home).await?;
    ring.activate(id)?;
    keys::update(&api, &home, secret, &ring).await?;
    Ok(terminal::print(&format!(
        "Key {id} seals new records; the old keys still open theirs. Back up Secret {home}/{KEY_SECRET} again.\n"
    ))?)
}
