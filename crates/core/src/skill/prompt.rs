//! Turning a skill and an input into a request.

use super::{Example, Skill};
use crate::chat::{Constraint, Message, Request, Speaker};
use crate::retrieval::Index;
use crate::text::{estimate_tokens, normalise};

/// A skill made ready to answer many inputs.
pub struct Prompter {
    skill: Skill,
    system: String,
    index: Index,
    max_output_tokens: u32,
}

impl Prompter {
    /// `max_output_tokens` applies where the skill sets no limit of its own.
    pub fn new(skill: Skill, max_output_tokens: u32) -> Self {
        let max_output_tokens = skill.max_output_tokens.unwrap_or(max_output_tokens);
        let index = Index::new(pool(&skill));
        Self { system: system_message(&skill), index, skill, max_output_tokens }
    }

    pub fn skill(&self) -> &Skill {
        &self.skill
    }

    pub fn request(&self, input: &str) -> Request {
        self.build(input, self.skill.examples.iter().collect(), self.index.rank(input))
    }

    /// The request for a case that is being graded. An example with the same input would give the answer away,
    /// so it is left out.
    pub fn request_unseen(&self, input: &str) -> Request {
        let same = normalise(input);
        let fixed = self.skill.examples.iter().filter(|example| normalise(&example.input) != same);
        self.build(input, fixed.collect(), self.index.rank_others(input))
    }

    /// What never changes comes first, where providers can cache it, and the nearest example comes last.
    fn build(&self, input: &str, fixed: Vec<&Example>, ranked: Vec<usize>) -> Request {
        let ranked = ranked.into_iter().map(|position| &pool(&self.skill)[position]);
        let count = self.skill.nearest.as_ref().map_or(0, |nearest| nearest.count);
        let nearest: Vec<&Example> = ranked.filter(|example| !fixed.contains(example)).take(count).collect();
        let mut messages = vec![Message::new(Speaker::System, &self.system)];
        for example in fixed.into_iter().chain(nearest.into_iter().rev()) {
            messages.push(Message::new(Speaker::User, &example.input));
            messages.push(Message::new(Speaker::Assistant, &example.output));
        }
        messages.push(Message::new(Speaker::User, input));
        Request {
            messages,
            tools: Vec::new(),
            constraint: self.skill.output.clone(),
            max_output_tokens: self.max_output_tokens,
            temperature: 0.0,
        }
    }
}

impl Skill {
    /// About how many tokens the skill adds to a request, with nearest examples of average size.
    pub fn prompt_tokens(&self) -> usize {
        let size = |examples: &[Example]| examples.iter().map(Example::tokens).sum::<usize>();
        let nearest = self
            .nearest
            .as_ref()
            .map(|nearest| nearest.count * size(&nearest.pool) / nearest.pool.len().max(1));
        estimate_tokens(&system_message(self)) + size(&self.examples) + nearest.unwrap_or(0)
    }
}

impl Example {
    /// An estimate that includes the framing of its two messages.
    pub fn tokens(&self) -> usize {
        estimate_tokens(&self.input) + estimate_tokens(&self.output) + 10
    }
}

fn pool(skill: &Skill) -> &[Example] {
    skill.nearest.as_ref().map_or(&[], |nearest| &nearest.pool)
}

/// A constraint only filters what a model writes, so the model is told of it unless the instructions already do.
fn system_message(skill: &Skill) -> String {
    let output = match &skill.output {
        Some(Constraint::Labels(labels))
            if !labels.iter().all(|label| skill.instructions.contains(label)) =>
        {
            format!("Reply with exactly one of: {}", labels.join(", "))
        }
        Some(Constraint::Schema(schema)) => format!("Reply with JSON that fits this schema: {schema}"),
        _ => String::new(),
    };
    let parts = [skill.instructions.clone(), skill.lessons_markdown(), output];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::skill::Nearest;

    fn prompter() -> Prompter {
        let example = |input: &str, output: &str| Example { input: input.into(), output: output.into() };
        let pool = vec![
            example("late parcel", "delivery"),
            example("late fee", "billing"),
            example("login", "account"),
        ];
        let nearest = Some(Nearest { count: 2, pool });
        Prompter::new(Skill { instructions: "Route it.".into(), nearest, ..Skill::default() }, 100)
    }

    fn contents(request: Request) -> Vec<String> {
        request.messages.into_iter().map(|message| message.content).collect()
    }

    #[test]
    fn instructions_open_and_the_nearest_example_stands_next_to_the_input() {
        let expected = ["Route it.", "late fee", "billing", "late parcel", "delivery", "Late parcel"];
        assert_eq!(contents(prompter().request("Late parcel")), expected);
    }

    #[test]
    fn a_graded_case_is_never_its_own_example() {
        let expected = ["Route it.", "late fee", "billing", "Late parcel"];
        assert_eq!(contents(prompter().request_unseen("Late parcel")), expected);
    }
}
