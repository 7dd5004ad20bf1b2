//! Sending a recording to a real API server, with our server in its path.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::{API_SERVER, IDENTIFIERS, NOW, WRITE_TIME, chain_of};
use crate::support::{Client, Cluster, eventually, url_of, version};

pub fn replay(cluster: &Cluster, recording: &str) {
    let mut checks = 0;
    for (number, line) in (1..).zip(recording.lines()) {
        println!("line {number}");
        let step: Value = serde_json::from_str(&filled_in(line, &cluster.admin)).unwrap();
        if step["trace"].is_object() {
            checks += 1;
            eventually(&format!("{} to be {}", url_of(&step["trace"]), step["chain"]), || {
                let chain = json!(chain_of(cluster, &step["trace"]));
                if chain == step["chain"] { Ok(()) } else { Err(chain) }
            });
        } else {
            send(cluster, &step);
        }
    }
    assert!(checks > 0, "the recording checks nothing");
}

pub fn replay_part<'a>(cluster: &Cluster, lines: impl Iterator<Item = &'a str>) {
    lines.for_each(|line| send(cluster, &serde_json::from_str(&filled_in(line, &cluster.admin)).unwrap()));
}

/// A placeholder for something that is gone stays as it is.
fn filled_in(line: &str, admin: &Client) -> String {
    // A little ahead, or on a busy machine the object would be younger than its markers, as a saved copy is.
    let now = format!("{:.0}", Timestamp::now() + Duration::from_secs(10));
    let mut text = line.replace(API_SERVER, &admin.base).replace(NOW, &now);
    for placeholder in line.split("${").skip(1).filter_map(|rest| Some(rest.split_once('}')?.0)) {
        let Some((name, url)) = placeholder.split_once(' ') else { continue };
        let Some((_, pointer)) = IDENTIFIERS.iter().chain([&WRITE_TIME]).find(|(known, _)| *known == name) else {
            continue;
        };
        if let Some(value) = admin.call("GET", url, "", &Value::Null).1.pointer(pointer).and_then(Value::as_str) {
            text = text.replace(&format!("${{{placeholder}}}"), value);
        }
    }
    text
}

fn send(cluster: &Cluster, step: &Value) {
    let client = cluster.admin.named(step["by"].as_str().unwrap());
    let object = &step["object"];
    let client = step["manager"].as_str().map_or(client.clone(), |manager| client.with_manager(manager));
    match step["operation"].as_str().unwrap() {
        _ if step["refused"] == true => assert_eq!(put(&client, object).unwrap_err()["code"], 422),
        "DELETE" => drop(client.call("DELETE", &url_of(object), "", &Value::Null)),
        "CREATE" if step["exists"] == true => assert!([201, 409].contains(&client.try_create(object).0)),
        // Its predecessor may still be waiting for repair or for the garbage collector.
        "CREATE" => eventually("the create", || match client.try_create(object) {
            (201, _) => Ok(()),
            (_, refusal) => Err(refusal),
        }),
        _ => update(&client, object),
    }
    if object["kind"] == "ProvenancePolicy" && step["operation"] != "DELETE" {
        cluster.await_ready(object);
    }
}

/// A tool that sends the same write again must store nothing, or it and we would never stop.
fn update(client: &Client, object: &Value) {
    eventually("the update to be stable", || {
        let Some(first) = put(client, object)? else { return Ok(()) };
        match put(client, object)? {
            Some(second) if version(&second) != version(&first) => Err(second),
            _ => Ok(()),
        }
    });
}

/// `None` if the object has gone.
fn put(client: &Client, object: &Value) -> Result<Option<Value>, Value> {
    let Some(stored) = client.find(object) else { return Ok(None) };
    let mut object = object.clone();
    object["metadata"]["resourceVersion"] = version(&stored).into();
    if let (true, Some(sent)) =
        (stored["metadata"]["deletionTimestamp"].is_string(), object["metadata"]["finalizers"].as_array_mut())
    {
        sent.retain(|finalizer| {
            stored["metadata"]["finalizers"].as_array().is_some_and(|left| left.contains(finalizer))
        });
    }
    match client.call("PUT", &url_of(&object), "application/json", &object) {
        (200, stored) => Ok(Some(stored)),
        (_, refusal) => Err(refusal),
    }
}
