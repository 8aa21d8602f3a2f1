//! Report files, in which users' and models' text stays text.

use pulldown_cmark::{Event, Options, Parser, Tag, TextMergeStream};
use serde_json::{Value, json};

use crate::support::programs::succeed;
use crate::support::script::fruit::{names_colours, with_files};
use crate::support::user::*;

const INPUT: &str = "=1+1 | <b>a</b> \\| `b` [c](https://example.com) @team #1 &amp; *d*";
const ANSWER: &str = "-2</p></script><script>alert(1)</script>]]>\u{1}\n| x |";

fn reported(names: &[&str]) -> User {
    let user = with_files(|_| Ok(ANSWER.into()), 0);
    user.write("cases.jsonl", json!({ "input": INPUT, "expected": "@SUM(A1)" }).to_string());
    let flags = Vec::from_iter(names.iter().flat_map(|name| ["--report", name]));
    user.ok(&[&["eval", "good.txt", "--cases", "cases.jsonl"], &flags[..]].concat());
    user
}

#[test]
fn a_sheet_has_no_formula_and_json_lines_have_the_text_as_it_was() {
    let user = reported(&["out/a.CSV", "out/a.jsonl"]);
    let row = csv::Reader::from_path(user.path("out/a.CSV")).unwrap().records().next().unwrap().unwrap();
    assert_eq!(
        [&row[0], &row[1], &row[2], &row[3]],
        [&format!("'{INPUT}"), "'@SUM(A1)", &format!("'{ANSWER}"), "0"]
    );
    let line: Value = serde_json::from_str(&user.read("out/a.jsonl")).unwrap();
    assert_eq!(json!([line["input"], line["output"], line["score"]]), json!([INPUT, ANSWER, 0.0]));
}

#[test]
fn markdown_shows_a_case_as_it_is_written_with_no_markup_link_or_mention() {
    let page = reported(&["a.md"]).read("a.md");
    let mut cells = vec![String::new()];
    for event in
        TextMergeStream::new(Parser::new_ext(&page, Options::all() - Options::ENABLE_SMART_PUNCTUATION))
    {
        match event {
            Event::Start(Tag::TableCell) => cells.push(String::new()),
            Event::Text(text) => cells.last_mut().unwrap().push_str(&text),
            Event::InlineHtml(tag) | Event::Html(tag) => {
                assert!(["<code>", "</code>"].contains(&&*tag), "{tag}")
            }
            Event::Start(Tag::Link { .. } | Tag::Emphasis) | Event::Code(_) => panic!("{page}"),
            _ => {}
        }
    }
    assert_eq!(cells[cells.len() - 4], INPUT);
    assert!(!page.contains('@'));
}

#[test]
fn junit_is_well_formed_and_html_has_only_its_own_script() {
    let user = reported(&["a.xml", "a.html"]);
    let read = "import sys, xml.etree.ElementTree as x; s = x.parse('a.xml').find('testsuite'); \
                print(s.get('tests'), s.get('failures'), s.find('testcase/failure').text)";
    let parsed = succeed(std::process::Command::new("python3").args(["-c", read]).current_dir(user.path("")));
    assert!(
        parsed.starts_with(&format!("1 1 input: {INPUT}")) && parsed.contains("</script>]]>"),
        "{parsed}"
    );
    let page = user.read("a.html");
    assert_eq!(
        (page.matches("<script").count(), page.contains("<b>a"), page.contains(" src=")),
        (1, false, false)
    );
}

#[test]
fn a_comparison_has_both_answers_and_its_markdown_fits_a_comment() {
    let user = with_files(names_colours, 0);
    let rows = (0..300).map(|n| format!("{n} lime {},green", format!("<{n}>").repeat(60)));
    user.write("cases.csv", sheet("input,expected", rows));
    user.exits(
        3,
        &["compare", "good.txt", "bad.txt", "--cases", "cases.csv", "--report", "a.md", "--report", "a.csv"],
    );
    let page = user.read("a.md");
    assert!(
        page.contains("**Worse: -100.0 points") && page.contains("more. A report") && page.len() < 65_536,
        "{page}"
    );
    let mut sheet = csv::Reader::from_path(user.path("a.csv")).unwrap();
    assert_eq!(
        [&sheet.headers().unwrap().clone()[2], &sheet.headers().unwrap().clone()[9]],
        ["old_output", "new_output"]
    );
    assert_eq!(sheet.records().filter(|row| &row.as_ref().unwrap()[16] == "worse").count(), 300);
}
