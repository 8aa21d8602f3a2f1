//! Other programs that tests run.

use std::process::Command;

/// The program that `scripts/test` has installed, and named in this variable.
pub(crate) fn installed(variable: &str) -> String {
    std::env::var(variable).unwrap_or_else(|_| panic!("scripts/test sets {variable}"))
}

pub(crate) fn python() -> String {
    installed("HIVEWRIGHT_TEST_PYTHON")
}

/// The stdout of a command that must succeed.
#[track_caller]
pub(crate) fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(
        output.status.success(),
        "{:?} ended with {}:\n{stdout}{stderr}",
        command.get_program(),
        output.status
    );
    stdout.into_owned()
}
