//! The request that an agent's history makes.

use super::{Agent, Call, Turn, action};
use crate::chat::{Constraint, Message, Request, Speaker, ToolSpec};
use crate::text::{clip, one_line};

/// Small models need one example of a whole run to know when to stop.
const ACTIONS: &str = include_str!("actions.md");
/// The most calls that a summary lists.
const SUMMARY_LINES: usize = 20;

impl Agent {
    pub(super) fn request(&self) -> Request {
        let (mut request, constrained) = (self.opening.clone(), self.is_constrained());
        if self.tools.is_empty() {
            return request;
        }
        request.constraint = constrained.then(|| Constraint::Schema(action::schema(&self.tools)));
        if !constrained {
            request.tools.clone_from(&self.tools);
        } else if let Some(system) = request.messages.first_mut() {
            system.content +=
                &format!("\n\n{ACTIONS}{}", self.tools.iter().map(signature).collect::<String>());
            system.content += &format!("- {}(answer): Ends the work, with your answer.", action::FINISH);
        }
        let (old, recent) = self.turns.split_at(self.summarised);
        if let Some(task) = request.messages.last_mut().filter(|_| !old.is_empty()) {
            task.content += &summary(old);
        }
        for turn in recent {
            request.messages.extend(if constrained { as_actions(turn) } else { as_calls(turn) });
            request.messages.extend(turn.remark.iter().map(|remark| Message::new(Speaker::User, remark)));
        }
        request
    }
}

fn signature(tool: &ToolSpec) -> String {
    let fields = tool.parameters["properties"].as_object().into_iter().flat_map(|fields| fields.keys());
    let is_required = |field: &str| {
        tool.parameters["required"].as_array().is_some_and(|all| all.iter().any(|name| name == field))
    };
    let fields: Vec<String> =
        fields.map(|field| format!("{field}{}", if is_required(field) { "" } else { "?" })).collect();
    format!("- {}({}): {}\n", tool.name, fields.join(", "), one_line(&tool.description, 400))
}

fn result(call: &Call) -> &str {
    call.result.as_deref().filter(|result| !result.trim().is_empty()).unwrap_or("(no output)")
}

fn unusable(turn: &Turn) -> Vec<Message> {
    vec![Message::new(Speaker::Assistant, format!("{}…", clip(&turn.text, 200)))]
}

fn as_calls(turn: &Turn) -> Vec<Message> {
    if turn.calls.is_empty() {
        return unusable(turn);
    }
    let tool_calls = turn.calls.iter().map(|call| call.call.clone()).collect();
    let asked =
        Message { tool_calls, native: turn.native.clone(), ..Message::new(Speaker::Assistant, &turn.text) };
    let answer = |call: &Call| Message {
        answers: Some(call.call.clone()),
        ..Message::new(Speaker::Tool, result(call))
    };
    [asked].into_iter().chain(turn.calls.iter().map(answer)).collect()
}

fn as_actions(turn: &Turn) -> Vec<Message> {
    if turn.calls.is_empty() {
        return unusable(turn);
    }
    let exchange = |call: &Call| {
        let asked = Message::new(Speaker::Assistant, action::write(&call.call.name, &call.arguments));
        [asked, Message::new(Speaker::User, format!("Result: {}", result(call)))]
    };
    turn.calls.iter().flat_map(exchange).collect()
}

/// One line for each recent call, and the last result whole. The files themselves are the rest of the memory.
fn summary(turns: &[Turn]) -> String {
    let calls: Vec<&Call> = turns.iter().flat_map(|turn| &turn.calls).collect();
    let Some(last) = calls.last() else { return String::new() };
    let line = |call: &&Call| {
        format!(
            "- {} {} → {}\n",
            call.call.name,
            one_line(&call.call.arguments, 80),
            one_line(result(call), 80)
        )
    };
    let lines: String = calls[calls.len().saturating_sub(SUMMARY_LINES)..].iter().map(line).collect();
    format!(
        "\n\nYou have already made {} calls. The latest:\n{lines}\nThe last result:\n{}",
        calls.len(),
        result(last)
    )
}
