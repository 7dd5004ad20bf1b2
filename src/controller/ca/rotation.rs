//! The steps that replace the CA without a failed handshake.
//!
//! Each step is one write that is conditional on the resourceVersion, so any replica may take it.

use std::time::Duration;

use anyhow::Context;

use crate::{installation::ca::CaSet, tls::PemPair};

/// For every API server to pick up a new bundle.
const TRUST_DELAY: Duration = Duration::from_secs(10);
/// For every replica to pick up a new CA.
const OVERLAP: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RotationStep {
    /// Make the next CA, and add it to the bundle.
    Stage,
    /// Sign with the next CA.
    Promote,
    /// Take the previous CA out of the bundle.
    DropPrevious,
}

impl CaSet {
    /// Deleting the Secret under a running server asks for a rotation, so the CA in use stays trusted.
    pub fn for_new_secret(in_use: Option<Self>, new_ca: PemPair) -> Self {
        match in_use {
            Some(in_use) => Self { next: Some(new_ca), ..in_use },
            None => Self { current: new_ca, next: None, previous: None },
        }
    }

    /// `life_left` is the share of its life that the current CA has left, and `registered_for` is how
    /// long the registration has had this set's bundle.
    pub fn due_step(&self, life_left: f64, registered_for: Duration, lifetime: Duration) -> Option<RotationStep> {
        if self.next.is_some() {
            let is_trusted = registered_for >= TRUST_DELAY.min(lifetime / 12);
            (is_trusted || life_left <= 0.0).then_some(RotationStep::Promote)
        } else if life_left < 1.0 / 3.0 {
            Some(RotationStep::Stage)
        } else {
            let has_overlapped = registered_for >= OVERLAP.min(lifetime / 6);
            (self.previous.is_some() && has_overlapped).then_some(RotationStep::DropPrevious)
        }
    }

    pub fn after(mut self, step: RotationStep, lifetime: Duration) -> anyhow::Result<Self> {
        match step {
            RotationStep::Stage => self.next = Some(PemPair::new_ca(lifetime)?),
            RotationStep::Promote => {
                let next = self.next.take().context("no CA is staged")?;
                self.previous = Some(std::mem::replace(&mut self.current, next).certificate);
            }
            RotationStep::DropPrevious => self.previous = None,
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use super::{RotationStep::*, *};

    const YEAR: Duration = Duration::from_secs(365 * 86_400);

    fn ca(name: &str) -> PemPair {
        PemPair { certificate: format!("[{name}]"), key: format!("key of {name}") }
    }

    fn steady() -> CaSet {
        CaSet::for_new_secret(None, ca("old"))
    }

    fn staged() -> CaSet {
        CaSet { next: Some(ca("new")), ..steady() }
    }

    fn promoted() -> CaSet {
        staged().after(Promote, YEAR).unwrap()
    }

    #[test]
    fn the_next_ca_is_staged_in_the_last_third_of_the_life() {
        assert_eq!(steady().due_step(0.34, YEAR, YEAR), None);
        assert_eq!(steady().due_step(0.33, YEAR, YEAR), Some(Stage));
    }

    #[test]
    fn a_staged_ca_is_promoted_once_the_api_servers_trust_it() {
        assert_eq!(staged().due_step(0.3, TRUST_DELAY / 2, YEAR), None);
        assert_eq!(staged().due_step(0.3, TRUST_DELAY, YEAR), Some(Promote));
    }

    #[test]
    fn an_expired_ca_is_replaced_without_waiting() {
        assert_eq!(staged().due_step(0.0, Duration::ZERO, YEAR), Some(Promote));
    }

    #[test]
    fn both_cas_are_trusted_before_and_after_the_promotion() {
        assert_eq!([staged().bundle(), promoted().bundle()], ["[old][new]", "[new][old]"]);
    }

    #[test]
    fn the_previous_ca_is_dropped_after_the_overlap() {
        assert_eq!(promoted().due_step(1.0, OVERLAP / 2, YEAR), None);
        assert_eq!(promoted().due_step(1.0, OVERLAP, YEAR), Some(DropPrevious));
        assert_eq!(promoted().after(DropPrevious, YEAR).unwrap().bundle(), "[new]");
    }

    #[test]
    fn a_deleted_secret_stages_a_rotation() {
        assert!(CaSet::for_new_secret(Some(steady()), ca("new")) == staged());
    }

    #[test]
    fn every_stage_survives_the_secret() {
        let mut cas = CaSet::for_new_secret(None, PemPair::new_ca(YEAR).unwrap());
        for step in [Stage, Promote, DropPrevious] {
            cas = cas.after(step, YEAR).unwrap();
            assert!(CaSet::from_data(&cas.to_data()).unwrap() == cas);
        }
    }
}
