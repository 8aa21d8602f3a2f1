//! Whether a request asks Anthropic to cache for an hour, in place of five minutes, which costs more.

use memchr::{memchr, memmem};
use serde_json::Value;

/// Room for a mark, however deeply it is indented.
const MAX_MARK_BYTES: usize = 512;

pub(super) fn has_long_cache_mark(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(has_long_cache_mark),
        Value::Object(fields) => fields.iter().any(|(name, inner)| match name.as_str() {
            "cache_control" => inner["ttl"] == "1h",
            _ => has_long_cache_mark(inner),
        }),
        _ => false,
    }
}

/// The same, of a body that is passed on unparsed. Inside a string the key's quotes would be escaped, so no message's
/// text is taken for a mark.
pub fn json_has_long_cache_mark(body: &[u8]) -> bool {
    memmem::find_iter(body, br#""cache_control""#).any(|at| {
        let mark = &body[at..body.len().min(at + MAX_MARK_BYTES)];
        let mark = &mark[..memchr(b'}', mark).unwrap_or(0)];
        mark.contains(&b'{') && memmem::find(mark, br#""1h""#).is_some()
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_body_has_the_same_mark_parsed_and_unparsed() {
        let long = json!({ "type": "ephemeral", "ttl": "1h" });
        for (block, has_mark) in [
            (json!({ "cache_control": long }), true),
            (json!({ "cache_control": { "type": "ephemeral" }, "text": "1h" }), false),
            (json!({ "cache_control": null, "text": "1h" }), false),
            (json!({ "text": json!({ "cache_control": long }).to_string() }), false),
        ] {
            let body = json!({ "messages": [{ "content": [block] }] });
            assert_eq!(has_long_cache_mark(&body), has_mark, "{body}");
            for text in [format!("{body}"), format!("{body:#}")] {
                assert_eq!(json_has_long_cache_mark(text.as_bytes()), has_mark, "{text}");
            }
        }
    }
}
