//! `scripts/release`, with stand-ins for the programs, which take many minutes to build.

use std::fs;

use serde_json::Value;
use tempfile::TempDir;

use crate::support::*;

const VERSION: &str = env!("CARGO_PKG_VERSION");

#[test]
fn the_krew_manifest_and_the_checksums_fit_the_archives() {
    let dir = TempDir::new().unwrap();
    let targets = ["x86_64-unknown-linux-gnu", "aarch64-apple-darwin"];
    let out = dir.path().join("out");
    for folder in targets.map(|target| dir.path().join(target).join("release")) {
        fs::create_dir_all(&folder).unwrap();
        ["kube-provenance", "kubectl_complete-provenance"]
            .iter()
            .for_each(|name| fs::write(folder.join(name), folder.to_str().unwrap()).unwrap());
    }
    let mut release = isolated("bash", dir.path());
    release.env("CARGO", "true").env("CARGO_TARGET_DIR", dir.path()).env("HELM", tool("helm"));
    Ran::of(release.arg(repository("scripts/release")).arg(&out).arg("https://downloads.test/v").args(targets)).ok();

    let checked = Ran::of(isolated("sha256sum", &out).args(["--check", "SHA256SUMS"])).ok();
    assert!(checked.contains(&format!("kube-provenance-{VERSION}.tgz: OK")), "{checked}");
    let manifest: Value = serde_saphyr::from_str(&fs::read_to_string(out.join("provenance.yaml")).unwrap()).unwrap();
    let sums = fs::read_to_string(out.join("SHA256SUMS")).unwrap();
    let platforms = manifest["spec"]["platforms"].as_array().unwrap();
    let selectors = Vec::from_iter(platforms.iter().map(|platform| platform["selector"]["matchLabels"].to_string()));
    assert_eq!(selectors, [r#"{"arch":"amd64","os":"linux"}"#, r#"{"arch":"arm64","os":"darwin"}"#]);
    for platform in platforms {
        let archive = platform["uri"].as_str().unwrap().strip_prefix("https://downloads.test/v/").unwrap();
        assert!(sums.contains(&format!("{}  {archive}\n", platform["sha256"].as_str().unwrap())));
        let files = Ran::of(isolated("tar", &out).args(["-tzf", archive])).ok();
        assert!(files.lines().any(|file| platform["bin"] == file) && files.contains("LICENSE"), "{files}");
    }
}
