//! For `doctor`: our two Secrets. A running server goes on from memory when one is damaged, and the next cannot start.

use k8s_openapi::api::core::v1::Secret;

use super::check::{Check, Doctor, Finding, fail};
use crate::{
    caller::{named_key, token_in},
    cluster::found,
    installation::{
        ca::{CA_SECRET, CaSet},
        keys,
        registration::Registration,
    },
    record::KEY_SECRET,
};

impl Doctor {
    pub(super) async fn ca(&self) -> Check {
        let Some(secret) = found(self.api.get_typed::<Secret>(&self.home, CA_SECRET).await)? else {
            return Ok(Finding::Pass("there is none; a server that needs one makes it".into()));
        };
        match CaSet::from_data(&secret.data.unwrap_or_default()) {
            Ok(_) => Ok(Finding::Pass(format!("{CA_SECRET} is sound"))),
            Err(damage) => fail(
                format!("{damage:#}, so no replica can start"),
                format!("kubectl delete secret -n {} {CA_SECRET}", self.home),
            ),
        }
    }

    pub(super) async fn key(&self) -> Check {
        let Some(secret) = found(self.api.get_typed(&self.home, KEY_SECRET).await)? else {
            let problem = format!("there is no Secret {}/{KEY_SECRET}", self.home);
            return fail(problem, format!("restore it if there was one; a server makes it, so see {}", self.logs));
        };
        let ring = match keys::ring(&secret) {
            Ok(ring) => ring,
            Err(damage) => return fail(format!("{damage:#}, so no replica can start"), self.way_to_mend_keys()),
        };
        // The leader signs the path with the bytes that it has loaded.
        let path = Registration::get(&self.api).await?.map(|found| found.path().to_owned()).unwrap_or_default();
        match named_key(&path).filter(|id| ring.has(*id) && token_in(&path, &ring).is_none()) {
            Some(id) => fail(
                format!("Secret {KEY_SECRET}: key {id} has other bytes than the server has loaded"),
                self.way_to_mend_keys(),
            ),
            None => Ok(Finding::Pass("you can open records".into())),
        }
    }

    pub(super) fn way_to_mend_keys(&self) -> String {
        format!(
            "kubectl delete secret -n {} {KEY_SECRET}; a replica that has loaded the keys puts them back. \
            If none has, go on with restore-key and a backup",
            self.home
        )
    }
}
