//! Whether a reply may be used, by the reason that the model gives for stopping.

use super::{dialect::ReplyText, failure::Failure};

// The providers' words do not clash, and gateways pass one's on in another's format, so they share these lists.
const CUT_SHORT: &[&str] = &[
    "length",                        // Chat Completions, Ollama
    "model_length",                  // Mistral
    "incomplete",                    // Responses
    "max_tokens",                    // Anthropic
    "model_context_window_exceeded", // Anthropic
    "MAX_TOKENS",                    // Gemini
    "CONTINUATION",                  // Gemini
];
const FILTERED: &[&str] = &[
    "content_filter", // OpenAI, DeepSeek
    "refusal",        // Anthropic
    "SAFETY",         // Gemini, from here on
    "RECITATION",
    "LANGUAGE",
    "BLOCKLIST",
    "PROHIBITED_CONTENT",
    "SPII",
    "ESCALATION",
    "MODEL_ARMOR",
    "IMAGE_SAFETY",
    "IMAGE_PROHIBITED_CONTENT",
    "IMAGE_RECITATION",
];
const BROKE_OFF: &[&str] = &[
    "error",                        // OpenRouter
    "abort",                        // vLLM
    "insufficient_system_resource", // DeepSeek
    "OTHER",                        // Gemini
    "MALFORMED_RESPONSE",           // Gemini
    "failed",                       // Responses, from here on
    "cancelled",
    "in_progress",
    "queued",
];
/// Gemini withholds such a call, which would otherwise pass for an empty reply.
const WITHHELD_CALL: &[&str] = &["MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL", "TOO_MANY_TOOL_CALLS"];
/// Gemini reports these with status 200, though no retry can help.
const REJECTED: &[&str] = &["MISSING_THOUGHT_SIGNATURE", "PUP_LIMITED_DISABLED"];
/// Anthropic says to discard such a reply, with its calls.
const OFF_SCHEMA: &str = "schema_enforcement_failed";

/// Whether a usable reply was cut short. A reason that is not known counts as a finished reply.
pub(super) fn is_truncated(reply: &ReplyText<'_>, has_calls: bool) -> Result<bool, Failure> {
    let stop = reply.stop;
    let reason = || {
        if reply.stop_detail.is_empty() { stop.to_owned() } else { format!("{stop}: {}", reply.stop_detail) }
    };
    match stop {
        OFF_SCHEMA => Err(Failure::OffSchema),
        _ if FILTERED.contains(&stop) => Err(Failure::Refused(reason())),
        _ if WITHHELD_CALL.contains(&stop) && !has_calls => Err(Failure::UnreadableCall(reason())),
        _ if REJECTED.contains(&stop) => Err(Failure::Rejected(reason())),
        _ if BROKE_OFF.contains(&stop) => Err(Failure::NotAReply(format!("it ended as {}", reason()))),
        _ => Ok(CUT_SHORT.contains(&stop)),
    }
}
