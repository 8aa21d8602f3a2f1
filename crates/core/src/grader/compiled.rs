//! Regular expressions and schemas, compiled once. Compiling one costs as much as grading thousands of answers.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use jsonschema::Validator;
use regex::Regex;
use serde_json::Value;

use crate::text::{MAX_JSON_DEPTH, json_depth};
use crate::{Invalid, invalid};

/// Each case may bring a pattern of its own, so the cache starts afresh at this size.
const MAX_KEPT: usize = 128;

struct Cache<T>(Mutex<BTreeMap<String, Arc<T>>>);

static REGEXES: Cache<Regex> = Cache(Mutex::new(BTreeMap::new()));
static SCHEMAS: Cache<Validator> = Cache(Mutex::new(BTreeMap::new()));

impl<T> Cache<T> {
    fn get(&self, source: &str, compile: impl FnOnce() -> Result<T, Invalid>) -> Result<Arc<T>, Invalid> {
        let lock = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(compiled) = lock().get(source) {
            return Ok(Arc::clone(compiled));
        }
        let compiled = Arc::new(compile()?);
        let mut kept = lock();
        if kept.len() >= MAX_KEPT {
            kept.clear();
        }
        kept.insert(source.to_owned(), Arc::clone(&compiled));
        Ok(compiled)
    }
}

pub(super) fn compile_regex(pattern: &str) -> Result<Arc<Regex>, Invalid> {
    REGEXES.get(pattern, || {
        Regex::new(pattern).map_err(|error| invalid!("{pattern:?} is not a regular expression: {error}"))
    })
}

pub(crate) fn compile_schema(schema: &Value) -> Result<Arc<Validator>, Invalid> {
    if json_depth(schema) > MAX_JSON_DEPTH {
        return Err(invalid!(
            "the JSON schema is nested over {MAX_JSON_DEPTH} deep; move parts of it to $defs"
        ));
    }
    SCHEMAS.get(&schema.to_string(), || {
        jsonschema::validator_for(schema).map_err(|error| invalid!("the JSON schema is not valid: {error}"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_regex_or_a_schema_is_compiled_once() {
        let regex = || compile_regex(r"(?i)answer:\s*(\w{1,30})").unwrap();
        assert!(Arc::ptr_eq(&regex(), &regex()));
        let schema = || compile_schema(&serde_json::json!({"required": ["a"]})).unwrap();
        assert!(Arc::ptr_eq(&schema(), &schema()));
    }
}
