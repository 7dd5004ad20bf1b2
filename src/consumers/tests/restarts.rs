use serde_json::{Value, json};

use crate::{
    consumers::{Age, Restart, known::pointers},
    testing::merged,
};

const EARLY: &str = "2026-01-01T10:00:00Z";
const ROTATION: &str = "2026-01-01T11:00:00Z";
const LATE: &str = "2026-01-01T12:00:00Z";

fn with_env(name: &str) -> Value {
    json!({"name": name, "envFrom": [{"secretRef": {"name": "db"}}]})
}

fn with_volume(mount: Value) -> Value {
    let container = json!({"name": "app", "volumeMounts": [merged(&json!({"name": "v"}), mount)]});
    json!({"containers": [container], "volumes": [{"name": "v", "secret": {"secretName": "db"}}]})
}

fn running_since(time: &str) -> Value {
    let status = json!({"name": "app", "state": {"running": {"startedAt": time}}});
    json!({"phase": "Running", "startTime": EARLY, "containerStatuses": [status]})
}

fn restart_after(age: Age, spec: Value, status: Value) -> Restart {
    let uses = pointers("pods", "team", &json!({"spec": spec, "status": status}));
    uses.iter().map(|used| used.uptake.restart(age)).max().unwrap()
}

fn restart(spec: Value, status: Value) -> Restart {
    restart_after(Age { created: EARLY.parse().ok(), content_written: ROTATION.parse().ok() }, spec, status)
}

#[test]
fn an_environment_variable_needs_a_restart_until_its_container_starts_again() {
    let after = |start| restart(json!({"containers": [with_env("app")]}), running_since(start));
    assert_eq!([EARLY, ROTATION, LATE].map(after), [Restart::Needed, Restart::Unknown, Restart::NotNeeded]);
}

#[test]
fn a_volume_needs_a_restart_only_with_a_sub_path() {
    let mounts = [json!({}), json!({"subPath": "password"}), json!({"subPathExpr": "$(KEY)"})];
    let verdicts = mounts.map(|mount| restart(with_volume(mount), running_since(EARLY)));
    assert_eq!(verdicts, [Restart::NotNeeded, Restart::Needed, Restart::Needed]);
}

#[test]
fn a_volume_of_an_object_that_was_made_again_may_need_a_restart() {
    let age = Age { created: ROTATION.parse().ok(), content_written: ROTATION.parse().ok() };
    assert_eq!(restart_after(age, with_volume(json!({})), running_since(EARLY)), Restart::Unknown);
}

#[test]
fn a_finished_init_container_has_taken_the_value() {
    let finished = json!([{"name": "init", "state": {"terminated": {"startedAt": EARLY}}}]);
    let status = merged(&running_since(LATE), json!({"initContainerStatuses": finished}));
    assert_eq!(restart(json!({"initContainers": [with_env("init")]}), status), Restart::Needed);
}

#[test]
fn a_container_that_is_not_running_will_take_the_new_value() {
    let waiting = json!({"phase": "Running", "containerStatuses": [{"name": "app", "state": {"waiting": {}}}]});
    for status in [json!({"phase": "Pending"}), waiting, merged(&running_since(EARLY), json!({"phase": "Failed"}))] {
        assert_eq!(restart(json!({"containers": [with_env("app")]}), status), Restart::NotNeeded);
    }
}

#[test]
fn without_the_times_a_restart_is_unknown() {
    let spec = json!({"containers": [with_env("app")]});
    assert_eq!(restart(spec.clone(), Value::Null), Restart::Unknown);
    assert_eq!(restart_after(Age::default(), spec, running_since(LATE)), Restart::Unknown);
}
