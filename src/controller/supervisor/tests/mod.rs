mod cluster;

use serde_json::json;

use super::{Readiness, access::Rights, check::LINGER, serve::FIRST_LIST_TIMEOUT, state::Event, update::WatchAction};
use crate::{cluster::Error, object::Kind, policy::Activation};
use cluster::{ALL_RIGHTS, FakeCluster};

const MISSING_RULE: &str =
    r#"missing RBAC rule {apiGroups: [""], resources: [secrets], verbs: [get, list, watch, patch]}"#;

fn unready(reason: &'static str, message: &str) -> Readiness {
    Readiness::Unready { reason, message: message.into() }
}

/// The watches have started, and nothing is listed yet.
fn after_first_check() -> FakeCluster {
    let mut cluster = FakeCluster::new();
    cluster.apply_policy(json!({}));
    cluster
}

fn after_losing_rbac() -> FakeCluster {
    let mut cluster = FakeCluster::serving();
    cluster.advance(100);
    cluster.rights.insert("secrets".into(), Rights::default());
    cluster.report_watch("secrets", Err(Error::with_code(403)));
    cluster.advance(1);
    cluster
}

#[test]
fn nothing_is_checked_before_the_policies_are_listed() {
    let mut cluster = FakeCluster::new();
    cluster.advance(10);
    assert!(cluster.checked_at.is_empty());
}

#[test]
fn nothing_is_served_before_a_check_has_passed() {
    let mut cluster = FakeCluster::new();
    cluster.discovery = Err(Error::Timeout);
    cluster.apply_policy(json!({}));
    assert!(cluster.served.is_none());
}

#[test]
fn the_first_check_starts_only_the_watches_that_are_needed() {
    let cluster = after_first_check();
    let watches = ["namespaces", "secrets", "configmaps"].map(|resource| cluster.watch(resource));
    assert_eq!(watches, [Some(WatchAction::Start), Some(WatchAction::Start), None]);
}

#[test]
fn a_policy_is_inactive_until_its_kind_is_listed() {
    let mut cluster = after_first_check();
    assert_eq!((cluster.readiness(), cluster.activation("secrets")), (&Readiness::Starting, Activation::Inactive));
    cluster.report_watch("secrets", Ok(()));
    assert_eq!((cluster.readiness().is_ready(), cluster.activation("secrets")), (true, Activation::Active));
}

#[test]
fn admission_waits_for_the_namespaces() {
    let mut cluster = after_first_check();
    cluster.report_watch("secrets", Ok(()));
    assert!(!cluster.update().served.is_settled());
    cluster.report_watch("namespaces", Ok(()));
    assert!(cluster.update().served.is_settled());
}

#[test]
fn an_edit_is_served_without_waiting_for_the_schedule() {
    let mut cluster = FakeCluster::serving();
    cluster.apply_policy(json!({"observe": true}));
    assert!(cluster.update().policies[0].observe);
}

#[test]
fn an_edit_that_reads_no_more_keeps_the_watch() {
    let mut cluster = FakeCluster::serving();
    cluster.apply_policy(json!({"mode": "debug"}));
    assert_eq!((cluster.watch("secrets"), cluster.readiness().is_ready()), (Some(WatchAction::Keep), true));
}

#[test]
fn an_edit_that_reads_more_keys_comes_with_a_new_list() {
    let mut cluster = FakeCluster::serving();
    cluster.apply_policy(json!({"propagate": {"labels": ["team"]}}));
    assert_eq!(cluster.watch("secrets"), Some(WatchAction::Start));
}

#[test]
fn a_policy_stays_in_force_but_is_not_ready_during_a_new_list() {
    let mut cluster = FakeCluster::serving();
    cluster.apply_policy(json!({"propagate": {"labels": ["team"]}}));
    assert_eq!((cluster.readiness(), cluster.activation("secrets")), (&Readiness::Starting, Activation::Active));
    cluster.report_watch("secrets", Ok(()));
    assert!(cluster.readiness().is_ready());
}

#[test]
fn a_failed_check_keeps_what_was_served() {
    let mut cluster = FakeCluster::serving();
    let before = cluster.update().served.clone();
    cluster.discovery = Err(Error::Timeout);
    cluster.apply_policy(json!({"resources": ["configmaps"]}));
    assert!(cluster.update().served == before);
    assert_eq!(cluster.activation("secrets"), Activation::Active);
}

#[test]
fn an_edit_whose_check_failed_is_tried_again() {
    let mut cluster = FakeCluster::serving();
    let discovery = std::mem::replace(&mut cluster.discovery, Err(Error::Timeout));
    cluster.apply_policy(json!({"observe": true}));
    cluster.discovery = discovery;
    cluster.advance(1);
    assert!(cluster.update().policies[0].observe);
}

#[test]
fn a_kind_that_we_may_not_read_is_not_watched() {
    let mut cluster = FakeCluster::new();
    cluster.rights.insert("secrets".into(), Rights::default());
    cluster.apply_policy(json!({}));
    assert_eq!((cluster.watch("secrets"), cluster.activation("secrets")), (None, Activation::Inactive));
}

#[test]
fn lost_rbac_is_reported_within_a_second_of_a_forbidden_watch() {
    assert_eq!(after_losing_rbac().readiness(), &unready("MissingPermission", MISSING_RULE));
}

#[test]
fn admission_goes_on_from_memory_after_rbac_is_lost() {
    let cluster = after_losing_rbac();
    assert_eq!(
        (cluster.watch("secrets"), cluster.activation("secrets")),
        (Some(WatchAction::Keep), Activation::AdmissionOnly)
    );
}

#[test]
fn regained_rbac_is_found_by_polling() {
    let mut cluster = after_losing_rbac();
    cluster.rights.clear();
    cluster.advance(8);
    assert_eq!((cluster.readiness().is_ready(), cluster.activation("secrets")), (true, Activation::Active));
}

#[test]
fn a_forbidden_write_has_the_right_to_patch_reviewed() {
    let mut cluster = FakeCluster::serving();
    cluster.rights.insert("secrets".into(), Rights { patch: false, ..ALL_RIGHTS });
    cluster.send(Event::WriteForbidden);
    cluster.advance(1);
    assert_eq!(cluster.readiness(), &unready("MissingPermission", MISSING_RULE));
}

#[test]
fn an_idle_cluster_gets_no_access_reviews() {
    let mut cluster = FakeCluster::serving();
    cluster.reviews = 0;
    cluster.advance(300);
    assert_eq!(cluster.reviews, 0);
}

#[test]
fn a_first_list_that_keeps_failing_is_given_up_on_after_a_minute() {
    let mut cluster = after_first_check();
    cluster.report_watch("secrets", Err(Error::with_code(500)));
    cluster.advance(FIRST_LIST_TIMEOUT.as_secs());
    assert_eq!(cluster.readiness(), &Readiness::Starting);
    cluster.advance(8);
    assert_eq!(cluster.readiness(), &unready("NotInSync", "cannot list secrets: the API server answered 500"));
}

#[test]
fn a_forbidden_first_list_is_given_up_on_at_once() {
    let mut cluster = after_first_check();
    cluster.report_watch("secrets", Err(Error::with_code(403)));
    assert!(matches!(cluster.readiness(), Readiness::Unready { reason: "NotInSync", .. }));
}

#[test]
fn a_watch_that_fails_after_its_first_list_leaves_the_policy_ready() {
    let mut cluster = FakeCluster::serving();
    cluster.report_watch("secrets", Err(Error::Timeout));
    cluster.advance(300);
    assert!(cluster.readiness().is_ready());
}

#[test]
fn a_kind_is_not_marked_before_it_is_remembered() {
    let mut cluster = FakeCluster::new();
    cluster.config_map_write = Err(Error::with_code(403));
    cluster.apply_policy(json!({}));
    cluster.report_watch("secrets", Ok(()));
    assert_eq!(cluster.activation("secrets"), Activation::Inactive);

    cluster.config_map_write = Ok(());
    cluster.advance(1);
    assert_eq!((cluster.remembered.contains("secrets"), cluster.activation("secrets")), (true, Activation::Active));
}

#[test]
fn an_observed_kind_is_not_remembered() {
    let mut cluster = FakeCluster::new();
    cluster.apply_policy(json!({"observe": true}));
    assert!(cluster.remembered.is_empty());
}

#[test]
fn a_deleted_config_map_is_written_again() {
    let mut cluster = FakeCluster::serving();
    cluster.remembered.clear();
    cluster.send(Event::MarkedKinds([].into()));
    assert!(cluster.remembered.contains("secrets"));
}

#[test]
fn a_remembered_kind_is_watched_without_a_policy_until_it_is_forgotten() {
    let mut cluster = FakeCluster::new();
    cluster.send(Event::MarkedKinds(["secrets".into()].into()));
    cluster.send(Event::Policies(Vec::new()));
    assert_eq!(cluster.watch("secrets"), Some(WatchAction::Start));
    cluster.send(Event::MarkedKinds([].into()));
    assert_eq!(cluster.watch("secrets"), None);
}

#[test]
fn an_unneeded_kind_is_forgotten_only_after_lingering() {
    let mut cluster = FakeCluster::serving();
    cluster.send(Event::Policies(Vec::new()));
    cluster.advance(LINGER.as_secs());
    assert!(cluster.forgotten.is_empty());
    cluster.advance(30);
    assert!(cluster.forgotten.contains("secrets"));
}

#[test]
fn a_kind_that_was_needed_again_lingers_anew() {
    let mut cluster = FakeCluster::serving();
    for _ in 0..2 {
        cluster.apply_policy(json!({}));
        cluster.send(Event::Policies(Vec::new()));
        cluster.advance(LINGER.as_secs());
    }
    assert!(cluster.forgotten.is_empty());
}

#[test]
fn a_kind_that_discovery_omits_is_kept_unless_its_list_is_a_404() {
    for probe in [Ok(()), Err(Error::Timeout), Err(Error::with_code(503))] {
        let mut cluster = FakeCluster::serving();
        (cluster.discovery, cluster.probe) = (Ok(vec![Kind::namespace()]), probe);
        cluster.advance(10);
        assert_eq!((cluster.watch("secrets"), cluster.readiness().is_ready()), (Some(WatchAction::Keep), true));
    }
}

#[test]
fn a_kind_that_discovery_omits_and_whose_list_is_a_404_is_dropped() {
    let mut cluster = FakeCluster::serving();
    (cluster.discovery, cluster.probe) = (Ok(vec![Kind::namespace()]), Err(Error::with_code(404)));
    cluster.advance(1);
    assert_eq!(cluster.watch("secrets"), None);
}

#[test]
fn checks_back_off_to_thirty_seconds_while_all_is_ready() {
    let mut cluster = FakeCluster::serving();
    cluster.advance(100);
    assert_eq!(cluster.intervals(), [1, 2, 4, 8, 16, 30, 30]);
}

#[test]
fn checks_back_off_to_eight_seconds_while_a_policy_is_unready() {
    let mut cluster = FakeCluster::new();
    cluster.apply_policy(json!({"resources": ["widgets.example.org"]}));
    cluster.advance(30);
    assert_eq!(cluster.intervals(), [1, 2, 4, 8, 8]);
}

#[test]
fn failed_checks_do_not_back_off() {
    let mut cluster = FakeCluster::serving();
    cluster.discovery = Err(Error::Timeout);
    cluster.advance(3);
    assert_eq!(cluster.intervals(), [1, 1, 1]);
}
