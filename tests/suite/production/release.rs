//! `scripts/release`, with stand-ins for cargo, syft and buildah. `tests/node` runs what the real ones make.

use std::{env, fs, os::unix::fs::PermissionsExt, path::Path};

use serde_json::Value;
use tempfile::TempDir;

use crate::support::*;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const IMAGE: &str = "registry.test:5000/ours/kube-provenance";
const STAND_INS: [(&str, &str); 3] = [
    (
        "cargo",
        r#"[[ $1 == auditable ]] || exit 0
        mkdir -p "$HOME/$4/dist" && echo "$4" | tee "$HOME/$4/dist/"{kube-provenance,kubectl_complete-provenance}"#,
    ),
    ("syft", r#"output=${*: -1} && echo {} >"${output#*=}""#),
    ("buildah", "true"),
];

/// Into the folder `out` there.
fn release(dir: &Path, image: &str) -> Ran {
    for (name, script) in STAND_INS {
        fs::write(dir.join(name), format!("#!/usr/bin/env bash\n{script}\n")).unwrap();
        fs::set_permissions(dir.join(name), fs::Permissions::from_mode(0o755)).unwrap();
    }
    let path = format!("{}:{}:{}", dir.display(), tool("helm").parent().unwrap().display(), env::var("PATH").unwrap());
    let mut release = isolated("bash", dir);
    release.env("PATH", path).env("CARGO_TARGET_DIR", dir).arg(repository("scripts/release"));
    Ran::of(release.args(["out", "https://downloads.test/v", image]))
}

#[test]
fn the_krew_manifest_and_the_checksums_fit_the_archives() {
    let dir = TempDir::new().unwrap();
    release(dir.path(), IMAGE).ok();
    let out = dir.path().join("out");

    let checked = Ran::of(isolated("sha256sum", &out).args(["--check", "SHA256SUMS"])).ok();
    assert_eq!(checked.lines().count() + 1, fs::read_dir(&out).unwrap().count(), "{checked}");
    let manifest: Value = serde_saphyr::from_str(&fs::read_to_string(out.join("provenance.yaml")).unwrap()).unwrap();
    let sums = fs::read_to_string(out.join("SHA256SUMS")).unwrap();
    let platforms = manifest["spec"]["platforms"].as_array().unwrap();
    let selectors = Vec::from_iter(platforms.iter().map(|platform| platform["selector"]["matchLabels"].to_string()));
    assert_eq!(selectors, [r#"{"arch":"amd64","os":"linux"}"#, r#"{"arch":"arm64","os":"linux"}"#]);
    for platform in platforms {
        let archive = platform["uri"].as_str().unwrap().strip_prefix("https://downloads.test/v/").unwrap();
        assert!(sums.contains(&format!("{}  {archive}\n", platform["sha256"].as_str().unwrap())));
        let files = Ran::of(isolated("tar", &out).args(["-tzf", archive])).ok();
        let wanted = [platform["bin"].as_str().unwrap(), "LICENSE", "THIRD-PARTY-LICENSES.yaml"];
        assert!(wanted.iter().all(|name| files.lines().any(|file| file == *name)), "{files}");
    }
}

#[test]
fn the_packaged_charts_name_the_releases_image() {
    let dir = TempDir::new().unwrap();
    release(dir.path(), IMAGE).ok();
    let files = fs::read_dir(dir.path().join("out")).unwrap().map(|entry| entry.unwrap().path());
    let charts = Vec::from_iter(files.filter(|file| file.to_str().unwrap().ends_with(&format!("{VERSION}.tgz"))));
    assert_eq!(charts.len(), 2);
    for chart in charts {
        let values = Ran::of(isolated(tool("helm"), dir.path()).args(["show", "values"]).arg(chart)).ok();
        assert_eq!(serde_saphyr::from_str::<Value>(&values).unwrap()["image"]["repository"], IMAGE);
    }
}

#[test]
fn an_image_that_is_empty_or_has_a_tag_is_refused_before_anything_is_built() {
    let dir = TempDir::new().unwrap();
    for image in ["", "registry.test/ours:1", "registry.test/Ours"] {
        release(dir.path(), image).fails_with("without a tag");
    }
    assert!(!dir.path().join("out").exists());
}
