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

pub(crate) fn as_str(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

/// The text of those parts that are of this type.
pub(super) fn texts<'a>(parts: impl IntoIterator<Item = &'a Value>, kind: &str) -> String {
    parts.into_iter().filter(|part| part["type"] == kind).map(|part| as_str(&part["text"])).collect()
}

/// The strings among `values`, a line each.
pub(super) fn lines<'a>(values: impl Iterator<Item = &'a Value>) -> String {
    Vec::from_iter(values.filter_map(Value::as_str)).join("\n")
}

/// Sets a field, unless there is nothing to set it to.
pub(super) fn set(target: &mut Value, name: &str, value: Option<impl Into<Value>>) {
    if let Some(value) = value {
        target[name] = value.into();
    }
}

/// A field to write to. Indexing would panic where a server has sent something other than an object.
pub(super) fn field<'a>(target: &'a mut Value, name: &str) -> &'a mut Value {
    if !target.is_object() {
        *target = Value::Null;
    }
    &mut target[name]
}

/// A field that is moved out of an event.
pub(super) fn taken(event: &mut Value, name: &str) -> Value {
    event.get_mut(name).map(Value::take).unwrap_or_default()
}

/// The elements that are moved out of an array.
pub(super) fn into_elements(array: Value) -> Vec<Value> {
    if let Value::Array(items) = array { items } else { Vec::new() }
}

/// An array to write to, in place of anything else.
pub(super) fn list(target: &mut Value) -> &mut Vec<Value> {
    match target {
        Value::Array(items) => items,
        other => {
            *other = Value::Array(Vec::new());
            list(other)
        }
    }
}

/// The only element that is wanted of an array, to write to.
pub(super) fn first(target: &mut Value) -> &mut Value {
    let items = list(target);
    items.resize(1, Value::Null);
    &mut items[0]
}

pub(super) fn append(target: &mut Value, piece: &str) {
    match target {
        Value::String(text) => text.push_str(piece),
        _ if piece.is_empty() => {}
        other => *other = piece.into(),
    }
}

/// Overwrites `target`'s fields with those of `update` that are not null.
pub(super) fn merge(target: &mut Value, update: Value) {
    let Value::Object(fields) = update else { return };
    for (name, value) in fields.into_iter().filter(|(_, value)| !value.is_null()) {
        *field(target, &name) = value;
    }
}
