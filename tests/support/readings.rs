//! What the processes on a real node read, beside what we say of them. `tests/node` takes the readings, and the
//! default suite judges their dumps again.

use std::{collections::BTreeMap, fs, path::PathBuf};

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{BINARY, Ran, isolated, repository};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Readings {
    pub taken_at: Timestamp,
    /// By the Pod's label `case`.
    pub cases: BTreeMap<String, Reading>,
    /// The Secrets and ConfigMaps, and all that refers to them.
    pub objects: Vec<Value>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Reading {
    /// The process read a value that its source no longer had.
    pub is_stale: bool,
    pub needs_restart: Option<bool>,
}

impl Readings {
    fn path(moment: &str) -> PathBuf {
        repository(&format!("tests/fixtures/node/{moment}.json"))
    }

    pub fn load(moment: &str) -> Self {
        serde_json::from_slice(&fs::read(Self::path(moment)).unwrap()).unwrap()
    }

    /// One object a line.
    pub fn save(&self, moment: &str) {
        let head = serde_json::to_string_pretty(&json!({"cases": self.cases, "takenAt": self.taken_at})).unwrap();
        let objects = Vec::from_iter(self.objects.iter().map(|object| format!("    {object}"))).join(",\n");
        let text = format!("{},\n  \"objects\": [\n{objects}\n  ]\n}}\n", head.strip_suffix("\n}").unwrap());
        fs::write(Self::path(moment), text).unwrap();
    }

    /// `false` promises a new value, and `true` is no idle request. The dump gives the same verdicts as the cluster.
    #[track_caller]
    pub fn assert_sound(&self) {
        for (case, Reading { is_stale, needs_restart }) in &self.cases {
            assert_ne!(*needs_restart, Some(!is_stale), "{case}");
        }
        let recorded = self.cases.iter().map(|(case, reading)| (case.clone(), reading.needs_restart));
        assert_eq!(self.restarts_by_dump(), recorded.collect());
    }

    /// As if the dump had been taken just now.
    fn restarts_by_dump(&self) -> BTreeMap<String, Option<bool>> {
        let mut dump = json!({"apiVersion": "v1", "kind": "List", "items": self.objects});
        let age = Timestamp::now().as_second() - self.taken_at.as_second();
        postpone(&mut dump, SignedDuration::from_secs(age));
        let dir = TempDir::new().unwrap();
        fs::write(dir.path().join("dump.json"), dump.to_string()).unwrap();
        restarts_by_pod(&self.objects, |args| Ran::of(isolated(BINARY, dir.path()).args(args).arg("-f=dump.json")))
    }
}

fn postpone(value: &mut Value, by: SignedDuration) {
    match value {
        Value::String(text) => text.parse::<Timestamp>().into_iter().for_each(|time| *text = (time + by).to_string()),
        Value::Array(items) => items.iter_mut().for_each(|item| postpone(item, by)),
        Value::Object(fields) => fields.values_mut().for_each(|field| postpone(field, by)),
        _ => {}
    }
}

/// What `copies --consumers` says of the Pods of each Secret and ConfigMap among the objects, by their label `case`.
pub fn restarts_by_pod(objects: &[Value], cli: impl Fn(&[&str]) -> Ran) -> BTreeMap<String, Option<bool>> {
    let mut restarts = BTreeMap::new();
    for source in objects.iter().filter(|object| object["kind"] == "Secret" || object["kind"] == "ConfigMap") {
        let [namespace, name] = ["namespace", "name"].map(|field| source["metadata"][field].as_str().unwrap());
        let source = format!("{}/{name}", source["kind"].as_str().unwrap());
        let report = cli(&["copies", &source, "-n", namespace, "--consumers", "-o", "json"]).json();
        let consumers = report["source"]["consumers"].as_array().unwrap().iter();
        for consumer in consumers.filter(|it| it["object"]["kind"] == "Pod" && it["match"] == "field") {
            let pod = objects.iter().find(|pod| pod["metadata"]["uid"] == consumer["object"]["uid"]).unwrap();
            let case = super::label(pod, "case").unwrap();
            assert_eq!(restarts.insert(case.into(), consumer["needsRestart"].as_bool()), None, "{case} refers twice");
        }
    }
    restarts
}
