//! Each stage of one admission, in process: a recorded replicator push, in private mode.

use criterion::{Criterion, criterion_group, criterion_main};
use kube_provenance::bench::Stages;
use serde_json::Value;

const POLICY: &str = "{apiVersion: kube-provenance.io/v1alpha1, kind: ProvenancePolicy, metadata: {name: replicator},
  spec: {profile: kubernetes-replicator, agent: {serviceAccounts: [kube-system/kubernetes-replicator]}}}";
const SOURCE: &str = include_str!("../tests/fixtures/recordings/replicator-push-source.json");
const REVIEW: &str = include_str!("../tests/fixtures/recordings/replicator-push-create.json");

fn stages(criterion: &mut Criterion) {
    let compact = serde_json::from_str::<Value>(REVIEW).unwrap().to_string();
    let stages = Stages::new(POLICY, SOURCE, compact.into_bytes()).unwrap();
    criterion.bench_function("parse", |bencher| bencher.iter(|| stages.parse()));
    criterion.bench_function("decide", |bencher| bencher.iter(|| stages.decide()));
    criterion.bench_function("seal", |bencher| bencher.iter(|| stages.seal()));
    criterion.bench_function("respond", |bencher| bencher.iter(|| stages.respond()));
}

criterion_group!(benches, stages);
criterion_main!(benches);
