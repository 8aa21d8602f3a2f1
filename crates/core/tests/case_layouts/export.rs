use hivewright_core::case::Case;
use hivewright_core::case_file::export;
use hivewright_core::grader::{Grader, promptfoo};
use hivewright_core::template::Variables;
use hivewright_core::{Digest, openai};
use serde_json::json;

use crate::support::*;

fn plain(input: &str, expected: &str) -> Case {
    Case::new(input, Some(expected)).unwrap()
}

fn with_variables(pairs: &[(&str, &str)]) -> Case {
    let mut case = Case { expected: Some("x".into()), ..Case::default() };
    case.input.variables =
        pairs.iter().map(|(name, value)| ((*name).to_owned(), (*value).to_owned())).collect();
    case
}

fn varied() -> Vec<Case> {
    let turns =
        json!([{ "role": "system", "content": " Be brief.\r\n" }, { "role": "user", "content": "Hi" }]);
    let mut worked = plain("Write it", "done");
    worked.input.context = Some("for Ann".into());
    worked.requirements.acceptance.must_have.push("a title".into());
    worked.recorded.insert(Digest::of("call"), "result".into());
    vec![
        plain("=HYPERLINK(\"x\")", "-5"),
        plain("'=quoted", "'plain"),
        plain(&turns.to_string(), r#"["a", "b"]"#),
        Case { input: openai::input(&json!({ "messages": turns })), ..plain("-", "Hello") },
        Case {
            alternatives: vec!["Bombay".into()],
            group: Some("@ann".into()),
            ..plain("退款\n환불", "Mumbai")
        },
        Case { note: Some("too curt".into()), private: true, expected: None, ..plain("Only a comment", "-") },
        Case {
            graders: vec![promptfoo::from_cell("contains: refund", &Variables::new()).unwrap()],
            expected: None,
            ..plain("Money back", "-")
        },
        with_variables(&[("Ticket Title", "+1"), ("b", "")]),
        worked,
    ]
}

#[test]
fn what_is_exported_imports_as_the_same_cases() {
    let alike = vec![with_variables(&[("a", "=1"), ("b", "")]), with_variables(&[("a", "2"), ("b", "3")])];
    for cases in [varied(), alike] {
        for name in ["a.jsonl", "a.csv"] {
            let file = export(name, cases.clone()).unwrap();
            assert_eq!(file.warnings, [""; 0]);
            assert_eq!(read(name, file.bytes, "", &["other"]).unwrap().cases, cases, "{name}");
        }
    }
}

#[test]
fn no_cell_of_a_sheet_is_a_formula() {
    let bytes = export("a.csv", varied()).unwrap().bytes;
    let records = Vec::from_iter(csv::Reader::from_reader(&bytes[..]).into_records().map(Result::unwrap));
    assert_eq!(&records[0][0], "'=HYPERLINK(\"x\")");
    assert!(records.iter().flatten().all(|cell| !cell.starts_with(['=', '+', '-', '@'])));
}

#[test]
fn a_format_that_cannot_hold_the_cases_is_refused() {
    for (name, cause) in
        [("a.csv", "lone carriage return; export them as .jsonl"), ("a.xlsx", ".jsonl or .csv")]
    {
        let error = export(name, vec![plain("a\rb", "c")]).err().unwrap().0;
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn commands_neither_leave_nor_enter_by_a_file() {
    let mut checked = plain("a", "b");
    checked.requirements.hidden_checks.push("make test".into());
    checked.graders.push(Grader::Check { command: Some("make lint".into()) }.into());
    let file = export("a.jsonl", vec![checked]).unwrap();
    assert!(file.warnings[0].starts_with("Left out the commands that check 1 of the cases"));
    assert_eq!(read("a.jsonl", file.bytes, "", &[]).unwrap().cases, [plain("a", "b")]);
    for (field, value) in [
        ("requirements", json!({ "checks": ["true"] })),
        ("requirements", json!({ "hidden_checks": ["true"] })),
        ("graders", json!([{ "kind": "check", "command": "true" }])),
    ] {
        refused(
            jsonl(&[json!({ "hivewright": 1, "input": "a", field: value })]),
            "it has a command as a check",
        );
    }
}

#[test]
fn a_sheet_that_was_saved_again_keeps_its_meaning_or_is_refused() {
    let saved = "input;expected;private;hivewright\n'-a;b;TRUE;1,0\n";
    assert_eq!(read("a.csv", saved, "", &[]).unwrap().cases, [Case { private: true, ..plain("-a", "b") }]);
    refused(read("a.csv", format!("{saved}Total;;;\n"), "", &[]), "line 3: it has no expected answer");
    refused(
        read("a.csv", "VARIABLES.A,EXPECTED,HIVEWRIGHT\na,b,1\n", "", &[]),
        "spell it as it was exported",
    );
}
