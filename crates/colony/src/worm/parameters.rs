//! A strategy's numbers, and the range that each must stay in.

use hivewright_core::skill::delta::{Caps, MAX_CHANGES, Operator};
use hivewright_core::text::clip;
use hivewright_core::{Invalid, invalid};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const BUNDLED: &str = include_str!("../../strategy/strategy.toml");
const MAX_NEAREST_COUNTS: usize = 4;

/// Each is explained in the bundled `strategy.toml`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Parameters {
    pub reflection_depth: usize,
    pub strategy_complexity: Complexity,
    pub risk_tolerance: f64,
    pub study_cases: usize,
    pub study_batches: usize,
    pub enough_failures: usize,
    pub reflections: usize,
    pub reflection_tokens: usize,
    #[serde(default = "usual::rule_passes")]
    pub rule_passes: usize,
    #[serde(default = "usual::rules_a_pass")]
    pub rules_a_pass: usize,
    #[serde(default = "usual::rule_cases")]
    pub rule_cases: usize,
    pub variants: usize,
    pub first_rung_cases: usize,
    pub rungs: usize,
    pub nearest_counts: Vec<usize>,
    pub fixed_examples: usize,
    pub weights: Weights,
}

/// For strategies that were stored without these.
mod usual {
    pub(super) fn rule_passes() -> usize {
        4
    }

    pub(super) fn rules_a_pass() -> usize {
        6
    }

    pub(super) fn rule_cases() -> usize {
        48
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Complexity {
    Simple,
    Moderate,
    Complex,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Weights {
    pub edit: f64,
    pub lessons: f64,
    pub tooling: f64,
    pub fixed_examples: f64,
    pub nearest_examples: f64,
    pub merge: f64,
}

/// How Meta moves a parameter. Steps keep every value well-formed, whatever the model.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Step {
    Halve,
    Double,
    Least,
}

fn range(name: &str) -> (f64, f64) {
    match name {
        "reflection_depth" => (0.0, 4.0),
        "risk_tolerance" => (0.0, 1.0),
        "study_cases" | "first_rung_cases" => (2.0, 64.0),
        "study_batches" => (1.0, 8.0),
        "rule_passes" => (0.0, 8.0),
        "rule_cases" => (8.0, 256.0),
        "enough_failures" | "variants" | "rules_a_pass" => (1.0, 16.0),
        "reflections" | "rungs" => (1.0, 4.0),
        "reflection_tokens" => (200.0, 8000.0),
        "nearest_counts" | "fixed_examples" => (1.0, 20.0),
        _weight => (0.0, 10.0),
    }
}

fn unknown(name: &str) -> Invalid {
    invalid!(
        "a strategy cannot set {:?}: it has only the parameters that `hivewright meta show` lists, and no say over the \
         gate, graders, held-out cases, budgets or permissions",
        clip(name, 80)
    )
}

/// Writes `given` over `known`, which has every key that there may be.
fn overlay(known: &mut Value, given: Value) -> Result<(), Invalid> {
    match (known, given) {
        (Value::Object(known), Value::Object(given)) => given
            .into_iter()
            .try_for_each(|(key, value)| overlay(known.get_mut(&key).ok_or_else(|| unknown(&key))?, value)),
        (Value::Object(_), _) => Err(invalid!("`parameters` and `parameters.weights` must be tables")),
        (known, given) => {
            *known = given;
            Ok(())
        }
    }
}

fn flattened(parameters: &Value) -> Vec<(String, Value)> {
    let fields = |value: &Value| value.as_object().cloned().unwrap_or_default().into_iter();
    let weights = fields(&parameters["weights"]).map(|(name, value)| (format!("weights.{name}"), value));
    fields(parameters).filter(|(name, _)| name != "weights").chain(weights).collect()
}

fn stepped(value: &Value, step: Step, (least, most): (f64, f64)) -> Value {
    let moved = |number: f64, smallest: f64| match step {
        Step::Halve => (number / 2.0).max(least),
        Step::Double => (number * 2.0).max(smallest).min(most),
        Step::Least => least,
    };
    match value {
        Value::Array(items) => {
            let mut items: Vec<Value> = items.iter().map(|item| stepped(item, step, (least, most))).collect();
            items.dedup();
            Value::Array(items)
        }
        Value::String(level) => json!(match (step, level.as_str()) {
            (Step::Double, "simple") | (Step::Halve, "complex") => Complexity::Moderate,
            (Step::Double, _) => Complexity::Complex,
            _ => Complexity::Simple,
        }),
        number if number.is_u64() => json!(moved(number.as_f64().unwrap_or(least), 1.0) as u64),
        number => json!(moved(number.as_f64().unwrap_or(least), 0.1)),
    }
}

impl Parameters {
    /// Reads `strategy.toml`. What it leaves out is as in the bundled one.
    pub(super) fn parse(text: &str) -> Result<Self, Invalid> {
        let read = |text| hivewright_core::parse_toml::<Value>("it is not valid TOML", text);
        let mut file = read(BUNDLED)?;
        overlay(&mut file, read(text)?)?;
        Self::checked(file.get("parameters").cloned().unwrap_or_default())
    }

    fn checked(parameters: Value) -> Result<Self, Invalid> {
        for (name, value) in
            flattened(&parameters).into_iter().filter(|(name, _)| name != "strategy_complexity")
        {
            let (least, most) = range(&name);
            let numbers = value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice);
            if !numbers.iter().all(|number| number.as_f64().is_some_and(|it| (least..=most).contains(&it))) {
                return Err(invalid!(
                    "{name} must be from {least} to {most}, not {}",
                    clip(&value.to_string(), 80)
                ));
            }
            if numbers.len() > MAX_NEAREST_COUNTS {
                return Err(invalid!("{name} has more than {MAX_NEAREST_COUNTS} numbers"));
            }
        }
        serde_json::from_value(parameters).map_err(|error| invalid!("{error}"))
    }

    /// Every parameter under its name.
    pub fn named(&self) -> Vec<(String, Value)> {
        flattened(&json!(self))
    }

    /// The bundled `strategy.toml`, comments and all, with these values. Both list them in the same order.
    pub(super) fn to_toml(&self) -> String {
        let mut values = self.named().into_iter().map(|(_, value)| value.to_string().replace(',', ", "));
        let line = |line: &str| match line.split_once(" = ").filter(|_| !line.starts_with('#')) {
            Some((key, _)) => format!("{key} = {}\n", values.next().unwrap_or_default()),
            None => format!("{line}\n"),
        };
        BUNDLED.lines().map(line).collect()
    }

    pub(crate) fn with_step(&self, name: &str, step: Step) -> Result<Self, Invalid> {
        let (_, value) =
            self.named().into_iter().find(|(known, _)| known == name).ok_or_else(|| unknown(name))?;
        let mut parameters = json!(self);
        *name.split('.').fold(&mut parameters, |table, key| &mut table[key]) =
            stepped(&value, step, range(name));
        Self::checked(parameters)
    }

    pub(crate) fn weight(&self, operator: Operator) -> f64 {
        match operator {
            Operator::Edit => self.weights.edit,
            Operator::Lessons | Operator::Rules => self.weights.lessons,
            Operator::Tooling => self.weights.tooling,
            Operator::FixedExamples => self.weights.fixed_examples,
            Operator::NearestExamples | Operator::SimilarExamples => self.weights.nearest_examples,
            Operator::Merge => self.weights.merge,
            // Neither competes for a place in the race.
            Operator::Constraint | Operator::Student => 1.0,
        }
    }

    pub(crate) fn most_changes(&self) -> usize {
        if self.strategy_complexity == Complexity::Simple { 1 } else { MAX_CHANGES }
    }

    /// No strategy can take a prompt past `total`.
    pub(crate) fn caps(&self, total: usize) -> Caps {
        let added = match self.strategy_complexity {
            Complexity::Simple => 400,
            Complexity::Moderate => 800,
            Complexity::Complex => 1600,
        };
        Caps { added, total }
    }

    /// About how many graded cases a search takes, its rules apart.
    pub(super) fn planned_cases(&self) -> usize {
        // Each rung costs about as much as the first, and the study runs twice: without a constraint and with one.
        2 * self.study_cases + self.first_rung_cases * (self.variants + 1) * self.rungs
    }

    /// These parameters with smaller samples, if need be, so that a whole search fits in about `cases` graded cases.
    pub(super) fn within(&self, cases: usize) -> Self {
        let scaled =
            |size: usize| (size.saturating_mul(cases) / self.planned_cases().max(1)).max(2).min(size);
        let study_cases = scaled(self.study_cases);
        // A good version takes many cases to show a failure, and with none there is no race to save for.
        let most_studied = (self.study_cases * self.study_batches).min(cases / 3);
        Self {
            study_cases,
            study_batches: self.study_batches.max(most_studied / study_cases),
            first_rung_cases: scaled(self.first_rung_cases),
            ..self.clone()
        }
    }
}
