//! What cannot be understood is admitted unchanged, or refused with its cause.

use std::io::Write;

use serde_json::{Value, json};

use super::{MARKER, answer, assert_patches, connect, head, post, read_to_end, review};
use crate::support::*;

fn review_with(request: Value) -> Value {
    merged(&review(json!({})), json!({"request": request}))
}

fn deeply_nested() -> String {
    "[".repeat(200_000) + &"]".repeat(200_000)
}

fn undecodable_reviews() -> [Value; 5] {
    [
        json!({"object": MARKER}),
        json!({"object": {"metadata": {"labels": MARKER}}}),
        json!({"object": {"metadata": null}}),
        json!({"object": {"metadata": {"finalizers": vec![""; 1_100_000]}}}),
        json!({"kind": null}),
    ]
    .map(review_with)
}

/// Each with the cause that its refusal must give.
fn bodies_that_are_no_review() -> [(String, &'static str); 6] {
    [
        (String::new(), "EOF"),
        (review(json!({})).to_string()[..600].into(), "EOF"),
        ("{}".into(), "missing field `request`"),
        (r#"{"request":{}}"#.into(), "uid"),
        (deeply_nested(), "expected"),
        (format!("\"{MARKER}\""), "expected"),
    ]
}

fn largest_review() -> Value {
    let big = merged(&review(json!({}))["request"]["object"], json!({"data": {"big": "x".repeat(3 << 20)}}));
    review_with(json!({"operation": "UPDATE", "object": big, "oldObject": big}))
}

#[track_caller]
fn assert_admits_unchanged(server: &Server, review: &Value) {
    assert_eq!(answer(server, &review.to_string()), json!({"uid": review["request"]["uid"], "allowed": true}));
}

#[test]
fn a_copy_is_answered_with_a_json_patch_and_audit_annotations() {
    let response = answer(&Server::standalone(&[]), &review(json!({})).to_string());
    assert!(response["patch"].is_string());
    assert_eq!(response["patchType"], "JSONPatch");
    assert_eq!(response["auditAnnotations"]["source-name"], "registry");
}

#[test]
fn deep_nesting_outside_the_metadata_does_not_change_the_patch() {
    let server = Server::standalone(&[]);
    let plain = review(json!({})).to_string();
    let patch = &answer(&server, &plain.replace("\"Opaque\"", &deeply_nested()))["patch"];
    assert!(patch.is_string());
    assert_eq!(*patch, answer(&server, &plain)["patch"]);
}

#[test]
fn a_request_that_is_no_agents_create_or_update_is_admitted_unchanged() {
    let server = Server::standalone(&[]);
    // The UPDATE has no old object.
    for request in
        [json!({"userInfo": {"username": "someone"}}), json!({"operation": "CONNECT"}), json!({"operation": "UPDATE"})]
    {
        assert_admits_unchanged(&server, &review_with(request));
    }
}

#[test]
fn an_undecodable_object_is_admitted_unchanged_and_counted() {
    let server = Server::standalone(&[]);
    undecodable_reviews().iter().for_each(|review| assert_admits_unchanged(&server, review));
    assert_eq!(server.metric("admissions_total", "undecodable"), 5.0);
}

#[test]
fn the_log_names_the_field_that_could_not_be_decoded() {
    let server = Server::standalone(&["--log-level=trace"]);
    answer(&server, &review_with(json!({"object": {"metadata": {"labels": MARKER}}})).to_string());
    assert!(server.log().contains("request.object.metadata.labels"));
}

#[test]
fn a_body_that_is_no_review_is_refused_with_its_cause_and_not_quoted() {
    let server = Server::standalone(&[]);
    for (body, cause) in bodies_that_are_no_review() {
        let (status, text) = post(&server, &body);
        assert!(status == 400 && text.contains(cause) && !text.contains(MARKER), "{status} {text}");
    }
}

#[test]
fn data_reaches_neither_the_trace_log_nor_the_metrics() {
    let server = Server::standalone(&["--log-level=trace"]);
    let not_an_agents = review_with(json!({"userInfo": {"username": "someone"}}));
    let reviews = [review(json!({})), not_an_agents, largest_review()].into_iter().chain(undecodable_reviews());
    for body in reviews.map(|review| review.to_string()).chain(bodies_that_are_no_review().map(|(body, _)| body)) {
        post(&server, &body);
    }
    assert!(server.log().contains("admitted"));
    assert!(!server.log().contains(MARKER) && !server.admin("/metrics").1.contains(MARKER));
}

#[test]
fn an_update_of_the_largest_object_is_patched() {
    assert_patches(&Server::standalone(&[]), &largest_review());
}

#[test]
fn a_body_over_the_limit_is_refused() {
    let server = Server::standalone(&[]);
    let mut tls = connect(&server);
    tls.write_all((head(38 << 20, "close") + &" ".repeat(38 << 20)).as_bytes()).unwrap();
    assert!(read_to_end(tls).starts_with("HTTP/1.1 413"));
}
