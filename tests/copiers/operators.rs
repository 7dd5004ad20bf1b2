//! Real operators through a failing sync and a recovery. Each verdict is held against what the Secret then has.

use std::fs;

use k8s_openapi::ByteString;
use serde_json::{Value, json};

use crate::{
    by_name::cert_manager_controller,
    by_owner::{external_secrets_operator, kubernetes_store, seal, sealed_secrets_controller},
    by_version::replicator,
    lab::{Lab, Program, file_of},
    support::*,
};

const ESO: &str = "external-secrets.io/v1";
const CERT_MANAGER: &str = "cert-manager.io/v1";

/// Plays the story with the policies that `init` proposes, and again with nothing of ours installed.
fn with_us_and_without(program: &Program, story: impl Fn(&mut Lab)) {
    let programs = std::slice::from_ref(program);
    let mut lab = Lab::start(programs);
    lab.run(program);
    for policy in lab.init() {
        lab.cluster.serve(policy["metadata"]["name"].as_str().unwrap(), policy["spec"].clone());
    }
    story(&mut lab);
    drop(lab);

    let mut lab = Lab::without_us(programs);
    lab.cluster.namespaces(&["platform", "team-a", "team-b"]);
    lab.run(program);
    story(&mut lab);
}

pub fn typed(api_version: &str, kind: &str, place: &str, spec: Value) -> Value {
    merged(&object(api_version, kind, place), json!({"spec": spec}))
}

fn with_password(place: &str, value: &str) -> Value {
    merged(&object("v1", "Secret", place), json!({"data": {"password": ByteString(value.into())}}))
}

/// All of its data, decoded.
fn content(lab: &Lab, place: &str) -> String {
    let data = lab.cluster.admin.get(&object("v1", "Secret", place))["data"].take();
    let decoded =
        |value: &Value| String::from_utf8(serde_json::from_value::<ByteString>(value.clone()).unwrap().0).unwrap();
    data.as_object().unwrap().values().map(decoded).collect()
}

/// Waits until `audit` gives the Secret these states, apart from `unmarked`, and returns its link.
#[track_caller]
fn await_states(lab: &Lab, place: &str, wanted: &[&str]) -> Value {
    let (namespace, name) = place.split_once('/').unwrap();
    eventually(&format!("{place} to be {wanted:?}"), || {
        let mut report = lab.cluster.cli(&["audit", "-n", namespace, "-o", "json"]).json();
        let is_it = |link: &&mut Value| link["object"]["kind"] == "Secret" && link["object"]["name"] == name;
        let link = report["items"].as_array_mut().unwrap().iter_mut().find(is_it).map(Value::take).unwrap_or_default();
        let mut states = Vec::from_iter(link["states"].as_array().into_iter().flatten().filter_map(Value::as_str));
        if states == ["unmarked"] {
            states = vec!["current"];
        }
        states.retain(|state| *state != "unmarked");
        if states == wanted { Ok(link) } else { Err(link) }
    })
}

fn wait(lab: &Lab, timeout: &str, what: &str) -> Ran {
    lab.cluster.cli(&[vec!["copies", "--wait", "--timeout", timeout], what.split(' ').collect()].concat())
}

#[track_caller]
fn assert_done(lab: &Lab, what: &str) {
    wait(lab, "60s", what).ok();
}

#[track_caller]
fn assert_not_done(lab: &Lab, what: &str, why: &str) {
    let ran = wait(lab, "0s", what);
    assert!(ran.code == 1 && ran.err.contains(why), "{ran:#?}");
}

fn fake_store(key: &str, value: &str) -> Value {
    typed(ESO, "ClusterSecretStore", "fake", json!({"provider": {"fake": {"data": [{"key": key, "value": value}]}}}))
}

pub fn reading(store: &str, interval: &str, more: Value) -> Value {
    merged(&json!({"refreshInterval": interval, "secretStoreRef": {"kind": "ClusterSecretStore", "name": store}}), more)
}

#[test]
fn external_secrets_fails_and_recovers() {
    with_us_and_without(&external_secrets_operator(), |lab| {
        let data = json!({"data": [{"secretKey": "password", "remoteRef": {"key": "prod/db"}}]});
        lab.apply(&fake_store("prod/db", "one"));
        let resource = lab.apply(&typed(ESO, "ExternalSecret", "team-a/db", reading("fake", "3s", data)));
        assert_done(lab, "externalsecret/db -n team-a");
        assert_eq!(content(lab, "team-a/db"), "one");

        lab.apply(&fake_store("moved", "two"));
        let link = await_states(lab, "team-a/db", &["failing"]);
        assert_eq!(link["external"], json!([{"store": "ClusterSecretStore fake", "key": "prod/db"}]));
        for what in ["externalsecret/db -n team-a", "secret/db -n team-a", "--store-key prod/db"] {
            assert_not_done(lab, what, "Ready=False: \"SecretSyncedError");
        }
        assert_eq!(content(lab, "team-a/db"), "one");

        for value in ["two", "three"] {
            lab.apply(&fake_store("prod/db", value));
            assert_done(lab, "--store-key prod/db");
            assert_eq!(content(lab, "team-a/db"), value);
        }

        lab.assert_running_on_loopback();
        lab.kill_programs();
        lab.cluster.admin.patch(&resource, json!({"spec": {"refreshInterval": "4s"}}));
        assert_not_done(lab, "externalsecret/db -n team-a", "its operator has got as far as");
        lab.cluster.admin.patch(&resource, json!({"spec": {"target": {"name": "renamed"}}}));
        await_states(lab, "team-a/db", &["untargeted"]);
        await_states(lab, "team-a/renamed", &["missing"]);
        lab.run(&external_secrets_operator());
        assert_done(lab, "externalsecret/db -n team-a");
        assert_eq!(content(lab, "team-a/renamed"), "three");
    });
}

#[test]
fn a_rotation_waits_for_each_way_in_which_external_secrets_reads_onward() {
    with_us_and_without(&external_secrets_operator(), |lab| {
        kubernetes_store(lab).iter().for_each(|object| drop(lab.apply(object)));
        lab.apply(&with_password("platform/db", "old-value"));
        lab.apply(&merged(&object("v1", "Secret", "team-a/merged"), json!({"stringData": {"own": "x"}})));
        let key = json!([{"secretKey": "password", "remoteRef": {"key": "db", "property": "password"}}]);
        let template = json!({"data": {"url": "postgres://app:{{ .password }}@db"}});
        let reader =
            |name: &str, more| typed(ESO, "ExternalSecret", &format!("team-a/{name}"), reading("local", "1h", more));
        let push = json!({
            "refreshInterval": "1h",
            "secretStoreRefs": [{"kind": "ClusterSecretStore", "name": "local"}],
            "selector": {"secret": {"name": "db"}},
            "data": [{"match": {"remoteRef": {"remoteKey": "pushed"}}}],
        });
        let readers = [
            reader("orphan", json!({"target": {"creationPolicy": "Orphan"}, "dataFrom": [{"extract": {"key": "db"}}]})),
            reader("merged", json!({"target": {"creationPolicy": "Merge"}, "data": key})),
            reader("shaped", json!({"target": {"template": template}, "data": key})),
            reader("found", json!({"dataFrom": [{"find": {"name": {"regexp": "^db$"}}}]})),
            typed("external-secrets.io/v1alpha1", "PushSecret", "platform/pushed", push),
        ];
        readers.iter().for_each(|reader| drop(lab.apply(reader)));
        readers
            .iter()
            .for_each(|it| drop(lab.cluster.admin.when(it, "synced", |it| it["status"]["refreshTime"].is_string())));
        let copy_of = |reader: &Value| {
            format!(
                "{}/{}",
                reader["metadata"]["namespace"].as_str().unwrap(),
                reader["metadata"]["name"].as_str().unwrap()
            )
        };

        lab.apply(&with_password("platform/db", "new-value"));
        let mut syncs = 0;
        for reader in &readers {
            let name = format!("{} {}", reader["kind"].as_str().unwrap(), copy_of(reader));
            assert!(content(lab, &copy_of(reader)).contains("old-value"));
            assert_not_done(lab, "secret/db -n platform", &name);
            // A sync in the very second of the change proves nothing of content that was reshaped.
            eventually(&name, || {
                syncs += 1;
                lab.cluster.admin.patch(reader, annotations(json!({"force-sync": syncs.to_string()})));
                let ran = wait(lab, "1s", "secret/db -n platform");
                if ran.err.contains(&name) { Err(ran.err) } else { Ok(()) }
            });
            assert!(content(lab, &copy_of(reader)).contains("new-value"));
        }
        assert_done(lab, "secret/db -n platform");

        let frozen =
            lab.apply(&reader("frozen", json!({"refreshInterval": "2s", "target": {"immutable": true}, "data": key})));
        await_states(lab, "team-a/frozen", &["current"]);
        let rotated =
            lab.apply(&with_password("platform/db", "last-value"))["metadata"]["managedFields"][0]["time"].take();
        lab.cluster.admin.when(&frozen, "refreshed", |it| it["status"]["refreshTime"].as_str() > rotated.as_str());
        assert_eq!(content(lab, "team-a/frozen"), "new-value");
        assert_not_done(lab, "externalsecret/frozen -n team-a", "set to leave the content as it is");
    });
}

#[test]
fn a_rotation_waits_for_a_key_that_was_taken_out_and_for_a_secret_that_was_left_under_another_name() {
    with_us_and_without(&external_secrets_operator(), |lab| {
        kubernetes_store(lab).iter().for_each(|object| drop(lab.apply(object)));
        let source =
            merged(&with_password("platform/db", "kept"), json!({"data": {"old": ByteString("leaked".into())}}));
        let source = lab.cluster.admin.create(&source);
        let spec = json!({"target": {"creationPolicy": "Orphan"}, "dataFrom": [{"extract": {"key": "db"}}]});
        let reader = lab.apply(&typed(ESO, "ExternalSecret", "team-a/db", reading("local", "1h", spec)));
        let mut syncs = 0;
        eventually("a sync in a later second than the write", || {
            syncs += 1;
            let status =
                lab.cluster.admin.patch(&reader, annotations(json!({"force-sync": syncs.to_string()})))["status"]
                    .take();
            let is_later = status["refreshTime"].as_str() > source["metadata"]["creationTimestamp"].as_str();
            if is_later { Ok(()) } else { Err(status) }
        });
        assert_done(lab, "secret/db -n platform");

        lab.kill_programs();
        lab.cluster.admin.patch(&source, json!({"data": {"old": null}}));
        assert!(content(lab, "team-a/db").contains("leaked"));
        assert_not_done(lab, "secret/db -n platform", "it may have read the source before that write");

        lab.cluster.admin.patch(&reader, json!({"spec": {"target": {"name": "renamed"}}}));
        lab.run(&external_secrets_operator());
        await_states(lab, "team-a/renamed", &["current"]);
        assert!(content(lab, "team-a/db").contains("leaked"));
        assert_not_done(lab, "secret/db -n platform", "Secret team-a/db is");
        lab.cluster.admin.delete(&object("v1", "Secret", "team-a/db"));
        assert_done(lab, "secret/db -n platform");
    });
}

#[test]
fn an_edit_of_a_cluster_external_secret_is_stale_until_the_operator_has_passed_it_on() {
    with_us_and_without(&external_secrets_operator(), |lab| {
        lab.apply(&fake_store("prod/db", "one"));
        let parent = |secret_key: &str| {
            let data = json!({"data": [{"secretKey": secret_key, "remoteRef": {"key": "prod/db"}}]});
            let spec = json!({"namespaces": ["team-a", "not-yet"], "externalSecretSpec": reading("fake", "90m", data)});
            typed(ESO, "ClusterExternalSecret", "db", spec)
        };
        lab.apply(&parent("password"));
        assert_done(lab, "clusterexternalsecret/db");
        lab.kill_programs();
        lab.apply(&parent("token"));
        assert_not_done(lab, "externalsecret/db -n team-a", "ClusterExternalSecret db has another spec for it");
        lab.run(&external_secrets_operator());
        assert_done(lab, "externalsecret/db -n team-a");
        assert!(lab.cluster.admin.get(&object("v1", "Secret", "team-a/db"))["data"]["token"].is_string());
    });
}

#[test]
fn sealed_secrets_fails_and_recovers() {
    with_us_and_without(&sealed_secrets_controller(), |lab| {
        let sealed_for = |lab: &Lab, namespace, value| {
            let spec = json!({"encryptedData": {"password": seal(lab, namespace, "db", value)}});
            lab.apply(&typed("bitnami.com/v1alpha1", "SealedSecret", "team-a/db", spec));
        };
        sealed_for(lab, "team-a", "one");
        assert_done(lab, "sealedsecret/db -n team-a");
        assert_eq!(content(lab, "team-a/db"), "one");

        sealed_for(lab, "team-b", "two");
        await_states(lab, "team-a/db", &["failing"]);
        assert_not_done(lab, "secret/db -n team-a", "no key could decrypt secret");
        assert_eq!(content(lab, "team-a/db"), "one");
        sealed_for(lab, "team-a", "two");
        assert_done(lab, "sealedsecret/db -n team-a");
        assert_eq!(content(lab, "team-a/db"), "two");

        lab.assert_running_on_loopback();
        lab.cluster.admin.patch(&object("v1", "Secret", "team-a/db"), json!({"metadata": {"ownerReferences": null}}));
        sealed_for(lab, "team-a", "three");
        let link = await_states(lab, "team-a/db", &["unresolved", "failing"]);
        assert_eq!((&link["source"]["kind"], content(lab, "team-a/db")), (&json!("SealedSecret"), "two".into()));
    });
}

#[test]
fn cert_manager_fails_and_recovers() {
    with_us_and_without(&cert_manager_controller(), |lab| {
        let issuer = |name| typed(CERT_MANAGER, "ClusterIssuer", name, json!({"selfSigned": {}}));
        let certificate = |name: &str, issuer| {
            let spec = json!({"secretName": "tls", "dnsNames": ["web.test"], "issuerRef": {"kind": "ClusterIssuer", "name": issuer}});
            typed(CERT_MANAGER, "Certificate", &format!("team-a/{name}"), spec)
        };
        lab.apply(&issuer("first"));
        lab.apply(&certificate("web", "first"));
        assert_done(lab, "certificate/web -n team-a");
        let issued = content(lab, "team-a/tls");

        lab.apply(&certificate("web", "second"));
        await_states(lab, "team-a/tls", &["failing"]);
        assert_not_done(lab, "certificate/web -n team-a", "Ready=False");
        assert_eq!(content(lab, "team-a/tls"), issued);
        lab.apply(&issuer("second"));
        assert_done(lab, "certificate/web -n team-a");
        assert_ne!(content(lab, "team-a/tls"), issued);

        let original = lab.cluster.admin.get(&object("v1", "Secret", "team-a/tls"));
        let kept = json!({"metadata": {"annotations": original["metadata"]["annotations"]}, "data": original["data"]});
        lab.cluster.admin.create(&merged(&object("v1", "Secret", "team-b/tls"), kept));
        assert_eq!(reason_codes(&await_states(lab, "team-b/tls", &["unresolved"]))[0], "MarkersCopied");

        let rival = lab.apply(&certificate("rival", "second"));
        assert_eq!(await_states(lab, "team-a/tls", &["conflict"])["rivals"].as_array().unwrap().len(), 2);
        lab.cluster.admin.delete(&certificate("web", "second"));
        let link = eventually("the rival to take over", || {
            let link = lab.cluster.trace("secret/tls", "team-a").remove(0);
            if link["source"]["name"] == "rival" { Ok(link) } else { Err(link) }
        });
        assert!(!link["states"].to_string().contains("orphaned"), "{link}");
        lab.cluster.admin.delete(&rival);
        lab.assert_running_on_loopback();
    });
}

/// A key file and its recipient.
fn age_key(lab: &Lab, file: &str) -> String {
    let keygen = || isolated(file_of("sops-secrets-operator", "age-keygen"), lab.cluster.dir());
    Ran::of(keygen().args(["-o", file])).ok();
    Ran::of(keygen().args(["-y", file])).ok().trim().into()
}

fn encrypted(lab: &Lab, recipient: &str, value: &str) -> Value {
    let templates = json!({"secretTemplates": [{"name": "db", "stringData": {"password": value}}]});
    let plain = typed("isindir.github.com/v1alpha3", "SopsSecret", "team-a/app", templates);
    fs::write(lab.cluster.dir().join("plain.json"), plain.to_string()).unwrap();
    let mut sops = isolated(file_of("sops-secrets-operator", "sops"), lab.cluster.dir());
    sops.env("SOPS_DISABLE_VERSION_CHECK", "true");
    Ran::of(sops.args(["encrypt", "--age", recipient, "--encrypted-suffix", "Templates", "plain.json"])).json()
}

#[test]
fn sops_secrets_operator_is_traced_with_no_profile_and_judged_with_a_custom_one() {
    let program = Program {
        tool: "sops-secrets-operator",
        name: "manager",
        deployment: "sops/sops-sops-secrets-operator",
        configure: |command, launch| {
            command.args(["--health-probe-bind-address=0", "--metrics-bind-address=0", "--leader-elect=false"]);
            command.env("SOPS_AGE_KEY_FILE", launch.lab.cluster.dir().join("own.key"));
        },
    };
    let example = repository("examples/custom-operator.yaml");
    let with_profile = format!("sopssecret/app -n team-a --policy {}", example.display());
    with_us_and_without(&program, |lab| {
        let [own, foreign] = ["own.key", "foreign.key"].map(|file| age_key(lab, file));
        let resource = lab.apply(&encrypted(lab, &own, "one"));
        let link = await_states(lab, "team-a/db", &["current"]);
        assert_eq!(json!([link["source"]["kind"], link["grounds"][0]["code"]]), json!(["SopsSecret", "OwnerExists"]));
        assert_done(lab, &with_profile);

        lab.apply(&encrypted(lab, &foreign, "two"));
        lab.cluster.admin.when(&resource, "failing", |it| it["status"]["message"] == "Decryption error");
        assert_not_done(lab, "sopssecret/app -n team-a", "reports no sync in a form that we know");
        assert_not_done(
            lab,
            &with_profile,
            "failing: SopsSecret team-a/app reports in status.message: \"Decryption error\"",
        );
        assert_eq!(content(lab, "team-a/db"), "one");

        lab.apply(&encrypted(lab, &own, "two"));
        lab.cluster.admin.when(&resource, "healthy", |it| it["status"]["message"] == "Healthy");
        assert_eq!(content(lab, "team-a/db"), "two");
        assert_not_done(lab, &with_profile, "does not say which generation it has synced");
        lab.assert_running_on_loopback();
    });
}

#[test]
fn the_replicator_leaves_out_the_namespaces_that_init_reads_and_the_stubs_that_we_call_unfilled() {
    let mut lab = Lab::start(&[replicator()]);
    let deployment = object("apps/v1", "Deployment", replicator().deployment);
    let mut pod = lab.cluster.admin.get(&deployment)["spec"]["template"].take();
    pod["spec"]["containers"][0]["args"] = json!(["-exclude-namespaces=m-b"]);
    lab.cluster.admin.patch(&deployment, json!({"spec": {"template": pod}}));
    lab.run(&replicator());
    lab.init_and_apply("kubernetes-replicator", &[]);

    lab.cluster.admin.create(&pushing_to("platform/pushed", "team-a,team-b"));
    assert_done(&lab, "secret/pushed -n platform");
    assert!(lab.cluster.admin.find(&object("v1", "Secret", "team-b/pushed")).is_none());

    let key = |name| format!("replicator.v1.mittwald.de/{name}");
    let offer = json!({key("replication-allowed"): "true", key("replication-allowed-namespaces"): "team-a"});
    lab.apply(&merged(&with_password("platform/db", "one"), annotations(offer)));
    let stub =
        |place, value| merged(&with_password(place, value), annotations(json!({key("replicate-from"): "platform/db"})));
    [stub("team-a/equal", "one"), stub("team-b/refused", ""), stub("team-a/last", "")]
        .iter()
        .for_each(|it| drop(lab.apply(it)));
    // The replicator takes the events of one kind in order.
    until("the last stub to be filled", || content(&lab, "team-a/last") == "one");
    assert_eq!(await_states(&lab, "team-a/equal", &["current"])["grounds"][0]["code"], "ContentAgrees");
    assert_eq!(reason_codes(&await_states(&lab, "team-b/refused", &["unfilled"])), ["SourceDoesNotPermit"]);
    assert_eq!(content(&lab, "team-b/refused"), "");
}
