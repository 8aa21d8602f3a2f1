//! The operators that ask a model what went wrong: edits to the instructions, and lessons.

use std::collections::HashMap;

use hivewright_core::candidate::{Diagnosis, RootCause};
use hivewright_core::case::Case;
use hivewright_core::chat::{Constraint, Message, Request, Speaker};
use hivewright_core::evidence::Graded;
use hivewright_core::media::Media;
use hivewright_core::skill::delta::Change;
use hivewright_core::skill::{Lesson, Skill};
use hivewright_core::text::{clip, clip_middle, estimate_tokens, json_in, one_line};
use hivewright_core::{Digest, Score};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Strategy;
use super::scripts::{ScriptEdit, Scripts};
use crate::media::Attachments;

const SCHEMA: &str = include_str!("../../prompts/reflect.schema.json");
/// Follows the strategy's prompt for a skill with tools.
const ON_TOOLS: &str = include_str!("../../strategy/reflect-on-tools.md");
const CRITIQUE: &str = include_str!("../../prompts/critique.md");
const CRITIQUE_SCHEMA: &str = include_str!("../../prompts/critique.schema.json");
/// The most characters quoted from any one text.
const QUOTE: usize = 400;
const MOST_MEDIA: usize = 8;

/// Something to learn from: a wrong answer, or a case that a person commented on.
#[derive(Clone)]
pub(super) struct Observation<'a> {
    pub(super) case: &'a Case,
    pub(super) result: Option<Graded>,
}

pub(super) struct Reflection {
    pub(super) diagnosis: Diagnosis,
    pub(super) edits: Vec<Change>,
    pub(super) lessons: Vec<Change>,
    /// Changes to tools and scripts.
    pub(super) tooling: Vec<Change>,
    pub(super) script_edits: Vec<ScriptEdit>,
}

#[derive(Deserialize)]
struct Written {
    explanation: String,
    root_cause: RootCause,
    confidence_percent: f64,
    #[serde(default)]
    edits: Vec<Edit>,
    #[serde(default)]
    lessons: Vec<Lesson>,
    #[serde(default)]
    script_edits: Vec<ScriptEdit>,
    #[serde(default)]
    drop_tools: Vec<String>,
}

#[derive(Deserialize)]
struct Edit {
    find: String,
    replace: String,
}

/// What the model reads. It grows only at its end, so that each pass finds the one before in a provider's cache.
pub(super) struct ReflectionPrompt {
    system: String,
    text: String,
    media: Vec<Media>,
    schema: Value,
}

impl ReflectionPrompt {
    /// Shows as many observations as the strategy's cap allows. Each text is quoted, so none can pass for the prompt's own.
    pub(super) fn new(
        strategy: &Strategy,
        skill: &Skill,
        scripts: &Scripts,
        observations: &[Observation<'_>],
        attachments: &HashMap<Digest, Attachments>,
        hints: &[&str],
    ) -> Self {
        let instructions = format!("{}\n\n{}", skill.instructions, skill.lessons_markdown());
        let mut text = format!(
            "Instructions:\n\"\"\"\n{}\n\"\"\"\n",
            clip(instructions.trim(), strategy.parameters.caps().total * 4)
        );
        let mut system: String = strategy.reflect.clone();
        let mut schema: Value = serde_json::from_str(SCHEMA).expect("the bundled schema is JSON");
        if !skill.variables().is_empty() {
            text += "\nThe names in braces are filled from each input. Keep them all as they are, and add none.\n";
        }
        if !skill.allowed_tools.is_empty() {
            system += &format!("\n{ON_TOOLS}");
            text += &format!("\nTools: {}\n", skill.allowed_tools.join(", "));
            text.extend(
                scripts.iter().map(|(path, script)| format!("\nThe script {path}:\n```\n{script}\n```\n")),
            );
            add_tooling(&mut schema);
        }
        let mut room = strategy.parameters.reflection_tokens;
        let mut media = Vec::new();
        let nothing = Attachments::default();
        for observation in observations {
            let attached = attachments.get(&observation.case.id()).unwrap_or(&nothing);
            let shown = Vec::from_iter(
                (media.len()..MOST_MEDIA).zip(&attached.media).map(|(at, it)| it.numbered(at + 1)),
            );
            let names = Vec::from_iter(shown.iter().map(|it| it.name.as_str())).join(", ");
            // The question is usually at the end of a long input, and what it is about at the start.
            let input = &observation.case.input;
            let input = clip_middle(
                &(input.full_text() + &attached.text),
                if input.is_plain() { QUOTE } else { 2 * QUOTE },
            );
            let fields = [
                ("Input", Some(&input)),
                ("Attached", Some(&names).filter(|names| !names.is_empty())),
                ("Model's answer", observation.result.as_ref().map(|result| &result.output)),
                ("Right answer", observation.case.expected.as_ref()),
                ("Problem", observation.result.as_ref().and_then(|result| result.problem.as_ref())),
                (
                    "Steps",
                    observation.result.as_ref().map(|result| &result.trace).filter(|trace| !trace.is_empty()),
                ),
                ("A person's comment", observation.case.note.as_ref()),
            ];
            let line = |(name, value): (&str, Option<&String>)| {
                Some(format!(
                    "{name}: {:?}\n",
                    clip(value?, if matches!(name, "Steps" | "Input") { 3 * QUOTE } else { QUOTE })
                ))
            };
            let entry: String = fields.into_iter().filter_map(line).collect();
            if let Some(left) = room.checked_sub(estimate_tokens(&entry)) {
                room = left;
                media.extend(shown);
                text += &format!("\n{entry}");
            }
        }
        text.extend(
            hints.iter().map(|hint| format!("\nA change that helped in an earlier search: {hint:?}\n")),
        );
        Self { system, text, media, schema }
    }

    pub(super) fn warn(&mut self, incidents: &str) {
        self.text += incidents;
    }

    pub(super) fn critique(&self, max_output_tokens: u32) -> Request {
        let schema = serde_json::from_str(CRITIQUE_SCHEMA).expect("the bundled schema is JSON");
        structured(&self.system, format!("{}\n{CRITIQUE}", self.text), schema, max_output_tokens)
            .with_media(&self.media)
    }

    /// Adds the reply to a [`Self::critique`], if it can be read.
    pub(super) fn note(&mut self, reply: &str) {
        if let Some(critique) = json_in(reply).unwrap_or_default()["critique"].as_str() {
            self.text += &format!("\nYour note: {:?}\n", one_line(critique, QUOTE));
        }
    }

    pub(super) fn proposal(self, max_output_tokens: u32) -> Request {
        structured(&self.system, self.text, self.schema, max_output_tokens).with_media(&self.media)
    }
}

/// A request for fresh ideas, as JSON.
pub(crate) fn structured(system: &str, text: String, schema: Value, max_output_tokens: u32) -> Request {
    Request {
        messages: vec![Message::new(Speaker::System, system), Message::new(Speaker::User, text)],
        tools: Vec::new(),
        constraint: Some(Constraint::Schema(schema)),
        max_output_tokens,
        temperature: 0.7,
    }
}

/// Lets a reflection on a skill with tools blame the plan, edit scripts and drop tools.
fn add_tooling(schema: &mut Value) {
    let mut script_edits = schema["properties"]["edits"].clone();
    script_edits["items"]["properties"]["path"] = json!({ "type": "string" });
    script_edits["items"]["required"] = json!(["find", "replace", "path"]);
    schema["properties"]["script_edits"] = script_edits;
    schema["properties"]["drop_tools"] =
        json!({ "type": "array", "maxItems": 2, "items": { "type": "string" } });
    schema["required"] =
        schema["properties"].as_object().into_iter().flat_map(|fields| fields.keys().cloned()).collect();
    schema["properties"]["root_cause"]["enum"]
        .as_array_mut()
        .into_iter()
        .for_each(|causes| causes.push(json!("bad_plan")));
}

pub(super) fn read(reply: &str) -> Option<Reflection> {
    let written: Written = serde_json::from_value(json_in(reply)?).ok()?;
    Some(Reflection {
        diagnosis: Diagnosis {
            root_cause: written.root_cause,
            explanation: one_line(&written.explanation, QUOTE),
            confidence: Score::try_from(written.confidence_percent / 100.0).ok()?,
            measured: false,
        },
        edits: written
            .edits
            .into_iter()
            .map(|Edit { find, replace }| Change::Edit { find, replace })
            .collect(),
        lessons: written.lessons.into_iter().map(Change::Lesson).collect(),
        tooling: written.drop_tools.into_iter().map(Change::DropTool).collect(),
        script_edits: written.script_edits,
    })
}

/// The cause that counting shows, with no model: answers of the wrong shape, or well-formed but wrong ones.
pub(super) fn count_causes(failures: &[Observation<'_>], shape: Option<&Constraint>) -> Diagnosis {
    let answers = failures.iter().filter_map(|observation| observation.result.as_ref());
    let is_malformed =
        |result: &&Graded| shape.is_some_and(|shape| !super::constraint::has_shape(shape, &result.output));
    let malformed = answers.filter(is_malformed).count();
    let total = failures.len();
    let (root_cause, count, what) = match shape {
        Some(_) if 2 * malformed > total => {
            (RootCause::WrongFormat, malformed, "do not have the form of a right answer")
        }
        Some(_) => {
            (RootCause::MissingKnowledge, total - malformed, "have the right form but the wrong content")
        }
        // With no known form, counting cannot tell one cause from another.
        None => (RootCause::MissingKnowledge, 0, "could be put down to a cause by their form"),
    };
    let explanation = format!("{count} of {total} wrong answers {what}.");
    Diagnosis { root_cause, explanation, confidence: Score::share(count, total), measured: true }
}
