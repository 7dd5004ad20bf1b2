//! Each profile with its example policy, and writes made the way that its tool makes them.

use serde_json::{Value, json};

use crate::support::*;

/// How a tool updates a copy.
#[derive(Clone, Copy)]
enum Verb {
    /// A PUT of a fresh object, which drops all foreign keys.
    Rebuild,
    Merge,
    Apply,
}

struct Stage {
    cluster: Cluster,
    server: Server,
}

impl Stage {
    fn new(kinds: &[(&str, &str, &str)]) -> Self {
        let cluster = Cluster::start();
        cluster.namespaces(&["platform"]);
        cluster.opt_in(&["team-a", "team-b"]);
        kinds.iter().for_each(|(api_version, kind, scope)| cluster.define(&crd(api_version, kind, scope)));
        Self { server: Server::beside(&cluster, &[]), cluster }
    }

    /// Serves the profile's example in debug mode, and returns its agent.
    fn agent(&self, profile: &str) -> Client {
        let example = example(profile);
        self.cluster
            .serve(example["metadata"]["name"].as_str().unwrap(), merged(&example["spec"], json!({"mode": "debug"})));
        self.cluster.admin.account(example["spec"]["agent"]["serviceAccounts"][0].as_str().unwrap())
    }

    /// Writes the copy, updates it with `next`, and rewrites that: the rewrite must store nothing,
    /// and neither must repair.
    #[track_caller]
    fn settles(
        &self,
        agent: &Client,
        verb: Verb,
        first: &Value,
        next: impl FnOnce() -> Value,
        expected: &str,
    ) -> Value {
        let write = |copy: &Value| match verb {
            Verb::Rebuild => agent.replace(copy),
            Verb::Merge => agent.patch(copy, copy.clone()),
            Verb::Apply => agent.apply("copier", copy),
        };
        let created = if matches!(verb, Verb::Apply) { write(first) } else { agent.create(first) };
        assert_eq!(origin(&created), expected);
        let next = next();
        let updated = write(&next);
        assert_ne!(version(&updated), version(&created));
        assert_eq!(origin(&updated), expected);
        assert_eq!(version(&write(&next)), version(&updated));
        self.cluster.await_lease_renewals(1);
        assert_eq!(version(&agent.get(&updated)), version(&updated));
        updated
    }

    #[track_caller]
    fn settles_with_new_data(&self, agent: &Client, verb: Verb, copy: &Value, expected: &str) -> Value {
        self.settles(agent, verb, copy, || merged(copy, new_data()), expected)
    }
}

fn new_data() -> Value {
    json!({"data": {"password": "dHdv"}})
}

#[test]
fn copiers_that_name_their_source() {
    let stage = Stage::new(&[]);
    let admin = &stage.cluster.admin;
    let follows = |profile, verb, source: Value, copy_of: &dyn Fn(&Value) -> Value| {
        let (agent, source) = (stage.agent(profile), admin.create(&source));
        let expected = format!("witnessed Secret platform/{}", source["metadata"]["name"].as_str().unwrap());
        stage.settles(&agent, verb, &copy_of(&source), || copy_of(&admin.patch(&source, new_data())), &expected)
    };
    let copy =
        |source: &Value, place: &str, metadata| merged(&secret(place, metadata), json!({"data": source["data"]}));

    let argo = labels(json!({"app.kubernetes.io/instance": "platform"}));
    let pushed =
        follows("kubernetes-replicator", Verb::Rebuild, merged(&pushing("platform/pushed"), argo), &|source| {
            pushed(source, "team-a")
        });
    assert_eq!(pushed["metadata"]["labels"], json!({"cnpg.io/reload": "true"}));

    let source = secret("platform/reflected", json!({"labels": {"example.com/tier": "gold", "other": "x"}}));
    let reflected = follows("reflector", Verb::Merge, source, &|source| {
        let markers = json!({"reflector.v1.k8s.emberstack.com/reflects": "platform/reflected", "reflector.v1.k8s.emberstack.com/reflected-version": version(source)});
        copy(source, "team-a/mirror", json!({"annotations": markers}))
    });
    assert_eq!(reflected["metadata"]["labels"], json!({"example.com/tier": "gold"}));

    follows(
        "config-syncer",
        Verb::Rebuild,
        secret("platform/synced", json!({"annotations": {"kubed.appscode.com/sync": ""}})),
        &|source| {
            let origin = json!({"namespace": "platform", "name": "synced", "uid": uid(source), "resourceVersion": version(source)});
            copy(source, "team-a/synced", json!({"annotations": {"kubed.appscode.com/origin": origin.to_string()}}))
        },
    );
    follows("custom", Verb::Merge, secret("platform/mirrored", json!({})), &|source| {
        copy(
            source,
            "team-a/by-custom",
            json!({"annotations": {"example.com/from": "platform/mirrored", "example.com/version": version(source)}}),
        )
    });

    // Kyverno's clone of a copy arrives with all that its parent had.
    let markers = json!({"generate.kyverno.io/policy-name": "p", "generate.kyverno.io/source-namespace": "team-a", "generate.kyverno.io/source-uid": uid(&pushed)});
    let inherited = json!({"labels": markers, "annotations": pushed["metadata"]["annotations"], "finalizers": ["agent.kube-provenance.io/replicator"]});
    let inherited = merged(&inherited, json!({"annotations": {FROM_VERSION: null}}));
    let clone = stage.settles_with_new_data(
        &stage.agent("kyverno"),
        Verb::Rebuild,
        &secret("team-b/clone", inherited),
        "witnessed Secret team-a/pushed",
    );
    assert_eq!((ours(&clone, "agent"), holders(&clone)), (Some("kyverno"), vec![]));
    assert!(!clone["metadata"]["annotations"].to_string().contains("platform"), "{clone}");
}

#[test]
fn copiers_that_own_their_copies() {
    let (eso, kes, carvel) = ("external-secrets.io/v1", "kubernetes-client.io/v1", "secretgen.carvel.dev/v1alpha1");
    let stage = Stage::new(&[
        (eso, "ExternalSecret", "Namespaced"),
        (kes, "ExternalSecret", "Namespaced"),
        (carvel, "SecretImport", "Namespaced"),
        (carvel, "SecretExport", "Namespaced"),
        ("trust.cert-manager.io/v1alpha1", "Bundle", "Cluster"),
        ("amalthea.dev/v1alpha1", "AmaltheaSession", "Namespaced"),
    ]);
    let admin = &stage.cluster.admin;
    let owner = |api_version, kind, place, body| admin.create(&merged(&object(api_version, kind, place), body));

    let agent = stage.agent("external-secrets");
    let template = json!({"labels": {"tier": "gold", "rendered": "{{ .x }}", "bad": "not valid!"}, "annotations": {REPLICATE_TO: "team-b"}});
    let external =
        owner(eso, "ExternalSecret", "team-a/db", json!({"spec": {"target": {"template": {"metadata": template}}}}));
    let db = stage.settles_with_new_data(
        &agent,
        Verb::Merge,
        &secret("team-a/db", owned_by(&external)),
        "witnessed ExternalSecret team-a/db",
    );
    assert_eq!((&db["metadata"]["labels"], annotation(&db, REPLICATE_TO)), (&json!({"tier": "gold"}), Some("team-b")));
    assert!(
        stage.server.metric("skips_total", "invalid_value") > 0.0
            && stage.server.metric("skips_total", "unrendered_template") > 0.0
    );
    assert_eq!(
        origin(&stage.agent("kubernetes-replicator").create(&pushed(&db, "team-b"))),
        "witnessed Secret team-a/db"
    );
    let chain = stage.cluster.cli(&["trace", "secret/db", "-n", "team-b", "-o", "json"]).json();
    let hops: Vec<_> = chain["items"]
        .as_array()
        .unwrap()
        .iter()
        .map(|link| format!("{} {}", link["agent"], link["source"]["kind"]))
        .collect();
    assert_eq!(hops, [r#""replicator" "Secret""#, r#""external-secrets" "ExternalSecret""#]);
    let tree = stage.cluster.cli(&["copies", "externalsecrets.external-secrets.io/db", "-n", "team-a"]).ok();
    assert_eq!(
        tree,
        "ExternalSecret team-a/db\n└── Secret team-a/db  (external-secrets, witnessed)  current\n    └── Secret team-b/db  (replicator, witnessed)  current\n"
    );

    stage.cluster.serve("external-secrets", example("external-secrets")["spec"].clone());
    let plain = agent.create(&secret(
        "team-a/plain",
        owned_by(&owner(eso, "ExternalSecret", "team-a/plain", labels(json!({"a": "b"})))),
    ));
    assert!(
        plain["metadata"]["labels"].is_null()
            && plain["metadata"]["annotations"].as_object().unwrap().len() == 1
            && is_recorded(&plain)
    );

    let agent = stage.agent("kubernetes-external-secrets");
    for (place, field) in [("team-a/new-form", "spec"), ("team-a/old-form", "secretDescriptor")] {
        let external = owner(
            kes,
            "ExternalSecret",
            place,
            json!({field: {"template": {"metadata": {"labels": {"form": field}}}}}),
        );
        let stored = stage.settles_with_new_data(
            &agent,
            Verb::Rebuild,
            &secret(place, owned_by(&external)),
            &format!("witnessed ExternalSecret {place}"),
        );
        assert_eq!(label(&stored, "form"), Some(field));
    }

    let agent = stage.agent("trust-manager");
    let bundle = owner(
        "trust.cert-manager.io/v1alpha1",
        "Bundle",
        "roots",
        json!({"spec": {"target": {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "team-a"}}}}}),
    );
    let target =
        |place| secret(place, merged(&owned_by(&bundle), json!({"labels": {"trust.cert-manager.io/bundle": "roots"}})));
    let forged = admin.create(&target("team-b/roots"));
    stage.settles_with_new_data(&agent, Verb::Apply, &target("team-a/roots"), "witnessed Bundle -/roots");
    assert!(!has_marks(&admin.get(&forged)));

    let agent = stage.agent("secretgen");
    admin.create(&secret("platform/shared", json!({})));
    owner(carvel, "SecretExport", "platform/shared", json!({"spec": {"toNamespaces": ["team-a"]}}));
    let import = |place| {
        secret(place, owned_by(&owner(carvel, "SecretImport", place, json!({"spec": {"fromNamespace": "platform"}}))))
    };
    stage.settles_with_new_data(&agent, Verb::Rebuild, &import("team-a/shared"), "witnessed Secret platform/shared");
    assert_eq!(origin(&agent.create(&import("team-b/shared"))), "- - -/-");
    admin.create(&secret("team-b/moved", json!({})));
    owner(carvel, "SecretExport", "team-b/moved", json!({"spec": {"toNamespace": "*"}}));
    admin.create(&secret("platform/moved", json!({})));
    owner(carvel, "SecretExport", "platform/moved", json!({"spec": {"toNamespace": "*"}}));
    let moved = agent.create(&import("team-a/moved"));
    admin.patch(&object(carvel, "SecretImport", "team-a/moved"), json!({"spec": {"fromNamespace": "team-b"}}));
    admin.when(&moved, "the import's new source", |now| ours(now, "source-namespace") == Some("team-b"));

    let body = json!({"metadata": {"labels": {"renku.io/project": "p"}}, "spec": {"template": {"metadata": {"labels": {"app.kubernetes.io/name": "mine"}}}}});
    let (agent, session) =
        (stage.agent("amalthea"), owner("amalthea.dev/v1alpha1", "AmaltheaSession", "team-a/s", body));
    let child = secret(
        "team-a/s",
        merged(&owned_by(&session), json!({"labels": {"app.kubernetes.io/name": "AmaltheaSession"}})),
    );
    let child = stage.settles_with_new_data(&agent, Verb::Rebuild, &child, "witnessed AmaltheaSession team-a/s");
    assert_eq!(
        child["metadata"]["labels"],
        json!({"app.kubernetes.io/name": "AmaltheaSession", "renku.io/project": "p"})
    );
}

#[test]
fn api_syncagent() {
    let stage = Stage::new(&[("example.org/v1", "Database", "Namespaced")]);
    let (admin, agent) = (&stage.cluster.admin, stage.agent("api-syncagent"));
    let warning = ready(&admin.get(&policy("syncagent", json!({}))))["message"].to_string();
    assert!(warning.contains("other clusters"), "{warning}");
    let markers = json!({
        "labels": {"syncagent.kcp.io/remote-object-cluster": "1x2y3z"},
        "annotations": {"syncagent.kcp.io/remote-object-namespace": "shop", "syncagent.kcp.io/remote-object-name": "orders", "kube-provenance.io/agent": "relayed"},
    });
    let primary = merged(
        &object("example.org/v1", "Database", "team-a/hash"),
        json!({"metadata": markers, "spec": {"big": i64::MAX, "unknown": {}}}),
    );
    let stored = stage.settles(
        &agent,
        Verb::Merge,
        &primary,
        || merged(&primary, json!({"spec": {"size": 2}})),
        "witnessed - shop/orders",
    );
    assert_eq!((ours(&stored, "source-cluster"), ours(&stored, "agent")), (Some("1x2y3z"), Some("syncagent")));
    assert_eq!(stored["spec"], json!({"big": i64::MAX, "unknown": {}, "size": 2}));
    assert_eq!(origin(&agent.patch(&stored, json!({"metadata": {"annotations": null}}))), "witnessed - shop/orders");

    let related = stage.settles_with_new_data(&agent, Verb::Merge, &secret("team-a/related", json!({})), "- - -/-");
    assert_eq!(ours(&related, "agent"), Some("syncagent"));
    let state = merged(&markers, json!({"labels": {"syncagent.kcp.io/object-state": "true"}}));
    assert!(!has_marks(&agent.create(&secret("team-a/obj-state", state))));

    // In kcp, the agent's finalizer goes on the consumer's own object, which is no copy.
    let consumers = admin.create(&secret("team-b/consumers", json!({})));
    let held = agent.patch(&consumers, json!({"metadata": {"finalizers": ["syncagent.kcp.io/cleanup"]}}));
    assert_eq!(
        held["metadata"]["finalizers"],
        json!(["syncagent.kcp.io/cleanup", "agent.kube-provenance.io/syncagent"])
    );
    assert!(!is_recorded(&held));
    admin.delete(&held);
    stage.cluster.await_lease_renewals(1);
    assert_eq!(holders(&admin.get(&held)), ["syncagent"]);
    agent.patch(&held, json!({"metadata": {"finalizers": ["agent.kube-provenance.io/syncagent"]}}));
    assert!(admin.find(&held).is_none(), "ours must go in the same UPDATE");
}

#[test]
fn kapp_versions() {
    let stage = Stage::new(&[]);
    let (admin, kapp) = (&stage.cluster.admin, stage.agent("kapp"));
    let versioned = |name: &str| {
        secret(
            &format!("team-a/{name}"),
            json!({"labels": {"kapp.k14s.io/app": "1"}, "annotations": {"kapp.k14s.io/versioned": ""}}),
        )
    };
    let deploy = |name: &str| {
        let manifest = versioned(name);
        stage.settles(
            &kapp,
            Verb::Rebuild,
            &manifest,
            || merged(&manifest, annotations(json!({"kapp.k14s.io/original": "{}"}))),
            "witnessed - -/-",
        )
    };
    let latest = || {
        let selector = "kube-provenance.io/original-name=creds,kube-provenance.io/latest=true";
        stage.cluster.run("kubectl", &["get", "secret", "-n", "team-a", "-o", "name", "-l", selector]).ok()
    };
    assert!(!has_marks(&kapp.create(&versioned("creds"))));
    let (nine, ten) = (deploy("creds-ver-9"), deploy("creds-ver-10"));
    assert_eq!(label(&ten, "kube-provenance.io/version"), Some("10"));
    until("one newest version", || latest() == "secret/creds-ver-10\n");
    assert_eq!(stage.cluster.cli(&["latest", "Secret", "creds", "-n", "team-a"]).ok(), "creds-ver-10\n");

    // A change of policy reaches older versions, but must not make kapp mint a new one.
    let template = json!({"mode": "debug", "template": {"metadata": {"labels": {"tier": "gold"}}}});
    stage.cluster.serve("kapp", merged(&example("kapp")["spec"], template));
    admin.when(&nine, "the template", |nine| label(nine, "tier").is_some());
    admin.create(&merged(&versioned("creds-ver-99"), json!({"metadata": {"labels": null}})));
    stage.cluster.await_lease_renewals(1);
    assert_eq!(version(&admin.get(&ten)), version(&ten));
    admin.delete(&ten);
    until("latest to be handed back", || latest() == "secret/creds-ver-9\n");
}
