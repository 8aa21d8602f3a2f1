//! A span for each model call, named as OpenTelemetry's GenAI conventions name it. It holds no prompt or reply.

use hivewright_core::chat::Reply;
use tracing::Span;
use tracing::field::Empty;

use crate::{ModelError, ModelName};

pub(crate) fn open(name: &ModelName, provider: Option<&str>) -> Span {
    tracing::debug_span!(
        "chat",
        otel.name = format!("chat {}", name.model),
        otel.kind = "client",
        otel.status_code = Empty,
        gen_ai.operation.name = "chat",
        gen_ai.provider.name = provider.unwrap_or(name.provider.as_str()),
        gen_ai.request.model = name.model,
        gen_ai.usage.input_tokens = Empty,
        gen_ai.usage.output_tokens = Empty,
        "error.type" = Empty,
    )
}

pub(crate) fn close(span: Span, outcome: Result<&Reply, &ModelError>) {
    match outcome {
        Ok(Reply { usage, .. }) => span
            .record("gen_ai.usage.input_tokens", usage.input_tokens as i64)
            .record("gen_ai.usage.output_tokens", usage.output_tokens as i64),
        Err(error) => span.record("otel.status_code", "error").record(
            "error.type",
            error.status.map_or(if error.timed_out { "timeout" } else { "_OTHER" }.to_owned(), |status| {
                status.to_string()
            }),
        ),
    };
}
