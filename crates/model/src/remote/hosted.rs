//! The providers that are called through `genai`, which sends their requests and parses their replies.

use genai::{
    ModelIden, ServiceTarget,
    adapter::AdapterKind,
    chat::{ChatOptions, ChatRequest, ChatResponse, StopReason},
    resolver::AuthData,
    webc,
};
use hivewright_core::chat::{Request, Usage};
use serde_json::{Value, json};

use super::{
    Answer,
    dialect::{self, Turn, elements},
    failure::Failure,
    route::Route,
    shape::Shape,
    temperature,
};
use crate::{ModelName, Provider, size};

/// `genai` reads options out of model names: it would send `qwen-max` as `qwen`, and `a::b` as `b`. It is
/// given this name, and the real one goes into the body or the URL.
const NEUTRAL_NAME: &str = "model";

pub(super) struct Hosted(genai::Client);

impl Hosted {
    pub(super) fn new(http: reqwest::Client) -> Result<Self, Box<genai::Error>> {
        Ok(Self(genai::Client::builder().with_reqwest(http).build()?))
    }

    pub(super) async fn ask(
        &self,
        route: &Route,
        request: &Request,
        shape: &Shape,
    ) -> Result<Answer, Failure> {
        let adapter = match route.name.provider {
            Provider::OpenAiResponses => AdapterKind::OpenAIResp,
            Provider::Anthropic => AdapterKind::Anthropic,
            Provider::Gemini => AdapterKind::Gemini,
            _ => AdapterKind::OpenAI,
        };
        let target = ServiceTarget {
            endpoint: genai::resolver::Endpoint::from_owned(route.address()),
            // The override keeps `genai` from looking for a key in the environment, or insisting on one.
            auth: AuthData::RequestOverride { url: route.url.to_string(), headers: route.headers().into() },
            model: ModelIden::new(adapter, NEUTRAL_NAME),
        };
        let options = ChatOptions::default().with_capture_raw_body(true).with_extra_body(body(
            &route.name,
            request,
            shape,
        ));
        let turn_in = |body: &Value| dialect::read_turn(route.name.provider, request, body);
        let parsed = match self.0.exec_chat(target, ChatRequest::default(), Some(&options)).await {
            Ok(response) => Parsed::by_genai(response),
            Err(genai::Error::ChatResponseGeneration { response_body, .. })
                if !turn_in(&response_body).calls.is_empty() =>
            {
                Parsed::despite_genai(*response_body)
            }
            Err(error) => return Err(failure(error)),
        };
        let turn = turn_in(&parsed.body);
        read(adapter, parsed, turn, size::output_limit(request))
    }
}

struct Parsed {
    text: String,
    stop: Option<StopReason>,
    usage: Usage,
    body: Value,
}

impl Parsed {
    fn by_genai(mut response: ChatResponse) -> Self {
        let body = response.captured_raw_body.take().unwrap_or_default();
        let text = response.texts().concat();
        Self { text, usage: usage(&response.usage, &body), stop: response.stop_reason, body }
    }

    /// `genai` gives up on a whole reply over one call that has no id, or arguments that are not JSON. That
    /// can happen with Chat Completions, Responses and Messages.
    fn despite_genai(body: Value) -> Self {
        let messages = elements(&body["output"]).iter().filter(|item| item["type"] == "message");
        let parts = messages.chain([&body]).flat_map(|message| elements(&message["content"]));
        let stop = [&body["choices"][0]["finish_reason"], &body["status"], &body["stop_reason"]];
        let count = |path: &str| body["usage"].pointer(path).and_then(Value::as_u64).unwrap_or(0);
        let anthropic_cached = count("/cache_read_input_tokens");
        let usage = Usage {
            input_tokens: count("/prompt_tokens").max(
                count("/input_tokens")
                    .saturating_add(count("/cache_creation_input_tokens"))
                    .saturating_add(anthropic_cached),
            ),
            cached_input_tokens: count("/prompt_tokens_details/cached_tokens")
                .max(count("/prompt_cache_hit_tokens"))
                .max(count("/input_tokens_details/cached_tokens"))
                .max(anthropic_cached),
            output_tokens: count("/completion_tokens").max(count("/output_tokens")),
        };
        let text = parts.filter_map(|part| part["text"].as_str()).collect();
        let stop = stop.into_iter().find_map(Value::as_str).map(|reason| reason.to_owned().into());
        Self { text, stop, usage, body }
    }
}

/// The fields that are laid over `genai`'s body for an empty conversation.
fn body(name: &ModelName, request: &Request, shape: &Shape) -> Value {
    let mut body = dialect::conversation(name, &shape.messages(&request.messages), &request.tools);
    for (field, value) in &shape.fields {
        body[field] = value.clone();
    }
    let limit = size::output_limit(request);
    let (limit_key, limit) = match name.provider {
        Provider::Gemini => ("maxOutputTokens", limit),
        Provider::OpenAiResponses => ("max_output_tokens", limit.max(size::LEAST_OUTPUT_LIMIT)),
        Provider::OpenAi | Provider::OpenAiCompatible if temperature::is_openai_reasoner(&name.model) => {
            ("max_completion_tokens", limit)
        }
        _ => ("max_tokens", limit),
    };
    let sampling = if name.provider == Provider::Gemini {
        &mut body["generationConfig"]
    } else {
        body["model"] = json!(name.model);
        &mut body
    };
    sampling[limit_key] = json!(limit);
    if let Some(temperature) = temperature::for_model(&name.model, request.temperature) {
        let highest = if name.provider == Provider::Anthropic { 1.0 } else { 2.0 };
        sampling["temperature"] = json!(temperature.min(highest));
    }
    body
}

fn read(adapter: AdapterKind, parsed: Parsed, turn: Turn, limit: u32) -> Result<Answer, Failure> {
    let Parsed { text, stop, usage, body } = parsed;
    let stop = stop.as_ref();
    if let Some(reason) = refusal(&body) {
        return Err(Failure::Refused(reason));
    }
    if let Some(StopReason::ContentFilter(reason)) = stop {
        return Err(Failure::Refused(reason.clone()));
    }
    // Gemini withholds a call that it cannot parse, which would otherwise pass for an empty reply.
    if turn.calls.is_empty() && stop.is_some_and(|stop| stop.raw() == "MALFORMED_FUNCTION_CALL") {
        let reason = body["candidates"][0]["finishMessage"].as_str().unwrap_or_default();
        return Err(Failure::UnreadableCall(reason.to_owned()));
    }
    // `genai` takes a body without choices, or one that ended in a fault, for an empty reply.
    let has_reply = match adapter {
        AdapterKind::OpenAI => body["choices"][0]["message"].is_object(),
        AdapterKind::Gemini => body["candidates"][0].is_object(),
        _ => true,
    };
    let broke_off = stop.is_some_and(|stop| {
        ["error", "failed", "cancelled", "in_progress", "queued", "insufficient_system_resource"]
            .contains(&stop.raw())
    });
    if !has_reply || broke_off || !body["error"].is_null() {
        return Err(Failure::NotAReply(body.to_string()));
    }
    // llama.cpp's Responses endpoint calls a reply "completed" even when the limit cut it.
    let used_the_limit = adapter == AdapterKind::OpenAIResp
        && usage.output_tokens >= limit.max(size::LEAST_OUTPUT_LIMIT).into();
    // `genai` trims Chat Completions text, which would lose the first line's indentation.
    let untrimmed = body["choices"][0]["message"]["content"].as_str();
    Ok(Answer {
        text: untrimmed.map_or(text, str::to_owned),
        turn,
        usage,
        truncated: used_the_limit || stop.is_some_and(StopReason::is_max_tokens),
    })
}

/// The refusals that `genai` does not report as a stop reason.
fn refusal(body: &Value) -> Option<String> {
    let items = body["output"].as_array().into_iter().flatten();
    let parts = items.filter_map(|item| item["content"].as_array()).flatten();
    let filtered = Some(&body["incomplete_details"]["reason"]).filter(|reason| *reason == "content_filter");
    [&body["choices"][0]["message"]["refusal"], &body["promptFeedback"]["blockReason"]]
        .into_iter()
        .chain(parts.map(|part| &part["refusal"]))
        .chain(filtered)
        .filter_map(Value::as_str)
        .find(|reason| !reason.is_empty())
        .map(str::to_owned)
}

/// `genai` has already added Anthropic's cached tokens to its input count; the others include them.
fn usage(usage: &genai::chat::Usage, body: &Value) -> Usage {
    let count = |tokens: Option<i32>| tokens.and_then(|tokens| u64::try_from(tokens).ok());
    let input = count(usage.prompt_tokens).filter(|&tokens| tokens > 0);
    let cached = count(usage.prompt_tokens_details.as_ref().and_then(|details| details.cached_tokens));
    // Some servers count hidden reasoning only in the total.
    let rest_of_total =
        count(usage.total_tokens).zip(input).map(|(total, input)| total.saturating_sub(input));
    Usage {
        input_tokens: input.unwrap_or(0),
        cached_input_tokens: cached.or(body["usage"]["prompt_cache_hit_tokens"].as_u64()).unwrap_or(0),
        output_tokens: count(usage.completion_tokens).max(rest_of_total).unwrap_or(0),
    }
}

fn failure(error: genai::Error) -> Failure {
    match error {
        genai::Error::WebModelCall { webc_error, .. } => match webc_error {
            webc::Error::ResponseFailedStatus { status, body, headers } => {
                Failure::status(status, &headers, body)
            }
            webc::Error::ResponseFailedNotJson { body, .. }
            | webc::Error::ResponseFailedInvalidJson { body, .. } => Failure::NotAReply(body),
            webc::Error::Reqwest(error) => Failure::Transport(error),
            other => Failure::NotAReply(other.to_string()),
        },
        // This error's own text holds the whole prompt, which has no place in a log.
        genai::Error::ChatResponseGeneration { response_body, .. } => refusal(&response_body)
            .map_or_else(|| Failure::NotAReply(response_body.to_string()), Failure::Refused),
        other => Failure::Unsendable(other.to_string()),
    }
}
