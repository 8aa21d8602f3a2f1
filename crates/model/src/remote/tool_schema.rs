//! Anthropic and OpenAI refuse a tool whose root is `oneOf`, `anyOf` or `allOf`, which MCP servers often write.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};

use super::dialect::json::{as_str, elements};

/// Each branch can refer to the same large definition. A root with more is left for the provider to refuse.
const MOST_BRANCHES: usize = 64;

/// The branches' fields become the root's, and the rule itself moves to the description, where the model still sees it.
pub(super) fn flatten_root(schema: &mut Value) {
    for keyword in ["allOf", "anyOf", "oneOf"] {
        let rule = elements(&schema[keyword]);
        if rule.is_empty() || rule.len() > MOST_BRANCHES {
            continue;
        }
        let branches = Vec::from_iter(rule.iter().map(|branch| resolved(schema, branch)));
        let is_choice = keyword != "allOf";
        let properties = properties(schema, &branches, if is_choice { "anyOf" } else { "allOf" });
        let joint = branches
            .iter()
            .map(|branch| required(branch))
            .reduce(|all, next| if is_choice { &all & &next } else { &all | &next });
        let required = Value::from_iter(&required(schema) | &joint.unwrap_or_default());
        let before = as_str(&schema["description"]);
        let description = format!("{before} The arguments must also fit {}", json!({keyword: rule}));
        if let Some(root) = schema.as_object_mut() {
            root.shift_remove(keyword);
            root.insert("type".into(), "object".into());
            root.insert("description".into(), description.trim_start().into());
            root.insert("properties".into(), properties.into());
            root.insert("required".into(), required);
        }
    }
}

fn resolved<'a>(root: &'a Value, branch: &'a Value) -> &'a Value {
    as_str(&branch["$ref"]).strip_prefix('#').and_then(|target| root.pointer(target)).unwrap_or(branch)
}

fn required(schema: &Value) -> BTreeSet<&str> {
    elements(&schema["required"]).iter().filter_map(Value::as_str).collect()
}

/// The root's fields and the branches'. Where branches differ about one, their forms are joined by `keyword`.
fn properties(root: &Value, branches: &[&Value], keyword: &str) -> Map<String, Value> {
    let mut forms: BTreeMap<&str, Vec<&Value>> = BTreeMap::new();
    for (name, form) in branches.iter().filter_map(|branch| branch["properties"].as_object()).flatten() {
        let known = forms.entry(name).or_default();
        if !known.contains(&form) {
            known.push(form);
        }
    }
    let mut properties = root["properties"].as_object().cloned().unwrap_or_default();
    for (name, forms) in forms {
        let joined = if let [only] = forms[..] { only.clone() } else { json!({keyword: forms}) };
        properties.entry(name).or_insert(joined);
    }
    properties
}
