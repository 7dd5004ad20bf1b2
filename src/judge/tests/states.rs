//! What each thing that happens to a source or a copy does to the copy's state, for every profile.

use super::{State::*, *};
use crate::testing::copiers::{self, update};

/// Those whose record names a source in this cluster.
fn with_recorded_source() -> impl Iterator<Item = Model> {
    copiers::all().into_iter().filter(|model| model.source().is_some() && model.evidence.is_some()).map(recorded)
}

fn mirrors() -> impl Iterator<Item = Model> {
    with_recorded_source().filter(Model::is_mirror)
}

fn states_a_version(model: &Model) -> bool {
    ["push", "pull", "reflector", "config-syncer"].contains(&model.name)
}

fn new_password() -> Value {
    json!({"data": {"password": "dHdv"}})
}

#[test]
fn a_fresh_copy_is_current() {
    with_recorded_source().for_each(|model| assert_states(&model, &[Current]));
}

#[test]
fn a_copy_from_another_cluster_is_remote() {
    assert_states(&recorded(copiers::named("api-syncagent")), &[Remote]);
}

#[test]
fn an_old_password_is_stale_or_diverged_and_never_current() {
    for mut model in mirrors() {
        update(model.source_mut().unwrap(), new_password());
        assert_states(&model, &[if states_a_version(&model) { Stale } else { Diverged }]);
    }
}

#[test]
fn a_changed_copy_is_edited_or_diverged() {
    for mut model in mirrors() {
        update(&mut model.copy, new_password());
        assert_states(&model, &[if states_a_version(&model) { Edited } else { Diverged }]);
    }
}

#[test]
fn a_change_to_the_sources_metadata_is_stale_only_where_the_copier_would_follow_it() {
    for mut model in mirrors() {
        update(model.source_mut().unwrap(), json!({"metadata": {"labels": {"a": "b"}}}));
        assert_states(&model, &[if states_a_version(&model) && model.name != "pull" { Stale } else { Current }]);
    }
}

#[test]
fn content_that_was_not_read_proves_no_copy_without_a_version_current() {
    for mut model in mirrors().filter(|model| !states_a_version(model)) {
        model.copy["data"].take();
        model.source_mut().unwrap()["data"].take();
        assert_eq!(codes(&finding(&model)), ["ContentNotRead"], "{}", model.name);
    }
}

#[test]
fn a_recorded_copy_of_a_deleted_source_is_orphaned() {
    for mut model in with_recorded_source() {
        model.delete_source();
        assert_states(&model, &[Orphaned]);
    }
}

#[test]
fn an_unmarked_copy_of_a_deleted_source_is_orphaned() {
    let is_left_out = |model: &Model| ["config-syncer", "kyverno", "generating-policy"].contains(&model.name);
    for mut model in copiers::all().into_iter().filter(|model| model.source().is_some() && !is_left_out(model)) {
        model.delete_source();
        assert_states(&model, &[Unmarked, Orphaned]);
    }
}

#[test]
fn an_unmarked_copy_whose_copier_works_across_clusters_is_never_orphaned() {
    let mut model = copiers::named("config-syncer");
    model.delete_source();
    assert_eq!(codes(&finding(&model)), ["SourceMayBeRemote", "NoRecord"]);
}

#[test]
fn a_source_with_a_new_uid_is_recreated() {
    for mut model in with_recorded_source() {
        update(model.source_mut().unwrap(), json!({"metadata": {"uid": "new"}}));
        assert_states(&model, &[Recreated]);
    }
}

#[test]
fn a_copy_that_its_source_excludes_is_untargeted() {
    for mut model in with_recorded_source().chain(copiers::all()) {
        if model.narrow() {
            assert!(finding(&model).verdict.is(Untargeted), "{}", model.name);
        }
    }
}

#[test]
fn an_unmarked_copy_whose_source_cannot_be_named_has_it_as_a_possible_one() {
    for mut model in copiers::all().into_iter().filter(|model| model.source().is_some()) {
        if !model.narrow() {
            update(model.source_mut().unwrap(), json!({}));
        }
        let Finding { source, possible_sources, .. } = finding(&model);
        let names: Vec<_> = source.iter().chain(&possible_sources).map(|source| source.name.as_str()).collect();
        assert_eq!(names, [model.name]);
    }
}

fn let_go_by_the_replicator(mut model: Model) -> Model {
    let patch = json!({"data": {"password": null, "own": "bWluZQ=="}, "metadata": {"annotations": {"replicator.v1.mittwald.de/replicated-keys": null}}});
    update(&mut model.copy, patch);
    model.delete_source();
    model
}

#[test]
fn a_secret_that_the_replicator_took_its_keys_out_of_is_detached() {
    for model in [copiers::named("push"), recorded(copiers::named("push"))] {
        assert_states(&let_go_by_the_replicator(model), &[Detached]);
    }
}

#[test]
fn a_target_that_trust_manager_took_its_keys_out_of_is_detached() {
    let mut model = recorded(copiers::named("trust-manager"));
    update(&mut model.copy, json!({"metadata": {"annotations": {"trust.cert-manager.io/hash": null}}}));
    model.narrow();
    assert_states(&model, &[Detached]);
}

#[test]
fn a_copy_that_only_lacks_the_list_of_keys_is_not_detached() {
    let mut model = recorded(copiers::named("push"));
    update(&mut model.copy, json!({"metadata": {"annotations": {"replicator.v1.mittwald.de/replicated-keys": null}}}));
    assert_states(&model, &[Current]);
}

fn saved_as_backup(mut model: Model, created: &str) -> Model {
    model.copy = merged(&model.copy, json!({"metadata": {"name": "backup", "creationTimestamp": created}}));
    model
}

#[test]
fn a_copy_that_a_tenant_saved_under_another_name_was_made_by_no_tool() {
    for name in ["push", "reflector", "config-syncer", "trust-manager", "secretgen"] {
        let finding = finding(&saved_as_backup(copiers::named(name), copiers::CREATED));
        assert_eq!((codes(&finding), finding.agent), (vec!["MarkersCopied", "NoRecord"], None), "{name}");
    }
}

#[test]
fn a_saved_copy_is_known_by_its_age_once_its_source_is_gone() {
    let mut model = saved_as_backup(copiers::named("push"), "2026-01-01T10:00:02Z");
    model.delete_source();
    assert_eq!(codes(&finding(&model)), ["MarkersCopied", "NoRecord"]);
}

#[test]
fn where_a_tool_states_no_time_only_the_sources_name_tells_a_copy_from_a_saved_one() {
    let saved = ["flux", "kyverno-1-10", "on-word"].map(|name| saved_as_backup(copiers::named(name), copiers::CREATED));
    for mut model in saved.into_iter().chain(["kyverno", "generating-policy"].map(copiers::named)) {
        model.delete_source();
        assert_eq!(codes(&finding(&model)), ["MarkersUnconfirmed", "NoRecord"], "{}", model.name);
    }
}

#[test]
fn each_fresh_copy_says_what_was_checked() {
    let grounds =
        |name| Vec::from_iter(finding(&recorded(copiers::named(name))).verdict.grounds().iter().map(|it| it.code()));
    assert_eq!(grounds("push"), ["VersionAgrees", "ContentAgrees", "SourcePermits"]);
    assert_eq!(grounds("kyverno"), ["ContentAgrees"]);
    assert_eq!(grounds("external-secrets"), ["OwnerExists"]);
    assert_eq!(grounds("other-kind"), ["SourceExists"]);
    assert_eq!(grounds("kapp-ver-1"), ["MadeFromManifest"]);
}

#[test]
fn a_recorded_copy_is_not_current_once_its_markers_are_taken_off() {
    let mut model = recorded(copiers::named("push"));
    update(model.source_mut().unwrap(), new_password());
    update(&mut model.copy, json!({"metadata": {"annotations": {FROM_VERSION: null}}}));
    assert_eq!(codes(&finding(&model)), ["MarkersRemoved"]);
}

#[test]
fn an_orphan_is_not_detached_while_the_copier_still_owns_a_key() {
    let mut model = let_go_by_the_replicator(recorded(copiers::named("push")));
    model.copy["metadata"]["managedFields"] = json!([{"manager": "replicator", "fieldsV1": {"f:data": {"f:own": {}}}}]);
    assert_states(&model, &[Orphaned]);
}

#[test]
fn an_unmarked_copy_needs_attention_only_where_a_policy_should_have_marked_it() {
    let why = |name, spec: Value| {
        let model = copiers::named(name);
        let since = json!({"metadata": {"creationTimestamp": "2026-06-01T00:00:00Z"}});
        let policy = merged(&policy(name, &merged(&model.spec, spec)), since);
        let objects = [model.existing(), vec![policy, model.copy.clone()]].concat();
        let finding = findings_in(&cluster(&objects), &model.copy).remove(0);
        (codes(&finding), finding.is_troubled_by(Unmarked))
    };
    assert_eq!(why("push", json!({})), (vec!["NoRecord"], true));
    assert_eq!(why("push", json!({"observe": true})), (vec!["NotSelected"], false));
    assert_eq!(why("push", json!({"objectSelector": {"matchLabels": {"a": "b"}}})), (vec!["NotSelected"], false));
    assert_eq!(why("kyverno", json!({})), (vec!["BackfillOff"], false));
}

#[test]
fn a_saved_mirror_is_known_by_its_age_although_a_mirror_may_have_any_name() {
    let mut model = saved_as_backup(copiers::named("reflector"), "2026-01-02T00:00:00Z");
    let markers = json!({
        "reflector.v1.k8s.emberstack.com/auto-reflects": "False",
        "reflector.v1.k8s.emberstack.com/reflected-at": "2026-01-01T10:00:00.1234567+00:00",
    });
    model.copy = annotated(&model.copy, markers);
    model.delete_source();
    assert_eq!(codes(&finding(&model)), ["MarkersCopied", "NoRecord"]);
}

#[test]
fn a_pull_that_keeps_a_key_which_its_source_has_dropped_is_stale() {
    let mut model = copiers::named("pull");
    model.copy = merged(&model.copy, json!({"data": {"old": "b25l"}}));
    model.copy = annotated(&model.copy, json!({"replicator.v1.mittwald.de/replicated-keys": "old,password"}));
    update(model.source_mut().unwrap(), json!({}));
    assert_states(&recorded(model), &[Stale]);
}

#[test]
fn a_clone_is_not_orphaned_while_a_namesake_may_be_its_restored_source() {
    for name in ["kyverno", "generating-policy"] {
        let mut model = copiers::named(name);
        update(model.source_mut().unwrap(), json!({"metadata": {"uid": "restored"}}));
        assert_eq!(codes(&finding(&model)), ["OnlyANamesake", "NoRecord"], "{name}");
    }
}

#[test]
fn a_namesake_made_after_the_copy_is_not_its_source() {
    let mut model = copiers::named("push");
    update(
        model.source_mut().unwrap(),
        json!({"metadata": {"uid": "new", "creationTimestamp": "2026-02-01T00:00:00Z"}}),
    );
    let finding = finding(&model);
    assert_eq!((codes(&finding), finding.source), (vec!["OnlyANamesake", "NoRecord"], None));
}

#[test]
fn a_pull_that_the_agent_made_against_the_sources_rule_shows_that_it_allows_all() {
    let mut model = copiers::named("pull");
    model.source_mut().unwrap()["metadata"]["annotations"].take();
    assert_eq!(codes(&finding(&model)), ["CopiedWithoutPermission", "NoRecord"]);
    assert_states(&recorded(model), &[Current]);
}

#[test]
fn a_recorded_source_is_not_gone_for_a_copy_that_another_may_have_overwritten() {
    let mut model = recorded(copiers::named("push"));
    let other = merged(
        model.source().unwrap(),
        json!({"metadata": {"namespace": "other", "uid": "other", "resourceVersion": "9"}}),
    );
    update(&mut model.copy, json!({"metadata": {"annotations": {FROM_VERSION: "8"}}}));
    model.delete_source();
    assert_eq!(codes(&finding_among(&model, &[other])), ["MarkersChanged"]);
}

#[test]
fn a_copy_below_more_owners_than_are_followed_says_so() {
    let mut model = copiers::named("owner");
    for i in 0..8 {
        let link = secret(
            json!({"namespace": "team", "name": format!("s{i}"), "uid": format!("s{i}"), "ownerReferences": model.copy["metadata"]["ownerReferences"]}),
        );
        model.copy["metadata"]["ownerReferences"] = json!([{"apiVersion": "v1", "kind": "Secret", "name": format!("s{i}"), "uid": format!("s{i}"), "controller": true}]);
        model.objects.push(link);
    }
    assert_eq!(codes(&finding(&model)), ["OwnerChainTooLong"]);
}

#[test]
fn the_servers_counts_do_not_tell_whether_typed_markers_point_at_anything() {
    for mut model in copiers::all().into_iter().filter(Model::is_mirror) {
        let counted = |model: &Model| {
            let world = world_with(&[policy(model.name, &model.spec)], &model.existing());
            summaries(&world, &model.copy).remove(0).states.into_vec()
        };
        model.narrow();
        assert_eq!(counted(&model), [Unmarked], "{}", model.name);
        model.delete_source();
        assert_eq!(counted(&model), [Unmarked], "{}", model.name);
    }
}
