//! The tasks that fill the index: one watch for each table.

use std::{collections::BTreeMap, sync::Arc, time::Instant};

use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use super::{
    update::WatchAction,
    watch_status::{TableSpec, WatchReport},
};
use crate::{
    cluster::{Error, Parser, Query, WatchEvent, object_parser},
    controller::Context,
    decision::World,
    index::{Coverage, NAMESPACES, Row, Table},
    object::Resource,
    policy::ListCompiler,
    shared::Latch,
};

/// How many rows of a page are stored under one hold of the lock.
const ROWS_AT_ONCE: usize = 64;

/// A report, with the `stopped` latch of the watch that sent it.
type Message = (WatchReport, Latch);

pub struct Watches {
    running: BTreeMap<Resource, RunningWatch>,
    sender: mpsc::UnboundedSender<Message>,
    receiver: mpsc::UnboundedReceiver<Message>,
}

/// Stops the watch when it is dropped.
struct RunningWatch {
    /// Aborting a task does not stop one that already waits for the world's lock. So this is set and
    /// tested under that lock, and a stopped watch never writes to its successor's table.
    stopped: Latch,
    _task: AbortOnDropHandle<()>,
}

impl Drop for RunningWatch {
    fn drop(&mut self) {
        self.stopped.set();
    }
}

impl Watches {
    pub fn new() -> Self {
        let (sender, receiver) = mpsc::unbounded_channel();
        Self { running: BTreeMap::new(), sender, receiver }
    }

    /// Waits for a report, and returns all that are queued, except those of stopped watches. Cancel-safe.
    pub async fn next_reports(&mut self) -> Vec<WatchReport> {
        let mut messages = Vec::new();
        self.receiver.recv_many(&mut messages, usize::MAX).await;
        messages.into_iter().filter(|(_, stopped)| !stopped.is_set()).map(|(report, _)| report).collect()
    }

    /// Makes `tables` the tables of the index. Any other is taken out, with its watch, and returned.
    pub fn reconcile(
        &mut self,
        cx: &Arc<Context>,
        world: &mut World,
        tables: Vec<(TableSpec, WatchAction)>,
    ) -> Vec<Table> {
        let mut unwanted = std::mem::take(&mut self.running);
        for (spec, action) in tables {
            let table = world.index.open_table(&spec.kind);
            let watch = match unwanted.remove(&spec.kind.resource) {
                Some(watch) if action == WatchAction::Keep => watch,
                _ => {
                    table.set_coverage(Coverage::default());
                    table.retention.clone_from(&spec.retention);
                    self.start(cx.clone(), &spec)
                }
            };
            self.running.insert(spec.kind.resource, watch);
        }
        unwanted.into_keys().filter_map(|resource| world.index.remove_table(&resource)).collect()
    }

    fn start(&self, cx: Arc<Context>, spec: &TableSpec) -> RunningWatch {
        let query = Query::new(&spec.kind, "").with_bodies(!spec.retention.extracts.is_empty());
        let parser = parser(spec);
        let stopped = Latch::default();
        let writer = TableWriter {
            cx: cx.clone(),
            resource: spec.kind.resource.clone(),
            stopped: stopped.clone(),
            reports: self.sender.clone(),
            last_outcome: Mutex::default(),
        };
        let task = tokio::spawn(async move {
            let drop_unlisted = || writer.update(Table::drop_unlisted).unwrap_or_default();
            cx.api.list_and_watch_in_steps(query, parser, |event| writer.apply(event), drop_unlisted).await;
        });
        RunningWatch { stopped, _task: AbortOnDropHandle::new(task) }
    }
}

/// Freeing a million objects would hold up the thread's other tasks.
pub fn drop_elsewhere(table: Table) {
    tokio::task::spawn_blocking(move || drop(table));
}

/// It runs before the world's lock is taken.
fn parser(spec: &TableSpec) -> Parser<Row> {
    let TableSpec { kind, retention, lists } = spec.clone();
    let parse = object_parser(retention.extracts.clone());
    let lists = ListCompiler::new(lists);
    Arc::new(move |json: &str| {
        let mut object = parse(json)?;
        if let Some(pruning) = &retention.pruning {
            pruning.apply(&mut object);
        }
        lists.compile_into(&mut object);
        Some(Row::new(object, &kind, &retention))
    })
}

/// Applies one watch's events to its table.
struct TableWriter {
    cx: Arc<Context>,
    resource: Resource,
    stopped: Latch,
    reports: mpsc::UnboundedSender<Message>,
    last_outcome: Mutex<Option<Result<(), Error>>>,
}

impl TableWriter {
    /// `None` once the watch has been stopped.
    fn update<T>(&self, change: impl FnOnce(&mut Table) -> T) -> Option<T> {
        self.cx
            .shared
            .update(|world| world.index.table_mut(&self.resource).filter(|_| !self.stopped.is_set()).map(change))
    }

    fn apply(&self, event: WatchEvent<Row>) {
        let rows = match &event {
            _ if self.resource != NAMESPACES => &[],
            WatchEvent::Page(rows) => rows.as_slice(),
            WatchEvent::Applied { item, .. } => std::slice::from_ref(item),
            _ => &[],
        };
        let namespaces = Vec::from_iter(rows.iter().map(|row| row.namespace_and_name().1.to_owned()));
        self.apply_to_table(event);
        for names in namespaces.chunks(ROWS_AT_ONCE) {
            self.cx.update_seen(|world| names.iter().for_each(|name| world.note_opt_in(name)));
        }
    }

    fn apply_to_table(&self, event: WatchEvent<Row>) {
        match event {
            WatchEvent::Listing => _ = self.update(Table::begin_listing),
            WatchEvent::Page(rows) => {
                let mut rows = rows.into_iter();
                for _ in 0..rows.len().div_ceil(ROWS_AT_ONCE) {
                    self.update(|table| rows.by_ref().take(ROWS_AT_ONCE).for_each(|row| table.put(row)));
                }
            }
            WatchEvent::Listed { version } => {
                self.advance_to(&version, |_| ());
                let objects = self.update(|table| table.len());
                tracing::info!(resource = self.resource.as_str(), objects, "listed");
                self.set_sync(Ok(()));
            }
            WatchEvent::Connected => self.set_sync(Ok(())),
            WatchEvent::Applied { item, version } => self.advance_to(&version, |table| table.put(item)),
            WatchEvent::Deleted { item, version } => {
                let (namespace, name) = item.namespace_and_name();
                self.advance_to(&version, |table| table.remove(namespace, name));
            }
            WatchEvent::Bookmark { version } => self.advance_to(&version, |_| ()),
            WatchEvent::Failed(error) => {
                if matches!(error, Error::Restored { .. }) {
                    self.update(Table::clear).into_iter().for_each(drop_elsewhere);
                }
                self.set_sync(Err(error));
            }
        }
    }

    fn advance_to(&self, version: &str, change: impl FnOnce(&mut Table)) {
        self.update(|table| {
            change(table);
            table.advance_to(version);
        });
    }

    /// Decisions see the table's coverage change at once. The supervisor hears of it later.
    fn set_sync(&self, outcome: Result<(), Error>) {
        self.update(|table| table.set_coverage(if outcome.is_ok() { Coverage::Watched } else { Coverage::default() }));
        if self.last_outcome.lock().replace(outcome.clone()).as_ref() == Some(&outcome) {
            return;
        }
        if let Err(error) = &outcome {
            tracing::warn!(resource = self.resource.as_str(), %error, "watch lost; answering from memory");
        }
        let report = WatchReport { resource: self.resource.clone(), outcome, at: Instant::now() };
        // The receiver is gone only at shutdown.
        self.reports.send((report, self.stopped.clone())).ok();
    }
}
