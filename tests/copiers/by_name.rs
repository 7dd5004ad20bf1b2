//! Tools whose markers name the source, and state nothing to check it by.

use serde_json::{Value, json};

use crate::{
    by_version::{SECRETS, replicator},
    lab::Program,
    life_cycle::{BOTH, Copier, Way, Wish},
    support::*,
};

const CERT_MANAGER: &str = "cert-manager.io/v1";

fn certificate(wish: &Wish, place: &str, more: Value) -> Value {
    let spec = json!({"commonName": wish.value, "issuerRef": {"kind": "ClusterIssuer", "name": "self"}, "privateKey": {"algorithm": "ECDSA"}});
    wish.source(CERT_MANAGER, "Certificate", place, json!({"spec": merged(&spec, more)}))
}

pub fn cert_manager_controller() -> Program {
    Program {
        tool: "cert-manager",
        name: "controller",
        deployment: "cert-manager/cert-manager",
        configure: |command, launch| {
            command.args(["--kubeconfig", &launch.kubeconfig, "--leader-elect=false"]);
            command.args(
                ["--metrics-listen-address", "--internal-healthz-listen-address"]
                    .map(|flag| format!("{flag}={}:0", launch.ip)),
            );
        },
    }
}

#[test]
fn cert_manager_alone_and_with_the_replicator() {
    let program = cert_manager_controller();
    let issued = Way::secret(
        "tls",
        |_| vec!["Secret NS/tls <- Certificate NS/web witnessed current"],
        |_, wish| {
            let name = |namespace| if wish.namespaces.contains(&namespace) { "tls" } else { "renamed" };
            BOTH.map(|namespace| certificate(wish, &format!("{namespace}/web"), json!({"secretName": name(namespace)})))
                .into()
        },
    );
    let replicated = Way::secret(
        "wildcard",
        |_| {
            vec![
                "Secret NS/wildcard <- Secret platform/wildcard witnessed current",
                "Secret platform/wildcard <- Certificate platform/wildcard inferred unmarked",
            ]
        },
        |_, wish| {
            let template = json!({"annotations": {REPLICATE_TO: wish.namespaces.join(",")}});
            vec![certificate(wish, "platform/wildcard", json!({"secretName": "wildcard", "secretTemplate": template}))]
        },
    );
    let ways = vec![
        Way { narrowed: Some("untargeted"), deleted: Some("orphaned"), ..issued },
        Way { has_value: false, narrowed: Some("untargeted,stale"), deleted: Some("current"), ..replicated },
    ];
    let mut copier = Copier::new("cert-manager", program, &[("v1", "Secret"), (CERT_MANAGER, "Certificate")], ways);
    copier.programs.push(replicator());
    copier.profiles = &["kubernetes-replicator", "cert-manager"];
    copier.setup =
        |_| vec![merged(&object(CERT_MANAGER, "ClusterIssuer", "self"), json!({"spec": {"selfSigned": {}}}))];
    copier.live();
}

#[test]
fn flux_operator() {
    let program = Program {
        tool: "flux-operator",
        name: "flux-operator",
        deployment: "flux-system/flux-operator",
        configure: |command, launch| {
            command
                .args(["--metrics-addr=0", "--health-addr=0", "--enable-leader-election=false", "--storage-path"])
                .arg(launch.lab.cluster.dir());
            command.envs([("WEB_SERVER_PORT", "0"), ("GODEBUG", "fips140=on")]);
        },
    };
    let copied = Way::secret(
        "copied",
        |_| vec!["Secret NS/copied <- Secret platform/original witnessed current"],
        |_, wish| {
            let from = annotations(json!({"fluxcd.controlplane.io/copyFrom": "platform/original"}));
            let copies: Vec<_> = wish
                .namespaces
                .iter()
                .map(|ns| merged(&object("v1", "Secret", &format!("{ns}/copied")), from.clone()))
                .collect();
            vec![
                wish.secret("original", json!({"labels": {"reconcile.fluxcd.io/watch": "Enabled"}})),
                wish.source(
                    "fluxcd.controlplane.io/v1",
                    "ResourceSet",
                    "platform/copies",
                    json!({"spec": {"resources": copies}}),
                ),
            ]
        },
    );
    Copier::new("flux-operator", program, SECRETS, vec![copied]).live();
}

#[test]
fn cluster_secret() {
    let program = Program {
        tool: "cluster-secret",
        name: "operator",
        deployment: "cluster-secret/cluster-secret-clustersecret",
        configure: |_, _| {},
    };
    let shared = Way::secret(
        "shared",
        |_| vec!["Secret NS/shared <- ClusterSecret shared witnessed current"],
        |_, wish| {
            let avoided: Vec<_> =
                BOTH.iter().filter(|ns| !wish.namespaces.contains(ns)).chain(&["team-[do]"]).collect();
            let body =
                json!({"matchNamespace": ["team"], "avoidNamespaces": avoided, "data": {"password": wish.encoded()}});
            vec![wish.source("clustersecret.io/v1", "ClusterSecret", "shared", body)]
        },
    );
    Copier::new("cluster-secret", program, &[("v1", "Secret"), ("clustersecret.io/v1", "ClusterSecret")], vec![shared])
        .live();
}
