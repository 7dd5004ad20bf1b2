//! For `doctor`: what the caller's own search for consumers would not see.

use super::check::{Check, Doctor, Finding};
use crate::{
    inventory::{Inventory, Live},
    judge::{Unseen, Why},
    words::{count, listed},
};

const LIST_EVERY_KIND: &str = "get `list` on every kind, as the chart's auditor does with auditor.listEveryKind";
const MEND_THE_API: &str = "mend or remove that API; `kubectl get apiservices` shows which are down";

impl Doctor {
    pub(super) async fn sight(&self) -> Check {
        let unseen = match Inventory::open(Box::new(Live::new(self.api.clone())), &self.home, None).await {
            Ok(inventory) => inventory.unsearchable_kinds().await?,
            Err(error) => return Ok(Finding::Warn(format!("cannot check: {error:#}"), MEND_THE_API.into())),
        };
        if unseen.is_empty() {
            return Ok(Finding::Pass("you can list every kind that may refer to a copy".into()));
        }
        let is_forbidden = |it: &Unseen| matches!(it, Unseen::Objects(_, Why::Refused { status: 403, .. }));
        let (forbidden, failing): (Vec<_>, Vec<_>) = unseen.into_iter().partition(is_forbidden);
        let kinds = Vec::from_iter(forbidden.iter().filter_map(Unseen::resource));
        let mut problems = Unseen::summarize(&failing);
        let mut remedies = Vec::from_iter((!failing.is_empty()).then_some(MEND_THE_API));
        if !kinds.is_empty() {
            problems.push(format!(
                "you may not list {} in all namespaces: {}",
                count(kinds.len(), "kind", "kinds"),
                listed(&kinds)
            ));
            remedies.push(LIST_EVERY_KIND);
        }
        let problem = format!("{}. So `prune` spares copies, and `--consumers` may miss some", problems.join("; "));
        Ok(Finding::Warn(problem, remedies.join(", and ")))
    }
}
