//! Small random changes to a text, or to the values inside a JSON document.

use fastrand::Rng;
use serde_json::{Value, json};

/// Pieces of the syntax of every format, and characters whose width changes with their case or form.
const PIECES: &str = ",¦;¦\t¦|¦\"¦\"\"¦'¦\\¦\n¦\r\n¦\r¦\n\n¦ ¦  ¦:¦: ¦-¦- ¦+¦.¦/¦=¦#¦## ¦*¦**¦&a ¦*a¦!¦>¦<¦`¦```¦---\n¦\
    (¦)¦[¦]¦{¦}¦%¦@¦?¦0¦1¦00¦31¦2024¦99999¦4294967296¦18446744073709551616¦e¦E+¦1e999¦null¦true¦NaN¦sep=;\n¦\
    \\u0000¦\\ud800¦&#0;¦&amp;¦\u{1}¦\u{1b}[0m¦\u{85}¦\u{a0}¦\u{2028}¦\u{feff}¦\u{fffe}¦İ¦ß¦ﷺ¦²¦é¦e\u{301}¦５¦年¦월¦退款¦👩‍🔬";

pub(crate) fn pick<'a, T>(rng: &mut Rng, items: &'a [T]) -> &'a T {
    &items[rng.usize(..items.len())]
}

pub(crate) fn piece(rng: &mut Rng) -> &'static str {
    pick::<&str>(rng, &PIECES.split('¦').collect::<Vec<_>>())
}

fn span(rng: &mut Rng, text: &str) -> std::ops::Range<usize> {
    let start = text.floor_char_boundary(rng.usize(..=text.len()));
    let longest = *pick(rng, &[1, 1, 4, 40]);
    start..text.ceil_char_boundary(text.len().min(start + rng.usize(..=longest)))
}

/// One of the samples, with one to four spans cut, repeated, or replaced by syntax or by part of a sample.
pub(crate) fn text(rng: &mut Rng, samples: &[impl AsRef<str>]) -> String {
    let mut text = pick(rng, samples).as_ref().to_owned();
    for _ in 0..*pick(rng, &[1, 1, 2, 4]) {
        let at = span(rng, &text);
        let other = pick(rng, samples).as_ref();
        let new = match rng.u8(..8) {
            0 => String::new(),
            1 => text[at.clone()].repeat(*pick(rng, &[2, 3, 70])),
            2 | 3 => other[span(rng, other)].to_owned(),
            4 => rng.char(..).to_string(),
            _ => piece(rng).to_owned(),
        };
        text.replace_range(at, &new);
    }
    text
}

/// The document with a value somewhere inside it changed, so that it is still JSON.
pub(crate) fn json(rng: &mut Rng, value: &mut Value) {
    let inner: Vec<&mut Value> = match value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(fields) => fields.values_mut().collect(),
        _ => Vec::new(),
    };
    if let Some(inner) = rng.choice(inner).filter(|_| rng.u8(..8) > 0) {
        return json(rng, inner);
    }
    let odd = json!([
        null,
        true,
        0,
        -1,
        0.5,
        1e300,
        i64::MIN,
        u32::MAX,
        u64::MAX,
        "",
        [],
        {},
        [null],
        "长".repeat(700),
        "0001-01-01T00:00:00Z",
        "9999-12-30T22:00:00Z",
        "-009999-01-02T02:00:00Z",
        "password=",
        "../..",
    ]);
    *value = match (&*value, rng.u8(..4)) {
        (Value::String(old), 0 | 1) => text(rng, &[old]).into(),
        (Value::Array(items), 0 | 1) => [&items[..], &items[..]].concat().into(),
        _ => pick(rng, odd.as_array().unwrap()).clone(),
    };
}

/// A sample of JSON that is damaged as a document, or sometimes as text.
pub(crate) fn json_text(rng: &mut Rng, samples: &[Value]) -> String {
    let mut value = pick(rng, samples).clone();
    if rng.u8(..4) == 0 {
        return text(rng, &[value.to_string()]);
    }
    (0..rng.u8(1..4)).for_each(|_| json(rng, &mut value));
    value.to_string()
}
