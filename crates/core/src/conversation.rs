//! What an application sent through the gateway, apart from the user's last message, which is the task's goal.

use serde::{Deserialize, Serialize};

use crate::chat::{Message, Reply, Request, Speaker, ToolSpec};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Conversation {
    pub before: Vec<Message>,
    /// The calls that the model has made since, and their results.
    pub after: Vec<Message>,
    /// The application's own tools, which it runs itself.
    pub tools: Vec<ToolSpec>,
    /// An image or too much text was left out of this record, so it cannot be replayed.
    pub partial: bool,
}

impl Conversation {
    /// A skill's request for the goal, with this conversation between its examples and the goal.
    pub fn around(&self, mut request: Request) -> Request {
        let goal = request.messages.pop();
        let (system, turns): (Vec<_>, Vec<_>) =
            self.before.iter().partition(|message| message.role == Speaker::System);
        if let Some(first) = request.messages.first_mut() {
            first.content.extend(system.iter().map(|message| format!("\n\n{}", message.content)));
        }
        request.messages.extend(turns.into_iter().cloned().chain(goal).chain(self.after.iter().cloned()));
        // A model that must answer in one shape could not call a tool.
        request.constraint = request.constraint.filter(|_| self.tools.is_empty());
        request.tools.clone_from(&self.tools);
        request
    }
}

impl Reply {
    /// The text, then a line for each call, so that replies with calls can be rated and compared.
    pub fn transcript(&self) -> String {
        let calls = self.tool_calls.iter().map(|call| {
            let arguments = serde_json::from_str(&call.arguments).map(|mut json: serde_json::Value| {
                json.sort_all_objects();
                json.to_string()
            });
            format!("{}({})", call.name, arguments.as_deref().unwrap_or(&call.arguments))
        });
        Some(self.text.clone())
            .filter(|text| !text.is_empty())
            .into_iter()
            .chain(calls)
            .collect::<Vec<_>>()
            .join("\n")
    }
}
