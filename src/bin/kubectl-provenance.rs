//! kubectl looks for a plugin by this name. It starts `kube-provenance`, so that the program is built only once.

use std::{
    env,
    os::unix::process::CommandExt,
    process::{Command, ExitCode},
};

const PROGRAM: &str = "kube-provenance";

fn main() -> ExitCode {
    let beside = env::current_exe().map(|own| own.with_file_name(PROGRAM)).ok().filter(|path| path.exists());
    let error =
        Command::new(beside.unwrap_or(PROGRAM.into())).arg0("kubectl-provenance").args(env::args_os().skip(1)).exec();
    eprintln!("error: cannot start {PROGRAM}, which must be beside this plugin or on the PATH: {error}");
    ExitCode::from(2)
}
