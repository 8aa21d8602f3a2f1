//! The operator that finds the shape of right answers.

use std::collections::BTreeMap;

use hivewright_core::case::Case;
use hivewright_core::chat::Constraint;
use hivewright_core::grader::Grader;
use hivewright_core::regression::{MAX_LABEL_CHARS, MAX_UNSEEN_SHARE};
use hivewright_core::skill::Skill;
use hivewright_core::text::normalise;
use serde_json::{Map, Value, json};

const MAX_LABELS: usize = 200;

/// The constraint that the expected answers keep, if there is one. A person's schema or label is never taken away.
pub(super) fn infer(skill: &Skill, cases: &[Case]) -> Option<Constraint> {
    // A case with graders of its own and no answer may need a reply of any shape.
    if cases.iter().any(|case| !case.graders.is_empty() && case.expected.is_none()) {
        return None;
    }
    let answers: Vec<&str> = cases.iter().filter_map(|case| case.expected.as_deref()).collect();
    let shapes = skill.grader.iter().filter_map(|each| shape(skill.output.as_ref(), &each.grader, &answers));
    // A schema that a person wrote for a grader says more than one read from the answers.
    let written = |shape: &Constraint| {
        skill.grader.iter().any(|each| matches!((&each.grader, shape), (Grader::Json { schema: Some(a), .. }, Constraint::Schema(b)) if a == b))
    };
    shapes.min_by_key(|shape| !written(shape))
}

fn shape(output: Option<&Constraint>, grader: &Grader, answers: &[&str]) -> Option<Constraint> {
    match (output, grader) {
        (Some(Constraint::Schema(_)), _) => None,
        (None, Grader::Json { schema: Some(schema), .. }) => Some(Constraint::Schema(schema.clone())),
        (None, Grader::Json { .. }) => object_schema(answers),
        (None, Grader::Equality {} | Grader::Contains { text: None }) => {
            object_schema(answers).or_else(|| labels(&[], answers))
        }
        (Some(Constraint::Labels(known)), Grader::Equality {} | Grader::Contains { text: None }) => {
            labels(known, answers)
        }
        _ => None,
    }
}

/// Whether `answer` has the shape, right or not.
pub(super) fn has_shape(constraint: &Constraint, answer: &str) -> bool {
    match constraint {
        Constraint::Labels(labels) => labels.iter().any(|label| normalise(label) == normalise(answer)),
        Constraint::Schema(_) => serde_json::from_str::<Value>(answer).is_ok(),
    }
}

fn labels(known: &[String], answers: &[&str]) -> Option<Constraint> {
    let mut seen: BTreeMap<String, (&str, usize)> = BTreeMap::new();
    for answer in answers {
        seen.entry(normalise(answer)).or_insert((answer, 0)).1 += 1;
    }
    let once = seen.values().filter(|(_, count)| *count == 1).count();
    let is_closed = (2..=MAX_LABELS).contains(&seen.len())
        && once as f64 <= MAX_UNSEEN_SHARE * answers.len() as f64
        && seen.keys().all(|label| label.chars().count() <= MAX_LABEL_CHARS);
    for label in known {
        seen.remove(&normalise(label));
    }
    let new = seen.into_values().map(|(label, _)| label.to_owned());
    is_closed.then(|| Constraint::Labels(known.iter().cloned().chain(new).collect()))
}

fn object_schema(answers: &[&str]) -> Option<Constraint> {
    let parse = |answer: &&str| serde_json::from_str(answer).ok().filter(Value::is_object);
    let objects: Vec<Value> = answers.iter().map(parse).collect::<Option<_>>()?;
    (!objects.is_empty()).then(|| Constraint::Schema(schema_of(&objects.iter().collect::<Vec<_>>())))
}

/// A schema that all of `values` fit.
fn schema_of(values: &[&Value]) -> Value {
    let kind = |value: &&Value| match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    };
    let mut kinds: Vec<&str> = values.iter().map(kind).collect();
    kinds.sort_unstable();
    kinds.dedup();
    let mut schema = match kinds[..] {
        [] => return json!({}),
        [only] => json!({ "type": only }),
        _ => json!({ "type": kinds }),
    };
    if kinds.contains(&"array") {
        schema["items"] =
            schema_of(&values.iter().filter_map(|value| value.as_array()).flatten().collect::<Vec<_>>());
    }
    if kinds.contains(&"object") {
        let objects: Vec<&Map<String, Value>> = values.iter().filter_map(|value| value.as_object()).collect();
        // Fields keep the order in which they first appear, which is the order in which a model will write them.
        let mut fields: BTreeMap<&String, (usize, Vec<&Value>)> = BTreeMap::new();
        for (position, (key, value)) in objects.iter().copied().flatten().enumerate() {
            fields.entry(key).or_insert((position, Vec::new())).1.push(value);
        }
        let mut fields: Vec<_> = fields.into_iter().collect();
        fields.sort_by_key(|(_, (position, _))| *position);
        let everywhere = fields.iter().filter(|(_, (_, values))| values.len() == objects.len());
        schema["required"] = everywhere.map(|(key, _)| key.as_str()).collect();
        schema["properties"] =
            fields.iter().map(|(key, (_, values))| (key.as_str(), schema_of(values))).collect();
        schema["additionalProperties"] = json!(false);
    }
    schema
}

#[cfg(test)]
mod tests {
    use super::*;

    fn inferred(output: Option<Constraint>, answers: &[&str]) -> Option<Constraint> {
        let cases: Vec<Case> =
            answers.iter().map(|answer| Case::new("input", Some(answer)).unwrap()).collect();
        infer(&Skill { output, ..Skill::default() }, &cases)
    }

    fn labelled(labels: &[&str]) -> Option<Constraint> {
        Some(Constraint::Labels(labels.iter().map(|&label| label.into()).collect()))
    }

    #[test]
    fn repeated_answers_are_labels_and_open_ones_are_not() {
        assert_eq!(inferred(None, &["yes", "No", "no", "Yes."]), labelled(&["No", "yes"]));
        assert_eq!(inferred(None, &["Oslo", "Lima", "Lima", "Bern"]), None);
    }

    #[test]
    fn a_persons_labels_are_kept() {
        assert_eq!(inferred(labelled(&["rare", "a"]), &["a", "A", "b", "b"]), labelled(&["rare", "a", "b"]));
    }

    #[test]
    fn objects_give_a_schema_that_all_of_them_fit() {
        let schema = json!({
            "type": "object",
            "required": ["name"],
            "properties": {"name": {"type": ["null", "string"]}, "ages": {"type": "array", "items": {"type": "number"}}},
            "additionalProperties": false,
        });
        assert_eq!(
            inferred(None, &[r#"{"name": "a", "ages": [1]}"#, r#"{"name": null}"#]),
            Some(Constraint::Schema(schema))
        );
    }
}
