//! An ownerReference.

use serde::Deserialize;
use smol_str::SmolStr;

use super::{kind::group_of, lenient::or_default};

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an owner reference")]
pub struct Owner {
    pub api_version: SmolStr,
    pub kind: SmolStr,
    pub name: SmolStr,
    pub uid: SmolStr,
    #[serde(deserialize_with = "or_default")]
    pub controller: bool,
}

impl Owner {
    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.kind == kind && group_of(&self.api_version) == group
    }
}
