//! The answers that a student can give: one of a set of labels, or a JSON object whose fields are each one of a set.

use std::collections::HashMap;

use hivewright_core::chat::Constraint;
use hivewright_core::regression::{Facet, MAX_LABEL_CHARS};
use hivewright_core::skill::{MAX_LABELS, Skill};
use hivewright_core::text::{clip, json_in, normalise};
use hivewright_core::{Invalid, invalid};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// With more of a field's values seen only once, or too long for a label, it is free text.
const MOST_ODD: f64 = 1.0 / 3.0;
/// The answers are JSON if this many of them are.
const LEAST_OBJECTS: f64 = 0.5;
/// The value of a field that an object lacks. No JSON text is empty.
const ABSENT: &str = "";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Answers {
    fields: Vec<Field>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Field {
    /// `None` for a label that is the whole answer.
    name: Option<String>,
    /// Each as it is compared, and as it is written. One more class stands for everything else.
    values: Vec<(String, String)>,
}

/// One value of each field, by its position.
pub(crate) type Classes = Vec<u16>;

fn object_in(answer: &str) -> Option<Map<String, Value>> {
    match json_in(answer)? {
        Value::Object(object) => Some(object),
        _ => None,
    }
}

/// A field's value as it is compared, and as it is written.
fn forms(value: Option<&Value>) -> (String, String) {
    let Some(value) = value else { return (ABSENT.into(), ABSENT.into()) };
    let mut sorted = value.as_str().map_or_else(|| value.clone(), |text| normalise(text).into());
    sorted.sort_all_objects();
    (sorted.to_string(), value.to_string())
}

impl Field {
    /// `declared` are labels that count however seldom they are seen.
    fn of(name: Option<&str>, seen: Vec<(String, String)>, declared: &[String]) -> Result<Self, Invalid> {
        let total = seen.len();
        let mut spellings: HashMap<String, HashMap<String, usize>> = HashMap::new();
        for (key, spelling) in seen {
            *spellings.entry(key).or_default().entry(spelling).or_default() += 1;
        }
        let declared: HashMap<String, &String> =
            declared.iter().map(|label| (normalise(label), label)).collect();
        let mut values = Vec::new();
        let mut odd = 0;
        for (key, spellings) in spellings {
            let count: usize = spellings.values().sum();
            let usual = spellings.into_iter().max_by(|a, b| a.1.cmp(&b.1).then(b.0.cmp(&a.0)));
            let is_label = declared.is_empty() && count > 1 && key.chars().count() <= MAX_LABEL_CHARS;
            match (declared.get(&key), usual) {
                (Some(&label), _) => values.push((key, label.clone())),
                (None, Some((spelling, _))) if is_label => values.push((key, spelling)),
                _ => odd += count,
            }
        }
        values.sort();
        let what =
            name.map_or("answers".to_owned(), |name| format!("values of the field {:?}", clip(name, 80)));
        if declared.is_empty() && odd as f64 > MOST_ODD * total as f64 {
            return Err(invalid!("{odd} of the {total} {what} occur only once or are too long for a label"));
        }
        Ok(Self { name: name.map(str::to_owned), values })
    }

    fn class(&self, key: &str) -> u16 {
        self.values.binary_search_by(|(known, _)| known.as_str().cmp(key)).unwrap_or(self.values.len()) as u16
    }
}

impl Answers {
    /// The sets that `answers` come from, or why they are free text.
    pub fn of(skill: &Skill, answers: &[&str]) -> Result<Self, Invalid> {
        let declared = if let Some(Constraint::Labels(labels)) = &skill.output { &labels[..] } else { &[] };
        let objects = Vec::from_iter(answers.iter().filter_map(|answer| object_in(answer)));
        let fields = if declared.is_empty() && objects.len() as f64 > LEAST_OBJECTS * answers.len() as f64 {
            let of_field = |name: &str| {
                Field::of(Some(name), objects.iter().map(|object| forms(object.get(name))).collect(), &[])
            };
            field_names(&objects)?.into_iter().map(of_field).collect::<Result<_, _>>()?
        } else {
            let seen = answers.iter().map(|answer| (normalise(answer), answer.trim().to_owned()));
            vec![Field::of(None, seen.collect(), declared)?]
        };
        match fields.iter().map(|field| field.values.len()).sum::<usize>() {
            count if count > MAX_LABELS => Err(invalid!(
                "the answers have {count} different values, and a student can learn {MAX_LABELS}"
            )),
            _ => Ok(Self { fields }),
        }
    }

    /// How many classes each field has.
    pub(crate) fn sizes(&self) -> impl Iterator<Item = usize> {
        self.fields.iter().map(|field| field.values.len() + 1)
    }

    pub(crate) fn classes(&self, answer: &str) -> Classes {
        if let [field @ Field { name: None, .. }] = &self.fields[..] {
            return vec![field.class(&normalise(answer))];
        }
        let is_known = |name: &String| self.fields.iter().any(|field| field.name.as_ref() == Some(name));
        let object = object_in(answer).filter(|object| object.keys().all(is_known));
        let class = |field: &Field| match object.as_ref().zip(field.name.as_ref()) {
            Some((object, name)) => field.class(&forms(object.get(name)).0),
            None => field.values.len() as u16,
        };
        self.fields.iter().map(class).collect()
    }

    /// `None` if any class is the one for everything else.
    pub(crate) fn text(&self, classes: &[u16]) -> Option<String> {
        let mut members = Vec::new();
        for (field, &class) in self.fields.iter().zip(classes) {
            let (_, value) = field.values.get(usize::from(class))?;
            match &field.name {
                None => return Some(value.clone()),
                Some(_) if value == ABSENT => {}
                Some(name) => members.push(format!("{}:{value}", Value::from(name.as_str()))),
            }
        }
        Some(format!("{{{}}}", members.join(",")))
    }

    /// Whether `other` says what the student's `answer` does, whatever its letter case, spacing or order of fields.
    pub fn agree(&self, answer: &str, other: &str) -> bool {
        let classes = self.classes(answer);
        self.text(&classes).is_some() && classes == self.classes(other)
    }

    /// The labels in an answer, in the order of the fields. Those that the student does not know count too.
    pub(crate) fn labels(&self, answer: &str) -> Vec<Facet> {
        let object = object_in(answer).unwrap_or_default();
        let label = |field: &Field| match &field.name {
            None => Facet::Label(normalise(answer)),
            Some(name) => {
                let label = normalise(&forms(object.get(name)).0);
                Facet::FieldLabel { field: name.clone(), label }
            }
        };
        self.fields.iter().map(label).collect()
    }
}

/// Those that more than one object has, in the order in which they first appear.
fn field_names(objects: &[Map<String, Value>]) -> Result<Vec<&str>, Invalid> {
    let mut found: HashMap<&str, (usize, usize)> = HashMap::new();
    for (position, name) in objects.iter().flat_map(Map::keys).enumerate() {
        found.entry(name).or_insert((position, 0)).1 += 1;
    }
    let mut names = Vec::from_iter(found.into_iter().filter(|(_, (_, count))| *count > 1));
    names.sort_by_key(|(_, (position, _))| *position);
    if !(1..=MAX_LABELS).contains(&names.len()) {
        return Err(invalid!("the answers are JSON objects that share {} fields", names.len()));
    }
    Ok(names.into_iter().map(|(name, _)| name).collect())
}
