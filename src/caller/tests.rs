use super::*;
use crate::object::names;

fn path(issued: i64) -> String {
    secret_path(Token { key: 0, issued }, &KeyRing::public()).unwrap()
}

/// A gate that has seen these paths registered in turn, all at the returned time.
fn after(paths: &[&str]) -> (Gate, Instant) {
    let mut gate = Gate::default();
    let now = Instant::now();
    paths.iter().for_each(|path| gate.follow(Some(path), now));
    (gate, now)
}

fn admits(gate: &Gate, path: &str, now: Instant) -> bool {
    gate.admits(path, &KeyRing::public(), now)
}

#[test]
fn a_token_is_a_valid_segment_of_a_services_path() {
    assert!(names::is_dns_label(path(1_900_000_000).rsplit('/').next().unwrap()));
}

#[test]
fn nothing_is_admitted_before_the_registration_is_known() {
    assert!(![OPEN_PATH, NO_PATH, &path(1)].iter().any(|path| admits(&Gate::default(), path, Instant::now())));
}

#[test]
fn a_secret_path_shuts_the_open_ones() {
    let (gate, now) = after(&[&path(5)]);
    assert_eq!([&path(5), OPEN_PATH, NO_PATH].map(|path| admits(&gate, path, now)), [true, false, false]);
}

#[test]
fn a_newer_token_is_admitted_before_the_watch_brings_it_and_an_older_one_is_not() {
    let (gate, now) = after(&[&path(5)]);
    assert_eq!([6, 4].map(|issued| admits(&gate, &path(issued), now)), [true, false]);
}

#[test]
fn a_token_cannot_be_made_newer_without_the_key() {
    let (gate, now) = after(&[&path(5)]);
    assert!(!admits(&gate, &path(5).replace("0-5-", "0-6-"), now));
}

#[test]
fn a_replaced_path_is_admitted_until_the_overlap_ends() {
    let (gate, now) = after(&[&path(5), &path(6)]);
    assert_eq!([now, now + OVERLAP].map(|time| admits(&gate, &path(5), time)), [true, false]);
}

#[test]
fn a_token_that_the_watch_skipped_has_its_overlap_too() {
    let (gate, now) = after(&[&path(5), &path(7)]);
    assert_eq!([now, now + OVERLAP].map(|time| admits(&gate, &path(6), time)), [true, false]);
}

#[test]
fn a_registered_path_without_a_secret_opens_nothing() {
    for open in [NO_PATH, OPEN_PATH, "/mutate/", "/mutate/x", "/mutate/1-2-3"] {
        for history in [&[open][..], &[&path(1), open], &[open, &path(1)]] {
            let (gate, now) = after(history);
            assert!(!gate.is_registered(open) && !admits(&gate, open, now), "{open}");
        }
    }
}

#[test]
fn a_registered_token_of_a_lost_key_is_admitted() {
    let lost = KeyRing::generate(7).unwrap();
    let registered = secret_path(Token::after(None, &lost, 1), &lost).unwrap();
    let (gate, now) = after(&[&registered]);
    assert!(admits(&gate, &registered, now));
}

#[test]
fn a_token_follows_its_predecessor_although_the_clock_is_behind() {
    let previous = Token { key: 0, issued: 100 };
    assert!(Token::after(Some(previous), &KeyRing::public(), 50) > previous);
}
