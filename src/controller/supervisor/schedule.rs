//! When to check discovery and our RBAC again. Neither can be watched, so they are polled: soon after
//! a change, and then less and less often.

use std::time::{Duration, Instant};

use super::update::Served;

const MIN_INTERVAL: Duration = Duration::from_secs(1);
const MAX_INTERVAL: Duration = Duration::from_secs(30);
/// Someone is probably adding the missing CRD or RBAC rule, and waiting for the policy to turn ready.
const MAX_INTERVAL_WHILE_UNREADY: Duration = Duration::from_secs(8);

pub struct Schedule {
    next_check: Instant,
    interval: Duration,
    /// A call was refused, so the next periodic check reviews every right.
    pub rbac_may_have_changed: bool,
}

impl Schedule {
    pub fn new(now: Instant) -> Self {
        Self { next_check: now, interval: MIN_INTERVAL, rbac_may_have_changed: false }
    }

    pub fn is_due(&self, now: Instant) -> bool {
        now >= self.next_check
    }

    pub fn check_now(&mut self, now: Instant) {
        self.next_check = now;
    }

    /// Never postpones a check, so a stream of refusals cannot starve it.
    pub fn recheck_rbac(&mut self, now: Instant) {
        self.next_check = self.next_check.min(now + MIN_INTERVAL);
        self.interval = MIN_INTERVAL;
        self.rbac_may_have_changed = true;
    }

    /// After an edit, or a check that failed.
    pub fn check_soon(&mut self, now: Instant) {
        self.interval = MIN_INTERVAL;
        self.next_check = now + self.interval;
    }

    /// After a periodic check that passed and found no edit.
    pub fn back_off(&mut self, served: Option<&Served>, now: Instant) {
        let longest = if served.is_some_and(Served::is_all_ready) { MAX_INTERVAL } else { MAX_INTERVAL_WHILE_UNREADY };
        self.interval = longest.min(self.interval * 2);
        self.next_check = now + self.interval;
        self.rbac_may_have_changed = false;
    }
}
