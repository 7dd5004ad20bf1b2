//! A value from a file. It is never an argument, which other users and the shell's history would see.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use anyhow::{Context as _, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::holders::{SHORTEST, Sought};

/// A Secret holds no more.
const MOST_BYTES: usize = 1 << 20;

/// No error names the file, since someone may have typed the value in its place.
pub fn read(flag: &str, path: &Path) -> anyhow::Result<Sought> {
    let read = || {
        let input: Box<dyn Read> =
            if path == Path::new("-") { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
        let decoded = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input);
        let mut bytes = Vec::new();
        decoded.take(MOST_BYTES as u64 + 1).read_to_end(&mut bytes).map(|_| bytes)
    };
    let bytes = read().with_context(|| format!("{flag} takes a file, or - for standard input"))?;
    ensure!(bytes.len() <= MOST_BYTES, "{flag}: the file is larger than the limit of 1 MiB");
    Sought::new("", &bytes).with_context(|| format!("{flag}: a value under {SHORTEST} bytes would be found by chance"))
}
