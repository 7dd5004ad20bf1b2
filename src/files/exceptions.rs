//! The file of `--except`.

use std::path::PathBuf;

use k8s_openapi::jiff::{Timestamp, civil::Date, tz::TimeZone};
use serde::Deserialize;

use super::{Document, Error, read::read_settings};
use crate::{
    judge::exceptions::{Exception, Exceptions},
    object::or_default,
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map with the list `exceptions`")]
struct File {
    #[serde(deserialize_with = "or_default")]
    exceptions: Vec<Exception>,
}

pub fn read_exceptions(paths: &[PathBuf], now: Timestamp) -> Result<Exceptions, Error> {
    let mut all = Vec::new();
    for document in read_settings(paths)? {
        for (i, exception) in document.decode::<File>()?.exceptions.into_iter().enumerate() {
            all.push(checked(exception, &document, &format!("exceptions[{i}]"), now)?);
        }
    }
    Ok(Exceptions(all))
}

fn checked(mut exception: Exception, document: &Document, field: &str, now: Timestamp) -> Result<Exception, Error> {
    if exception.reason.trim().is_empty() {
        return Err(document.error(&format!("{field}.reason"), "say why this is accepted"));
    }
    if exception.namespace.is_none() && exception.name.is_none() && exception.source.is_none() {
        return Err(document.error(field, "give a namespace, a name or a source; \"*\" means any"));
    }
    let not_a_time =
        || document.error(&format!("{field}.expires"), "expected a date such as 2030-01-31, or an RFC 3339 time");
    let end = exception.expires.as_deref().map(|text| end_of(text).ok_or_else(not_a_time)).transpose()?;
    exception.has_expired = end.is_some_and(|end| end <= now);
    exception.place = document.place_of(field);
    Ok(exception)
}

/// A date lasts to its end, in UTC.
fn end_of(text: &str) -> Option<Timestamp> {
    let midnight_after = |date: Date| TimeZone::UTC.to_timestamp(date.tomorrow().ok()?.at(0, 0, 0, 0)).ok();
    let date = || text.parse().ok().filter(|_| text.len() == "2030-01-31".len());
    text.parse().ok().or_else(|| date().map(|date| midnight_after(date).unwrap_or(Timestamp::MAX)))
}
