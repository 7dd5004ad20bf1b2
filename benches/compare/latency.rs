//! One write through a real API server, by what admits it. Each variant has a namespace of its own,
//! and the writes take turns, so that all see the same noise.

use std::time::Instant;

use k8s_openapi::ByteString;
use serde_json::{Value, json};

use crate::{
    judge, median,
    peers::{FIXED_KEY, Peer},
    quantile,
    support::*,
};

const WRITES: usize = 1500;
const WARM_UP: usize = 100;

fn only_in(namespace: &str) -> Value {
    json!({"matchLabels": {"kubernetes.io/metadata.name": namespace}})
}

pub fn run() {
    let cluster = Cluster::bare(&[
        "--feature-gates=MutatingAdmissionPolicy=true",
        "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
    ]);
    cluster.install_crd();
    cluster.namespaces(&["platform", "none", "policy", "floor", "bare-floor", "opa"]);
    cluster.opt_in(&["ours", "unconcerned"]);
    let admin = &cluster.admin;
    let server = Server::beside(&cluster, &[]);
    let floor = Peer::floor();
    let opa = Peer::opa();
    cluster.serve("replicator", replicator_spec(json!({"resources": ["secrets"]})));

    let ours = admin.get(&webhook_configuration())["webhooks"][0].clone();
    for (name, peer, conditions) in [
        ("floor", &floor, &ours["matchConditions"]),
        ("bare-floor", &floor, &Value::Null),
        ("opa", &opa, &ours["matchConditions"]),
    ] {
        let client = json!({"url": format!("https://{}{}", peer.address, peer.path), "caBundle": ByteString(peer.certificate.clone())});
        let mut webhook =
            merged(&ours, json!({"clientConfig": client, "matchConditions": conditions, "failurePolicy": "Fail"}));
        webhook["namespaceSelector"] = only_in(name);
        admin.create(&merged(&webhook_configuration(), json!({"metadata": {"name": name}, "webhooks": [webhook]})));
    }
    let built_in = |kind, spec| {
        admin.create(&merged(&object("admissionregistration.k8s.io/v1beta1", kind, "fixed"), json!({"spec": spec})))
    };
    let add = |key| format!("JSONPatch{{op: 'add', path: '/metadata/annotations/example.com~1{key}', value: '1'}}");
    let mutation =
        json!({"patchType": "JSONPatch", "jsonPatch": {"expression": format!("[{}, {}]", add("one"), add("two"))}});
    let constraints = json!({"resourceRules": ours["rules"], "namespaceSelector": only_in("policy")});
    built_in(
        "MutatingAdmissionPolicy",
        json!({"matchConstraints": constraints, "reinvocationPolicy": "Never", "mutations": [mutation]}),
    );
    built_in("MutatingAdmissionPolicyBinding", json!({"policyName": "fixed"}));

    let replicator = admin.account(REPLICATOR);
    let tenant = admin.named("tenant");
    let is_fixed: fn(&Value) -> bool = |object| annotation(object, FIXED_KEY).is_some();
    let is_plain: fn(&Value) -> bool = |object| !has_marks(object) && annotation(object, FIXED_KEY).is_none();
    let variants = [
        ("no webhook", "none", &replicator, is_plain),
        ("MutatingAdmissionPolicy", "policy", &replicator, is_fixed),
        ("floor, registered as we are", "floor", &replicator, is_fixed),
        ("floor, without matchConditions", "bare-floor", &replicator, is_fixed),
        ("OPA, registered as we are", "opa", &replicator, is_fixed),
        ("kube-provenance", "ours", &replicator, is_recorded),
        ("a write that no policy concerns", "unconcerned", &tenant, is_plain),
    ];
    let probe = admin.create(&pushing("platform/probe"));
    for (name, namespace, client, is_right) in variants {
        until(name, || is_right(&client.dry_run(&pushed(&probe, namespace))));
    }

    let calls = server.metric("admissions_total", "");
    let mut samples = variants.map(|_| Vec::new());
    let mut order = [0, 1, 2, 3, 4, 5, 6];
    let mut random = fastrand::Rng::with_seed(1);
    for write in 0..WARM_UP + WRITES {
        // The source covers none of these namespaces, so repair has nothing to infer in the last.
        let source = admin.create(&pushing(&format!("platform/s{write}")));
        random.shuffle(&mut order);
        for i in order {
            let (name, namespace, client, is_right) = variants[i];
            let copy = pushed(&source, namespace);
            let began = Instant::now();
            let stored = client.create(&copy);
            samples[i].extend((write >= WARM_UP).then(|| began.elapsed().as_secs_f64() * 1000.0));
            assert!(is_right(&stored), "{name}");
        }
    }
    println!("CREATE of a Secret, milliseconds       median    p99");
    for ((name, ..), samples) in variants.iter().zip(&samples) {
        println!("  {name:34} {:8.3} {:8.3}", median(samples), quantile(samples, 0.99));
    }
    judge("our median, over the floor's", median(&samples[5]) / median(&samples[2]), 1.1);
    judge(
        "calls for writes that no policy concerns",
        server.metric("admissions_total", "") - calls - (WARM_UP + WRITES) as f64,
        0.0,
    );
    println!("       matchConditions cost such a write {:.3} ms", median(&samples[6]) - median(&samples[0]));
}
