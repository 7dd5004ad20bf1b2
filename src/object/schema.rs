//! Whether an object of some kind can have anything at a path, by its OpenAPI schema.

use std::sync::LazyLock;

use serde_json::{Value, json};

use super::Path;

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
                return node["x-kubernetes-preserve-unknown-fields"] == true || node["additionalProperties"] == true;
            };
            node = self.resolve(child);
            match node["type"].as_str() {
                None => return true,
                Some(found) if (found == "array") != is_list => return false,
                Some(_) if is_list => node = self.resolve(&node["items"]),
                Some(_) => {}
            }
        }
        let wanted = if leaf == Leaf::Name { "string" } else { "object" };
        node["type"].as_str().is_none_or(|found| found == wanted)
    }

    fn resolve<'a>(&'a self, node: &'a Value) -> &'a Value {
        let reference = node["$ref"].as_str().or(node["allOf"][0]["$ref"].as_str());
        reference.and_then(|reference| self.document.pointer(reference.strip_prefix('#')?)).unwrap_or(node)
    }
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
}
