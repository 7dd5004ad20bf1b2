//! What the targets under `fuzz/` call, with what must hold for any input. This is not an interface:
//! it exists only with the `fuzz` feature, and changes without notice.

use std::sync::LazyLock;

use serde_json::{Value, value::RawValue};

use crate::{
    admission::{Request, evaluate, patch, respond},
    decision::World,
    files::{self, Files},
    object::{Extract, Keys, Kind, LIST_BUDGET, NamespaceList, Object, Path, PatternMatch, Syntax, names},
    policy::Selector,
    record::{Entry, KeyRing, Opened, Subject},
    server::Skimmer,
};

static WORLD: LazyLock<World> = LazyLock::new(|| {
    let policies = files::parse("policies", include_str!("../fuzz/policies.yaml")).unwrap();
    let objects = files::parse("objects", include_str!("../examples/standalone/objects.yaml")).unwrap();
    Files::new(&objects, "default").unwrap().world(&policies, "home").unwrap()
});

/// The answer is JSON, and its patch applies.
pub fn review(body: &[u8]) {
    let Ok(request) = Request::decode(body) else { return };
    let verdict = evaluate(&request, &WORLD, Some("repair"));
    let object = request.objects().map(|(object, _)| object);
    let response = respond(&request.uid, object.map(|object| (object, &verdict)));
    assert_eq!(serde_json::from_slice::<Value>(&response).unwrap()["response"]["uid"], request.uid.as_str());

    let (Some(object), Ok(mut review)) = (object, serde_json::from_slice::<Value>(body)) else { return };
    let operations = patch(object, &verdict.decision);
    // serde also reads a struct from an array, which no API server sends.
    if review.pointer("/request/object/metadata").is_some_and(Value::is_object) {
        json_patch::patch(&mut review["request"]["object"], &operations).unwrap();
    }
}

/// The result does not depend on the chunks, and differs from the input by overlong strings only.
pub fn skimmer(input: &[u8]) {
    let [chunk, text @ ..] = input else { return };
    // Each of the first two `~` stands for a run that is just below the limit on a string.
    let pieces: Vec<_> = text.splitn(3, |&byte| byte == b'~').collect();
    let text = pieces.join(&vec![b'x'; names::MAX_ANNOTATION_BYTES - 4][..]);
    let skim = |size: usize| {
        let mut skimmer = Skimmer::default();
        text.chunks(size).for_each(|chunk| skimmer.feed(chunk));
        skimmer.finish()
    };
    let size = if pieces.len() == 1 {
        1 + usize::from(*chunk)
    } else {
        names::MAX_ANNOTATION_BYTES / 2 - 8 + usize::from(*chunk)
    };
    let (kept, omissions) = skim(size);
    let (in_one, _) = skim(text.len().max(1));
    let Ok(whole) = serde_json::from_slice::<Value>(&text) else { return };
    assert!(kept == in_one);
    assert_eq!(kept.len() + omissions.iter().map(|omission| omission.bytes).sum::<usize>(), text.len());
    assert!(is_skimmed_from(&serde_json::from_slice(&kept).unwrap(), &whole));
}

fn is_skimmed_from(kept: &Value, whole: &Value) -> bool {
    let is_overlong = |text: &String| text.len() > names::MAX_ANNOTATION_BYTES;
    match (kept, whole) {
        (Value::String(kept), Value::String(whole)) => kept == whole || (kept.is_empty() && is_overlong(whole)),
        (Value::Array(kept), Value::Array(whole)) => {
            kept.len() == whole.len() && kept.iter().zip(whole).all(|(kept, whole)| is_skimmed_from(kept, whole))
        }
        (Value::Object(_), Value::Object(whole)) if whole.keys().any(is_overlong) => true,
        (Value::Object(kept), Value::Object(whole)) => {
            kept.keys().eq(whole.keys()) && kept.values().zip(whole.values()).all(|(k, w)| is_skimmed_from(k, w))
        }
        _ => kept == whole,
    }
}

/// No text opens but one that we sealed, and any entries open as they were sealed.
pub fn record(input: &[u8]) {
    let ring = KeyRing::public();
    let kind = Kind::secret();
    let mut object = Object { namespace: "team".into(), name: "x".into(), ..Object::default() };
    object.annotations.set(names::RECORD.into(), String::from_utf8_lossy(input).into());
    assert!(!matches!(ring.open(Subject { kind: &kind, object: &object }), Opened::Entries(_)));

    let Some(entries) = postcard::from_bytes::<Vec<Entry>>(input).ok().filter(|e| !e.is_empty()) else { return };
    let sealed = ring.seal(Subject { kind: &kind, object: &object }, &entries).unwrap();
    object.annotations.set(names::RECORD.into(), sealed);
    assert_eq!(ring.open(Subject { kind: &kind, object: &object }), Opened::Entries(entries));
}

/// A selector that parses is valid, and so is one that adds a term to it, which selects no more.
pub fn selector(text: &str) {
    let labels: Keys = [("a", "b"), ("env", "")].into_iter().collect();
    let strict = |text: &str| text.parse::<Selector>().ok();
    let structured = serde_json::from_str::<Selector>(text).ok().filter(|selector| selector.validate().is_ok());
    for selector in [strict(text), Selector::parse_leniently(text), structured].into_iter().flatten() {
        assert_eq!(selector.validate(), Ok(()));
        assert!(selector.matches(&labels) || !selector.is_empty());
    }
    if let Some(selector) = strict(text).filter(|selector| !selector.is_empty()) {
        assert_eq!(strict(&format!("{text},a=b")).unwrap().matches(&labels), selector.matches(&labels));
    }
}

/// The first line is a path, and the rest a body. The strings found are those that a walk of the whole tree finds.
pub fn path(input: &str) {
    let Some((text, body)) = input.split_once('\n') else { return };
    let (Ok(path), Ok(raw)) = (Path::parse(text), serde_json::from_str::<&RawValue>(body)) else { return };
    let extracts = [false, true].map(|is_template| Extract { path: path.clone(), is_template });
    let object = Object::default().with_fields(raw, &extracts);

    let Ok(tree) = serde_json::from_str::<Value>(body) else { return };
    let mut expected = vec![&tree];
    for step in text.split('.') {
        expected = match step.strip_suffix("[*]") {
            Some(field) => expected.iter().filter_map(|value| value.get(field)?.as_array()).flatten().collect(),
            None => expected.iter().filter_map(|value| value.get(step)).collect(),
        };
    }
    let found = object.field(&path).unwrap().iter().filter_map(Value::as_str);
    assert!(found.eq(expected.iter().filter_map(|value| value.as_str())));
}

/// A list stays within its budget, and matches a name that it begins with. libFuzzer's `-timeout` checks the rest.
pub fn patterns(list: &str) {
    for syntax in [Syntax::Whole, Syntax::GoAnchored, Syntax::DotNet] {
        let compiled = NamespaceList::compile(syntax, format!("first,{list}").into());
        assert!(compiled.cost() <= "first,".len() + list.len() + LIST_BUDGET);
        assert_eq!(compiled.matches("first"), PatternMatch::Matches);
        for namespace in ["team-a", &"a".repeat(63)] {
            assert_eq!(compiled.matches(namespace), compiled.matches(namespace));
        }
    }
    assert_ne!(NamespaceList::compile(Syntax::PythonPrefix, list.into()).matches("team-a"), PatternMatch::Wildcard);
}
