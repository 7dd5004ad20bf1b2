//! The programs that the tests run: from `KUBEBUILDER_ASSETS` if they are there, else from conda-forge.

use std::{env, fs, path::PathBuf, process::Command};

use super::repository;

pub fn tool(name: &str) -> PathBuf {
    let given = env::var_os("KUBEBUILDER_ASSETS").map(|assets| PathBuf::from(assets).join(name));
    given.filter(|path| path.exists()).unwrap_or_else(|| {
        let version = env::var("KUBERNETES_VERSION").unwrap_or("1.34".into());
        match name {
            "helm" => conda_program(name, "helm-4", &["kubernetes-helm=4"]),
            _ => {
                let server = format!("kubernetes-server={version}");
                let client = format!("kubernetes-client={version}");
                conda_program(name, &format!("kubernetes-{version}"), &[&server, &client, "etcd"])
            }
        }
    })
}

pub fn conda_program(name: &str, folder: &str, packages: &[&str]) -> PathBuf {
    fetched("scripts/fetch-tools", folder, packages).join("bin").join(name)
}

/// A folder in the cache, which the script fills once.
fn fetched(script: &str, folder: &str, packages: &[&str]) -> PathBuf {
    let cache = env::var_os("XDG_CACHE_HOME").map_or_else(|| env::home_dir().unwrap().join(".cache"), PathBuf::from);
    let cache = cache.join("kube-provenance");
    fs::create_dir_all(&cache).unwrap();
    let lock = fs::File::create(cache.join("lock")).unwrap();
    lock.lock().unwrap();
    let prefix = cache.join(folder);
    if !prefix.join("complete").exists() {
        let fetched = Command::new("bash").arg(repository(script)).arg(&prefix).args(packages).output().unwrap();
        assert!(fetched.status.success(), "cannot fetch {folder}: {}", String::from_utf8_lossy(&fetched.stderr));
        fs::write(prefix.join("complete"), "").unwrap();
    }
    prefix
}

/// `prometheus` or `promtool`. conda-forge lacks the second, so they come from `PATH` or from Debian's package.
pub fn prometheus_tool(name: &str) -> PathBuf {
    let on_path = env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .map(|dir| dir.join(name))
        .find(|path| path.is_file());
    on_path.unwrap_or_else(|| fetched("scripts/fetch-prometheus", "prometheus", &[]).join("usr/bin").join(name))
}
