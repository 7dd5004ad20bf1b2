//! From paths to documents.

use std::{
    cell::RefCell,
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
    sync::{
        Arc, LazyLock,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    thread,
};

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde_saphyr::DuplicateKeyPolicy;

use super::{
    Document, Error,
    json::Fault,
    parse::{self, MAX_FILE_BYTES, Purpose},
    place::Text,
    reduce::{ConfigText, without_data},
};
use crate::policy::crd;

const TOO_LARGE: &str = "larger than the limit of 256 MiB";
/// Within this much of a file an error has its field's line. Further on it has its object's.
const REMEMBERED_BYTES: u64 = 1 << 20;
/// Each may hold what one object unpacks to.
const MOST_THREADS: usize = 4;
/// Of the files that kubectl takes from a folder.
const EXTENSIONS: [&str; 3] = ["json", "yaml", "yml"];

/// Of a key that is given twice the last counts, as it does to kubectl.
struct Objects;
/// The same, with digests in place of data, and lengths in place of the annotations that embed it.
struct Dump;
/// The same, but for the values of ConfigMaps.
struct SearchedDump;
/// Whole objects, but only those that pass the [`SIEVE`].
struct Sifted;
/// Our own kinds of file, in which a key that is given twice is a mistake.
struct Settings;

impl Purpose for Objects {
    const DUPLICATE_KEYS: DuplicateKeyPolicy = DuplicateKeyPolicy::PassThrough;
}

impl Purpose for Dump {
    const DUPLICATE_KEYS: DuplicateKeyPolicy = DuplicateKeyPolicy::PassThrough;

    fn reduce(json: String) -> Box<str> {
        // A copy leaves no hole in the heap, as shrinking would.
        without_data(&json, ConfigText::Names).unwrap_or(json).as_str().into()
    }
}

impl Purpose for SearchedDump {
    const DUPLICATE_KEYS: DuplicateKeyPolicy = DuplicateKeyPolicy::PassThrough;

    fn reduce(json: String) -> Box<str> {
        without_data(&json, ConfigText::Whole).unwrap_or(json).as_str().into()
    }
}

type Sieve = Box<dyn Fn(&str) -> bool + Sync>;

thread_local! {
    /// The YAML parser makes documents by their type alone, so this cannot be passed to it.
    static SIEVE: RefCell<Option<Sieve>> = const { RefCell::new(None) };
}

impl Purpose for Sifted {
    const DUPLICATE_KEYS: DuplicateKeyPolicy = DuplicateKeyPolicy::PassThrough;

    fn wanted_among(objects: &[&str]) -> Vec<bool> {
        SIEVE.with_borrow(|sieve| on_all_cores(objects, |json| sieve.as_ref().is_none_or(|is_wanted| is_wanted(json))))
    }
}

/// Unpacking Helm's releases takes many times as long as reading them.
fn on_all_cores(objects: &[&str], is_wanted: impl Fn(&str) -> bool + Sync) -> Vec<bool> {
    static CORES: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));
    let next = AtomicUsize::new(0);
    let answers = Vec::from_iter(objects.iter().map(|_| AtomicBool::new(true)));
    let work = || {
        let turns = std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|i| *i < objects.len());
        turns.for_each(|i| answers[i].store(is_wanted(objects[i]), Relaxed));
    };
    // A helper that cannot be started leaves its share to the others.
    thread::scope(|scope| {
        (1..objects.len().min(*CORES).min(MOST_THREADS))
            .for_each(|_| drop(thread::Builder::new().spawn_scoped(scope, work)));
        work();
    });
    answers.into_iter().map(AtomicBool::into_inner).collect()
}

impl Purpose for Settings {
    const DUPLICATE_KEYS: DuplicateKeyPolicy = DuplicateKeyPolicy::Error;
}

#[derive(Clone, Copy, PartialEq)]
pub enum Folders {
    Flat,
    Recursive,
}

/// Each folder gives way to the YAML and JSON files in it, in order of name.
pub fn expand(paths: &[PathBuf], folders: Folders) -> Result<Vec<PathBuf>, Error> {
    let mut files = Vec::new();
    for path in paths {
        if path == Path::new("-") || !path.is_dir() {
            files.push(path.clone());
            continue;
        }
        let walk = walkdir::WalkDir::new(path).sort_by_file_name();
        let earlier = files.len();
        for entry in if folders == Folders::Flat { walk.max_depth(1) } else { walk } {
            let file = entry.map_err(|error| Error::at(path.display(), error))?.into_path();
            let is_wanted = file.extension().is_some_and(|its| EXTENSIONS.iter().any(|wanted| its == *wanted));
            files.extend((is_wanted && !file.is_dir()).then_some(file));
        }
        if files.len() == earlier {
            let hint = if folders == Folders::Flat { "; -R also reads the folders in it" } else { "" };
            return Err(Error::at(path.display(), format!("it has no .yaml, .yml or .json file{hint}")));
        }
    }
    Ok(files)
}

/// `-` is standard input.
pub fn read(paths: &[PathBuf]) -> Result<Vec<Document>, Error> {
    Ok(read_for::<Objects>(paths)?.unwrap_or_default())
}

/// `None` if the files hold no document at all, not even an empty List.
pub fn read_dump(paths: &[PathBuf], config_text: ConfigText) -> Result<Option<Vec<Document>>, Error> {
    match config_text {
        ConfigText::Names => read_for::<Dump>(paths),
        ConfigText::Whole => read_for::<SearchedDump>(paths),
    }
}

/// The same, with whole objects, of which only the wanted ones are ever kept. `is_wanted` is also given each List,
/// without its items, if none of those was wanted.
pub fn read_sifted(
    paths: &[PathBuf],
    is_wanted: impl Fn(&str) -> bool + Sync + 'static,
) -> Result<Option<Vec<Document>>, Error> {
    SIEVE.set(Some(Box::new(is_wanted)));
    let documents = read_for::<Sifted>(paths);
    SIEVE.set(None);
    documents
}

pub fn read_settings(paths: &[PathBuf]) -> Result<Vec<Document>, Error> {
    Ok(read_for::<Settings>(paths)?.unwrap_or_default())
}

/// The files must hold a policy, and may hold other objects.
pub fn read_policies(paths: &[PathBuf]) -> Result<Vec<Document>, Error> {
    let documents = read_settings(paths)?;
    for document in &documents {
        document.type_meta()?;
    }
    if documents.iter().all(|document| document.kind() != crd::KIND) {
        let names = Vec::from_iter(paths.iter().map(|path| path.display().to_string())).join(", ");
        return Err(Error::at(names, format!("no {} there", crd::KIND)));
    }
    Ok(documents)
}

pub fn parse(name: &str, text: &str) -> Result<Vec<Document>, Error> {
    Ok(parse_input::<Objects>(name, text.as_bytes())?.unwrap_or_default())
}

fn read_for<P: Purpose>(paths: &[PathBuf]) -> Result<Option<Vec<Document>>, Error> {
    let mut all: Option<Vec<_>> = None;
    for path in paths {
        let name = if path == Path::new("-") { "standard input".into() } else { path.display().to_string() };
        let input = open(path).map_err(|error| Error::at(&name, error))?;
        match (parse_input::<P>(&name, input)?, &mut all) {
            (Some(documents), Some(all)) => all.extend(documents),
            (first @ Some(_), None) => all = first,
            (None, _) => {}
        }
    }
    Ok(all)
}

fn open(path: &Path) -> io::Result<Box<dyn Read>> {
    match path == Path::new("-") {
        true => Ok(Box::new(io::stdin())),
        false if path.metadata()?.len() > MAX_FILE_BYTES as u64 => Err(io::Error::other(TOO_LARGE)),
        false => Ok(Box::new(File::open(path)?)),
    }
}

fn parse_input<P: Purpose>(name: &str, input: impl Read) -> Result<Option<Vec<Document>>, Error> {
    let mut limited = input.take(MAX_FILE_BYTES as u64 + 1);
    // PowerShell's `>` writes UTF-16.
    let mut decoded = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(&mut limited);
    let mut start = Vec::new();
    decoded.by_ref().take(REMEMBERED_BYTES).read_to_end(&mut start).map_err(|error| Error::at(name, error))?;
    let parsed = parse::documents::<P>(&start, start.as_slice().chain(decoded));
    if limited.limit() == 0 {
        return Err(Error::at(name, TOO_LARGE));
    }
    let parsed = parsed.map_err(|fault| match fault {
        Fault(0, message) => Error::at(name, message),
        Fault(line, message) => Error::at(format!("{name}:{line}"), message),
    })?;
    let file = Arc::new(Text { name: name.into(), start: String::from_utf8_lossy(&start).into() });
    let Some(parsed) = parsed else { return Ok(None) };
    let mut documents = Vec::new();
    parsed.into_iter().for_each(|top| Document::unwrap_top::<P>(top, &file, &mut documents));
    Ok(Some(documents))
}
