//! `restore-key`: brings the sealing keys of a backup into a key Secret that a server has made since.

use std::path::PathBuf;

use anyhow::{Context, bail};

use super::{connect::Globals, terminal};
use crate::{
    decode, files,
    installation::keys,
    object::Kind,
    record::{KEY_SECRET, KeyRing},
};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kubectl provenance restore-key keys.yaml    Add the keys of a saved Secret kube-provenance-keys
  kubectl provenance restore-key --lost 1     Stop waiting for key 1")]
pub struct Args {
    /// A YAML or JSON file that holds the key Secret, or - for standard input
    #[arg(required_unless_present = "lost")]
    file: Option<PathBuf>,
    /// Give up the key of this number. Its records then count as absent, and backfill replaces them
    #[arg(long, value_name = "NUMBER", conflicts_with = "file")]
    lost: Vec<u32>,
}

pub async fn run(args: Args, globals: &Globals) -> anyhow::Result<()> {
    let backup = args.file.map(read_backup).transpose()?;
    let api = globals.connect()?;
    let home = globals.installation(&api).await?;
    let (secret, mut ring) = keys::read(&api, &home).await?;
    if let Some(backup) = &backup {
        ring.restore(backup)?;
    }
    for id in args.lost {
        if ring.has(id) {
            bail!("key {id} is not lost: Secret {home}/{KEY_SECRET} has it");
        }
        ring.give_up(id);
    }
    keys::update(&api, &home, secret, &ring).await?;
    let numbers = Vec::from_iter(ring.numbers().map(|id| id.to_string())).join(", ");
    Ok(terminal::print(&format!("Secret {home}/{KEY_SECRET} has these keys: {numbers}. Back it up again.\n"))?)
}

fn read_backup(path: PathBuf) -> anyhow::Result<KeyRing> {
    let documents = files::read(std::slice::from_ref(&path))?;
    let is_key_secret = |document: &&files::Document| {
        document.is(&Kind::secret()) && document.value()["metadata"]["name"] == KEY_SECRET
    };
    let mut ring: Option<KeyRing> = None;
    for document in documents.iter().filter(is_key_secret) {
        let data =
            decode::secret_data(&document.value()).map_err(|error| document.error(&error.field, error.message))?;
        let saved = KeyRing::from_secret(&data).map_err(|error| document.error("data", error))?;
        ring.get_or_insert_with(|| saved.clone()).restore(&saved)?;
    }
    ring.with_context(|| format!("{} holds no Secret {KEY_SECRET}", path.display()))
}
