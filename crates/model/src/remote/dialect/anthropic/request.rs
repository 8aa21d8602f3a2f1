//! The body of a request.

use hivewright_core::chat::{Message, Speaker};
use serde_json::{Value, json};

use super::blocks::{self, BLOCKS, is_thinking};
use super::cache;
use crate::remote::dialect::json::{as_str, into_elements, object, set};
use crate::remote::dialect::prompt::{Prompt, Refusal, Tool, ToolChoice, Turn, unsendable};
use crate::remote::{family, schema, tool_schema};
use crate::size;

const LEAST_THINKING: u64 = 1024;
const MOST_STRICT_TOOLS: usize = 20;

pub(super) fn body(prompt: &mut Prompt<'_>) -> Result<Value, Refusal> {
    let own_mark = prompt.settings.take("cache_control");
    let mut marks = cache::marks(prompt, own_mark.is_some()).into_iter();
    let mut system_mark = None;
    let mut messages = Vec::new();
    for group in prompt.groups() {
        let first = &group[0];
        let (role, content) = match first.message.role {
            Speaker::System => {
                system_mark = marks.next().flatten().or(system_mark);
                continue;
            }
            Speaker::Assistant => ("assistant", marked(assistant(&first.message), marks.next().flatten())),
            _ if first.answered_call().is_some() => {
                ("user", group.iter().zip(&mut marks).map(result).collect::<Result<_, _>>()?)
            }
            _ => ("user", marked(first.content(blocks::of_part)?, marks.next().flatten())),
        };
        if content != json!([]) {
            messages.push(object([("role", role.into()), ("content", content)]));
        }
    }
    let mut body = prompt.body("messages", messages);
    set(&mut body, "system", prompt.system_text().map(|text| marked(text.into(), system_mark)));
    set(&mut body, "cache_control", own_mark.cloned());
    add_tools(prompt, &mut body);
    body["model"] = prompt.model.into();
    body["stream"] = prompt.streams.into();
    let limit = prompt.limit.unwrap_or(size::output_limit(prompt.request).into());
    body["max_tokens"] = limit.into();
    set(&mut body, "metadata", prompt.user.map(|user| json!({"user_id": user})));
    // 1 is the default, and the highest that Anthropic takes.
    match prompt.temperature {
        Some(temperature) if family::claude(prompt.model) < Some((4, 7)) => {
            body["temperature"] = temperature.min(1.0).into();
        }
        Some(..1.0) => return unsendable("a temperature (`send_temperature = false` leaves it out)"),
        _ => {}
    }
    let settings =
        [("stop", "stop_sequences"), ("top_p", "top_p"), ("top_k", "top_k"), ("thinking", "thinking")];
    prompt.settings.carry(&settings, &mut body);
    if let Some(effort) = prompt.settings.take("reasoning_effort") {
        add_effort(prompt, as_str(effort), limit, &mut body)?;
    }
    Ok(body)
}

/// Anthropic refuses blank text, and a message that has nothing but thinking, though it can write both.
fn assistant(message: &Message) -> Value {
    let mut blocks = BLOCKS.restore(message);
    blocks.retain(|block| block["text"].as_str().is_none_or(|text| !text.trim().is_empty()));
    if blocks.iter().all(is_thinking) { json!([]) } else { blocks.into() }
}

fn result((turn, mark): (&Turn<'_>, Option<Value>)) -> Result<Value, Refusal> {
    let mut block = json!({"type": "tool_result", "tool_use_id": turn.answered_call().map(blocks::id)});
    block["content"] = turn.content(blocks::of_part)?;
    set(&mut block, "cache_control", mark);
    Ok(block)
}

/// Content with a mark for the cache on its last block that can take one.
fn marked(content: Value, mark: Option<Value>) -> Value {
    let mut blocks = match content {
        _ if mark.is_none() => return content,
        Value::String(text) => vec![blocks::text(&text)],
        blocks => into_elements(blocks),
    };
    if let Some(last) = blocks.iter_mut().rfind(|block| !is_thinking(block)) {
        set(last, "cache_control", mark);
    }
    blocks.into()
}

fn add_tools(prompt: &Prompt<'_>, body: &mut Value) {
    if prompt.tools.is_empty() {
        return;
    }
    // Anthropic's limits are on all strict schemas together.
    let strict = prompt.tools.iter().filter(|tool| tool.is_strict).map(|tool| &tool.spec.parameters);
    let reply_schema = body.pointer("/output_config/format/schema");
    let may_bind = strict.clone().count() <= MOST_STRICT_TOOLS
        && schema::are_simple_for_anthropic(strict.chain(reply_schema));
    body["tools"] = prompt.tools.iter().map(|each| tool(each, may_bind)).collect();
    let mut choice = match prompt.tool_choice {
        ToolChoice::Auto if prompt.is_parallel => return,
        ToolChoice::Auto => json!({"type": "auto"}),
        ToolChoice::None => json!({"type": "none"}),
        ToolChoice::Required => json!({"type": "any"}),
        ToolChoice::Named(name) => json!({"type": "tool", "name": name}),
    };
    if !prompt.is_parallel && prompt.tool_choice != ToolChoice::None {
        choice["disable_parallel_tool_use"] = true.into();
    }
    body["tool_choice"] = choice;
}

fn tool(tool: &Tool<'_>, may_bind: bool) -> Value {
    let mut parameters = tool.spec.parameters.clone();
    tool_schema::flatten_root(&mut parameters);
    let mut spelled = json!({"name": tool.spec.name, "description": tool.spec.description});
    let bound = (tool.is_strict && may_bind).then(|| schema::for_anthropic(&parameters)).flatten();
    let bound = bound.filter(|reduced| !reduced.lossy);
    set(&mut spelled, "strict", bound.is_some().then_some(true));
    spelled["input_schema"] = bound.map_or(parameters, |reduced| reduced.schema);
    set(&mut spelled, "cache_control", tool.cache.cloned());
    spelled
}

/// From Claude 4.6 on it is an effort. Earlier models take a number of tokens to think in.
fn add_effort(prompt: &Prompt<'_>, effort: &str, limit: u64, body: &mut Value) -> Result<(), Refusal> {
    let is_adaptive = family::claude(prompt.model).is_none_or(|version| version >= (4, 6));
    let budget: u64 = match effort {
        "none" => 0,
        "minimal" | "low" => LEAST_THINKING,
        "medium" => 4096,
        "high" => 16_384,
        "xhigh" | "max" => 32_768,
        other => return unsendable(format!("the reasoning_effort {other:?}")),
    };
    if is_adaptive && budget > 0 {
        body["output_config"]["effort"] = if effort == "minimal" { "low" } else { effort }.into();
    }
    // Thinking is refused beside these, and an effort applies without it.
    let rules_out_thinking = matches!(prompt.tool_choice, ToolChoice::Required | ToolChoice::Named(_))
        || body["temperature"].as_f64().is_some_and(|temperature| temperature < 1.0)
        || !body["top_k"].is_null();
    body["thinking"] = match (budget, is_adaptive) {
        _ if !body["thinking"].is_null() => return Ok(()),
        (0, _) => json!({"type": "disabled"}),
        (_, true) if rules_out_thinking => return Ok(()),
        (_, true) => json!({"type": "adaptive"}),
        (_, false) if limit <= LEAST_THINKING => {
            return unsendable(format!("reasoning_effort with a limit of {LEAST_THINKING} tokens or fewer"));
        }
        // Thinking counts against the limit, so half is left for the answer.
        (_, false) => json!({"type": "enabled", "budget_tokens": budget.min(limit / 2).max(LEAST_THINKING)}),
    };
    Ok(())
}
