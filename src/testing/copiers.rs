//! For each profile and each kind of locator: a source, and the copy that its tool makes in `team`.
//! Each model's objects are named after it, so that all of them fit into one cluster.

use serde_json::{Value, json};

use super::{annotated, merged, secret};

pub const CREATED: &str = "2026-01-01T10:00:00Z";

#[derive(Clone)]
pub struct Model {
    pub name: &'static str,
    pub spec: Value,
    /// The Namespace `team` comes first.
    pub objects: Vec<Value>,
    pub copy: Value,
    /// What the agent's write of the copy gets.
    pub evidence: Option<&'static str>,
    source: Option<usize>,
    /// The object that permits the copy, with a patch that makes it stop.
    narrowing: Option<(usize, Value)>,
}

impl Model {
    fn new(name: &'static str, profile: &str, metadata: Value) -> Self {
        let labels =
            json!({"kube-provenance.io/inject": "enabled", "env": "prod", "accurate.cybozu.com/parent": "platform"});
        Self {
            name,
            spec: json!({"profile": profile, "agent": {"users": [name]}}),
            objects: vec![
                json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "team", "labels": labels}}),
            ],
            copy: merged(
                &stored("v1", "Secret", "team", name, name, 500),
                json!({"metadata": metadata, "data": data()}),
            ),
            evidence: Some("witnessed"),
            source: None,
            narrowing: None,
        }
    }

    fn custom(name: &'static str, locator: Value, metadata: Value) -> Self {
        let mut model = Self::new(name, "custom", metadata);
        model.spec["custom"] = json!({"resources": ["secrets"], "locators": [locator], "content": ["data"]});
        model
    }

    fn with_source(mut self, source: Value) -> Self {
        self.source = Some(self.objects.len());
        self.with(source)
    }

    fn with(mut self, object: Value) -> Self {
        self.objects.push(object);
        self
    }

    /// The patch is for the object that was added last.
    fn narrowed_by(self, patch: Value) -> Self {
        Self { narrowing: Some((self.objects.len() - 1, patch)), ..self }
    }

    pub fn agent(&self) -> String {
        self.name.into()
    }

    pub fn source(&self) -> Option<&Value> {
        self.objects.get(self.source?)
    }

    pub fn source_mut(&mut self) -> Option<&mut Value> {
        self.objects.get_mut(self.source?)
    }

    pub fn rule_mut(&mut self) -> &mut Value {
        &mut self.objects[self.narrowing.as_ref().unwrap().0]
    }

    /// Whether the copy is meant to have its source's data.
    pub fn is_mirror(&self) -> bool {
        self.source().is_some_and(|source| source["kind"] == "Secret")
    }

    /// Returns whether the tool has a rule by which to exclude `team`.
    pub fn narrow(&mut self) -> bool {
        let Some((position, patch)) = self.narrowing.clone().filter(|(position, _)| !self.objects[*position].is_null())
        else {
            return false;
        };
        update(&mut self.objects[position], patch);
        true
    }

    pub fn delete_source(&mut self) {
        self.source_mut().map(Value::take);
    }

    /// Without those that were deleted.
    pub fn existing(&self) -> Vec<Value> {
        self.objects.iter().filter(|object| !object.is_null()).cloned().collect()
    }
}

/// Applies a merge patch, and gives the object a later resourceVersion that no other has.
pub fn update(object: &mut Value, patch: Value) {
    let version: u64 = object["metadata"]["resourceVersion"].as_str().unwrap().parse().unwrap();
    *object = merged(&merged(object, patch), json!({"metadata": {"resourceVersion": (version + 1).to_string()}}));
}

fn data() -> Value {
    json!({"password": "b25l"})
}

/// The resourceVersion is made from the model's name and an offset, so that no two are the same.
fn stored(api_version: &str, kind: &str, namespace: &str, name: &str, model: &str, offset: u64) -> Value {
    let version = 1000 * model.bytes().fold(0, |sum, byte| (sum * 31 + u64::from(byte)) % 99_991) + offset;
    let uid = format!("{kind}.{namespace}.{name}");
    let metadata = json!({"namespace": namespace, "name": name, "uid": uid, "resourceVersion": version.to_string(), "creationTimestamp": CREATED});
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata})
}

fn source_secret(name: &str, annotations: Value) -> Value {
    merged(&annotated(&stored("v1", "Secret", "platform", name, name, 100), annotations), json!({"data": data()}))
}

fn resource(api_version: &str, kind: &str, namespace: &str, name: &str, spec: Value) -> Value {
    merged(&stored(api_version, kind, namespace, name, name, 200), json!({"spec": spec}))
}

fn owners(owner: &Value, is_controller: bool) -> Value {
    let name = &owner["metadata"]["name"];
    let uid = &owner["metadata"]["uid"];
    json!({"ownerReferences": [{"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name, "uid": uid, "controller": is_controller}]})
}

fn annotations(keys: Value) -> Value {
    json!({"metadata": {"annotations": keys}})
}

fn prefixed(prefix: &str, keys: Value) -> Value {
    keys.as_object().unwrap().iter().map(|(key, value)| (format!("{prefix}/{key}"), value.clone())).collect()
}

fn replicator(keys: Value) -> Value {
    prefixed("replicator.v1.mittwald.de", keys)
}

fn reflector(keys: Value) -> Value {
    prefixed("reflector.v1.k8s.emberstack.com", keys)
}

fn kyverno(keys: Value) -> Value {
    json!({"labels": prefixed("generate.kyverno.io", merged(&json!({"policy-name": "p"}), keys))})
}

/// Kyverno keeps all of the source's labels and annotations.
pub fn kyverno_clone(source: &Value, namespace: &str) -> Value {
    let from = &source["metadata"];
    let markers = kyverno(json!({"source-namespace": from["namespace"], "source-uid": from["uid"]}));
    let kept = json!({"namespace": namespace, "name": from["name"], "uid": format!("clone.{}", from["name"].as_str().unwrap()), "labels": from["labels"], "annotations": from["annotations"], "creationTimestamp": from["creationTimestamp"]});
    merged(&secret(merged(&merged(&json!({}), kept), markers)), json!({"data": source["data"]}))
}

fn version(source: &Value) -> &Value {
    &source["metadata"]["resourceVersion"]
}

fn replicated(source: &Value, from: Option<&str>) -> Value {
    let markers = json!({"replicated-from-version": version(source), "replicated-keys": "password", "replicated-at": CREATED, "replicate-from": from});
    json!({"annotations": replicator(markers)})
}

fn owned(name: &'static str, api_version: &str, kind: &str) -> Model {
    let owner = resource(api_version, kind, "team", name, json!({}));
    Model::new(name, name, owners(&owner, true)).with_source(owner)
}

fn by_version() -> Vec<Model> {
    let pushed = source_secret("push", replicator(json!({"replicate-to-matching": "env=prod"})));
    let pulled = source_secret(
        "pull",
        replicator(json!({"replication-allowed": "true", "replication-allowed-namespaces": "te.*"})),
    );
    let reflected =
        source_secret("reflector", reflector(json!({"reflection-allowed": "true", "reflection-auto-enabled": "true"})));
    let reflects =
        json!({"reflects": "platform/reflector", "reflected-version": version(&reflected), "auto-reflects": "True"});
    let synced = source_secret("config-syncer", json!({"kubed.appscode.com/sync": "env=prod"}));
    let origin = json!({"namespace": "platform", "name": "config-syncer", "uid": synced["metadata"]["uid"], "resourceVersion": version(&synced)});
    let origin = json!({"annotations": {"kubed.appscode.com/origin": origin.to_string()}, "labels": {"kubed.appscode.com/origin.cluster": "hub"}});
    vec![
        Model::new("push", "kubernetes-replicator", replicated(&pushed, None))
            .with_source(pushed)
            .narrowed_by(annotations(replicator(json!({"replicate-to-matching": "env=dev"})))),
        Model::new("pull", "kubernetes-replicator", replicated(&pulled, Some("platform/pull")))
            .with_source(pulled)
            .narrowed_by(annotations(replicator(json!({"replication-allowed": "false"})))),
        Model::new("reflector", "reflector", json!({"annotations": reflector(reflects)}))
            .with_source(reflected)
            .narrowed_by(annotations(reflector(json!({"reflection-auto-namespaces": "other"})))),
        Model::new("config-syncer", "config-syncer", origin)
            .with_source(synced)
            .narrowed_by(annotations(json!({"kubed.appscode.com/sync": "env=dev"}))),
    ]
}

fn by_kyverno() -> Vec<Model> {
    let clone = |name, markers: fn(&Value) -> Value| {
        let source = source_secret(name, json!({}));
        Model::new(name, "kyverno", kyverno(markers(&source["metadata"]))).with_source(source)
    };
    vec![
        clone("kyverno", |from| json!({"source-namespace": "platform", "source-uid": from["uid"]})),
        clone("generating-policy", |from| json!({"source-uid": from["uid"]})),
        Model {
            evidence: None,
            ..clone("kyverno-1-10", |from| json!({"source-namespace": "platform", "source-name": from["name"]}))
        },
    ]
}

fn by_owner() -> Vec<Model> {
    let mut operator = owned("owner", "example.org/v1", "Database");
    operator.spec["source"] = json!({"resource": "databases.example.org"});
    let selector = |env| json!({"target": {"namespaceSelector": {"matchLabels": {"env": env}}}});
    let bundle = resource("trust.cert-manager.io/v1alpha1", "Bundle", "", "trust-manager", selector("prod"));
    let target =
        json!({"labels": {"trust.cert-manager.io/bundle": "b"}, "annotations": {"trust.cert-manager.io/hash": "0"}});
    let carvel = |kind, namespace, spec| resource("secretgen.carvel.dev/v1alpha1", kind, namespace, "secretgen", spec);
    let import = carvel("SecretImport", "team", json!({"fromNamespace": "platform"}));
    vec![
        owned("external-secrets", "external-secrets.io/v1", "ExternalSecret"),
        owned("kubernetes-external-secrets", "kubernetes-client.io/v1", "ExternalSecret"),
        owned("amalthea", "amalthea.dev/v1alpha1", "AmaltheaSession"),
        operator,
        Model::new("trust-manager", "trust-manager", merged(&owners(&bundle, true), target))
            .with_source(bundle)
            .narrowed_by(json!({"spec": selector("dev")})),
        Model::new("secretgen", "secretgen", owners(&import, true))
            .with_source(source_secret("secretgen", json!({})))
            .with(import)
            .with(carvel("SecretExport", "platform", json!({"toNamespaces": ["team"]})))
            .narrowed_by(json!({"spec": {"toNamespaces": ["other"]}})),
    ]
}

fn by_name() -> Vec<Model> {
    let certificate =
        resource("cert-manager.io/v1", "Certificate", "team", "cert-manager", json!({"secretName": "cert-manager"}));
    let destination = |name| json!({"destination": {"name": name}});
    let vault = resource("secrets.hashicorp.com/v1beta1", "VaultStaticSecret", "team", "vault", destination("vault"));
    let shared = stored("clustersecret.io/v1", "ClusterSecret", "", "cluster-secret", "cluster-secret", 200);
    let shared = merged(&shared, json!({"matchNamespace": ["te"], "data": data()}));
    let propagate = json!({"accurate.cybozu.com/propagate": "update"});
    let from_parent = merged(&propagate, json!({"accurate.cybozu.com/from": "platform"}));
    vec![
        Model::new(
            "cert-manager",
            "cert-manager",
            json!({"annotations": {"cert-manager.io/certificate-name": "cert-manager"}}),
        )
        .with_source(certificate)
        .narrowed_by(json!({"spec": {"secretName": "other"}})),
        owned("sealed-secrets", "bitnami.com/v1alpha1", "SealedSecret"),
        Model::new("vault", "vault-secrets-operator", owners(&vault, false))
            .with_source(vault)
            .narrowed_by(json!({"spec": destination("other")})),
        Model::new(
            "flux",
            "flux-operator",
            json!({"annotations": {"fluxcd.controlplane.io/copyFrom": "platform/flux"}}),
        )
        .with_source(source_secret("flux", json!({}))),
        Model::new(
            "cluster-secret",
            "cluster-secret",
            json!({"annotations": {"clustersecret.io/created-by": "ClusterSecrets"}}),
        )
        .with_source(shared)
        .narrowed_by(json!({"avoidNamespaces": ["t.a"]})),
        Model::new("accurate", "accurate", json!({"annotations": from_parent}))
            .with_source(source_secret("accurate", propagate))
            .narrowed_by(annotations(json!({"accurate.cybozu.com/propagate": null}))),
    ]
}

/// Nothing on their copies is an owner that leads to the source.
fn by_both_ends() -> Vec<Model> {
    let managed = |name| json!({"managedSecret": {"name": name}});
    let doppler = resource("secrets.doppler.com/v1alpha1", "DopplerSecret", "team", "doppler", managed("doppler"));
    let targets = json!({"managedSecretReference": {"secretName": "infisical", "secretNamespace": "team"}});
    let infisical = resource("secrets.infisical.com/v1alpha1", "InfisicalSecret", "team", "infisical", targets);
    vec![
        Model::new("doppler", "doppler", json!({"annotations": {"secrets.doppler.com/managed-by": "team/doppler"}}))
            .with_source(doppler),
        Model::new("infisical", "infisical", owners(&infisical, true)).with_source(infisical),
        Model {
            evidence: None,
            ..Model::new("csi", "secrets-store-csi", json!({"labels": {"secrets-store.csi.k8s.io/managed": "true"}}))
        },
    ]
}

fn without_local_source() -> Vec<Model> {
    let remote = json!({"labels": {"syncagent.kcp.io/remote-object-cluster": "c1"}, "annotations": {"syncagent.kcp.io/remote-object-name": "n"}});
    let related =
        json!({"syncagent.kube-provenance.io/cluster": "c1", "syncagent.kube-provenance.io/object": "shop/n"});
    let on_host =
        json!({"labels": {"vcluster.loft.sh/managed-by": "dev"}, "annotations": {"vcluster.loft.sh/object-name": "n"}});
    vec![
        Model::new("kapp-ver-1", "kapp", json!({"annotations": {"kapp.k14s.io/versioned": ""}})),
        Model::new("api-syncagent", "api-syncagent", remote),
        Model::new("related", "api-syncagent-related", json!({"annotations": related})),
        Model::new("vcluster", "vcluster", on_host),
    ]
}

fn by_custom_locators() -> Vec<Model> {
    let marker = |key: &str| json!({"annotation": format!("example.com/{key}")});
    let part = |part| merged(&marker("from"), json!({"part": part}));
    let on_word = json!({"by": "reference", "namespace": part("namespace"), "name": part("name"), "proof": "agent", "permits": [{"namespaces": [marker("to")]}]});
    let other_kind = json!({"by": "reference", "resource": "certificates.example.org", "scope": "sameNamespace", "name": marker("certificate")});
    let cluster_scoped = json!({"by": "reference", "resource": "bundles.trust.cert-manager.io", "scope": "cluster", "when": [marker("shared")]});
    let vault = resource("example.org/v1", "VaultSecret", "team", "any-owner", json!({}));
    let any_owner = json!({"by": "owner", "resource": "vaultsecrets.example.org", "owners": "any"});
    let mut models = vec![
        Model::custom("on-word", on_word, json!({"annotations": {"example.com/from": "platform/on-word"}}))
            .with_source(source_secret("on-word", json!({"example.com/to": "team"})))
            .narrowed_by(annotations(json!({"example.com/to": "other"}))),
        Model::custom("other-kind", other_kind, json!({"annotations": {"example.com/certificate": "other-kind"}}))
            .with_source(resource("example.org/v1", "Certificate", "team", "other-kind", json!({}))),
        Model::custom("cluster-scoped", cluster_scoped, json!({"annotations": {"example.com/shared": ""}}))
            .with_source(resource("trust.cert-manager.io/v1alpha1", "Bundle", "", "cluster-scoped", json!({}))),
        Model::custom("any-owner", any_owner, owners(&vault, false)).with_source(vault),
    ];
    for model in models.iter_mut().filter(|model| !model.is_mirror()) {
        model.spec["custom"]["content"] = json!([]);
    }
    models
}

pub fn all() -> Vec<Model> {
    [by_version(), by_kyverno(), by_owner(), by_name(), without_local_source(), by_custom_locators(), by_both_ends()]
        .into_iter()
        .flatten()
        .collect()
}

pub fn named(name: &str) -> Model {
    all().into_iter().find(|model| model.name == name).unwrap()
}

#[test]
fn every_built_in_profile_has_a_model() {
    // A model's copy is a Secret. This profile's copies are not, and a recording covers it.
    for (profile, _) in crate::policy::profile::FILES.into_iter().filter(|(name, _)| *name != "cluster-external-secret")
    {
        assert!(all().iter().any(|model| model.spec["profile"] == profile), "{profile}");
    }
}
