//! The one place where a skill, its examples and an input become a request.

use super::{Example, Skill};
use crate::chat::{Constraint, Message, Original, Request, Speaker};
use crate::input::Input;
use crate::text::estimate_tokens;

impl Skill {
    /// One system message, then `examples`, then the input's turns. What changes least comes first, where providers
    /// can cache it. `addition` follows the user's last message. `max_output_tokens` applies unless the skill has a
    /// limit of its own.
    pub fn lay_out(
        &self,
        examples: &[&Example],
        input: &Input,
        addition: &str,
        max_output_tokens: u32,
    ) -> Request {
        let mut system = system_message(self);
        for text in input.system_texts() {
            system += "\n\n";
            system += text;
        }
        let mut messages = vec![Message::new(Speaker::System, system)];
        for example in examples {
            // An example's system messages say nothing about this input, so they go with the example's own question.
            let mut question: String = example.input.system_texts().flat_map(|text| [text, "\n\n"]).collect();
            question += &example.input.last_message();
            messages.extend(turns(example.input.before()).cloned());
            messages.push(Message::new(Speaker::User, question));
            messages.extend(turns(example.input.after()).cloned());
            messages.push(Message::new(Speaker::Assistant, &example.output));
        }
        messages.extend(own_turns(input, addition));
        let schema = input.conversation.as_ref().and_then(|conversation| conversation.schema.clone());
        let constraint = schema.map(Constraint::Schema).or_else(|| self.output.clone());
        Request {
            messages,
            tools: input.tools().to_vec(),
            // A model that must answer in one shape could not call a tool.
            constraint: constraint.filter(|_| input.tools().is_empty()),
            max_output_tokens: self.max_output_tokens.unwrap_or(max_output_tokens),
            temperature: 0.0,
        }
    }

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

fn turns(messages: &[Message]) -> impl Iterator<Item = &Message> {
    messages.iter().filter(|message| message.role != Speaker::System)
}

/// Each is marked with its place in the input.
fn own_turns(input: &Input, addition: &str) -> impl Iterator<Item = Message> {
    let whole = |message: &Message| (message.clone(), message.content.len());
    let last = (Message::new(Speaker::User, input.last_message() + addition), input.text.len());
    let all = turns(input.before()).map(whole).chain([last]).chain(turns(input.after()).map(whole));
    all.enumerate().map(|(position, (message, length))| Message {
        original: Some(Original { position, length }),
        ..message
    })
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
    use Speaker::{Assistant, System, User};

    use super::*;
    use crate::input::Conversation;

    fn input(before: &[(Speaker, &str)], text: &str, after: &[(Speaker, &str)]) -> Input {
        let messages =
            |said: &[(Speaker, &str)]| said.iter().map(|&(role, text)| Message::new(role, text)).collect();
        let conversation =
            Conversation { before: messages(before), after: messages(after), ..Conversation::default() };
        Input { conversation: Some(Box::new(conversation)), ..text.into() }
    }

    #[test]
    fn there_is_one_system_message_wherever_the_application_puts_its_own() {
        let skill = Skill { instructions: "Route it.".into(), ..Skill::default() };
        let example =
            Example { input: input(&[(System, "Order 7.")], "late", &[]), output: "delivery".into() };
        let asked = input(
            &[(System, "Be brief."), (User, "Hi"), (Assistant, "Yes?")],
            "fee",
            &[(System, "In French.")],
        );
        let request = skill.lay_out(&[&example], &asked, " (again)", 100);
        let said =
            Vec::from_iter(request.messages.iter().map(|message| (message.role, message.content.as_str())));
        let expected = [
            (System, "Route it.\n\nBe brief.\n\nIn French."),
            (User, "Order 7.\n\nlate"),
            (Assistant, "delivery"),
            (User, "Hi"),
            (Assistant, "Yes?"),
            (User, "fee (again)"),
        ];
        assert_eq!(said, expected);
        assert_eq!(request.messages[5].original, Some(Original { position: 2, length: 3 }));
        assert_eq!(request.messages[2].original, None);
    }
}
