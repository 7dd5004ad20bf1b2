//! One object of a file, which knows where it was written.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::{Value, json, value::RawValue};
use smol_str::{SmolStr, format_smolstr};

use super::{
    parse::{Item, Purpose, Top},
    place::{Error, Place, Text},
};
use crate::{
    decode,
    object::{Fields, Kind, fields, group_of},
};

pub struct Document {
    json: Box<RawValue>,
    api_version: Option<SmolStr>,
    kind: Option<SmolStr>,
    place: Place,
    /// It is an item of one page of a longer list.
    pub is_paged: bool,
}

impl Document {
    fn new(json: Box<str>, place: Place, is_paged: bool) -> Self {
        let json = RawValue::from_string(json.into()).unwrap_or_default();
        let top = fields(&json).unwrap_or_default();
        let text = |field| serde_json::from_str(top.get(field)?.get()).ok();
        let api_version = text("apiVersion");
        let kind = text("kind");
        Self { json, api_version, kind, place, is_paged }
    }

    /// Adds the document, or the items of a List.
    pub(super) fn unwrap_top<P: Purpose>(
        Top { json, items, line, .. }: Top,
        file: &Arc<Text>,
        documents: &mut Vec<Self>,
    ) {
        let place = Place { file: file.clone(), document_line: line, line, prefix: SmolStr::default() };
        Self::new(json.into(), place, false).unwrap_into::<P>(items, documents);
    }

    /// The items of one List, with no text behind them.
    #[cfg(test)]
    pub fn list_of(items: &[Value]) -> Vec<Self> {
        let file = Arc::new(Text { name: "test".into(), start: String::new() });
        let place = Place { file, document_line: 1, line: 1, prefix: "items[].".into() };
        items.iter().map(|item| Self::new(item.to_string().into(), place.clone(), false)).collect()
    }

    pub fn json(&self) -> &RawValue {
        &self.json
    }

    pub fn value(&self) -> Value {
        serde_json::from_str(self.json.get()).unwrap_or_default()
    }

    /// Empty if it states none.
    pub fn kind(&self) -> &str {
        self.kind.as_deref().unwrap_or_default()
    }

    pub fn is(&self, kind: &Kind) -> bool {
        self.kind() == kind.kind && self.api_version.as_deref().map(group_of) == Some(kind.group())
    }

    /// Sets top-level fields.
    fn with(self, more: Value) -> Self {
        let mut value = self.value();
        json_patch::merge(&mut value, &more);
        Self::new(value.to_string().into(), self.place, self.is_paged)
    }

    /// `items` are those that the parser has taken out.
    fn unwrap_into<P: Purpose>(self, mut items: Vec<Item>, documents: &mut Vec<Self>) {
        // A custom kind may end in `List` too, but only an object has a name.
        let has_a_name = |top: &Fields<'_>| top.get("metadata").and_then(|it| fields(it)?.remove("name")).is_some();
        let own_items = || fields(&self.json).filter(|top| !has_a_name(top))?.remove("items");
        let Some((item_kind, own_items)) = self.kind().strip_suffix("List").and_then(|kind| Some((kind, own_items()?)))
        else {
            if self.is_list_without_items() {
                return;
            }
            let items: Vec<Value> = items.iter().filter_map(|item| serde_json::from_str(&item.json).ok()).collect();
            return documents.push(if items.is_empty() { self } else { self.with(json!({"items": items})) });
        };
        // Those of a List within a List.
        let nested: Vec<&RawValue> = serde_json::from_str(own_items.get()).unwrap_or_default();
        for (position, item) in nested.into_iter().enumerate() {
            items.push(Item { json: P::reduce(item.get().into()), line: self.place.line, position });
        }
        let metadata = fields(&self.json).and_then(|top| serde_json::from_str(top.get("metadata")?.get()).ok());
        let is_paged =
            self.is_paged || metadata.is_some_and(|metadata: Value| !decode::text(&metadata["continue"]).is_empty());
        for Item { json, line, position } in items.into_iter().filter(|item| *item.json != *"null") {
            let place = Place {
                line,
                prefix: format_smolstr!("{}items[{position}].", self.place.prefix),
                ..self.place.clone()
            };
            let mut item = Self::new(json, place, is_paged);
            // The API server leaves the type off the items of a typed list.
            if !item_kind.is_empty()
                && (item.kind.is_none() || item.api_version.is_none())
                && item.json.get().starts_with('{')
            {
                let api_version = item.api_version.as_ref().or(self.api_version.as_ref());
                let type_meta = json!({"apiVersion": api_version, "kind": item.kind.as_deref().unwrap_or(item_kind)});
                item = item.with(type_meta);
            }
            item.unwrap_into::<P>(Vec::new(), documents);
        }
    }

    /// Kubernetes 1.30 leaves `items` out of some empty lists, and kubectl then prints the list as an object.
    fn is_list_without_items(&self) -> bool {
        let is_bare = |value: Value| {
            let has_no_body = value
                .as_object()
                .is_some_and(|top| top.keys().all(|key| ["apiVersion", "kind", "metadata"].contains(&key.as_str())));
            has_no_body && value["metadata"]["name"].is_null()
        };
        self.kind().ends_with("List") && is_bare(self.value())
    }

    /// The same for the items of one List, and for the objects that stand alone in one file.
    pub fn batch(&self) -> (&str, Option<usize>) {
        let Place { file, document_line, prefix, .. } = &self.place;
        (&file.name, (!prefix.is_empty()).then_some(*document_line))
    }

    pub fn type_meta(&self) -> Result<(&str, &str), Error> {
        let missing = |field| self.error(field, "missing; this is not a Kubernetes object");
        let api_version = self.api_version.as_deref().ok_or_else(|| missing("apiVersion"))?;
        Ok((api_version, self.kind.as_deref().ok_or_else(|| missing("kind"))?))
    }

    /// An error from the text would have a position in that, and not in the file.
    pub fn decode<T: DeserializeOwned>(&self) -> Result<T, Error> {
        let decoded = serde_json::from_str(self.json.get()).or_else(|_| decode::from_value(&self.value()));
        decoded.map_err(|error| self.error(&error.field, error.message))
    }

    pub fn error(&self, field: &str, message: impl ToString) -> Error {
        Error::at(self.place_of(field), message)
    }

    /// As `file.yaml:12: spec.profile`.
    pub fn place_of(&self, field: &str) -> String {
        let field = format!("{}{field}", self.place.prefix);
        let field = field.trim_end_matches('.');
        let place = format!("{}:{}", self.place.file.name, self.place.line_of(field));
        if field.is_empty() { place } else { format!("{place}: {field}") }
    }
}
