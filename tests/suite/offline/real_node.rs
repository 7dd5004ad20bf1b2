//! The dumps that `tests/node` took, each with what the process in every Pod read at that moment.

use crate::support::*;

#[test]
fn just_after_a_rotation_no_stale_pod_is_cleared() {
    Readings::load("just-rotated").assert_sound();
}

#[test]
fn once_a_rotation_has_settled_the_verdicts_fit_what_the_pods_read() {
    Readings::load("rotated").assert_sound();
}

#[test]
fn after_a_key_is_removed_the_verdicts_fit_what_the_pods_read() {
    Readings::load("key-removed").assert_sound();
}

#[test]
fn after_an_immutable_secret_is_made_again_no_stale_pod_is_cleared() {
    Readings::load("made-again").assert_sound();
}
