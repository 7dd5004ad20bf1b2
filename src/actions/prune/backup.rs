//! The file from which `kubectl create -f` restores what was pruned.

use std::{
    fs::File,
    io::{self, BufWriter, ErrorKind},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};

use super::plan::Entry;
use crate::object::{Map, names};

const OWNER_ONLY: u32 = 0o600;
const MOST_FILES: usize = 1000;

/// Returns the file that was written, once it is on disk.
pub fn write<'a>(wanted: &Path, entries: impl Iterator<Item = &'a Entry>) -> io::Result<PathBuf> {
    let (path, file) = create_new(wanted)?;
    let list = json!({"apiVersion": "v1", "kind": "List", "items": Value::from_iter(entries.map(restorable))});
    let mut writer = BufWriter::new(file);
    serde_json::to_writer_pretty(&mut writer, &list)?;
    writer.into_inner()?.sync_all()?;
    Ok(path)
}

/// An earlier run's backup may be all that is left of what it deleted. So `old.json` becomes `old.1.json`.
fn create_new(wanted: &Path) -> io::Result<(PathBuf, File)> {
    if wanted.exists() && !wanted.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let extension = wanted.extension().map(|extension| format!(".{}", extension.display())).unwrap_or_default();
    let numbered = (1..MOST_FILES).map(|number| wanted.with_extension(format!("{number}{extension}")));
    for path in [wanted.to_owned()].into_iter().chain(numbered) {
        match File::options().write(true).create_new(true).mode(OWNER_ONLY).open(&path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            opened => return opened.map(|file| (path, file)),
        }
    }
    Err(ErrorKind::AlreadyExists.into())
}

/// Without our marks, and without owners, for whose absence the garbage collector would delete it again.
fn restorable(Entry { link, body, .. }: &Entry) -> Value {
    let stored = body.clone().unwrap_or_default();
    let mut metadata = json!({"namespace": link.object.namespace, "name": link.object.name});
    for field in Map::BOTH.map(Map::field) {
        let keys = stored["metadata"][field].as_object().into_iter().flatten().filter(|(key, _)| !names::is_ours(key));
        metadata[field] = keys.map(|(key, value)| (key.clone(), value.clone())).collect();
    }
    let mut object = stored;
    object["apiVersion"] = link.object.api_version.as_str().into();
    object["kind"] = link.object.kind.as_str().into();
    object["metadata"] = metadata;
    object
}
