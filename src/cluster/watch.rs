//! List, then watch, for ever.
//!
//! Unlike kube's watcher, this reports how far the watch has come and whether it is connected.
//! Admission needs the first to know when waiting is pointless, and repair the second to know when
//! absence proves nothing.

use std::{collections::BTreeMap, time::Duration};

use futures_util::StreamExt;
use http::Method;
use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use tokio::{sync::watch, time::sleep};
use tokio_util::codec::{FramedRead, LinesCodec};

use super::{
    Api, Error, JSON, METADATA, Parser, Query,
    list::{Position, reader, value_parser},
};
use crate::decode;

/// Reconnecting this often also bounds how long a dead connection or a revoked right goes unnoticed.
const WATCH_SECONDS: &str = "110";
const SILENCE: Duration = Duration::from_secs(120);
const FIRST_RETRY: Duration = Duration::from_millis(100);
const LAST_RETRY: Duration = Duration::from_secs(5);
const MAX_EVENT_BYTES: usize = 16 << 20;

pub enum Event<T> {
    Listing,
    Page(Vec<T>),
    Listed { version: String },
    Connected,
    Applied { item: T, version: String },
    Deleted { item: T, version: String },
    Bookmark { version: String },
    Lost(Error),
}

impl Api {
    /// Never returns.
    pub async fn follow<T: Send + 'static>(&self, query: Query, parser: Parser<T>, mut on: impl FnMut(Event<T>)) {
        let (mut version, mut delay) = (None, FIRST_RETRY);
        loop {
            let outcome = match &mut version {
                Some(version) => self.watch(&query, &parser, version, &mut on).await,
                None => {
                    on(Event::Listing);
                    self.list(&query, &parser, |page| on(Event::Page(page))).await.map(|listed| {
                        on(Event::Listed { version: listed.clone() });
                        version = Some(listed);
                    })
                }
            };
            let Err(error) = outcome else {
                delay = FIRST_RETRY;
                continue;
            };
            // Expired, or from a future that an etcd restore has undone.
            if error.is(410) || error.is(504) || matches!(error, Error::Undecodable(_)) {
                version = None;
            }
            on(Event::Lost(error));
            sleep(delay).await;
            delay = LAST_RETRY.min(delay * 2);
        }
    }

    async fn watch<T>(
        &self,
        query: &Query,
        parser: &Parser<T>,
        version: &mut String,
        on: &mut impl FnMut(Event<T>),
    ) -> Result<(), Error> {
        #[derive(Deserialize)]
        struct Line<'a> {
            r#type: &'a str,
            #[serde(borrow)]
            object: &'a RawValue,
        }
        #[derive(Deserialize)]
        struct Versioned {
            metadata: Position,
        }
        let url = query.url(&[
            ("watch", "true"),
            ("allowWatchBookmarks", "true"),
            ("timeoutSeconds", WATCH_SECONDS),
            ("resourceVersion", version),
        ]);
        // A server that ends each watch at once must not be asked again at once.
        let pause = sleep(FIRST_RETRY);
        let response = self.open(Method::GET, &url, if query.reads_bodies { JSON } else { METADATA }, None).await?;
        on(Event::Connected);
        let mut lines = FramedRead::new(reader(response.into_body()), LinesCodec::new_with_max_length(MAX_EVENT_BYTES));
        while let Some(line) = tokio::time::timeout(SILENCE, lines.next()).await.map_err(|_| Error::Timeout)? {
            let line = line.map_err(|error| Error::unreachable(&error))?;
            let Line { r#type, object } = decode::from_slice(line.as_bytes())?;
            let json = object.get();
            if r#type == "ERROR" {
                return Err(Error::refused(500, json.as_bytes()));
            }
            *version = decode::from_slice::<Versioned>(json.as_bytes())?.metadata.resource_version;
            let version = version.clone();
            on(match (r#type, parser(json)) {
                ("ADDED" | "MODIFIED", Some(item)) => Event::Applied { item, version },
                ("DELETED", Some(item)) => Event::Deleted { item, version },
                _ => Event::Bookmark { version },
            });
        }
        pause.await;
        Ok(())
    }

    /// Keeps a few whole objects current, for as long as someone holds the receiver.
    pub fn mirror(&self, query: Query) -> watch::Receiver<Mirror> {
        let (sender, receiver) = watch::channel(Mirror::default());
        let api = self.clone();
        tokio::spawn(async move {
            let mut listed = BTreeMap::new();
            let on = |event| {
                sender.send_if_modified(|mirror| mirror.apply(event, &mut listed));
            };
            tokio::select! {
                () = api.follow(query.with_bodies(true), value_parser(), on) => {}
                () = sender.closed() => {}
            }
        });
        receiver
    }
}

#[derive(Clone, Default)]
pub struct Mirror {
    pub items: BTreeMap<String, Value>,
    /// Whether a first list has come in.
    pub is_loaded: bool,
    pub in_sync: bool,
    pub error: Option<Error>,
}

impl Mirror {
    /// The object, for a query by name.
    pub fn only(&self) -> Option<&Value> {
        self.items.values().next()
    }

    /// Returns whether anything changed.
    fn apply(&mut self, event: Event<Value>, listed: &mut BTreeMap<String, Value>) -> bool {
        let name = |item: &Value| item["metadata"]["name"].as_str().unwrap_or_default().to_owned();
        let keyed = |mut item: Value| {
            item["metadata"].as_object_mut().and_then(|metadata| metadata.remove("managedFields"));
            (name(&item), item)
        };
        match event {
            Event::Listing => listed.clear(),
            Event::Page(items) => listed.extend(items.into_iter().map(keyed)),
            Event::Listed { .. } => {
                *self = Self { items: std::mem::take(listed), is_loaded: true, in_sync: true, error: None }
            }
            Event::Connected if !self.in_sync => (self.in_sync, self.error) = (true, None),
            Event::Applied { item, .. } => self.items.extend([keyed(item)]),
            Event::Deleted { item, .. } => drop(self.items.remove(&name(&item))),
            Event::Lost(error) if self.error.as_ref() != Some(&error) => {
                tracing::warn!(%error, "watch lost; retrying");
                (self.in_sync, self.error) = (false, Some(error));
            }
            Event::Connected | Event::Bookmark { .. } | Event::Lost(_) => return false,
        }
        true
    }
}
