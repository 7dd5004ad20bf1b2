//! The leader of one export. Its watches and its worker are played here, and all else is the real thing.

use std::{
    collections::{BTreeSet, VecDeque},
    time::Instant,
};

use serde_json::json;

use super::{
    TICK, Tick,
    store::{Event, Export, Store},
};
use crate::{
    cluster::{Error, Parser, WatchEvent, kcp, object_parser},
    installation::lease::Leadership,
    object::{Catalog, Kind, Object, Path, names},
    provider::{
        DebugMode, Holding, Reference,
        agenda::Job,
        feed::{Feed, FeedId, Role, Site},
        looks::Look,
        row::{Key, Row},
        setup::{Published, Setup},
        state::State,
    },
    syncagent::publications,
};

pub struct Watch {
    id: FeedId,
    role: Role,
    kind: Kind,
    parser: Parser<Row>,
    pub queue: VecDeque<Event>,
    pub silent_until: Tick,
    pub must_list: bool,
}

/// A job at the barrier, with what each look has found.
pub struct Waiting {
    pub job: Job,
    pub asked: BTreeSet<Look>,
    pub found: Vec<Vec<Object>>,
    pub since: Tick,
}

pub struct Replica {
    pub export: Export,
    pub state: State,
    pub watches: Vec<Watch>,
    pub waiting: Option<Waiting>,
    pub has_reported_stranding: bool,
}

pub fn instant(start: Instant, tick: Tick) -> Instant {
    start + TICK * tick
}

impl Watch {
    pub fn carries(&self, key: &Key) -> bool {
        key.address.resource == self.kind.resource
            && key.workspace.is_empty() != matches!(self.role, Role::Bound | Role::Claimed)
    }
}

fn setup(export: Export, is_debugging: bool) -> Setup {
    let kind = export.kind();
    let name =
        r#"{{ if eq .Side "kcp" }}{{ .Object.spec.secretName }}{{ else }}{{ .Object.metadata.name }}-login{{ end }}"#;
    let related = json!({"origin": "kcp", "resource": "secrets", "object": {"template": {"template": name}}});
    let spec = json!({"resource": {"apiGroup": kind.group(), "kind": kind.kind}, "related": [related]});
    let publication = publications(&[json!({"spec": spec})]).remove(0).into();
    let stored = json!({
        "metadata": {"name": export.name(), "annotations": {names::KCP_CLUSTER: "provider"}},
        "spec": {"resources": [{"name": kind.plural(), "group": kind.group()}]},
    });
    let reference = Reference {
        from: export.name().into(),
        name_path: Path::parse("spec.secretName").unwrap(),
        to: "secrets".into(),
    };
    let debug = if is_debugging { DebugMode::Everywhere } else { DebugMode::In(BTreeSet::new()) };
    let holding = Holding::For { agent: export.name().into(), references: vec![reference], debug };
    Setup::new(
        &holding,
        &kcp::Export::of(&stored),
        vec![Published { publication, local: kind, schema: None }],
        catalog(export),
    )
}

fn catalog(export: Export) -> Catalog {
    Catalog { kinds: vec![export.kind(), Kind::secret()], ..Catalog::default() }
}

impl Replica {
    /// It knows nothing, and lists at the tick `from`.
    pub fn start(export: Export, is_debugging: bool, from: Tick, now: Instant) -> Self {
        let setup = setup(export, is_debugging);
        let mut state = State { rules: Some(setup.rules.clone()), ..State::default() };
        state.set_leadership(Leadership::Leader);
        let on_shard = setup.on_shard(&catalog(export)).unwrap().into_iter().map(|it| (Site::Shard("one".into()), it));
        let all = on_shard.chain(setup.on_service_cluster().into_iter().map(|it| (Site::Service, it)));
        let watches = all.map(|(site, reading)| Watch {
            id: state.memory.open(Feed::new(site, reading.role, reading.kind.clone(), now)),
            role: reading.role,
            kind: reading.kind.clone(),
            parser: reading.parser(setup.rules.clone()),
            queue: VecDeque::new(),
            silent_until: from,
            must_list: true,
        });
        let watches = watches.collect();
        Self { export, state, watches, waiting: None, has_reported_stranding: false }
    }

    pub fn lose(&mut self, position: usize, now: Instant) {
        self.watches[position].must_list = true;
        self.state.memory.apply(self.watches[position].id, WatchEvent::Failed(Error::Timeout), now);
    }

    pub fn receive(&mut self, store: &Store, tick: Tick, now: Instant) {
        for watch in self.watches.iter_mut().filter(|watch| watch.silent_until <= tick) {
            let mut events = Vec::new();
            if std::mem::take(&mut watch.must_list) {
                watch.queue.clear();
                let visible =
                    store.objects.iter().filter(|(key, _)| watch.carries(key) && store.reaches(self.export, key));
                let page = visible.filter_map(|(_, object)| (watch.parser)(&object.to_string())).collect();
                events = vec![
                    WatchEvent::Listing,
                    WatchEvent::Page(page),
                    WatchEvent::Listed { version: store.version.to_string() },
                ];
            }
            for Event { object, is_gone, .. } in watch.queue.drain(..) {
                let version = object["metadata"]["resourceVersion"].as_str().unwrap().into();
                let item = (watch.parser)(&object.to_string()).unwrap();
                events.push(if is_gone {
                    WatchEvent::Deleted { item, version }
                } else {
                    WatchEvent::Applied { item, version }
                });
            }
            let left =
                Vec::from_iter(events.into_iter().flat_map(|event| self.state.memory.apply(watch.id, event, now)));
            self.has_reported_stranding |= left.iter().any(|item| item.is_stranded_by_leaving());
        }
    }

    pub fn look(&self, look: &Look, store: &Store) -> Vec<Object> {
        let watch = self.watches.iter().find(|watch| watch.id == look.feed()).unwrap();
        let is_meant = |key: &Key| !matches!(look, Look::One { key: one, .. } if one != key);
        let found = store
            .objects
            .iter()
            .filter(|(key, _)| watch.carries(key) && store.reaches(self.export, key) && is_meant(key));
        found.filter_map(|(_, object)| object_parser(Vec::new())(&object.to_string())).collect()
    }
}
