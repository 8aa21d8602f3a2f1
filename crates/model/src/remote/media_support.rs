//! What each provider's models take beside text, where the settings do not say.

use hivewright_core::media::MediaSupport;
use hivewright_core::media::Support::{No, Unknown, Yes};

use super::family;
use crate::Provider;

pub fn usual_media_support(kind: Provider, model: &str) -> MediaSupport {
    let sight = if family::is_openai_with_sight(model) { Yes } else { Unknown };
    let (image, pdf, sound) = match kind {
        Provider::OpenAi => (sight, sight, if model.contains("audio") { Yes } else { Unknown }),
        Provider::OpenAiResponses => (sight, sight, No),
        Provider::Anthropic => (Yes, Yes, No),
        Provider::Gemini => (Yes, Yes, Yes),
        Provider::OpenAiCompatible => (Unknown, Unknown, Unknown),
        Provider::Ollama => (Unknown, No, No),
        Provider::DeepSeek => (Unknown, No, No),
        Provider::Local => (No, No, No),
    };
    MediaSupport { image, pdf, sound }
}
