//! Paged lists, decoded as they arrive. A page of objects with large annotations can be a hundred
//! megabytes, of which we keep almost nothing, so only one item is in memory at a time.

use std::{fmt, io, sync::Arc, time::Duration};

use futures_util::{StreamExt, TryStreamExt};
use http::Method;
use http_body_util::BodyExt;
use kube::client::Body;
use serde::{
    Deserialize, Deserializer,
    de::{DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor},
};
use serde_json::{Value, value::RawValue};
use tokio::io::AsyncRead;
use tokio_util::{
    io::{StreamReader, SyncIoBridge},
    sync::CancellationToken,
};

use super::{Api, Error, JSON, Query};
use crate::{
    decode,
    object::{Envelope, Extract, Object},
};

const PAGE_SIZE: &str = "500";
const PAGE_TIMEOUT: Duration = Duration::from_secs(60);
const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

/// Turns one object's JSON into what is kept of it. An object for which it returns `None` is
/// skipped, so that no single object can fail a list.
pub type Parser<T> = Arc<dyn Fn(&str) -> Option<T> + Send + Sync>;

/// Skips nothing: an object that does not decode is returned as [`Object::unreadable`].
pub fn object_parser(extracts: Vec<Extract>) -> Parser<Object> {
    Arc::new(move |json| {
        Some(decode_object(json, &extracts).unwrap_or_else(|error| {
            let object = Object::unreadable(json);
            let namespace = object.namespace.as_str();
            let name = object.name.as_str();
            let cause = error.to_string();
            tracing::warn!(namespace, name, cause, "cannot read an object; it holds whatever it might refer to");
            object
        }))
    })
}

fn decode_object(json: &str, extracts: &[Extract]) -> Result<Object, decode::Error> {
    let object = serde_json::from_str::<Envelope>(json)?.metadata;
    Ok(if extracts.is_empty() { object } else { object.with_fields(serde_json::from_str(json)?, extracts) })
}

impl Api {
    /// Calls `each` with every page, and returns the list's resourceVersion.
    pub async fn list<T: Send + 'static>(
        &self,
        query: &Query,
        parser: &Parser<T>,
        mut each: impl FnMut(Vec<T>),
    ) -> Result<String, Error> {
        let mut token = String::new();
        loop {
            let (metadata, items) = self.list_page(query, &token, parser).await?;
            each(items);
            if metadata.r#continue.is_empty() {
                return Ok(metadata.resource_version);
            }
            token = metadata.r#continue;
        }
    }

    /// `token` is empty for the first.
    pub async fn list_page<T: Send + 'static>(
        &self,
        query: &Query,
        token: &str,
        parser: &Parser<T>,
    ) -> Result<(ListMeta, Vec<T>), Error> {
        let url = query.url(&[("limit", PAGE_SIZE), ("continue", token)]);
        let accept = if query.reads_bodies { JSON } else { METADATA_LIST };
        let body = self.open(Method::GET, &url, accept, None).await?.into_body();
        let decoding = decode_page(body, parser.clone());
        tokio::time::timeout(self.request_timeout.unwrap_or(PAGE_TIMEOUT), decoding)
            .await
            .map_err(|_| Error::Timeout)?
    }

    pub async fn list_metadata(&self, query: &Query) -> Result<Vec<Object>, Error> {
        let mut all = Vec::new();
        self.list(query, &object_parser(Vec::new()), |page| all.extend(page)).await?;
        Ok(all)
    }

    pub async fn list_values(&self, query: Query) -> Result<Vec<Value>, Error> {
        let mut all = Vec::new();
        self.list(&query.with_bodies(true), &value_parser(), |page| all.extend(page)).await?;
        Ok(all)
    }

    /// Tries the cheapest list there is, to learn whether the resource exists and we may list it.
    pub async fn probe(&self, query: &Query) -> Result<(), Error> {
        self.current_version(query).await.map(drop)
    }

    /// The list is a consistent read, so its resourceVersion is no lower than any that came before it.
    pub(super) async fn current_version(&self, query: &Query) -> Result<String, Error> {
        let list: Versioned = self.call(Method::GET, &query.url(&[("limit", "1")]), METADATA_LIST, None).await?;
        Ok(list.metadata.resource_version)
    }
}

/// Dropping this ends the body for the thread that decodes it, which would otherwise wait on a stalled one for good.
async fn decode_page<T: Send + 'static>(
    body: impl hyper::body::Body<Data = bytes::Bytes, Error: Into<tower::BoxError>> + Send + Unpin + 'static,
    parser: Parser<T>,
) -> Result<(ListMeta, Vec<T>), Error> {
    let abandoned = CancellationToken::new();
    let _on_drop = abandoned.clone().drop_guard();
    let chunks = body.into_data_stream().map_err(io::Error::other).take_until(Box::pin(abandoned.cancelled_owned()));
    let reader = SyncIoBridge::new(StreamReader::new(chunks));
    let decoding = tokio::task::spawn_blocking(move || {
        let mut json = serde_json::Deserializer::from_reader(io::BufReader::with_capacity(32 * 1024, reader));
        json.deserialize_map(PageVisitor(&parser))
    });
    Ok(decoding.await.map_err(|error| Error::unreachable(&error))?.map_err(decode::Error::from)?)
}

pub(super) fn value_parser() -> Parser<Value> {
    Arc::new(|json| serde_json::from_str(json).ok())
}

pub(super) fn reader(body: Body) -> impl AsyncRead + Unpin {
    StreamReader::new(body.into_data_stream().map_err(io::Error::other))
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ListMeta {
    pub resource_version: String,
    pub r#continue: String,
}

/// An object or a list.
#[derive(Deserialize)]
pub(super) struct Versioned {
    #[serde(default)]
    pub metadata: ListMeta,
}

struct PageVisitor<'a, T>(&'a Parser<T>);

impl<'de, T> Visitor<'de> for PageVisitor<'_, T> {
    type Value = (ListMeta, Vec<T>);

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut page = (ListMeta::default(), Vec::new());
        while let Some(key) = map.next_key::<String>()? {
            match key.as_str() {
                "metadata" => page.0 = map.next_value()?,
                "items" => page.1 = map.next_value_seed(Items(self.0))?,
                _ => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        Ok(page)
    }
}

struct Items<'a, T>(&'a Parser<T>);

impl<'de, T> DeserializeSeed<'de> for Items<'_, T> {
    type Value = Vec<T>;

    fn deserialize<D: Deserializer<'de>>(self, d: D) -> Result<Vec<T>, D::Error> {
        d.deserialize_any(self)
    }
}

impl<'de, T> Visitor<'de> for Items<'_, T> {
    type Value = Vec<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("items")
    }

    fn visit_unit<E>(self) -> Result<Vec<T>, E> {
        Ok(Vec::new())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Vec<T>, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = seq.next_element::<Box<RawValue>>()? {
            items.extend((self.0)(item.get()));
        }
        Ok(items)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_that_stalls_frees_its_thread() {
        let runtime = tokio::runtime::Builder::new_multi_thread().max_blocking_threads(1).enable_all().build().unwrap();
        let stalled = http_body_util::StreamBody::new(futures_util::stream::pending::<
            Result<hyper::body::Frame<bytes::Bytes>, io::Error>,
        >());
        runtime.block_on(async {
            let decoding = decode_page(stalled, value_parser());
            assert!(tokio::time::timeout(Duration::from_millis(1), decoding).await.is_err());
            let next_in_line = tokio::time::timeout(PAGE_TIMEOUT, tokio::task::spawn_blocking(|| ()));
            assert!(next_in_line.await.is_ok());
        });
    }

    #[test]
    fn an_object_that_does_not_decode_keeps_its_identity() {
        let object = object_parser(Vec::new())(r#"{"metadata": {"labels": 7, "name": "faulty"}}"#).unwrap();
        assert_eq!((object.name.as_str(), object.is_unreadable), ("faulty", true));
    }
}
