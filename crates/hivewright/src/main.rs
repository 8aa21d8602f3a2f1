fn main() -> std::process::ExitCode {
    hivewright::sandbox_entry();
    hivewright::main()
}
