//! Whether an object of some kind can have anything at a path, by its OpenAPI schema.

use std::sync::LazyLock;

use serde_json::{Value, json};

use super::{Map, Path};

/// A built-in kind's schema can refer to itself.
const MAX_TEMPLATE_DEPTH: usize = 7;

/// What every object has, and a CRD's schema leaves out. Only the fields that can hold a name are here.
static COMMON: LazyLock<Value> = LazyLock::new(|| {
    let text = json!({"type": "string"});
    let map = json!({"type": "object", "additionalProperties": text});
    let owners = json!({"type": "array", "items": {"type": "object", "properties": {"name": text}}});
    let fields = json!({"name": text, "generateName": text, "namespace": text, "labels": map, "annotations": map, "ownerReferences": owners});
    json!({"properties": {"apiVersion": text, "kind": text, "metadata": {"type": "object", "properties": fields}}})
});

/// What a path must lead to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Leaf {
    Name,
    Metadata,
}

pub struct Schema {
    pub root: Value,
    /// What `$ref` points into. A CRD's schema has none.
    pub document: Value,
}

impl Schema {
    pub fn is_from_a_crd(&self) -> bool {
        self.document.is_null()
    }

    /// Also true where the schema allows any fields.
    pub fn has(&self, path: &Path, leaf: Leaf) -> bool {
        let mut node = &self.root;
        for (depth, (field, is_list)) in path.steps().enumerate() {
            let is_resource = depth == 0 || node["x-kubernetes-embedded-resource"] == true;
            if is_resource && COMMON["properties"][field].is_object() {
                node = &COMMON;
            }
            let mut children = [&node["properties"][field], &node["additionalProperties"]].into_iter();
            let Some(child) = children.find(|child| child.is_object()) else {
                return allows_any_field(node);
            };
            node = self.resolve(child);
            match node["type"].as_str() {
                None => return true,
                Some(found) if (found == "array") != is_list => return false,
                Some(_) if is_list => node = self.resolve(&node["items"]),
                Some(_) => {}
            }
        }
        match (node["type"].as_str(), leaf) {
            (None, _) | (Some("string"), Leaf::Name) => true,
            // The API server prunes everything from an object whose fields the schema does not list.
            (Some("object"), Leaf::Metadata) => lists_metadata(node) || allows_any_field(node),
            _ => false,
        }
    }

    /// Each path under `spec` at which the schema lists labels or annotations, shortest first. Lists are not entered.
    pub fn metadata_paths(&self) -> Vec<Path> {
        let mut found = Vec::new();
        let mut level = vec![("spec".to_owned(), self.resolve(&self.root["properties"]["spec"]))];
        for _ in 0..MAX_TEMPLATE_DEPTH {
            let mut below = Vec::new();
            for (path, node) in level {
                for (field, child) in node["properties"].as_object().into_iter().flatten() {
                    below.push((format!("{path}.{field}"), self.resolve(child)));
                }
                found.extend(Path::parse(&path).ok().filter(|_| lists_metadata(node)));
            }
            level = below;
        }
        found
    }

    fn resolve<'a>(&'a self, node: &'a Value) -> &'a Value {
        let reference = node["$ref"].as_str().or(node["allOf"][0]["$ref"].as_str());
        reference.and_then(|reference| self.document.pointer(reference.strip_prefix('#')?)).unwrap_or(node)
    }
}

fn allows_any_field(node: &Value) -> bool {
    node["x-kubernetes-preserve-unknown-fields"] == true || node["additionalProperties"] == true
}

fn lists_metadata(node: &Value) -> bool {
    Map::BOTH.iter().any(|map| node["properties"][map.field()]["type"] == "object")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn has_name_at(path: &str) -> bool {
        let object = |properties| json!({"type": "object", "properties": properties});
        let named = object(json!({"name": {"type": "string"}}));
        let spec = object(json!({
            "uses": {"type": "array", "items": {"allOf": [{"$ref": "#/named"}]}},
            "byRole": {"type": "object", "additionalProperties": named},
            "free": {"type": "object", "x-kubernetes-preserve-unknown-fields": true},
            "pruned": {"type": "object"},
        }));
        let schema = Schema { root: object(json!({"spec": spec})), document: json!({"named": named}) };
        schema.has(&Path::parse(path).unwrap(), Leaf::Name)
    }

    #[test]
    fn a_path_may_pass_through_lists_maps_and_free_fields() {
        for path in ["spec.uses[*].name", "spec.byRole.admin.name", "spec.free.any[*].thing", "metadata.labels.secret"]
        {
            assert!(has_name_at(path), "{path}");
        }
    }

    #[test]
    fn a_path_that_can_hold_no_name_is_not_there() {
        for path in [
            "spec.uses[*].nmae",
            "spec.uses.name",
            "spec.uses[*]",
            "spec[*].uses",
            "spec.pruned.name",
            "spec.byRole",
            "metadata.lables.secret",
        ] {
            assert!(!has_name_at(path), "{path}");
        }
    }

    #[test]
    fn a_template_whose_fields_the_api_server_would_prune_is_not_there() {
        let has_template = |metadata: Value| {
            let root = json!({"properties": {"spec": {"type": "object", "properties": {"metadata": metadata}}}});
            Schema { root, document: Value::Null }.has(&Path::parse("spec.metadata").unwrap(), Leaf::Metadata)
        };
        assert!(!has_template(json!({"type": "object"})));
        assert!(!has_template(json!({"type": "object", "properties": {"name": {"type": "string"}}})));
        assert!(has_template(json!({"type": "object", "properties": {"labels": {"type": "object"}}})));
        assert!(has_template(json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})));
    }
}
