//! Who waits, and for how long.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::*;
use crate::{
    decision::{Context, World, Write, view::Detail},
    object::Kind,
    testing::{
        clusters::{private_ring, recorded},
        *,
    },
};

const PATIENCE: Duration = Duration::from_secs(10);

fn standing_in(world: &World, copy: &Value) -> Option<Standing> {
    Standing::of(&Context::new(Write::repair(&Kind::secret(), &metadata_of(copy)), world, Detail::ResultOnly))
}

/// No policy names the replicator.
fn unrelated_world(objects: &[Value]) -> World {
    world(&[json!({"profile": "kapp", "agent": {"users": ["kapp"]}})], objects)
}

/// Of a push of version 7 of `name`, whose source is now at `version`.
fn pushed(name: &str, version: &str) -> Standing {
    let source = merged(&source(), json!({"metadata": {"name": name, "resourceVersion": version}}));
    let standing = standing_in(&unrelated_world(&[source]), &merged(&copy(), json!({"metadata": {"name": name}})));
    standing.filter(|standing| standing.sources.len() == 1).unwrap()
}

fn seconds(start: Instant, count: u64) -> Instant {
    start + Duration::from_secs(count)
}

fn due_at(activity: &Activity, mut wait: Wait, now: Instant) -> Instant {
    activity.postpone(&mut wait, now).unwrap_or(now)
}

#[test]
fn an_object_that_is_no_copy_does_not_wait() {
    assert_eq!(standing_in(&unrelated_world(&[source()]), &source()), None);
}

#[test]
fn every_profiles_copy_waits_on_its_source_but_a_numbered_version() {
    for model in copiers::all().into_iter().map(recorded) {
        let mut world = world_with(&[policy(model.name, &model.spec)], &model.existing());
        world.keys = private_ring();
        let standing = standing_in(&world, &model.copy);
        assert_eq!(standing.is_none(), model.spec["profile"] == "kapp", "{}", model.name);
        if model.source().is_some() && model.evidence.is_some() {
            assert_eq!(standing.unwrap().sources.len(), 1, "{}", model.name);
        }
    }
}

#[test]
fn a_source_that_does_not_permit_the_copy_looks_like_none() {
    let closed = annotated(&source(), json!({REPLICATE_TO: "others"}));
    assert_eq!(standing_in(&unrelated_world(&[closed]), &copy()), standing_in(&unrelated_world(&[]), &copy()));
}

#[test]
fn a_write_is_due_after_our_patience_even_if_the_copier_never_writes() {
    let start = Instant::now();
    assert_eq!(due_at(&Activity::new(PATIENCE), Wait::begin(pushed("x", "8"), start), start), start + PATIENCE);
}

#[test]
fn a_change_to_the_source_begins_the_wait_anew() {
    let start = Instant::now();
    let mut wait = Wait::begin(pushed("x", "7"), start);
    wait.update(pushed("x", "8"), seconds(start, 4));
    wait.update(pushed("x", "8"), seconds(start, 9));
    assert_eq!(due_at(&Activity::new(PATIENCE), wait, start), seconds(start, 14));
}

#[test]
fn work_on_another_source_holds_up_only_a_copy_that_is_behind() {
    let start = Instant::now();
    let mut activity = Activity::new(PATIENCE);
    activity.note_progress(&pushed("other", "7"), seconds(start, 5));
    let due = ["7", "8"].map(|version| due_at(&activity, Wait::begin(pushed("x", version), start), start));
    assert_eq!(due, [seconds(start, 10), seconds(start, 15)]);
}

#[test]
fn work_on_a_sibling_holds_up_a_copy_that_is_current() {
    let start = Instant::now();
    let mut activity = Activity::new(PATIENCE);
    activity.note_progress(&pushed("x", "7"), seconds(start, 5));
    assert_eq!(due_at(&activity, Wait::begin(pushed("x", "7"), start), start), seconds(start, 15));
}

#[test]
fn a_copier_that_never_rests_holds_up_a_write_for_a_bounded_time() {
    let start = Instant::now();
    let mut activity = Activity::new(PATIENCE);
    activity.note_progress(&pushed("x", "7"), seconds(start, 10_000));
    let due = ["7", "8"].map(|version| due_at(&activity, Wait::begin(pushed("x", version), start), start));
    assert_eq!(due, [seconds(start, 120), seconds(start, 1800)]);
}

#[test]
fn time_in_our_own_queue_does_not_use_up_the_longest_wait() {
    let start = Instant::now();
    let mut activity = Activity::new(PATIENCE);
    let mut wait = Wait::begin(pushed("x", "7"), start);
    assert!(activity.postpone(&mut wait, start).is_some() && activity.postpone(&mut wait, start + PATIENCE).is_none());
    activity.note_progress(&pushed("x", "7"), seconds(start, 1000));
    assert_eq!(due_at(&activity, wait, seconds(start, 1000)), seconds(start, 1010));
}

#[test]
fn a_hold_waits_only_on_a_copy_that_is_behind() {
    let start = Instant::now();
    let due = |version| due_at(&Activity::new(PATIENCE), Wait::begin_urgent(pushed("x", version), start), start);
    assert_eq!(["7", "8"].map(due), [start, start + PATIENCE]);
}
