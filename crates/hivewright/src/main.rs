/// The system's allocator took a seventh of a server's time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    hivewright::sandbox_entry();
    hivewright::main()
}
