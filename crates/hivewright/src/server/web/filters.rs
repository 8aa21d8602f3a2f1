//! How numbers, times and texts are written on a page. What is not known is a dash.

use std::collections::BTreeMap;

use hivewright_core::case::Case;
use hivewright_core::input::Input;
use hivewright_core::media::Format;
use hivewright_core::text::{clip_middle, one_line};
use jiff::{SignedDuration, Timestamp};
use minijinja::value::ViaDeserialize;
use minijinja::{Environment, Value};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;

const UNKNOWN: &str = "–";

type Writer = fn(f64) -> String;

#[derive(Default, Deserialize)]
#[serde(default)]
struct ListedCase {
    input: String,
    variables: BTreeMap<String, String>,
    files: Vec<String>,
}

pub(super) fn add_to(templates: &mut Environment<'_>) {
    let numbers: [(_, Writer); 5] =
        [("percent", percent), ("points", points), ("count", count), ("usd", usd), ("ms", milliseconds)];
    for (name, write) in numbers {
        templates.add_filter(name, move |number: Option<f64>| number.map_or(UNKNOWN.to_owned(), write));
    }
    templates
        .add_filter("ago", |at: &str| at.parse().map_or(UNKNOWN.to_owned(), |at| ago(at, Timestamp::now())));
    templates.add_filter("utc", |at: &str| at.parse().map_or(UNKNOWN.to_owned(), utc));
    templates.add_filter("line", |text: &str, most: usize| one_line(text, most));
    templates.add_filter("clip", |text: &str, most: usize| clip_middle(text, most));
    templates.add_filter("label", |ViaDeserialize(input): ViaDeserialize<Input>| input.label());
    templates.add_filter("case_label", |ViaDeserialize(case): ViaDeserialize<Case>| case.label());
    templates.add_filter("listed_label", listed_label);
    templates.add_filter("words", |word: &str| word.replace('_', " "));
    templates.add_filter("for_page", super::wording::for_page);
    templates
        .add_filter("media_type", |name: &str| Format::named(name).map_or("", |format| format.media_type));
    templates.add_filter("json", |value: Value| serde_json::json!(value).to_string());
    templates.add_filter("segment", segment);
    templates.add_filter("fields", fields);
}

pub(super) fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

/// A difference of shares, with its sign.
pub(super) fn points(gain: f64) -> String {
    match (gain * 100.0).round() as i64 {
        0 => "0".to_owned(),
        points => format!("{points:+}").replace('-', "−"),
    }
}

pub(super) fn count(number: f64) -> String {
    let digits = format!("{number:.0}");
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    groups.collect::<Vec<_>>().join(",")
}

/// A quantity of any size, short enough for an axis.
pub(super) fn brief(number: f64) -> String {
    let mut units = [(1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")].into_iter();
    let (unit, suffix) = units.find(|(unit, _)| number.abs() >= *unit).unwrap_or((1.0, ""));
    format!("{}{suffix}", (number / unit * 1000.0).round() / 1000.0)
}

fn usd(dollars: f64) -> String {
    let decimals = if dollars >= 0.1 || dollars == 0.0 { 2 } else { 5 };
    format!("${dollars:.decimals$}")
}

pub(super) fn milliseconds(ms: f64) -> String {
    match ms {
        ..1000.0 => format!("{ms:.0} ms"),
        ..60_000.0 => format!("{:.1} s", ms / 1000.0),
        _ => hivewright_supervisor::span(SignedDuration::from_millis(ms as i64)),
    }
}

pub(super) fn utc(at: Timestamp) -> String {
    at.strftime("%-d %b %Y, %T UTC").to_string()
}

fn ago(at: Timestamp, now: Timestamp) -> String {
    let seconds = now.duration_since(at).as_secs();
    let amount = match seconds.abs() {
        ..60 => return if seconds < 0 { "shortly" } else { "just now" }.to_owned(),
        all @ ..3600 => format!("{} min", all / 60),
        all @ ..172_800 => format!("{} h", all / 3600),
        all => format!("{} days", all / 86_400),
    };
    if seconds < 0 { format!("in {amount}") } else { format!("{amount} ago") }
}

/// Text as one part of an address.
pub(super) fn segment(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(text, RESERVED).to_string()
}

/// For a case as reports list it.
fn listed_label(ViaDeserialize(case): ViaDeserialize<ListedCase>) -> String {
    let label = Input { text: case.input, variables: case.variables, ..Input::default() }.label();
    if label.is_empty() { case.files.join(" · ") } else { label }
}

/// A call's arguments as names and values, or as one text where they are no JSON object.
fn fields(arguments: &str) -> Value {
    let plain = |value: serde_json::Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let fields: Vec<(String, String)> = match serde_json::from_str(arguments) {
        Ok(serde_json::Value::Object(all)) => {
            all.into_iter().map(|(name, value)| (name, plain(value))).collect()
        }
        _ => vec![("arguments".to_owned(), arguments.to_owned())],
    };
    Value::from_serialize(fields)
}
