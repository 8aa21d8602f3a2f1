//! A report as one HTML file that needs no other, and as JUnit's XML.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hivewright_core::evidence::Graded;
use minijinja::{Environment, Value, context};
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::document::{Document, Row, Status, percent};

const PAGE: &str = include_str!("../../web/report/report.html");
const STYLE: &str = include_str!("../../web/report/report.css");
const SCRIPT: &str = include_str!("../../web/report/report.js");
const JUNIT: &str = include_str!("../../web/report/junit.xml");

#[derive(Serialize)]
struct Shown<'a> {
    input: String,
    label: String,
    expected: Vec<&'a str>,
    answers: &'a [&'a Graded],
    status: Status,
}

fn shown<'a>(Row { case, answers, status }: &'a Row<'a>) -> Shown<'a> {
    Shown {
        input: case.shown_input(),
        label: case.label(),
        expected: case.answers(),
        answers,
        status: *status,
    }
}

/// Both names' endings turn escaping on.
fn render(
    name: &'static str,
    template: &'static str,
    document: &Document<'_>,
) -> Result<String, minijinja::Error> {
    let mut templates = Environment::new();
    templates.set_trim_blocks(true);
    templates.add_filter("percent", percent);
    templates.add_filter("line", |text: &str, most: usize| hivewright_core::text::one_line(text, most));
    let mut counts: BTreeMap<Status, usize> = BTreeMap::new();
    for row in &document.rows {
        *counts.entry(row.status).or_default() += 1;
    }
    let values = context! {
        title => document.title,
        headline => document.headline,
        status => document.status,
        notes => document.notes,
        tables => document.tables,
        sides => document.sides,
        rows => Vec::from_iter(document.rows.iter().map(shown)),
        counts => Vec::from_iter(counts),
        style => Value::from_safe_string(STYLE.to_owned()),
        script => Value::from_safe_string(SCRIPT.to_owned()),
        script_hash => STANDARD.encode(Sha256::digest(SCRIPT)),
    };
    // XML cannot hold these characters, even escaped.
    let is_forbidden =
        |c: char| (c < ' ' && !matches!(c, '\t' | '\n' | '\r')) || matches!(c, '\u{FFFE}' | '\u{FFFF}');
    Ok(templates.render_named_str(name, template, values)?.replace(is_forbidden, "\u{FFFD}"))
}

pub(super) fn html(document: &Document<'_>) -> Result<String, minijinja::Error> {
    render("report.html", PAGE, document)
}

pub(super) fn junit(document: &Document<'_>) -> Result<String, minijinja::Error> {
    render("junit.xml", JUNIT, document)
}
