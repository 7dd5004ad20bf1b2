//! vcluster's syncer, with one test cluster as its host and another as its virtual cluster.

use std::fs;

use k8s_openapi::ByteString;
use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair};
use serde_json::{Value, json};

use crate::{
    lab::{Lab, assert_on_loopback, file_of, install},
    life_cycle::save_if_asked,
    support::*,
};

/// The chart's release `dev` in `team-a`. It keeps its mappings in an etcd of its own, over TLS.
fn start_syncer(host: &Cluster, virtual_cluster: &Cluster) -> [Process; 2] {
    install(host, &file_of("vcluster", "manifests.yaml"), "team-a");
    host.opt_in(&["team-a"]);
    let ip = loopback();
    let dir = host.dir().join("vcluster");
    issue(&dir, &authority(&[]), &ip.to_string());
    let mut signer = CertificateParams::new([]).unwrap();
    let key = KeyPair::generate().unwrap();
    signer.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    fs::write(dir.join("signer.crt"), signer.self_signed(&key).unwrap().pem()).unwrap();
    fs::write(dir.join("signer.key"), key.serialize_pem()).unwrap();
    let config = host.admin.get(&object("v1", "Secret", "team-a/vc-config-dev"))["data"]["config.yaml"].take();
    fs::write(dir.join("config.yaml"), serde_json::from_value::<ByteString>(config).unwrap().0).unwrap();

    let clients = format!("https://{ip}:12379");
    let peers = format!("http://{ip}:12380");
    let mut etcd = isolated(tool("etcd"), &dir);
    etcd.args([
        "--cert-file=tls.crt",
        "--key-file=tls.key",
        "--listen-client-urls",
        &clients,
        "--advertise-client-urls",
        &clients,
    ]);
    etcd.args([
        "--listen-peer-urls",
        &peers,
        "--initial-advertise-peer-urls",
        &peers,
        &format!("--initial-cluster=default={peers}"),
    ]);

    let kubeconfig = virtual_cluster.kubeconfig("admin").display().to_string();
    let store = "controlPlane.backingStore.etcd.external";
    let pki = "experimental.virtualClusterKubeConfig";
    let settings = [
        "telemetry.enabled=false".to_owned(),
        "controlPlane.coredns.enabled=false".into(),
        "controlPlane.distro.k8s.apiServer.enabled=false".into(),
        "controlPlane.distro.k8s.controllerManager.enabled=false".into(),
        format!("controlPlane.proxy.bindAddress={ip}"),
        format!("{store}.enabled=true"),
        format!("{store}.endpoint={ip}:12379"),
        format!("{store}.tls.caFile=ca.crt"),
        format!("{store}.tls.certFile=tls.crt"),
        format!("{store}.tls.keyFile=tls.key"),
        format!("{pki}.kubeConfig={kubeconfig}"),
        format!("{pki}.serverCACert=signer.crt"),
        format!("{pki}.serverCAKey=signer.key"),
        format!("{pki}.clientCACert=signer.crt"),
        format!("{pki}.clientCAKey=signer.key"),
        format!("{pki}.requestHeaderCACert=signer.crt"),
    ];
    let mut syncer = isolated(file_of("vcluster", "vcluster"), &dir);
    syncer.args(["start", "--config=config.yaml"]).args(settings.iter().map(|setting| format!("--set={setting}")));
    syncer.envs([
        ("VCLUSTER_NAME", "dev"),
        ("POD_NAME", "dev-0"),
        ("POD_NAMESPACE", "team-a"),
        ("NAMESPACE", "team-a"),
    ]);
    syncer.env("KUBECONFIG", host.kubeconfig(&host.token_of("team-a", "vc-dev")));
    [Process::spawn(&mut syncer, &host.dir().join("vcluster.log")), Process::spawn(&mut etcd, &dir.join("etcd.log"))]
}

#[test]
fn vcluster() {
    file_of("vcluster", "vcluster");
    let lab = Lab::start(&[]);
    let virtual_cluster = Cluster::bare(&[]);
    let host = &lab.cluster;
    virtual_cluster.admin.create(&object("v1", "ServiceAccount", "default/default"));
    let [syncer, _etcd] = start_syncer(host, &virtual_cluster);
    let recorder = Recorder::start(host, &[("v1", "Secret")]);
    let proposed = lab.init().remove(0);
    assert_eq!(proposed["spec"]["agent"], example("vcluster")["spec"]["agent"]);
    host.serve("vcluster", proposed["spec"].clone());

    virtual_cluster.namespaces(&["shop"]);
    let forced = json!({"annotations": {"vcluster.loft.sh/force-sync": "true"}});
    let source = virtual_cluster.admin.create(&secret("shop/db", forced));
    let copy = object("v1", "Secret", "team-a/db-x-shop-x-dev");
    let contexts = [("host", host.context("admin")), ("dev", virtual_cluster.context("admin"))];
    let check = |what: &str, has_arrived: &dyn Fn(&Value) -> bool| {
        host.admin.when(&copy, what, has_arrived);
        let args = ["trace", "secret/db-x-shop-x-dev", "-n", "team-a", "--remote", "team-a/dev=dev", "-o", "json"];
        let link = host.cli_among(&contexts, &args).json()["items"][0].take();
        assert_eq!(
            json!([link["source"]["uid"], link["evidence"], link["states"]]),
            json!([uid(&source), "witnessed", ["current"]])
        );
        recorder.expect(&copy, &chain_of(host, &copy));
    };
    check("synced", &|_| true);
    assert_on_loopback("vcluster", &syncer);
    virtual_cluster.admin.patch(&source, annotations(json!({"note": "hello"})));
    check("updated", &|now| annotation(now, "note").is_some());
    virtual_cluster.admin.patch(&source, new_data());
    check("rotated", &|now| now["data"] == virtual_cluster.admin.get(&source)["data"]);

    let carried = virtual_cluster.admin.when(&source, "given the record", is_recorded);
    assert_eq!(carried["metadata"].to_string().matches("\"kube-provenance.io/").count(), 1, "{carried}");
    // This is about what happens over time, so it sleeps.
    let writes = || recorder.writes_by("system:serviceaccount:team-a:vc-dev");
    let before = (version(&host.admin.get(&copy)).to_owned(), writes());
    std::thread::sleep(std::time::Duration::from_secs(20));
    assert_eq!(version(&host.admin.get(&copy)), before.0);
    assert!(writes() - before.1 < 5);

    virtual_cluster.admin.delete(&source);
    host.admin.when_gone(&copy);
    recorder.expect(&copy, &[]);
    save_if_asked(&recorder, "vcluster.jsonl");
}
