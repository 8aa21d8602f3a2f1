//! Finding the usage that a provider reports in a reply of any length and protocol, without keeping the reply.
//!
//! Every protocol has it under the key `usage`, near the end. A stream of Messages also has some at the start.

use hivewright_core::chat::Usage;
use serde_json::Value;

/// How much is kept of each end.
const KEPT: usize = 16 << 10;
/// Inside a string its quotes would be escaped, so this is never part of what a model wrote.
const KEY: &[u8] = b"\"usage\"";

#[derive(Default)]
pub(super) struct ReportedUsage {
    start: Vec<u8>,
    end: Vec<u8>,
}

fn reports(text: &[u8]) -> impl Iterator<Item = Value> {
    memchr::memmem::find_iter(text, KEY).filter_map(|at| {
        let value = text[at + KEY.len()..].trim_ascii_start().strip_prefix(b":")?;
        serde_json::Deserializer::from_slice(value).into_iter().next()?.ok()
    })
}

impl ReportedUsage {
    pub(super) fn add(&mut self, piece: &[u8]) {
        self.start.extend_from_slice(&piece[..piece.len().min(KEPT - self.start.len())]);
        self.end.extend_from_slice(&piece[piece.len().saturating_sub(KEPT)..]);
        if self.end.len() > 2 * KEPT {
            self.end.drain(..self.end.len() - KEPT);
        }
    }

    /// Counts only grow as a stream goes on, so the greatest of each is the last.
    pub(super) fn total(&self) -> Option<Usage> {
        let reports = Vec::from_iter(reports(&self.start).chain(reports(&self.end)));
        let most = |pointers: &[&str]| {
            let counts =
                reports.iter().flat_map(|report| pointers.iter().map(|pointer| report.pointer(pointer)));
            counts.filter_map(|count| count?.as_u64()).max()
        };
        let input = most(&["/prompt_tokens", "/input_tokens"])?;
        // Anthropic leaves these two out of its input tokens, and OpenAI includes its own.
        let read = most(&["/cache_read_input_tokens"]).unwrap_or(0);
        let written = most(&["/cache_creation_input_tokens"]).unwrap_or(0);
        Some(Usage {
            input_tokens: input.saturating_add(read).saturating_add(written),
            cached_input_tokens: most(&[
                "/prompt_tokens_details/cached_tokens",
                "/input_tokens_details/cached_tokens",
            ])
            .unwrap_or(read),
            cache_write_tokens: most(&[
                "/prompt_tokens_details/cache_write_tokens",
                "/input_tokens_details/cache_write_tokens",
            ])
            .unwrap_or(written),
            output_tokens: most(&["/completion_tokens", "/output_tokens"]).unwrap_or(0),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(reply: &str) -> Option<[u64; 3]> {
        let mut usage = ReportedUsage::default();
        reply.as_bytes().chunks(7).for_each(|piece| usage.add(piece));
        usage.total().map(|usage| [usage.input_tokens, usage.cached_input_tokens, usage.output_tokens])
    }

    #[test]
    fn usage_is_found_at_both_ends_of_a_long_stream_however_it_is_cut() {
        let start = r#"data: {"message":{"usage": {"input_tokens":5,"cache_read_input_tokens":20,"output_tokens":1}}}"#;
        let middle = "data: {}\n\n".repeat(20_000);
        assert_eq!(
            found(&format!(r#"{start}{middle}data: {{"usage":{{"output_tokens":9}}}}"#)),
            Some([25, 20, 9])
        );
    }

    #[test]
    fn a_models_own_words_are_not_taken_for_usage() {
        assert_eq!(found(r#"{"content":"\"usage\":{\"prompt_tokens\":1}","usage":null}"#), None);
    }
}
