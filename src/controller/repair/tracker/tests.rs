//! Tracking finds all that a pass over everything does, and does no work for what concerns nobody.

use fastrand::Rng;
use serde_json::json;

use super::*;
use crate::{
    index::{Coverage, Pruning},
    judge::State,
    object::{Kind, Object},
    testing::{clusters::*, *},
};

const CLUSTERS: u64 = 6;
const EVENTS: usize = 60;

/// Returns how many steps it took.
fn catch_up(tracker: &mut Tracker, world: &World) -> usize {
    tracker.note(IndexEvents::take(&world.index), Instant::now());
    let mut steps = 0;
    while tracker.is_behind() {
        tracker.step(world, Instant::now());
        steps += 1;
    }
    steps
}

fn tracking(world: &World) -> Tracker {
    let mut tracker = Tracker::new(Breakdown::ByNamespace, Duration::ZERO);
    catch_up(&mut tracker, world);
    tracker
}

/// One whole round of the safety net.
fn checks(tracker: &mut Tracker, world: &World) -> Vec<Check> {
    tracker.safety_net = everything(&tracker.tables, &world.index);
    std::iter::repeat_with(|| tracker.check(world, Instant::now()))
        .take_while(|check| *check != Check::Paused)
        .collect()
}

fn objects_of(world: &World) -> Vec<(Kind, Object)> {
    let of_table = |table: &Table| Vec::from_iter(table.objects().map(|object| (table.kind.clone(), object.clone())));
    world.index.tables().flat_map(of_table).collect()
}

/// An object becomes what it is in another history of the same cluster, or goes, or something larger happens.
fn change(world: &mut World, other: &World, others: &[(Kind, Object)], random: &mut Rng) {
    let (kind, object) = random.choice(others).unwrap().clone();
    let table = world.index.open_table(&kind);
    match random.u8(..40) {
        0 => table.set_coverage(if table.is_watched() { Coverage::default() } else { Coverage::Watched }),
        1 => drop(world.index.remove_table(&kind.resource).filter(|_| kind.resource != "secrets")),
        2 => drop(world.set_policies(other.policies.iter().filter(|_| random.bool()).cloned().collect())),
        3..8 => table.advance_to(&(table.version() + random.u64(..20_000_000)).to_string()),
        8..18 => table.remove(&object.namespace, &object.name),
        18..22 => table.apply(Object { labels: Default::default(), ..object }),
        _ => table.apply(object),
    }
}

#[test]
fn a_pass_over_everything_finds_nothing_that_tracking_missed() {
    let seeds = std::env::var("RANDOM_RUNS").map_or(CLUSTERS, |runs| runs.parse().unwrap());
    for seed in 0..seeds {
        let mut random = Rng::with_seed(seed);
        let [mut world, other] = [(); 2].map(|()| cluster(&any_cluster(&mut random)).world);
        let others = [objects_of(&world), objects_of(&other)].concat();
        // Behind the versions that copies state, so that it matters when the table reaches them.
        world.index.table_mut("secrets").unwrap().advance_to("1");
        let mut tracker = tracking(&world);
        for event in 0..EVENTS {
            (0..random.u8(1..4)).for_each(|_| change(&mut world, &other, &others, &mut random));
            catch_up(&mut tracker, &world);
            let checks = checks(&mut tracker, &world);
            let missed = checks.iter().find(|check| matches!(check, Check::Missed(_)));
            assert_eq!(missed, None, "seed {seed}, event {event}");
        }
        assert_eq!(tracker.census, tracking(&world).census, "seed {seed}");
    }
}

/// A source and its recorded copy in `team`.
fn pushed() -> World {
    let mut world = world(&[replicator(json!({}))], &[source()]);
    let copy = metadata_of(&admit(&world, AGENT, &copy(), None));
    let table = world.index.table_mut("secrets").unwrap();
    table.retention.pruning = Some(Pruning::default());
    table.apply(copy);
    world
}

fn states(tracker: &Tracker) -> &[Count] {
    &tracker.counts_of(&("secrets".into(), 1))[..1]
}

#[test]
fn an_unrelated_write_causes_no_visit() {
    let mut world = pushed();
    let mut tracker = tracking(&world);
    let table = world.index.table_mut("secrets").unwrap();
    table.apply(metadata_of(&secret(json!({"namespace": "team", "name": "unrelated", "resourceVersion": "9"}))));
    table.advance_to("9");
    assert_eq!(catch_up(&mut tracker, &world), 0);
}

#[test]
fn a_change_to_a_source_causes_a_visit_to_it_and_to_its_copy() {
    let mut world = pushed();
    let mut tracker = tracking(&world);
    assert_eq!(states(&tracker), [Count::Copy(State::Current)]);
    world.index.table_mut("secrets").unwrap().remove("source-space", "x");
    assert_eq!((catch_up(&mut tracker, &world), states(&tracker)), (2, &[Count::Copy(State::Orphaned)][..]));
}

#[test]
fn serving_the_same_policies_again_causes_no_visit() {
    let mut world = pushed();
    let mut tracker = tracking(&world);
    world.set_policies(world.policies.to_vec());
    assert_eq!(catch_up(&mut tracker, &world), 0);
}

#[test]
fn the_safety_net_mends_what_was_missed() {
    let mut world = pushed();
    let mut tracker = tracking(&world);
    world.index.table_mut("secrets").unwrap().remove("source-space", "x");
    drop(IndexEvents::take(&world.index));
    assert!(checks(&mut tracker, &world).iter().all(|check| matches!(check, Check::Missed(_))));
    assert_eq!(states(&tracker), [Count::Copy(State::Orphaned)]);
}
