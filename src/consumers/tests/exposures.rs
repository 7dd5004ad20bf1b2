//! Where "may have the old value" is wider than "needs a restart".

use serde_json::{Value, json};

use super::restarts::*;
use crate::{
    consumers::{Exposure, Exposure::*},
    testing::merged,
};

/// As it is, and if the Pod is said to reload.
fn exposures_at(now: &str, secret: &Value, objects: &[Value]) -> (Exposure, Exposure) {
    let pods = consumers_at(now, secret, objects).into_iter().filter_map(|consumer| consumer.pod);
    pods.map(|pod| (pod.exposure, pod.exposure_if_reloading)).max().unwrap()
}

fn exposures(pod: Value) -> (Exposure, Exposure) {
    exposures_at(NOW, &rotated(), &[pod])
}

#[test]
fn a_pod_that_is_ending_has_the_old_value_until_it_has_ended() {
    let ending = merged(&pod(with_env_from(), EARLY), json!({"metadata": {"deletionTimestamp": LATE}}));
    assert_eq!(exposures(ending.clone()), (Old, Old));
    assert_eq!(exposures(merged(&ending, json!({"status": {"phase": "Failed"}}))), (NotTaken, NotTaken));
}

#[test]
fn a_volume_may_have_been_read_only_before_the_write() {
    assert_eq!(exposures(pod(with_plain_volume(), EARLY)), (ReadOnce, Reloaded));
    assert_eq!(exposures(pod(with_plain_volume(), LATE)), (TakenSince, TakenSince));
}

#[test]
fn a_container_that_restarted_before_its_volume_caught_up_may_have_read_the_old_file() {
    let after = |start| exposures(restarted(with_plain_volume(), start)).0;
    assert_eq!([JUST_AFTER, LATE].map(after), [ReadOnce, TakenSince]);
}

#[test]
fn a_pod_that_reloads_still_waits_for_the_kubelet() {
    assert_eq!(exposures_at(JUST_AFTER, &rotated(), &[pod(with_plain_volume(), EARLY)]).1, VolumeBehind);
}

#[test]
fn reloading_does_not_help_a_variable_or_a_sub_path() {
    for spec in [with_env_from(), with_volume(json!({"subPath": "password"}), json!({}))] {
        assert_eq!(exposures(pod(spec, EARLY)), (Old, Old));
    }
}

#[test]
fn a_program_that_is_only_told_the_name_is_cleared_by_a_later_start() {
    let told = json!({"containers": [{"name": "app", "args": ["--secret=db"]}]});
    assert_eq!([EARLY, LATE].map(|start| exposures(pod(told.clone(), start)).0), [ReadOnce, TakenSince]);
}

#[test]
fn a_pod_from_before_the_write_may_be_starting_with_the_old_value() {
    let pending = |created| json!({"kind": "Pod", "metadata": {"creationTimestamp": created}, "spec": with_env_from(), "status": {"phase": "Pending"}});
    let cases = [(JUST_AFTER, EARLY), (JUST_AFTER, JUST_AFTER), (NOW, EARLY)];
    let exposures = cases.map(|(now, created)| exposures_at(now, &rotated(), &[pending(created)]).0);
    assert_eq!(exposures, [VolumeBehind, NotTaken, NotTaken]);
}

#[test]
fn a_new_pod_may_get_an_earlier_immutable_object_from_its_node() {
    let pods = [LATE, EARLY].map(|start| on("a", pod(with_env_from(), start)));
    assert_eq!(exposures_at(NOW, &made_again(json!({"immutable": true})), &pods).0, CachedOnNode);
}

#[test]
fn an_optional_key_that_is_not_there_does_not_count_against_a_new_pod() {
    let spec = with_variable(json!({"key": "absent", "optional": true}));
    assert_eq!([EARLY, LATE].map(|start| exposures(pod(spec.clone(), start)).0), [Old, TakenSince]);
}
