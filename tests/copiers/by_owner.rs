//! Tools whose copies have a custom resource as their owner.

use std::fs;

use k8s_openapi::ByteString;
use serde_json::{Value, json};

use crate::{
    lab::{Lab, Program, file_of},
    life_cycle::{BOTH, Copier, Way, Wish},
    support::*,
};

const ESO: &str = "external-secrets.io/v1";
const ARGO_KEY: &str = "argocd.argoproj.io/tracking-id";

fn external_secret_spec(store: &str, key: &str) -> Value {
    let data = [json!({"secretKey": "password", "remoteRef": {"key": key, "property": "password"}})];
    json!({"refreshInterval": "5s", "secretStoreRef": {"kind": "ClusterSecretStore", "name": store}, "data": data})
}

fn fake_store(wish: &Wish) -> Value {
    let data = [json!({"key": "db", "value": json!({"password": wish.value}).to_string()})];
    wish.source(ESO, "ClusterSecretStore", "fake", json!({"spec": {"provider": {"fake": {"data": data}}}}))
}

pub fn kubernetes_store(lab: &Lab) -> Vec<Value> {
    let authority = ByteString(fs::read(lab.cluster.dir().join("ca.crt")).unwrap());
    let provider = json!({
        "remoteNamespace": "platform",
        "server": {"url": format!("https://{}", lab.cluster.address()), "caBundle": authority},
        "auth": {"token": {"bearerToken": {"namespace": "external-secrets", "name": "token", "key": "token"}}},
    });
    vec![
        merged(&object("v1", "Secret", "external-secrets/token"), json!({"stringData": {"token": "admin"}})),
        merged(&object(ESO, "ClusterSecretStore", "local"), json!({"spec": {"provider": {"kubernetes": provider}}})),
    ]
}

fn cluster_external_secret(name: &str, selector: Value) -> Value {
    let spec = json!({"refreshTime": "5s", "namespaceSelectors": [selector], "externalSecretSpec": external_secret_spec("fake", "db")});
    merged(&object(ESO, "ClusterExternalSecret", name), json!({"spec": spec}))
}

pub fn external_secrets_operator() -> Program {
    Program {
        tool: "external-secrets",
        name: "external-secrets",
        deployment: "external-secrets/external-secrets",
        configure: |command, _| _ = command.args(["--metrics-addr=0", "--live-addr=0"]),
    }
}

#[test]
fn external_secrets() {
    let from_fake = Way::secret(
        "db",
        |_| vec!["Secret NS/db <- ExternalSecret NS/db witnessed current"],
        |_, wish| {
            let body = |_: &str| {
                merged(&annotations(json!({ARGO_KEY: "app"})), json!({"spec": external_secret_spec("fake", "db")}))
            };
            [vec![fake_store(wish)], wish.in_each(ESO, "ExternalSecret", "db", body)].concat()
        },
    );
    let from_cluster = Way::secret(
        "read",
        |_| {
            vec![
                "Secret NS/read <- ExternalSecret NS/read witnessed current",
                "ExternalSecret NS/read <- Secret platform/upstream inferred current",
            ]
        },
        |_, wish| {
            let body = |_: &str| json!({"spec": external_secret_spec("local", "upstream")});
            [vec![wish.secret("upstream", json!({}))], wish.in_each(ESO, "ExternalSecret", "read", body)].concat()
        },
    );
    let fanned_out = Way::secret(
        "everywhere",
        |_| {
            vec![
                "Secret NS/everywhere <- ExternalSecret NS/everywhere witnessed current",
                "ExternalSecret NS/everywhere <- ClusterExternalSecret everywhere witnessed current",
            ]
        },
        |_, wish| vec![cluster_external_secret("everywhere", wish.selector())],
    );
    let kinds =
        &[("v1", "Secret"), (ESO, "ExternalSecret"), (ESO, "ClusterExternalSecret"), (ESO, "ClusterSecretStore")];
    let mut copier =
        Copier::new("external-secrets", external_secrets_operator(), kinds, vec![from_fake, from_cluster, fanned_out]);
    copier.profiles = &["external-secrets", "cluster-external-secret"];
    // `init` proposes the second profile only if it has something to mark.
    copier.setup = |lab| {
        [kubernetes_store(lab), vec![cluster_external_secret("nowhere", json!({"matchLabels": {"no": "such"}}))]]
            .concat()
    };
    copier.policy = json!({"remove": {"annotations": [ARGO_KEY]}});
    copier.live();
}

#[test]
fn kubernetes_external_secrets() {
    const API: &str = "kubernetes-client.io/v1";
    let program = Program {
        tool: "kubernetes-external-secrets",
        name: "daemon",
        deployment: "kube-system/kubernetes-external-secrets",
        configure: |command, launch| {
            // Node takes a port that is no number for the path of a Unix socket.
            command.envs([
                ("METRICS_PORT", "metrics.socket"),
                ("VAULT_ADDR", &launch.lab.vault.url),
                ("VAULT_TOKEN", "token"),
                ("NODE_ENV", "production"),
            ]);
            command.envs([("AWS_EC2_METADATA_DISABLED", "true"), ("GCE_METADATA_HOST", &format!("{}:9", launch.ip))]);
        },
    };
    let polled = Way::secret(
        "db",
        |_| vec!["Secret NS/db <- ExternalSecret NS/db witnessed current"],
        |_, wish| {
            let data = [json!({"name": "password", "key": "secret/data/db", "property": "password"})];
            wish.in_each(API, "ExternalSecret", "db", |_| json!({"spec": {"backendType": "vault", "data": data}}))
        },
    );
    Copier::new("kubernetes-external-secrets", program, &[("v1", "Secret"), (API, "ExternalSecret")], vec![polled])
        .live();
}

#[test]
fn vault_secrets_operator() {
    const API: &str = "secrets.hashicorp.com/v1beta1";
    let program = Program {
        tool: "vault-secrets-operator",
        name: "vault-secrets-operator",
        deployment: "vault-secrets-operator/vault-secrets-operator-controller-manager",
        configure: |command, _| {
            command.args(["--health-probe-bind-address=0", "--metrics-bind-address=0", "--leader-elect=false"]);
            command.env("OPERATOR_NAMESPACE", "vault-secrets-operator");
        },
    };
    let synced = Way::secret(
        "db",
        |_| vec!["Secret NS/db <- VaultStaticSecret NS/static witnessed current"],
        |_, wish| {
            let destination = json!({"name": "db", "create": true});
            let spec = json!({"vaultAuthRef": "auth", "type": "kv-v2", "mount": "secret", "path": "db", "refreshAfter": "5s", "destination": destination});
            wish.in_each(API, "VaultStaticSecret", "static", |_| json!({"spec": spec}))
        },
    );
    let mut copier =
        Copier::new("vault-secrets-operator", program, &[("v1", "Secret"), (API, "VaultStaticSecret")], vec![synced]);
    copier.setup = |lab| {
        let login = json!({"vaultConnectionRef": "vault", "method": "kubernetes", "mount": "kubernetes", "kubernetes": {"role": "r", "serviceAccount": "app"}});
        let access = |namespace| {
            let typed =
                |kind, name, spec| merged(&object(API, kind, &format!("{namespace}/{name}")), json!({"spec": spec}));
            let connection =
                typed("VaultConnection", "vault", json!({"address": lab.vault.url, "skipTLSVerify": false}));
            [
                object("v1", "ServiceAccount", &format!("{namespace}/app")),
                connection,
                typed("VaultAuth", "auth", login.clone()),
            ]
        };
        BOTH.into_iter().flat_map(access).collect()
    };
    copier.live();
}

pub fn seal(lab: &Lab, namespace: &str, name: &str, value: &str) -> String {
    let keys = "/api/v1/namespaces/kube-system/secrets?labelSelector=sealedsecrets.bitnami.com/sealed-secrets-key";
    let key = eventually("the controller's key", || lab.cluster.admin.list(keys).pop().ok_or("none"));
    let ByteString(certificate) = serde_json::from_value(key["data"]["tls.crt"].clone()).unwrap();
    fs::write(lab.cluster.dir().join("sealing.crt"), certificate).unwrap();
    let mut kubeseal = isolated(file_of("sealed-secrets", "kubeseal"), lab.cluster.dir());
    kubeseal.args(["--raw", "--cert=sealing.crt", "--from-file=/dev/stdin", "--namespace", namespace, "--name", name]);
    Ran::with_input(&mut kubeseal, value).ok()
}

pub fn sealed_secrets_controller() -> Program {
    Program {
        tool: "sealed-secrets",
        name: "controller",
        deployment: "kube-system/sealed-secrets",
        configure: |command, launch| {
            command.args(["--listen-addr", "--listen-metrics-addr"].map(|flag| format!("{flag}={}:0", launch.ip)));
            command.arg("--key-size=2048").env("POD_NAMESPACE", "kube-system");
        },
    }
}

#[test]
fn sealed_secrets() {
    const API: &str = "bitnami.com/v1alpha1";
    let program = sealed_secrets_controller();
    fn sealed(lab: &Lab, wish: &Wish, name: &str, template: Value) -> Vec<Value> {
        let spec = |namespace: &str| json!({"encryptedData": {"password": seal(lab, namespace, name, wish.value)}, "template": template});
        wish.in_each(API, "SealedSecret", name, |namespace| json!({"spec": spec(namespace)}))
    }
    let owned = Way::secret(
        "db",
        |_| vec!["Secret NS/db <- SealedSecret NS/db witnessed current"],
        |lab, wish| sealed(lab, wish, "db", json!({})),
    );
    let unowned = Way::secret(
        "kept",
        |_| vec!["Secret NS/kept <- SealedSecret NS/kept witnessed current"],
        |lab, wish| {
            let keys = json!({"sealedsecrets.bitnami.com/skip-set-owner-references": "true", "sealedsecrets.bitnami.com/managed": "true"});
            sealed(lab, wish, "kept", annotations(keys))
        },
    );
    let ways = vec![owned, Way { narrowed: Some("orphaned"), deleted: Some("orphaned"), ..unowned }];
    Copier::new("sealed-secrets", program, &[("v1", "Secret"), (API, "SealedSecret")], ways).live();
}

#[test]
fn secretgen() {
    const API: &str = "secretgen.carvel.dev/v1alpha1";
    let program = Program {
        tool: "secretgen",
        name: "controller",
        deployment: "secretgen-controller/secretgen-controller",
        configure: |command, _| _ = command.arg("--metrics-bind-address=0"),
    };
    let imported = Way::secret(
        "db",
        |_| vec!["Secret NS/db <- Secret platform/db witnessed current"],
        |_, wish| {
            let export =
                wish.source(API, "SecretExport", "platform/db", json!({"spec": {"toNamespaces": wish.namespaces}}));
            let imports = Wish { namespaces: &BOTH, ..*wish }.in_each(
                API,
                "SecretImport",
                "db",
                |_| json!({"spec": {"fromNamespace": "platform"}}),
            );
            [vec![wish.secret("db", json!({})), export], imports].concat()
        },
    );
    Copier::new(
        "secretgen",
        program,
        &[("v1", "Secret"), (API, "SecretExport"), (API, "SecretImport")],
        vec![imported],
    )
    .live();
}

#[test]
fn trust_manager() {
    const API: &str = "trust.cert-manager.io/v1alpha1";
    let program = Program {
        tool: "trust-manager",
        name: "trust-manager",
        deployment: "cert-manager/trust-manager",
        configure: |command, launch| {
            command.args([
                "--leader-elect=false",
                "--metrics-port=0",
                "--readiness-probe-port=0",
                "--webhook-host",
                &launch.ip.to_string(),
            ]);
            command.args(["--webhook-certificate-dir", &launch.certificates()]);
        },
    };
    let to_secret = Way::secret(
        "roots",
        |_| vec!["Secret NS/roots <- Bundle roots witnessed current"],
        |_, wish| {
            let target = json!({"secret": {"key": wish.value}, "configMap": {"key": wish.value}, "namespaceSelector": wish.selector()});
            vec![wish.source(
                API,
                "Bundle",
                "roots",
                json!({"spec": {"sources": [{"inLine": authority(&[]).pem()}], "target": target}}),
            )]
        },
    );
    let to_config_map =
        Way::secret("roots", |_| vec!["ConfigMap NS/roots <- Bundle roots witnessed current"], |_, _| Vec::new());
    let ways = vec![to_secret, Way { copy: ("v1", "ConfigMap", "roots"), ..to_config_map }];
    Copier::new("trust-manager", program, &[("v1", "Secret"), ("v1", "ConfigMap"), (API, "Bundle")], ways).live();
}

pub fn amalthea_operator() -> Program {
    Program {
        tool: "amalthea",
        name: "manager",
        deployment: "renku/amalthea-sessions-controller-manager",
        configure: |command, _| {
            _ = command.args(["--health-probe-bind-address=0", "--metrics-bind-address=0", "--leader-elect=false"])
        },
    }
}

#[test]
fn amalthea() {
    const API: &str = "amalthea.dev/v1alpha1";
    let sessions = Way::secret(
        "lab",
        |_| vec!["StatefulSet NS/lab <- AmaltheaSession NS/lab witnessed current"],
        |_, wish| {
            let session = json!({"image": "notebook", "port": 8000, "env": [{"name": "VALUE", "value": wish.value}]});
            wish.in_each(API, "AmaltheaSession", "lab", |_| json!({"spec": {"session": session, "hibernated": false}}))
        },
    );
    let beside = |copy, chain| Way { copy, has_value: false, ..Way::secret("", chain, |_, _| Vec::new()) };
    let ways = vec![
        Way { copy: ("apps/v1", "StatefulSet", "lab"), ..sessions },
        beside(("v1", "Service", "lab"), |_| vec!["Service NS/lab <- AmaltheaSession NS/lab witnessed current"]),
        beside(("v1", "Pod", "lab-0"), |_| {
            vec![
                "Pod NS/lab-0 <- AmaltheaSession NS/lab witnessed current",
                "StatefulSet NS/lab <- AmaltheaSession NS/lab witnessed current",
            ]
        }),
    ];
    Copier::new(
        "amalthea",
        amalthea_operator(),
        &[("apps/v1", "StatefulSet"), ("v1", "Service"), (API, "AmaltheaSession")],
        ways,
    )
    .live();
}
