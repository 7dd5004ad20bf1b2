fn main() -> std::process::ExitCode {
    kube_provenance::run()
}
