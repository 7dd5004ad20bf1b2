//! One value for labels, and one for annotations.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::object::Map;

pub type KeyLists = ByMap<Vec<String>>;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ByMap<T: Default> {
    #[serde(default)]
    pub labels: T,
    #[serde(default)]
    pub annotations: T,
}

impl<T: Default> ByMap<T> {
    pub fn build(mut each: impl FnMut(Map) -> T) -> Self {
        Self { labels: each(Map::Labels), annotations: each(Map::Annotations) }
    }
}

impl<T: Default> std::ops::Index<Map> for ByMap<T> {
    type Output = T;

    fn index(&self, map: Map) -> &T {
        match map {
            Map::Labels => &self.labels,
            Map::Annotations => &self.annotations,
        }
    }
}

impl<T: Default> std::ops::IndexMut<Map> for ByMap<T> {
    fn index_mut(&mut self, map: Map) -> &mut T {
        match map {
            Map::Labels => &mut self.labels,
            Map::Annotations => &mut self.annotations,
        }
    }
}
