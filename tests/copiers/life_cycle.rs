//! The same life for every tool's copies: create, update, rotate, a quiet minute, narrow, delete, uninstall.
//! Copies in `team-a` get only the record. Those in `team-b` also get a finalizer and a template.

use std::{collections::BTreeMap, thread, time::Duration};

use k8s_openapi::ByteString;
use serde_json::{Value, json};

use crate::{
    lab::{Lab, Program, takes_finalizers},
    support::*,
};

pub const BOTH: [&str; 2] = ["team-a", "team-b"];
const QUIET: Duration = Duration::from_secs(60);
/// A tool that polls every few seconds stays below this in a minute. A loop would make thousands.
const MOST_QUIET_WRITES: usize = 200;

pub struct Copier {
    /// Also the name of its recording.
    pub name: &'static str,
    pub programs: Vec<Program>,
    /// The profiles that `init` must propose.
    pub profiles: &'static [&'static str],
    /// The kinds of its copies and of their sources.
    pub kinds: &'static [(&'static str, &'static str)],
    /// Applied once, before the tool starts.
    pub setup: fn(&Lab) -> Vec<Value>,
    /// Merged into the spec of the first policy.
    pub policy: Value,
    pub ways: Vec<Way>,
}

/// One way in which the tool copies.
pub struct Way {
    /// The objects that make the tool fulfil a wish. They are applied in order, and deleted in reverse.
    pub sources: fn(&Lab, &Wish) -> Vec<Value>,
    /// API version, kind and name.
    pub copy: (&'static str, &'static str, &'static str),
    /// As [`chain_of`] gives it, with `NS` for the copy's namespace.
    pub chain: fn(&str) -> Vec<&'static str>,
    /// Whether the copy holds the wished value, plainly or in base64.
    pub has_value: bool,
    /// The copy's states once its namespace is no longer wished for. `None` if the tool deletes it.
    pub narrowed: Option<&'static str>,
    /// The same, once all sources are deleted.
    pub deleted: Option<&'static str>,
}

#[derive(Clone, Copy)]
pub struct Wish {
    pub value: &'static str,
    pub namespaces: &'static [&'static str],
    /// For a label on the sources.
    pub edition: &'static str,
}

impl Way {
    /// A Secret that the tool deletes when it is no longer wanted.
    pub fn secret(
        name: &'static str,
        chain: fn(&str) -> Vec<&'static str>,
        sources: fn(&Lab, &Wish) -> Vec<Value>,
    ) -> Self {
        Self { sources, copy: ("v1", "Secret", name), chain, has_value: true, narrowed: None, deleted: None }
    }

    fn copy_in(&self, namespace: &str) -> Value {
        object(self.copy.0, self.copy.1, &format!("{namespace}/{}", self.copy.2))
    }
}

impl Wish {
    pub fn encoded(&self) -> Value {
        json!(ByteString(self.value.into()))
    }

    pub fn source(&self, api_version: &str, kind: &str, place: &str, body: Value) -> Value {
        merged(&merged(&object(api_version, kind, place), labels(json!({"edition": self.edition}))), body)
    }

    /// A Secret in `platform` with the value.
    pub fn secret(&self, name: &str, metadata: Value) -> Value {
        self.source(
            "v1",
            "Secret",
            &format!("platform/{name}"),
            json!({"metadata": metadata, "data": {"password": self.encoded()}}),
        )
    }

    /// One object with this body in each wished namespace.
    pub fn in_each(&self, api_version: &str, kind: &str, name: &str, body: impl Fn(&str) -> Value) -> Vec<Value> {
        self.namespaces
            .iter()
            .map(|namespace| self.source(api_version, kind, &format!("{namespace}/{name}"), body(namespace)))
            .collect()
    }

    pub fn selector(&self) -> Value {
        json!({"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "In", "values": self.namespaces}]})
    }
}

struct Life {
    copier: Copier,
    recorder: Recorder,
    lab: Lab,
    writers: Vec<String>,
    applied: Vec<Value>,
}

impl Copier {
    pub fn new(
        name: &'static str,
        program: Program,
        kinds: &'static [(&'static str, &'static str)],
        ways: Vec<Way>,
    ) -> Self {
        let profiles = Vec::leak(vec![name]);
        Self { name, programs: vec![program], profiles, kinds, setup: |_| Vec::new(), policy: json!({}), ways }
    }

    pub fn live(self) {
        let mut life = Life::begin(self);
        let wish = Wish { value: "first-value", namespaces: &BOTH, edition: "one" };
        life.fulfil(wish);
        let wish = life.fulfil(Wish { edition: "two", ..wish });
        let wish = life.fulfil(Wish { value: "second-value", ..wish });
        life.assert_quiet(QUIET);

        life.wish_for(Some(Wish { namespaces: &BOTH[..1], ..wish }));
        life.await_left("team-b", |way| way.narrowed);
        life.fulfil(Wish { value: "third-value", ..wish });
        life.wish_for(None);
        BOTH.into_iter().for_each(|namespace| life.await_left(namespace, |way| way.deleted));
        life.fulfil(Wish { value: "fourth-value", ..wish });
        save_if_asked(&life.recorder, &format!("{}.jsonl", life.copier.name));

        life.lab.cluster.cli(&["uninstall", "--yes"]).ok();
        let wish = Wish { value: "last-value", ..wish };
        life.wish_for(Some(wish));
        life.await_values(wish);
        life.assert_quiet(QUIET / 4);
        assert!(!life.copies().iter().any(has_marks));
    }
}

pub fn save_if_asked(recorder: &Recorder, file: &str) {
    if std::env::var_os("RECORD").is_some() {
        recorder.save(&repository(&format!("tests/fixtures/copiers/{file}")));
    }
}

/// What was recorded up to a failure shows the markers of a tool that has no profile yet.
impl Drop for Life {
    fn drop(&mut self) {
        if thread::panicking() {
            save_if_asked(&self.recorder, &format!("{}.jsonl.partial", self.copier.name));
        }
    }
}

impl Life {
    fn begin(copier: Copier) -> Self {
        let mut lab = Lab::start(&copier.programs);
        let recorder = Recorder::start(&lab.cluster, copier.kinds);
        (copier.setup)(&lab).iter().for_each(|object| drop(lab.apply(object)));
        let writers: Vec<_> = copier.programs.iter().map(|program| lab.run(program)).collect();

        let proposed = lab.init();
        assert_eq!(Vec::from_iter(proposed.iter().map(|policy| &policy["spec"]["profile"])), copier.profiles);
        for (policy, more) in
            proposed.iter().zip([copier.policy.clone()].into_iter().chain(std::iter::repeat(json!({}))))
        {
            lab.serve_with_and_without_extras(
                policy["metadata"]["name"].as_str().unwrap(),
                &merged(&policy["spec"], more),
            );
        }
        Self { copier, recorder, lab, writers, applied: Vec::new() }
    }

    fn wish_for(&mut self, wish: Option<Wish>) {
        let lab = &self.lab;
        wish.inspect(|wish| *lab.vault.password.lock().unwrap() = wish.value.into());
        let ways = &self.copier.ways;
        let wanted: Vec<_> =
            wish.iter().flat_map(|wish| ways.iter().flat_map(|way| (way.sources)(lab, wish))).collect();
        let is_wanted = |old: &Value| old["kind"] == "Namespace" || wanted.iter().any(|new| url_of(new) == url_of(old));
        for unwanted in self.applied.iter().rev().filter(|old| !is_wanted(old)) {
            lab.cluster.admin.call("DELETE", &url_of(unwanted), "", &Value::Null);
            lab.cluster.admin.when_gone(unwanted);
        }
        // Even an apply that changes nothing is an update to a tool's webhook.
        let is_in_place =
            |object: &Value| lab.cluster.admin.find(object).is_some_and(|now| merged(&now, object.clone()) == now);
        let is_needed = |object: &&Value| {
            self.applied.iter().any(|old| url_of(old) == url_of(object) && old != *object) || !is_in_place(object)
        };
        wanted.iter().filter(is_needed).for_each(|object| drop(lab.apply(object)));
        self.applied = wanted;
    }

    fn fulfil(&mut self, wish: Wish) -> Wish {
        println!("{} in edition {}", wish.value, wish.edition);
        self.wish_for(Some(wish));
        self.await_values(wish);
        for (way, namespace) in self.copier.ways.iter().flat_map(|way| BOTH.map(|namespace| (way, namespace))) {
            let wanted: Vec<_> = (way.chain)(namespace).iter().map(|link| link.replace("NS", namespace)).collect();
            self.await_chain(&way.copy_in(namespace), |chain| chain == wanted);
            let has_extras = |copy: &Value| (label(copy, "tier").is_some(), !holders(copy).is_empty());
            let is_wanted = namespace == "team-b";
            let is_held = is_wanted && takes_finalizers(self.copier.profiles[0]);
            self.lab
                .cluster
                .admin
                .when(&way.copy_in(namespace), "with its extras", |copy| has_extras(copy) == (is_wanted, is_held));
        }
        self.lab.assert_running_on_loopback();
        wish
    }

    fn await_values(&self, wish: Wish) {
        let has_value =
            |copy: &Value| [wish.value, wish.encoded().as_str().unwrap()].iter().any(|v| copy.to_string().contains(v));
        for (way, namespace) in self.copier.ways.iter().flat_map(|way| BOTH.map(|namespace| (way, namespace))) {
            self.lab.cluster.admin.when(&way.copy_in(namespace), wish.value, |copy| !way.has_value || has_value(copy));
        }
    }

    fn await_chain(&self, copy: &Value, is_right: impl Fn(&[String]) -> bool) {
        let chain = eventually(&url_of(copy), || match chain_of(&self.lab.cluster, copy) {
            chain if is_right(&chain) => Ok(chain),
            chain => Err(json!(chain)),
        });
        self.recorder.expect(copy, &chain);
    }

    fn await_left(&self, namespace: &str, states: fn(&Way) -> Option<&'static str>) {
        println!("what is left in {namespace}");
        for way in &self.copier.ways {
            self.await_chain(&way.copy_in(namespace), |chain| {
                chain.first().and_then(|link| link.rsplit(' ').next()) == states(way)
            });
        }
    }

    fn copies(&self) -> Vec<Value> {
        let copies = self.copier.ways.iter().flat_map(|way| BOTH.map(|namespace| way.copy_in(namespace)));
        copies.map(|copy| self.lab.cluster.admin.get(&copy)).collect()
    }

    /// This is about what happens over time, so it sleeps. The first seconds are for the tool to finish.
    fn assert_quiet(&mut self, duration: Duration) {
        let versions =
            || BTreeMap::from_iter(self.copies().iter().map(|copy| (url_of(copy), version(copy).to_owned())));
        let writes = || self.writers.iter().map(|user| self.recorder.writes_by(user)).sum::<usize>();
        let repairs = || self.lab.server().metric("repair_writes_total", "");
        thread::sleep(Duration::from_secs(5));
        let before = (versions(), repairs(), writes());
        thread::sleep(duration);
        assert_eq!((versions(), repairs()), (before.0, before.1));
        println!("{}: {} writes that stored nothing in {duration:?}", self.copier.name, writes() - before.2);
        assert!(writes() - before.2 < MOST_QUIET_WRITES);
        self.lab.assert_running_on_loopback();
    }
}
