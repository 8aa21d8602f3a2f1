fn main() -> std::process::ExitCode {
    hivewright::main()
}
