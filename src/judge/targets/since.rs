//! Since when a source has targeted a name. Kubernetes keeps no history, so this can only be narrowed down.

use std::fmt;

use k8s_openapi::jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use crate::{
    decode::{items, text},
    object::managed::owned_fields,
};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Window {
    pub earliest: Timestamp,
    /// `None` without `managedFields`.
    pub latest: Option<Timestamp>,
}

impl Window {
    /// A rule that rests on these objects has held since all were made at the earliest, and since their labels,
    /// annotations and spec were last written at the latest.
    pub fn of_a_rule_in(objects: &[Value]) -> Option<Self> {
        let creations: Option<Vec<_>> = objects.iter().map(|it| time(&it["metadata"]["creationTimestamp"])).collect();
        let earliest = creations?.into_iter().max()?;
        let writes: Option<Vec<_>> = objects.iter().map(last_write_of_a_rule).collect();
        Some(Self { earliest, latest: writes.and_then(|writes| writes.into_iter().chain([earliest]).max()) })
    }
}

fn last_write_of_a_rule(object: &Value) -> Option<Timestamp> {
    let may_hold_a_rule = |entry: &&Value| owned_fields(&entry["fieldsV1"]).any(|it| !["data", "status"].contains(&it));
    items(&object["metadata"]["managedFields"]).filter(may_hold_a_rule).filter_map(|entry| time(&entry["time"])).max()
}

fn time(value: &Value) -> Option<Timestamp> {
    text(value).parse().ok()
}

impl fmt::Display for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.latest {
            None => write!(f, "{} at the earliest", self.earliest),
            Some(latest) if latest == self.earliest => write!(f, "{latest}"),
            Some(latest) => write!(f, "a time between {} and {latest}", self.earliest),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn object(created: u8, writes: &[(&str, u8)]) -> Value {
        let day = |day| format!("2026-01-{day:02}T00:00:00Z");
        let entry = |(field, at): &(&str, u8)| json!({"time": day(*at), "fieldsV1": {format!("f:{field}"): {}}});
        json!({"metadata": {"creationTimestamp": day(created), "managedFields": Vec::from_iter(writes.iter().map(entry))}})
    }

    fn since(objects: &[Value]) -> String {
        Window::of_a_rule_in(objects).unwrap().to_string().replace("T00:00:00Z", "").replace("2026-01-", "")
    }

    #[test]
    fn a_namespace_that_is_younger_than_the_rule_gives_the_time_exactly() {
        assert_eq!(since(&[object(1, &[("metadata", 2)]), object(5, &[("metadata", 5)])]), "05");
    }

    #[test]
    fn a_later_write_of_the_rule_leaves_a_window_and_one_of_the_data_does_not_widen_it() {
        let source = object(1, &[("metadata", 7), ("data", 9)]);
        assert_eq!(since(&[source, object(5, &[("metadata", 5)])]), "a time between 05 and 07");
    }

    #[test]
    fn without_field_managers_only_the_earliest_time_is_known() {
        assert_eq!(since(&[object(1, &[]), object(5, &[("metadata", 5)])]), "05 at the earliest");
    }
}
