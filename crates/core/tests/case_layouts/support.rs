use hivewright_core::Invalid;
use hivewright_core::case::Case;
use hivewright_core::case_file::{self, Columns, Reading};
use hivewright_core::grader::Graders;
use serde_json::Value;

/// Reads a file for a skill with the default grader. `flags` are as on the command line.
pub(crate) fn read(
    name: &str,
    bytes: impl AsRef<[u8]>,
    flags: &str,
    variables: &[&str],
) -> Result<Reading, Invalid> {
    let words = Vec::from_iter(flags.split_whitespace());
    let named = |flag: &str| {
        Vec::from_iter(words.chunks(2).filter(|pair| pair[0] == flag).map(|pair| pair[1].to_owned()))
    };
    let columns = Columns {
        input: named("--input"),
        expected: named("--expected").pop(),
        group: named("--group").pop(),
    };
    case_file::read(name, bytes.as_ref(), &columns, variables, Some(&Graders::default()))
}

pub(crate) fn lines(rows: &[Value]) -> String {
    rows.iter().map(|row| format!("{row}\n")).collect()
}

pub(crate) fn jsonl(rows: &[Value]) -> Result<Reading, Invalid> {
    read("a.jsonl", lines(rows), "", &[])
}

/// Compares each case, written as `everything that the model is given -> answers @group`.
#[track_caller]
pub(crate) fn check(reading: Result<Reading, Invalid>, layout: &str, wanted: &[&str]) -> Reading {
    let reading = reading.unwrap();
    let shown = |case: &Case| {
        let group = case.group.as_ref().map(|group| format!(" @{group}")).unwrap_or_default();
        format!("{} -> {}{group}", case.input.full_text().replace("\n\n", " / "), case.answers().join(" | "))
    };
    assert_eq!(Vec::from_iter(reading.cases.iter().map(shown)), wanted);
    assert_eq!(reading.layout, layout);
    reading
}

#[track_caller]
pub(crate) fn refused(reading: Result<Reading, Invalid>, cause: &str) {
    let Invalid(error) = reading.unwrap_err();
    assert!(error.contains(cause), "{error}");
}
