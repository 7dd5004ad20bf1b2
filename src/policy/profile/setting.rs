//! The settings by which a tool's own deployment keeps it out of some namespaces.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::decode::{items, text};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct NamespaceSetting {
    /// The flag that has the comma-separated list, without its dashes.
    pub flag: Option<String>,
    /// Or the environment variable.
    pub env: Option<String>,
    /// glob: names, with `*` and `?`. regex: regular expressions that match any part of a name.
    pub patterns: PatternSyntax,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum PatternSyntax {
    #[default]
    Glob,
    Regex,
}

impl NamespaceSetting {
    /// Empty if the container does not set it. `None` if its value is filled in when the container starts.
    pub fn in_container(&self, container: &Value) -> Option<Vec<String>> {
        let words = Vec::from_iter(items(&container["command"]).chain(items(&container["args"])).map(text));
        let mut lists = Vec::new();
        for (i, word) in words.iter().enumerate().filter(|(_, word)| word.starts_with('-')) {
            let (name, value) = word.split_once('=').map_or((*word, words.get(i + 1).copied()), |(n, v)| (n, Some(v)));
            if self.flag.as_deref() == Some(name.trim_start_matches('-')) {
                lists.extend(value);
            }
        }
        for variable in items(&container["env"]).filter(|it| self.env.as_deref() == Some(text(&it["name"]))) {
            if !variable["valueFrom"].is_null() {
                return None;
            }
            lists.push(text(&variable["value"]));
        }
        // Tools differ in whether a flag that is given twice adds to the list.
        match lists.as_slice() {
            [] => Some(Vec::new()),
            [list] if !list.contains("$(") => {
                Some(list.split(',').filter(|it| !it.is_empty()).map(Into::into).collect())
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(container: Value) -> Option<Vec<String>> {
        let setting = NamespaceSetting { flag: Some("skip".into()), env: Some("SKIP".into()), ..Default::default() };
        setting.in_container(&container)
    }

    #[test]
    fn a_list_is_read_in_each_way_that_it_can_be_given() {
        for container in [
            json!({"args": ["--skip=a,b"]}),
            json!({"args": ["-skip", "a,b,"]}),
            json!({"command": ["/tool", "--skip-more=c", "--skip", "a,b"]}),
            json!({"env": [{"name": "SKIP", "value": "a,b"}]}),
        ] {
            assert_eq!(read(container).unwrap(), ["a", "b"]);
        }
    }

    #[test]
    fn a_list_that_the_spec_does_not_spell_out_is_unknown() {
        for container in [
            json!({"args": ["--skip=$(LIST)"]}),
            json!({"args": ["--skip=a", "--skip=b"]}),
            json!({"env": [{"name": "SKIP", "valueFrom": {}}]}),
        ] {
            assert_eq!(read(container), None);
        }
    }
}
