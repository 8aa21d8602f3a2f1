//! A rubric as a skill, and people's ratings as its cases. It can then be scored, evolved and proved like any other.

use serde_json::json;

use super::ruling;
use crate::Digest;
use crate::case::Case;
use crate::chat::Request;
use crate::grader::Grader;
use crate::input::Input;
use crate::skill::{Skill, Workflow};

const INPUT: &str = "input";
const ANSWER: &str = "answer";
const REFERENCE: &str = "reference";

/// `model` is the judge's.
pub fn skill(name: &str, rubric: &str, model: &str) -> Skill {
    Skill {
        name: name.to_owned(),
        description: "A judge's rubric.".to_owned(),
        instructions: rubric.to_owned(),
        grader: Grader::Json { schema: None, fields: vec!["verdict".to_owned()] }.into(),
        work: Workflow { judge: true, ..Workflow::default() },
        model: Some(model.to_owned()),
        ..Skill::default()
    }
}

/// The rubric that a version of such a skill stands for.
pub fn text(skill: &Skill) -> String {
    match skill.lessons_markdown().as_str() {
        "" => skill.instructions.clone(),
        lessons => format!("{}\n\n{lessons}", skill.instructions),
    }
}

/// The very request that a `judge` grader with that rubric makes.
pub fn request(skill: &Skill, case: &Input, max_output_tokens: u32) -> Request {
    let part = |name: &str| case.variables.get(name).map(String::as_str);
    let answer = part(ANSWER).unwrap_or(&case.text);
    let references = Vec::from_iter(part(REFERENCE));
    ruling::request(&text(skill), part(INPUT).unwrap_or_default(), &references, answer, max_output_tokens)
}

/// What a person made of an answer.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Rating {
    pub input: String,
    pub answer: String,
    pub reference: Option<String>,
    pub passes: bool,
}

fn verdict(word: &str) -> String {
    json!({ "verdict": word }).to_string()
}

impl From<Rating> for Case {
    /// Answers to one input are one group. A judge's "partial" is no pass, so it agrees with a person's fail.
    fn from(Rating { input, answer, reference, passes }: Rating) -> Self {
        let group = Some(Digest::of(&input).short().to_owned());
        let parts = [(INPUT, Some(input)), (ANSWER, Some(answer)), (REFERENCE, reference)];
        let variables = parts.into_iter().filter_map(|(name, text)| Some((name.to_owned(), text?))).collect();
        Self {
            input: Input { variables, ..Input::default() },
            expected: Some(verdict(if passes { "pass" } else { "fail" })),
            alternatives: Vec::from_iter((!passes).then(|| verdict("partial"))),
            group,
            ..Self::default()
        }
    }
}

impl From<&Case> for Rating {
    fn from(case: &Case) -> Self {
        let part = |name: &str| case.input.variables.get(name).cloned();
        Self {
            input: part(INPUT).unwrap_or_default(),
            answer: part(ANSWER).unwrap_or_default(),
            reference: part(REFERENCE),
            passes: case.expected == Some(verdict("pass")),
        }
    }
}
