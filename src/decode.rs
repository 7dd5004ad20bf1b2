//! Decoding errors that name the field and never quote a value, which could be Secret data.

use std::collections::BTreeMap;

use base64::{Engine, engine::general_purpose::STANDARD};
use k8s_openapi::{ByteString, jiff::Timestamp};
use serde::Deserialize;
use serde_json::Value;

const MOSTLY_READ_BYTES: usize = 16 << 10;

#[derive(Debug, thiserror::Error)]
#[error("{}{message}", if field.is_empty() { String::new() } else { format!("{field}: ") })]
pub struct Error {
    pub field: String,
    pub message: String,
}

impl Error {
    pub fn field_under(&self, parent: &str) -> String {
        if self.field.is_empty() { parent.into() } else { format!("{parent}.{}", self.field) }
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        let text = error.to_string();
        let quotes_a_value = text.starts_with("invalid type") || text.starts_with("invalid value");
        let message = match text.rsplit_once(", expected ") {
            Some((_, expected)) if quotes_a_value => format!("expected {expected}"),
            _ => text,
        };
        Self { field: String::new(), message: without_rusts_terms(message) }
    }
}

fn without_rusts_terms(message: String) -> String {
    match message.strip_prefix("expected ").and_then(|expected| expected.split(' ').next()) {
        Some("struct") => "expected a map".into(),
        _ => message.replacen("unknown variant", "unknown value", 1).replacen(
            "expected a sequence",
            "expected a list",
            1,
        ),
    }
}

impl From<serde_path_to_error::Error<serde_json::Error>> for Error {
    fn from(error: serde_path_to_error::Error<serde_json::Error>) -> Self {
        let path = error.path().to_string();
        let field = path.trim_end_matches(['.', '?']).chars().take(512).collect();
        Self { field, ..error.into_inner().into() }
    }
}

pub fn from_value<'a, T: Deserialize<'a>>(value: &'a Value) -> Result<T, Error> {
    Ok(serde_path_to_error::deserialize(value)?)
}

/// Tracking the field costs time, so it is done only in a second pass over input that failed.
pub fn from_slice<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T, Error> {
    // Checking UTF-8 once is cheaper than for each string, unless most of the input is to be skipped.
    let text =
        Some(bytes).filter(|bytes| bytes.len() <= MOSTLY_READ_BYTES).and_then(|bytes| str::from_utf8(bytes).ok());
    text.map_or_else(|| serde_json::from_slice(bytes), serde_json::from_str).map_err(|error| {
        match serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_slice(bytes)) {
            Err(tracked) => tracked.into(),
            Ok(_) => error.into(),
        }
    })
}

/// As the API server reads it, which takes base64 over several lines.
pub fn secret_data(secret: &Value) -> Result<BTreeMap<String, ByteString>, Error> {
    let decoded = |(key, value): (&String, &Value)| match STANDARD.decode(text(value).replace(['\n', '\r'], "")) {
        Ok(bytes) => Ok((key.clone(), ByteString(bytes))),
        Err(_) => Err(Error { field: format!("data.{key}"), message: "expected base64".into() }),
    };
    secret["data"].as_object().into_iter().flatten().map(decoded).collect()
}

/// Empty unless the value is a list.
pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Empty unless the value is a string.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn time(value: &Value) -> Option<Timestamp> {
    text(value).parse().ok()
}
