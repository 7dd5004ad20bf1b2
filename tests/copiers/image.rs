//! The program from the image, as the image's user and under the chart's RBAC, beside the real replicator.

use std::{env, fs, path::PathBuf, process::Command};

use serde_json::{Value, json};

use crate::{by_version::replicator, lab::Lab, support::*};

const RELEASE: &str = "kube-provenance";

fn buildah(args: &[&str]) -> String {
    Ran::of(Command::new("buildah").args(args)).ok().trim().into()
}

/// The image's files, mounted until this is dropped.
struct Container {
    name: String,
    root: PathBuf,
    config: Value,
}

impl Container {
    fn from_image() -> Self {
        let image = env::var("KUBE_PROVENANCE_IMAGE").expect("set KUBE_PROVENANCE_IMAGE; see CONTRIBUTING.md");
        let mut inspected: Value = serde_json::from_str(&buildah(&["inspect", "--type=image", &image])).unwrap();
        let name = buildah(&["from", "--pull-never", &image]);
        Self { root: buildah(&["mount", &name]).into(), config: inspected["OCIv1"]["config"].take(), name }
    }

    /// The entry point, confined to the image's files.
    fn command(&self) -> Command {
        let mut command = isolated("chroot", &self.root);
        command.arg(format!("--userspec={}", self.config["User"].as_str().unwrap())).arg(&self.root);
        command.arg(self.config["Entrypoint"][0].as_str().unwrap());
        command
    }
}

impl Drop for Container {
    fn drop(&mut self) {
        buildah(&["rm", &self.name]);
    }
}

#[test]
fn the_image_marks_the_replicators_copies_through_a_rotation() {
    let container = Container::from_image();
    let mut lab = Lab::start(&[replicator()]);
    lab.kill_server();
    lab.cluster.admin.delete(&webhook_configuration());
    for own in ["Secret/kube-provenance-ca", "Secret/kube-provenance-keys", "Lease/kube-provenance"] {
        lab.cluster.run("kubectl", &["delete", own, "-n", RELEASE, "--ignore-not-found"]).ok();
    }
    let chart = repository("manifests/chart");
    lab.cluster.run("helm", &["install", RELEASE, chart.to_str().unwrap(), "--namespace", RELEASE, "--skip-crds"]).ok();
    lab.run(&replicator());
    let cluster = &lab.cluster;
    let admin = &lab.cluster.admin;

    // What a kubelet would give the Pod.
    let account = container.root.join("var/run/secrets/kubernetes.io/serviceaccount");
    fs::create_dir_all(&account).unwrap();
    fs::copy(cluster.dir().join("ca.crt"), account.join("ca.crt")).unwrap();
    fs::write(account.join("token"), cluster.token_of(RELEASE, RELEASE)).unwrap();
    fs::write(account.join("namespace"), RELEASE).unwrap();
    let api_server = cluster.address();
    let ip = loopback();
    let (host, port) = api_server.split_once(':').unwrap();
    let deployment = admin.get(&object("apps/v1", "Deployment", "kube-provenance/kube-provenance"));
    let args = deployment["spec"]["template"]["spec"]["containers"][0]["args"].as_array().unwrap();
    let mut command = container.command();
    command.env_remove("KUBECONFIG").envs([("KUBERNETES_SERVICE_HOST", host), ("KUBERNETES_SERVICE_PORT", port)]);
    command.args(args.iter().filter_map(Value::as_str).filter(|arg| !arg.contains("listen=")));
    command.args([format!("--listen={ip}:8443"), format!("--admin-listen={ip}:8080")]);
    let server = Process::spawn(&mut command, &cluster.dir().join("image.log"));
    let service = Proxy::as_service(cluster);
    service.route([format!("{ip}:8443")]);

    let spec = json!({"resources": ["secrets"], "mode": "debug", "propagate": {"annotations": ["corp.example/*"]}});
    cluster.serve("replicator", replicator_spec(spec));
    let status = fs::read_to_string(format!("/proc/{}/status", server.0.id())).unwrap();
    assert!(status.contains("Uid:\t65532\t65532"), "{status}");

    let namespaces = Vec::from_iter((0..30).map(|i| format!("tenant-{i}")));
    namespaces.iter().for_each(|name| cluster.opt_in(&[name]));
    for (password, owner) in [("b25l", "first"), ("dHdv", "second")] {
        let change =
            merged(&annotations(json!({"corp.example/owner": owner})), json!({"data": {"password": password}}));
        admin.apply("test", &merged(&pushing_to("platform/db", "tenant-.*"), change));
        for namespace in &namespaces {
            let copy = secret(&format!("{namespace}/db"), json!({}));
            let copy = admin.when(&copy, password, |now| now["data"]["password"] == password);
            assert_eq!(origin(&copy), "witnessed Secret platform/db");
            assert_eq!(annotation(&copy, "corp.example/owner"), Some(owner));
        }
    }
}
