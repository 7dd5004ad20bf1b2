//! `tests/fixtures/node` has the cases that were played on a real node. These are the edges.

use serde_json::{Value, json};

use super::names::{db, search};
use crate::{
    consumers::{Consumer, History, Referrers, Restart, Restart::*},
    object::Kind,
    testing::{merged, metadata_of},
};

const CREATION: &str = "2026-01-01T09:00:00Z";
pub const EARLY: &str = "2026-01-01T10:00:00Z";
const ROTATION: &str = "2026-01-01T11:00:00Z";
pub const JUST_AFTER: &str = "2026-01-01T11:00:30Z";
pub const LATE: &str = "2026-01-01T12:00:00Z";
pub const NOW: &str = "2026-01-01T13:00:00Z";

fn wrote(key: &str, time: &str) -> Value {
    json!({"time": time, "fieldsV1": {"f:data": {format!("f:{key}"): {}}}})
}

/// Only `password` has changed since it was made.
pub fn rotated() -> Value {
    let entries = [wrote("user", CREATION), wrote("password", ROTATION)];
    let metadata = json!({"creationTimestamp": CREATION, "resourceVersion": "20", "managedFields": entries});
    json!({"metadata": metadata, "data": {"user": "", "password": ""}})
}

pub fn made_again(more: Value) -> Value {
    let metadata = json!({"creationTimestamp": ROTATION, "managedFields": [wrote("password", ROTATION)]});
    merged(&json!({"metadata": metadata, "data": {"password": ""}}), more)
}

fn env_from(name: &str) -> Value {
    json!({"name": name, "envFrom": [{"secretRef": {"name": "db"}}]})
}

pub fn with_env_from() -> Value {
    json!({"containers": [env_from("app")]})
}

pub fn with_variable(reference: Value) -> Value {
    let variable = json!({"valueFrom": {"secretKeyRef": merged(&json!({"name": "db"}), reference)}});
    json!({"containers": [{"name": "app", "env": [variable]}]})
}

pub fn with_volume(mount: Value, source: Value) -> Value {
    let container = json!({"name": "app", "volumeMounts": [merged(&json!({"name": "v"}), mount)]});
    let secret = merged(&json!({"secretName": "db"}), source);
    json!({"containers": [container], "volumes": [{"name": "v", "secret": secret}]})
}

pub fn with_plain_volume() -> Value {
    with_volume(json!({}), json!({}))
}

pub fn pod(spec: Value, since: &str) -> Value {
    let container = json!({"name": "app", "state": {"running": {"startedAt": since}}});
    let status = json!({"phase": "Running", "startTime": since, "containerStatuses": [container]});
    json!({"kind": "Pod", "metadata": {"resourceVersion": "30"}, "spec": spec, "status": status})
}

pub fn restarted(spec: Value, since: &str) -> Value {
    let mut pod = merged(&pod(spec, since), json!({"status": {"startTime": EARLY}}));
    pod["status"]["containerStatuses"][0]["restartCount"] = 1.into();
    pod
}

pub fn on(node: &str, pod: Value) -> Value {
    merged(&pod, json!({"spec": {"nodeName": node}}))
}

/// The uses by the first of the objects.
pub fn consumers_at(now: &str, secret: &Value, objects: &[Value]) -> Vec<Consumer> {
    let examine = |(i, body): (usize, &Value)| {
        let body = merged(body, json!({"metadata": {"namespace": "team", "name": i.to_string()}}));
        let kind = body["kind"].as_str().unwrap();
        let kind = Kind::guessed(if kind == "Pod" { "v1" } else { "apps/v1" }, kind, true);
        search().examine(&kind, &metadata_of(&body), &body.to_string()).unwrap().unwrap()
    };
    let referrers = Referrers::new(objects.iter().enumerate().map(examine).collect(), Vec::new());
    let consumers = referrers.consumers_of(&db(), &History::of(secret), now.parse().unwrap());
    consumers.into_iter().filter(|it| it.object.name == "0").collect()
}

fn restart_at(now: &str, secret: &Value, objects: &[Value]) -> Restart {
    consumers_at(now, secret, objects).iter().map(|it| it.needs_restart).max().unwrap()
}

fn restart(pod: Value) -> Restart {
    restart_at(NOW, &rotated(), &[pod])
}

#[test]
fn an_environment_variable_needs_a_restart_until_its_container_starts_again() {
    let after = |start| restart(restarted(with_env_from(), start));
    assert_eq!([EARLY, ROTATION, JUST_AFTER].map(after), [Needed, Unknown, NotNeeded]);
}

#[test]
fn a_container_may_have_been_created_before_a_write_that_came_just_before_its_start() {
    let start = "2026-01-01T11:00:05Z";
    assert_eq!([restarted(with_env_from(), start), pod(with_env_from(), start)].map(restart), [Unknown, NotNeeded]);
}

#[test]
fn a_volume_needs_a_restart_only_with_a_sub_path() {
    let mounts = [json!({}), json!({"subPath": "password"}), json!({"subPathExpr": "$(KEY)"})];
    assert_eq!(mounts.map(|mount| restart(pod(with_volume(mount, json!({})), EARLY))), [NotNeeded, Needed, Needed]);
}

#[test]
fn a_volume_is_unknown_until_the_kubelet_has_had_the_time_to_update_it() {
    let soon = |since| restart_at(JUST_AFTER, &rotated(), &[pod(with_plain_volume(), since)]);
    assert_eq!([EARLY, JUST_AFTER].map(soon), [Unknown, NotNeeded]);
}

#[test]
fn a_sub_path_that_was_mounted_again_before_its_volume_caught_up_stays_unknown() {
    let after = |start| restart(restarted(with_volume(json!({"subPath": "password"}), json!({})), start));
    assert_eq!([JUST_AFTER, LATE].map(after), [Unknown, NotNeeded]);
}

#[test]
fn a_sub_path_may_be_as_old_as_its_pod_however_long_the_image_took() {
    let spec = with_volume(json!({"subPath": "password"}), json!({}));
    assert_eq!(restart(merged(&pod(spec, LATE), json!({"status": {"startTime": EARLY}}))), Unknown);
}

#[test]
fn a_rollout_in_the_second_of_the_write_gives_new_variables() {
    let soon = pod(with_env_from(), "2026-01-01T11:00:04Z");
    assert_eq!(restart(merged(&soon, json!({"status": {"startTime": ROTATION}}))), NotNeeded);
}

#[test]
fn a_sub_path_counts_for_the_keys_under_it() {
    let items = json!({"items": [{"key": "user", "path": "a/user"}, {"key": "password", "path": "ab/password"}]});
    let mounting = |path| restart(pod(with_volume(json!({"subPath": path}), items.clone()), EARLY));
    assert_eq!(["a", "a/user", "ab", "./a"].map(mounting), [NotNeeded, NotNeeded, Needed, Needed]);
}

#[test]
fn a_sub_path_that_is_no_key_counts_for_all() {
    for path in [".", "..data", "./user"] {
        let mounting = |since| restart(pod(with_volume(json!({"subPath": path}), json!({})), since));
        assert_eq!([EARLY, LATE].map(mounting), [Needed, NotNeeded], "{path}");
    }
}

#[test]
fn a_key_that_nobody_owns_may_have_come_with_any_write() {
    let secret = merged(&rotated(), json!({"data": {"added": ""}}));
    let since = |time| restart_at(NOW, &secret, &[pod(with_variable(json!({"key": "added"})), time)]);
    assert_eq!([EARLY, LATE].map(since), [Needed, NotNeeded]);
}

#[test]
fn a_key_with_two_owners_is_as_young_as_the_later_one() {
    let applied = json!({"time": ROTATION, "fieldsV1": {"f:stringData": {"f:user": {}}}});
    let secret = merged(&rotated(), json!({"metadata": {"managedFields": [applied, wrote("user", CREATION)]}}));
    assert_eq!(restart_at(NOW, &secret, &[pod(with_variable(json!({"key": "user"})), EARLY)]), Needed);
}

#[test]
fn no_key_counts_as_removed_because_a_dump_was_stripped_of_its_data() {
    let user = [pod(with_variable(json!({"key": "user"})), EARLY)];
    assert_eq!(restart_at(NOW, &json!({"metadata": rotated()["metadata"]}), &user), NotNeeded);
    assert_eq!(restart_at(NOW, &json!({"metadata": {"creationTimestamp": CREATION}}), &user), Unknown);
}

#[test]
fn an_optional_key_that_is_not_there_may_have_been() {
    assert_eq!(restart(pod(with_variable(json!({"key": "gone", "optional": true})), LATE)), Unknown);
}

#[test]
fn a_later_write_that_has_a_time_is_not_taken_for_a_removal() {
    let labelled = json!({"time": NOW, "fieldsV1": {"f:metadata": {"f:labels": {}}}});
    let after = |entries: Value| {
        let secret = json!({"metadata": {"resourceVersion": "40", "managedFields": entries}, "data": {"password": ""}});
        restart_at(NOW, &secret, &[pod(with_env_from(), LATE)])
    };
    assert_eq!(after(json!([wrote("password", ROTATION)])), Unknown);
    assert_eq!(after(json!([wrote("password", ROTATION), labelled])), NotNeeded);
}

#[test]
fn a_write_without_a_time_to_a_marked_copy_may_be_ours_or_a_removal() {
    let marked = json!({"metadata": {"resourceVersion": "40", "annotations": {"kube-provenance.io/record": "v2."}}});
    let marked = merged(&rotated(), marked);
    let takers = [with_env_from(), with_variable(json!({"key": "gone", "optional": true}))];
    assert_eq!(takers.map(|spec| restart_at(NOW, &marked, &[pod(spec, LATE)])), [Unknown; 2]);
}

#[test]
fn a_pod_that_ran_before_the_object_was_made_casts_doubt_on_its_own_node_alone() {
    let ending = json!({"metadata": {"deletionTimestamp": LATE}});
    let old = on("a", merged(&pod(with_plain_volume(), EARLY), ending));
    let new_on = |node| restart_at(NOW, &made_again(json!({})), &[on(node, pod(with_env_from(), LATE)), old.clone()]);
    assert_eq!(["a", "b"].map(new_on), [Unknown, NotNeeded]);
}

#[test]
fn a_pod_that_waited_for_the_object_to_be_made_has_had_no_earlier_one() {
    let waited = merged(&pod(with_plain_volume(), JUST_AFTER), json!({"status": {"startTime": EARLY}}));
    assert_eq!(restart_at(JUST_AFTER, &made_again(json!({})), &[waited]), NotNeeded);
}

#[test]
fn a_container_waited_for_the_object_although_an_init_container_ran_or_it_has_since_been_restarted() {
    let ended = |start| json!({"terminated": {"startedAt": start}});
    let mut waited = restarted(with_env_from(), LATE);
    waited["status"]["initContainerStatuses"] = json!([{"name": "init", "state": ended(EARLY)}]);
    let verdicts = [JUST_AFTER, EARLY].map(|first_start| {
        waited["status"]["containerStatuses"][0]["lastState"] = ended(first_start);
        restart_at(NOW, &made_again(json!({})), std::slice::from_ref(&waited))
    });
    assert_eq!(verdicts, [NotNeeded, Unknown]);
}

#[test]
fn a_pod_that_had_ended_before_the_object_was_made_casts_no_doubt() {
    let beside_a_job = |end| {
        let state = json!({"terminated": {"startedAt": CREATION, "finishedAt": end}});
        let status = json!({"status": {"phase": "Succeeded", "containerStatuses": [{"name": "app", "state": state}]}});
        let job = merged(&pod(with_env_from(), CREATION), status);
        restart_at(NOW, &made_again(json!({})), &[pod(with_env_from(), LATE), job])
    };
    assert_eq!([EARLY, NOW].map(beside_a_job), [NotNeeded, Unknown]);
}

#[test]
fn a_template_that_can_change_is_as_old_as_the_oldest_write_that_it_still_has() {
    let beside_writes = |times: [&str; 2]| {
        let entries = times.map(|time| json!({"time": time, "fieldsV1": {"f:spec": {}}}));
        let metadata = json!({"creationTimestamp": CREATION, "managedFields": entries});
        let set = json!({"kind": "StatefulSet", "metadata": metadata, "spec": {"template": {"spec": with_env_from()}}});
        restart_at(NOW, &made_again(json!({"immutable": true})), &[pod(with_env_from(), LATE), set])
    };
    assert_eq!([[JUST_AFTER, LATE], [EARLY, LATE]].map(beside_writes), [NotNeeded, Unknown]);
}

#[test]
fn an_older_template_casts_doubt_on_an_immutable_object_unless_it_is_a_deployments() {
    let beside = |kind: &str, immutable: bool| {
        let spec = json!({"template": {"spec": with_env_from()}});
        let template = json!({"kind": kind, "metadata": {"creationTimestamp": EARLY}, "spec": spec});
        restart_at(NOW, &made_again(json!({"immutable": immutable})), &[pod(with_env_from(), LATE), template])
    };
    let verdicts = [beside("ReplicaSet", true), beside("ReplicaSet", false), beside("Deployment", true)];
    assert_eq!(verdicts, [Unknown, NotNeeded, NotNeeded]);
}

#[test]
fn a_finished_init_container_has_taken_the_value_and_a_sidecar_will_again() {
    let finished = json!([{"name": "init", "state": {"terminated": {"startedAt": EARLY}}}]);
    let with_policy = |policy: Value| {
        let spec = json!({"initContainers": [merged(&env_from("init"), json!({"restartPolicy": policy}))]});
        restart(merged(&restarted(spec, LATE), json!({"status": {"initContainerStatuses": finished}})))
    };
    assert_eq!([Value::Null, json!("Always")].map(with_policy), [Needed, NotNeeded]);
}

#[test]
fn an_init_container_that_failed_will_take_the_value_again() {
    let failed = json!([{"name": "init", "state": {"terminated": {"exitCode": 128, "startedAt": EARLY}}}]);
    let pod = pod(json!({"initContainers": [env_from("init")]}), EARLY);
    assert_eq!(restart(merged(&pod, json!({"status": {"initContainerStatuses": failed}}))), NotNeeded);
}

#[test]
fn a_container_that_is_not_running_will_take_the_new_value() {
    let waiting = json!({"containerStatuses": [{"name": "app", "state": {"waiting": {}}}]});
    for status in [json!({"phase": "Pending", "containerStatuses": []}), waiting, json!({"phase": "Failed"})] {
        assert_eq!(restart(merged(&pod(with_env_from(), EARLY), json!({"status": status}))), NotNeeded);
    }
}

#[test]
fn without_the_times_a_restart_is_unknown() {
    for spec in [with_env_from(), with_plain_volume()] {
        assert_eq!(restart_at(NOW, &Value::Null, &[pod(spec, LATE)]), Unknown);
    }
    assert_eq!(restart(json!({"kind": "Pod", "spec": with_env_from()})), Unknown);
}

#[test]
fn a_volume_with_too_many_mounts_is_unknown() {
    let mut spec = with_plain_volume();
    spec["containers"][0]["volumeMounts"] = vec![json!({"name": "v"}); 65].into();
    assert_eq!(restart(pod(spec, LATE)), Unknown);
}
