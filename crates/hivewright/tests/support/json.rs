//! JSON at the limit of its depth.

use serde_json::{Value, json};

pub(crate) fn nested(depth: usize) -> Value {
    (1..depth).fold(json!({}), |inner, _| json!({ "not": inner }))
}
