//! Drafting a skill from a description of it.

use hivewright_core::chat::{Constraint, Message, Request, Speaker};
use hivewright_core::skill::Skill;
use hivewright_core::text::{json_in, one_line};
use serde_json::json;

use super::intake::Scout;
use crate::worker::section;
use crate::{Error, Result};

impl Scout<'_> {
    /// `skill`, with instructions and tools that Scout's model writes from its description.
    pub async fn draft_skill(&self, skill: Skill) -> Result<Skill> {
        let specs =
            self.toolbox.tools.values().map(|tool| tool.spec()).map(|spec| (spec.name, spec.description));
        let tools: Vec<(String, String)> =
            specs.chain([("shell".into(), "Runs a command in a sandbox.".into())]).collect();
        let names: Vec<&String> = tools.iter().map(|(name, _)| name).collect();
        let list = section(
            "The tools",
            tools.iter().map(|(name, about)| format!("{name}: {}", one_line(about, 120))),
        );
        let schema = json!({
            "type": "object",
            "properties": {
                "instructions": { "type": "string", "maxLength": 1500 },
                "tools": { "type": "array", "items": { "type": "string", "enum": names }, "maxItems": 6 },
            },
            "required": ["instructions", "tools"],
            "additionalProperties": false,
        });
        let request = Request {
            messages: vec![
                Message::new(
                    Speaker::System,
                    format!("{}{list}", include_str!("../../prompts/draft.md").trim()),
                ),
                Message::new(Speaker::User, &skill.description),
            ],
            constraint: Some(Constraint::Schema(schema)),
            max_output_tokens: self.models.scout.max_output_tokens,
            ..Request::default()
        };
        let draft =
            json_in(&self.accounts.daily().call(&self.models.scout.client, &request, "draft").await?.text)
                .unwrap_or_default();
        let instructions =
            hivewright_core::text::checked("the draft", draft["instructions"].as_str().unwrap_or_default())?;
        let instructions = instructions
            .ok_or_else(|| Error::Failed("the model wrote no usable draft; try a larger one".into()))?;
        let is_wanted =
            |name: &&String| draft["tools"].as_array().is_some_and(|wanted| wanted.contains(&json!(name)));
        Ok(Skill {
            instructions,
            allowed_tools: names.into_iter().filter(is_wanted).cloned().collect(),
            ..skill
        })
    }
}
