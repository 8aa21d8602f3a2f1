//! Reading and building a provider's JSON. A field that is missing, or of another type, reads as empty.

use serde_json::Value;

/// The elements of an array. Anything else has none.
pub(crate) fn elements(array: &Value) -> &[Value] {
    array.as_array().map_or(&[], Vec::as_slice)
}

/// An object made of its values, which `json!` would copy.
pub(crate) fn object<const N: usize>(fields: [(&str, Value); N]) -> Value {
    fields.into_iter().collect()
}

pub(super) fn as_str(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

/// The text of those parts that are of this type.
pub(super) fn texts<'a>(parts: impl IntoIterator<Item = &'a Value>, kind: &str) -> String {
    parts.into_iter().filter(|part| part["type"] == kind).map(|part| as_str(&part["text"])).collect()
}
