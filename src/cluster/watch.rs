//! List, then watch, for ever.
//!
//! Unlike kube's watcher, this reports the resourceVersion that the watch has reached, and whether it
//! is connected. Admission waits only while a watch is behind, and repair concludes nothing from an
//! object's absence while a watch is down.

use std::{panic::AssertUnwindSafe, time::Duration};

use futures_util::{FutureExt, StreamExt};
use http::Method;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::{task::yield_now, time::sleep};
use tokio_util::codec::{FramedRead, LinesCodec};

use super::{
    Api, Error, JSON, METADATA, Parser, Query,
    list::{Versioned, reader},
};
use crate::{decode, object::names::MAX_OBJECT_JSON_BYTES};

/// Reconnecting this often also bounds how long a dead connection, a revoked right or a restore goes unnoticed.
const WATCH_SECONDS: &str = "50";
const IDLE_TIMEOUT: Duration = Duration::from_secs(60);
const REPLAY_TIMEOUT: Duration = Duration::from_millis(250);
const MIN_BACKOFF: Duration = Duration::from_millis(100);
const MAX_BACKOFF: Duration = Duration::from_secs(5);
/// An object and an envelope.
const MAX_EVENT_BYTES: usize = MAX_OBJECT_JSON_BYTES + (1 << 20);

pub enum WatchEvent<T> {
    /// A list begins. An object that it does not return has been deleted.
    Listing,
    Page(Vec<T>),
    Listed {
        version: String,
    },
    /// A watch request was accepted, and resumes where the list or the last watch ended.
    Connected,
    Applied {
        item: T,
        version: String,
    },
    Deleted {
        item: T,
        version: String,
    },
    Bookmark {
        version: String,
    },
    /// The list or the watch failed, and will be tried again.
    Failed(Error),
}

impl<T> WatchEvent<T> {
    /// The resourceVersion that the watch has reached with this event.
    pub fn version(&self) -> Option<&str> {
        match self {
            Self::Listed { version }
            | Self::Applied { version, .. }
            | Self::Deleted { version, .. }
            | Self::Bookmark { version } => Some(version),
            Self::Listing | Self::Page(_) | Self::Connected | Self::Failed(_) => None,
        }
    }
}

impl Api {
    /// Never returns.
    pub async fn list_and_watch<T: Send + 'static>(
        &self,
        query: Query,
        parser: Parser<T>,
        on: impl FnMut(WatchEvent<T>),
    ) {
        self.list_and_watch_in_steps(query, parser, on, || false).await;
    }

    /// Before each `Listed`, `step` is called until it says that nothing is left to do, and other tasks run in between.
    pub async fn list_and_watch_in_steps<T: Send + 'static>(
        &self,
        query: Query,
        parser: Parser<T>,
        mut on: impl FnMut(WatchEvent<T>),
        mut step: impl FnMut() -> bool,
    ) {
        let mut version = None;
        let mut delay = MIN_BACKOFF;
        let mut restores = self.restores.subscribe();
        loop {
            let attempt = async {
                match &mut version {
                    Some(version) => self.watch(&query, &parser, version, &mut on).await,
                    None => {
                        on(WatchEvent::Listing);
                        let listed = self.list(&query, &parser, |page| on(WatchEvent::Page(page))).await?;
                        while step() {
                            yield_now().await;
                        }
                        on(WatchEvent::Listed { version: listed.clone() });
                        version = Some(listed);
                        Ok(())
                    }
                }
            };
            // If a bug of ours ended this task, its last word would be that the watch is connected.
            let attempt = AssertUnwindSafe(attempt).catch_unwind();
            let outcome = tokio::select! {
                biased;
                Ok(()) = restores.changed() => restores.borrow().clone().map_or(Ok(()), Err),
                outcome = attempt => outcome.unwrap_or_else(|_| Err(Error::Undecodable("handling it caused a panic".into()))),
            };
            let Err(error) = outcome else {
                delay = MIN_BACKOFF;
                continue;
            };
            // Our resourceVersion has expired (410), is newer than a restored etcd, or would
            // bring the same undecodable event again. Only a new list gets past these.
            if error.is(410) || error.is(504) || matches!(error, Error::Undecodable(_) | Error::Restored { .. }) {
                version = None;
            }
            on(WatchEvent::Failed(error));
            sleep(delay).await;
            delay = MAX_BACKOFF.min(delay * 2);
        }
    }

    /// A watch from a resourceVersion in the future is accepted, and then stays silent. Only a list shows it.
    /// Every watch then lists again, since one of a quiet kind could not tell for itself.
    pub async fn check_not_restored(&self, query: &Query, seen: &str) -> Result<(), Error> {
        match (seen.parse(), self.current_version(query).await?.parse()) {
            (Ok(seen), Ok(now)) if now < seen => {
                self.restores.send_replace(Some(Error::Restored { seen, now }));
                Err(Error::Restored { seen, now })
            }
            _ => Ok(()),
        }
    }

    /// The resourceVersion of the first change after `version`, if there has been one. The API server replays
    /// such a change at once, so a short silence means that there is none.
    pub async fn first_change_after(&self, query: &Query, version: &str) -> Result<Option<String>, Error> {
        #[derive(Deserialize)]
        struct Line {
            object: Versioned,
        }
        let url = query.url(&[("watch", "true"), ("resourceVersion", version)]);
        let response = self.without_retries().open(Method::GET, &url, METADATA, None).await?;
        let mut lines = FramedRead::new(reader(response.into_body()), LinesCodec::new_with_max_length(MAX_EVENT_BYTES));
        let Ok(Some(line)) = tokio::time::timeout(REPLAY_TIMEOUT, lines.next()).await else { return Ok(None) };
        let line = line.map_err(|error| Error::unreachable(&error))?;
        // An error has none. It says that `version` has expired, which that of a quiet kind does too.
        let version = decode::from_slice::<Line>(line.as_bytes())?.object.metadata.resource_version;
        Ok(Some(version).filter(|version| !version.is_empty()))
    }

    async fn watch<T>(
        &self,
        query: &Query,
        parser: &Parser<T>,
        version: &mut String,
        on: &mut impl FnMut(WatchEvent<T>),
    ) -> Result<(), Error> {
        #[derive(Deserialize)]
        struct Line<'a> {
            r#type: &'a str,
            #[serde(borrow)]
            object: &'a RawValue,
        }
        let url = query.url(&[
            ("watch", "true"),
            ("allowWatchBookmarks", "true"),
            ("timeoutSeconds", WATCH_SECONDS),
            ("resourceVersion", version),
        ]);
        // A server that ends each watch at once must not be asked again at once.
        let pause = sleep(MIN_BACKOFF);
        self.check_not_restored(query, version).await?;
        let response = self
            .without_retries()
            .open(Method::GET, &url, if query.reads_bodies { JSON } else { METADATA }, None)
            .await?;
        on(WatchEvent::Connected);
        let mut lines = FramedRead::new(reader(response.into_body()), LinesCodec::new_with_max_length(MAX_EVENT_BYTES));
        while let Some(line) = tokio::time::timeout(IDLE_TIMEOUT, lines.next()).await.map_err(|_| Error::Timeout)? {
            let line = line.map_err(|error| Error::unreachable(&error))?;
            let Line { r#type, object } = decode::from_slice(line.as_bytes())?;
            let json = object.get();
            if r#type == "ERROR" {
                return Err(Error::from_status(500, json.as_bytes()));
            }
            *version = decode::from_slice::<Versioned>(json.as_bytes())?.metadata.resource_version;
            let version = version.clone();
            on(match (r#type, parser(json)) {
                ("ADDED" | "MODIFIED", Some(item)) => WatchEvent::Applied { item, version },
                ("DELETED", Some(item)) => WatchEvent::Deleted { item, version },
                _ => WatchEvent::Bookmark { version },
            });
        }
        pause.await;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use tokio::{net::TcpListener, sync::mpsc};

    use super::*;
    use crate::{cluster::object_parser, object::Kind};

    #[tokio::test]
    async fn a_panic_is_reported_as_a_failure_and_the_list_begins_again() {
        let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", silent.local_addr().unwrap());
        let api = Api::new(kube::Config::new(url.parse().unwrap())).unwrap();
        let (sender, mut events) = mpsc::unbounded_channel();
        let mut has_panicked = false;
        let on = |event| {
            assert!(std::mem::replace(&mut has_panicked, true), "the handler's first call panics");
            sender.send(event).unwrap();
        };
        tokio::select! {
            () = api.list_and_watch(Query::new(&Kind::secret(), ""), object_parser(Vec::new()), on) => unreachable!(),
            next = async { (events.recv().await, events.recv().await) } => {
                assert!(matches!(next, (Some(WatchEvent::Failed(_)), Some(WatchEvent::Listing))));
            }
        }
    }
}
