//! How many of the fields in public CRDs that name a Secret or a ConfigMap spare its copy.
//!
//! The folder has one JSON schema for each version of a kind, as `GROUP/KIND_VERSION.json`.

use std::{collections::BTreeSet, fs, path::Path};

use serde_json::{Map, Value, json};

use crate::support::*;

pub const FOLDER: &str = "KUBE_PROVENANCE_SCHEMAS";
const FIELDS_A_DUMP: usize = 2000;

/// A field of a schema, with the steps that lead to it and the schema of the map in which it stands.
struct Field<'a> {
    kind: &'static str,
    steps: Vec<Step<'a>>,
    holder: &'a Value,
}

#[derive(Clone, Copy)]
enum Step<'a> {
    Key(&'a str),
    Item,
}

/// Where the object that has the field is.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Place {
    BesideTheCopy,
    ClusterScoped,
    /// Only where the schema has a field for the namespace.
    AnotherNamespace,
}

struct Case {
    what: String,
    kind: &'static str,
    user: Value,
}

fn kind_in(text: &str) -> Option<&'static str> {
    let text = text.to_lowercase().replace([' ', '_', '-'], "");
    ["ConfigMap", "Secret"].into_iter().find(|kind| text.contains(&kind.to_lowercase()))
}

/// It goes by the schema's words alone, and knows nothing of how we search.
fn kind_named_by(key: &str, parent: &str, schema: &Value, holder: &Value) -> Option<&'static str> {
    let first_sentence = |schema: &Value| {
        schema["description"].as_str().unwrap_or_default().split(". ").next().unwrap_or_default().to_lowercase()
    };
    let key = key.to_lowercase();
    let stem = ["names", "name", "refs", "ref", "s"].iter().find_map(|end| key.strip_suffix(end)).unwrap_or(&key);
    let says_name = first_sentence(schema).split(|c: char| !c.is_alphabetic()).any(|word| word == "name");
    match key.as_str() {
        _ if key.ends_with("namespace") || schema["enum"].is_array() => None,
        "name" => {
            kind_in(parent).filter(|_| !parent.contains("Store")).or(kind_in(&first_sentence(schema))).or_else(|| {
                let stated = &holder["properties"]["kind"];
                kind_in(&stated["default"].to_string()).filter(|_| !stated["default"].to_string().contains("Store"))
            })
        }
        _ if stem.ends_with("secret") || stem.ends_with("configmap") => kind_in(stem),
        _ => kind_in(&first_sentence(schema)).filter(|_| says_name && !key.ends_with("key") && key != "kind"),
    }
}

fn find_fields<'a>(schema: &'a Value, steps: &mut Vec<Step<'a>>, holder: &'a Value, found: &mut Vec<Field<'a>>) {
    let mut keys = steps.iter().rev().filter_map(|step| if let Step::Key(key) = step { Some(*key) } else { None });
    let key = keys.next().unwrap_or_default();
    let parent = keys.next().unwrap_or_default();
    if schema["type"] == "string" {
        let kind = kind_named_by(key, parent, schema, holder);
        found.extend(kind.map(|kind| Field { kind, steps: steps.clone(), holder }));
    }
    let properties = schema["properties"].as_object().into_iter().flatten();
    let children = properties.map(|(key, child)| (Step::Key(key), child, schema));
    let others = [(Step::Item, &schema["items"], holder), (Step::Key("any"), &schema["additionalProperties"], schema)];
    for (step, child, holder) in children.chain(others).filter(|(_, child, _)| child.is_object()) {
        steps.push(step);
        find_fields(child, steps, holder, found);
        steps.pop();
    }
}

/// The other strings of its map, as a user would fill them in.
fn neighbours(Field { kind, holder, .. }: &Field<'_>) -> Map<String, Value> {
    let value = |key: &str, schema: &Value| {
        let allowed = schema["enum"].as_array().filter(|all| !all.contains(&json!(kind))).and_then(|all| all.first());
        match key {
            _ if key.to_lowercase().ends_with("namespace") => json!("team"),
            "kind" => allowed.cloned().unwrap_or(json!(kind)),
            "group" | "apiGroup" => json!(""),
            _ => schema.get("default").or(allowed).cloned().unwrap_or(json!("text")),
        }
    };
    let properties = holder["properties"].as_object().into_iter().flatten();
    properties.filter(|(_, it)| it["type"] == "string").map(|(key, it)| (key.clone(), value(key, it))).collect()
}

fn object_with(field: &Field<'_>, name: &str, place: Place) -> Option<Value> {
    let mut around = Some(neighbours(field));
    let has_namespace = around.iter().flatten().any(|(_, value)| value == "team");
    let mut body = json!(name);
    for step in field.steps.iter().rev() {
        body = match step {
            Step::Item => json!([body]),
            Step::Key(key) => merged(&around.take().unwrap_or_default().into(), json!({*key: body})),
        };
    }
    body["metadata"] = match place {
        Place::BesideTheCopy => json!({"namespace": "team"}),
        Place::ClusterScoped => json!({}),
        Place::AnotherNamespace => Some(json!({"namespace": "other"})).filter(|_| has_namespace)?,
    };
    Some(body)
}

/// Each object names the copy that has its position for a number.
fn add_cases(file: &Path, place: Place, cases: &mut Vec<Case>) {
    let schema: Value = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
    let group = file.parent().unwrap().file_name().unwrap().to_str().unwrap();
    let (kind, version) = file.file_stem().unwrap().to_str().unwrap().rsplit_once('_').unwrap();
    let mut fields = Vec::new();
    find_fields(&schema, &mut Vec::new(), &schema, &mut fields);
    for field in fields.iter().filter(|field| !matches!(field.steps[0], Step::Key("metadata" | "kind" | "apiVersion")))
    {
        let Some(body) = object_with(field, &format!("copy-{}", cases.len()), place) else { continue };
        let metadata = json!({"name": format!("user-{}", cases.len()), "uid": cases.len().to_string()});
        let user =
            merged(&body, json!({"apiVersion": format!("{group}/{version}"), "kind": kind, "metadata": metadata}));
        let path =
            field.steps.iter().map(|step| if let Step::Key(key) = step { format!(".{key}") } else { "[*]".into() });
        cases.push(Case { what: format!("{group} {kind} {}", String::from_iter(path)), kind: field.kind, user });
    }
}

fn orphan(kind: &str, name: &str) -> Value {
    let markers = json!({FROM_VERSION: "1", REPLICATED_AT: "2026-01-01T00:00:00Z", REPLICATED_KEYS: ""});
    let written = json!([{"manager": "kubernetes-replicator", "fieldsV1": {}}]);
    let metadata = json!({"uid": name, "resourceVersion": "2", "creationTimestamp": "2026-01-01T00:00:00Z", "annotations": markers, "managedFields": written});
    merged(&object("v1", kind, &format!("team/{name}")), json!({"metadata": metadata}))
}

/// Those whose copy `prune` would delete. `first` is the number of the first.
fn missed(cases: &[Case], first: usize) -> Vec<&Case> {
    let copies = (first..).zip(cases).map(|(i, case)| orphan(case.kind, &format!("copy-{i}")));
    let unused = ["Secret", "ConfigMap"].map(|kind| orphan(kind, &format!("unused-{}", kind.to_lowercase())));
    let others = ["team", "other"].map(namespace).into_iter().chain([object("v1", "Pod", "other/idle")]).chain(unused);
    let items = Vec::from_iter(copies.chain(others).chain(cases.iter().map(|case| case.user.clone())));
    let dir = tempfile::TempDir::new().unwrap();
    let mut prune = isolated(BINARY, dir.path());
    prune.args(["prune", "-f", "-", "--dry-run", "--include-unmarked", "-o", "json"]);
    let dump = json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string();
    let actions = prune_actions(&Ran::with_input(&mut prune, &dump).json());
    assert!(actions["team/unused-secret"] == "delete" && actions["team/unused-configmap"] == "delete");
    (first..).zip(cases).filter(|(i, _)| actions[&format!("team/copy-{i}")] == "delete").map(|(_, it)| it).collect()
}

pub fn run() {
    let folder = std::env::var(FOLDER).unwrap_or_else(|_| panic!("set {FOLDER}; see CONTRIBUTING.md"));
    let entries = walkdir::WalkDir::new(folder).min_depth(2).max_depth(2).sort_by_file_name().into_iter();
    let is_schema = |path: &Path| path.extension() == Some("json".as_ref()) && path.to_str().unwrap().contains("_v");
    let files = Vec::from_iter(entries.map(|entry| entry.unwrap().into_path()).filter(|path| is_schema(path)));
    for place in [Place::BesideTheCopy, Place::ClusterScoped, Place::AnotherNamespace] {
        let mut cases = Vec::new();
        files.iter().for_each(|file| add_cases(file, place, &mut cases));
        let chunks = cases.chunks(FIELDS_A_DUMP).enumerate();
        let missed = BTreeSet::from_iter(chunks.flat_map(|(i, it)| missed(it, i * FIELDS_A_DUMP)).map(|it| &it.what));
        let fields = BTreeSet::from_iter(cases.iter().map(|case| &case.what));
        let kinds = BTreeSet::from_iter(fields.iter().map(|what| what.rsplit_once(' ').unwrap().0));
        let groups = BTreeSet::from_iter(kinds.iter().map(|kind| kind.split_once(' ').unwrap().0));
        let domains = BTreeSet::from_iter(groups.iter().map(|group| Vec::from_iter(group.rsplit('.').take(2))));
        println!(
            "{place:?}: {} of {} fields spare their copy, in {} kinds of {} API groups under {} domains",
            fields.len() - missed.len(),
            fields.len(),
            kinds.len(),
            groups.len(),
            domains.len()
        );
        missed.iter().for_each(|what| println!("  would be deleted: {what}"));
    }
}
