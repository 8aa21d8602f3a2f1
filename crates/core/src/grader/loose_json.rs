//! The objects that promptfoo finds in an answer. Where JSON is broken it tries YAML, which forgives single quotes, a
//! trailing comma and comments, and it closes the braces of an answer that was cut off.

use serde_json::Value;

/// Each try may read this much of the text.
const MAX_TRIES: usize = 100;
const MAX_LOOSE_BYTES: usize = 100_000;

pub(super) fn objects(text: &str) -> Vec<Value> {
    let mut objects = Vec::new();
    let mut rest = text;
    let mut tries = 0;
    while let Some(start) = rest.find('{').filter(|_| tries < MAX_TRIES) {
        rest = &rest[start..];
        let found = strict(rest).or_else(|| {
            tries += 1;
            loose(rest)
        });
        rest = &rest[found.as_ref().map_or(1, |(_, length)| *length)..];
        objects.extend(found.map(|(object, _)| object));
    }
    objects
}

/// The object that `text` begins with, and its length.
fn strict(text: &str) -> Option<(Value, usize)> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter();
    Some((values.next()?.ok()?, values.byte_offset()))
}

fn loose(text: &str) -> Option<(Value, usize)> {
    let mut open = 0;
    let text = &text[..text.floor_char_boundary(MAX_LOOSE_BYTES)];
    let closing = text.bytes().position(|byte| {
        open += usize::from(byte == b'{');
        open -= usize::from(byte == b'}');
        open == 0
    });
    let length = closing.map_or(text.len(), |closing| closing + 1);
    let yaml = Vec::from_iter(text[..length].lines().map(without_comment)).join("\n") + &"}".repeat(open);
    Some((serde_saphyr::from_str(&yaml).ok().filter(Value::is_object)?, length))
}

fn without_comment(line: &str) -> &str {
    let begins_comment = |before: &&str| {
        before.chars().next_back().is_none_or(char::is_whitespace)
            && before.matches('"').count().is_multiple_of(2)
    };
    line.match_indices("//")
        .take(MAX_TRIES)
        .map(|(start, _)| &line[..start])
        .find(begins_comment)
        .unwrap_or(line)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn broken_json_is_read_as_promptfoo_reads_it() {
        for text in [r#"So {"a": 1}."#, r#"{"a": 1,}"#, "{'a': 1}", "{a: 1 // one\n}", r#"Cut off: {"a": 1"#]
        {
            assert_eq!(objects(text), [json!({ "a": 1 })], "{text}");
        }
        assert!(objects(r#"[1] and {"a": [}"#).is_empty());
        assert!(objects(&"{".repeat(2000)).is_empty());
    }
}
