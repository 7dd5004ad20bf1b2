//! The file from which `kubectl create -f` restores what was pruned.

use std::{
    io::{self, BufWriter, ErrorKind},
    path::{Path, PathBuf},
};

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::guards::policies_of;
use crate::{
    decision::view::Stored,
    judge::Snapshot,
    object::{Map, names},
};

const MOST_FILES: usize = 1000;

/// Returns the file that was written, once all of it is on disk. Only its owner can read it. A failure leaves none.
pub fn write<'a>(wanted: &Path, objects: impl Iterator<Item = &'a Value>) -> io::Result<PathBuf> {
    if wanted.exists() && !wanted.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let file = NamedTempFile::new_in(wanted.parent().unwrap_or(wanted))?;
    let list = json!({"apiVersion": "v1", "kind": "List", "items": Vec::from_iter(objects)});
    let mut writer = BufWriter::new(file.as_file());
    serde_json::to_writer_pretty(&mut writer, &list)?;
    writer.into_inner()?.sync_all()?;
    give_a_free_name(file, wanted)
}

/// An earlier run's backup may be all that is left of what it deleted. So `old.json` becomes `old.1.json`.
fn give_a_free_name(mut file: NamedTempFile, wanted: &Path) -> io::Result<PathBuf> {
    let extension = wanted.extension().map(|extension| format!(".{}", extension.display())).unwrap_or_default();
    let numbered = (1..MOST_FILES).map(|number| wanted.with_extension(format!("{number}{extension}")));
    for path in [wanted.to_owned()].into_iter().chain(numbered) {
        match file.persist_noclobber(&path) {
            Ok(_) => return Ok(path),
            Err(taken) if taken.error.kind() == ErrorKind::AlreadyExists => file = taken.file,
            Err(failed) => return Err(failed.error),
        }
    }
    Err(ErrorKind::AlreadyExists.into())
}

/// It comes back as the copy that it was, for its copier to take up if the source returns. But the time in its
/// markers is left out, since a younger object would pass for a tenant's saved copy.
///
/// An object with owners cannot: for their absence the garbage collector would delete it again, and without them its
/// markers lead nowhere. So it comes back as an ordinary object.
pub(super) fn restorable(snapshot: &Snapshot, copy: Stored<'_>, mut body: Value) -> Value {
    let policies = Vec::from_iter(policies_of(snapshot, copy));
    let is_left_out = |key: &str| match copy.object.owners.is_empty() {
        true => policies.iter().any(|it| it.profile.written_at.as_ref().is_some_and(|time| time.key == key)),
        false => names::is_ours(key) || policies.iter().any(|it| it.control_keys.matches(key)),
    };
    let mut metadata = json!({"namespace": copy.object.namespace, "name": copy.object.name});
    for field in Map::BOTH.map(Map::field) {
        let keys = body["metadata"][field].as_object().into_iter().flatten().filter(|(key, _)| !is_left_out(key));
        metadata[field] = keys.map(|(key, value)| (key.clone(), value.clone())).collect();
    }
    body["apiVersion"] = copy.kind.api_version.as_str().into();
    body["kind"] = copy.kind.kind.as_str().into();
    body["metadata"] = metadata;
    body
}
