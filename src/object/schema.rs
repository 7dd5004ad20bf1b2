//! Whether an object of some kind can have anything at a path, by its OpenAPI schema.

use serde_json::Value;

use super::Path;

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
    /// Also true where the schema allows any fields.
    pub fn has(&self, path: &Path, leaf: Leaf) -> bool {
        let mut node = &self.root;
        for (depth, (field, is_list)) in path.steps().enumerate() {
            // A CRD's schema leaves these out.
            let is_resource = depth == 0 || node["x-kubernetes-embedded-resource"] == true;
            if is_resource && ["apiVersion", "kind", "metadata"].contains(&field) {
                return true;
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
    use serde_json::json;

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
        for path in ["spec.uses[*].name", "spec.byRole.admin.name", "spec.free.any[*].thing", "metadata.name"] {
            assert!(has_name_at(path), "{path}");
        }
    }

    #[test]
    fn a_path_that_can_hold_no_name_is_not_there() {
        for path in
            ["spec.uses[*].nmae", "spec.uses.name", "spec.uses[*]", "spec[*].uses", "spec.pruned.name", "spec.byRole"]
        {
            assert!(!has_name_at(path), "{path}");
        }
    }
}
