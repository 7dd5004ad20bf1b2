//! The registry that the guest pulls from, and the images that the tests make for it.

use std::{
    fs,
    net::TcpStream,
    path::{Path, PathBuf},
};

use tempfile::TempDir;

use crate::support::*;

const PORT: u16 = 5000;

pub struct Registry {
    _process: Process,
    dir: TempDir,
}

impl Registry {
    pub fn start() -> Self {
        let dir = TempDir::new().unwrap();
        let mut serve = isolated(tool("crane"), dir.path());
        let process = Process::spawn(serve.args(["registry", "serve", "--address", &host()]), &dir.path().join("log"));
        eventually("the registry", || TcpStream::connect((BESIDE_GUEST, PORT)));
        Self { _process: process, dir }
    }

    fn crane(&self, args: &[&str]) {
        Ran::of(isolated(tool("crane"), self.dir.path()).arg("--insecure").args(args)).ok();
    }

    pub fn push_layout(&self, layout: &Path, name: &str) {
        self.crane(&["push", layout.to_str().unwrap(), &image(name)]);
    }

    /// The image has the program under its own name, and the libraries that it links to. `args` follow it.
    pub fn push_program(&self, program: &Path, args: &[&str], name: &str) {
        let root = TempDir::new_in(self.dir.path()).unwrap();
        let file = program.file_name().unwrap().to_str().unwrap();
        fs::copy(program, root.path().join(file)).unwrap();
        for library in libraries_of(program) {
            Ran::of(isolated("cp", root.path()).args(["--parents", "--dereference"]).arg(library).arg(".")).ok();
        }
        let pack = ["-cf", "../layer.tar", "--mode=a+rX", "."];
        Ran::of(isolated("tar", root.path()).args(pack)).ok();
        let image = image(name);
        let entrypoint = [&[&*format!("/{file}")], args].concat().join(",");
        self.crane(&["append", "--oci-empty-base", "--new_layer=layer.tar", "--new_tag", &image]);
        self.crane(&[
            "mutate",
            &image,
            "--set-platform=linux/amd64",
            "--user=65532:65532",
            "--entrypoint",
            &entrypoint,
        ]);
    }
}

pub fn host() -> String {
    format!("{BESIDE_GUEST}:{PORT}")
}

pub fn image(name: &str) -> String {
    format!("{}/{name}", host())
}

/// None for a static program.
fn libraries_of(program: &Path) -> Vec<PathBuf> {
    let listed = Ran::of(isolated("ldd", program.parent().unwrap()).arg(program)).out;
    listed.split_whitespace().filter(|word| word.starts_with('/')).map(PathBuf::from).collect()
}
