//! Control planes that a test has finished with. Starting one costs seconds of CPU, so the next test gets it
//! instead, with etcd and its folder put back as they were when it was new.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    fs,
    io::{Write, stderr},
    ops::{Deref, DerefMut},
    path::PathBuf,
    sync::Mutex,
};

use serde_json::Value;

use super::{Network, Reaper, patiently, plane::Plane, until};

const MOST_SPARES: usize = 4;
/// A fuller one is quicker to replace than to empty.
const MOST_KEYS: usize = 2000;
/// The API server keeps these up itself.
const ITS_OWN: [&str; 6] = [
    "/registry/leases/kube-system/apiserver-",
    "/registry/flowschemas/",
    "/registry/prioritylevelconfigurations/",
    "/registry/ranges/",
    "/registry/servicecidrs/",
    "/registry/configmaps/kube-system/",
];

static SPARES: Mutex<Vec<(Reaper, Reusable)>> = Mutex::new(Vec::new());

thread_local! {
    /// They become spares when the test's thread ends, since only then have all its servers gone.
    static RETURNED: RefCell<Vec<Returned>> = const { RefCell::new(Vec::new()) };
}

/// A control plane that is one test's alone.
pub struct Lent(Option<Reusable>);

struct Returned(Option<(Reaper, Reusable)>);

struct Reusable {
    plane: Plane,
    /// `None` once a test has restarted a part of it.
    as_new: Option<Snapshot>,
}

struct Snapshot {
    contents: BTreeMap<String, (Vec<u8>, u64)>,
    files: BTreeSet<PathBuf>,
    groups: Value,
}

impl Lent {
    pub fn with_flags(flags: &[&str]) -> Self {
        let mut spares = SPARES.lock().unwrap();
        let spare = spares.iter().position(|(_, spare)| spare.plane.flags == flags).map(|i| spares.remove(i).1);
        drop(spares);
        Self(Some(spare.and_then(Reusable::renewed).unwrap_or_else(|| Reusable::start(flags))))
    }

    /// No other test gets it afterwards.
    pub fn for_good(plane: Plane) -> Self {
        Self(Some(Reusable { plane, as_new: None }))
    }
}

impl Deref for Lent {
    type Target = Plane;

    fn deref(&self) -> &Plane {
        &self.0.as_ref().unwrap().plane
    }
}

/// Only stopping and starting need this.
impl DerefMut for Lent {
    fn deref_mut(&mut self) -> &mut Plane {
        let reusable = self.0.as_mut().unwrap();
        reusable.as_new = None;
        &mut reusable.plane
    }
}

impl Drop for Lent {
    fn drop(&mut self) {
        let used = self.0.take().unwrap();
        if !std::thread::panicking() && used.as_new.is_some() && used.plane.etcd().keys().len() <= MOST_KEYS {
            let reaper = Reaper::of(used.plane.pids(), &[used.plane.dir()]);
            RETURNED.with_borrow_mut(|returned| returned.push(Returned(Some((reaper, used)))));
        }
    }
}

impl Drop for Returned {
    fn drop(&mut self) {
        let mut spares = SPARES.lock().unwrap();
        spares.extend(self.0.take());
        if spares.len() > MOST_SPARES {
            spares.remove(0);
        }
    }
}

impl Reusable {
    /// The other test programs run real copiers, or measure, so each of their tests starts its own.
    fn start(flags: &[&str]) -> Self {
        let plane = Plane::start(Network::Loopback, flags);
        let as_new = (env!("CARGO_CRATE_NAME") == "suite").then(|| Snapshot::of(&plane));
        Self { plane, as_new }
    }

    /// `None` if it does not become as new, which is no fault of the test that asks for it.
    fn renewed(mut self) -> Option<Self> {
        let Err(left) = self.as_new.as_mut().unwrap().restore(&self.plane) else { return Some(self) };
        #[allow(clippy::explicit_write, reason = "the test runner hides what a passing test gives to eprintln")]
        writeln!(stderr(), "a used control plane is replaced, since it {left}").unwrap();
        None
    }
}

impl Snapshot {
    fn of(plane: &Plane) -> Self {
        until("the system's namespaces", || plane.admin.list("/api/v1/namespaces").len() == 4);
        Self { contents: plane.etcd().contents(), files: files_of(plane), groups: plane.admin.read("/apis") }
    }

    /// The API server learns of it by its watches, as it would of another API server's writes.
    fn restore(&mut self, plane: &Plane) -> Result<(), String> {
        let etcd = plane.etcd();
        let is_a_tests = |key: &&String| !ITS_OWN.iter().any(|prefix| key.starts_with(prefix));
        patiently(|| {
            let now = etcd.keys();
            let added = Vec::from_iter(now.keys().filter(is_a_tests).filter(|key| !self.contents.contains_key(*key)));
            etcd.delete(&added);
            for (key, (value, revision)) in self.contents.iter_mut().filter(|(key, _)| is_a_tests(key)) {
                if now.get(key) != Some(revision) {
                    *revision = etcd.put(key, value);
                }
            }
            if !added.is_empty() {
                return Err(format!("keeps making {added:?}"));
            }
            let groups = plane.admin.read("/apis");
            if groups == self.groups { Ok(()) } else { Err(format!("serves {groups}, and not {}", self.groups)) }
        })?;
        for added in files_of(plane).difference(&self.files) {
            if added.is_dir() { fs::remove_dir_all(added) } else { fs::remove_file(added) }.unwrap();
        }
        fs::write(plane.dir().join("audit.log"), "").unwrap();
        Ok(())
    }
}

fn files_of(plane: &Plane) -> BTreeSet<PathBuf> {
    fs::read_dir(plane.dir()).unwrap().map(|entry| entry.unwrap().path()).collect()
}
