//! How each kind of provider is asked for embeddings, and how it gives them.

use serde_json::{Value, json};

use super::json::elements;
use crate::Provider;

#[derive(Clone, Copy)]
pub(crate) enum EmbeddingApi {
    OpenAi,
    Compatible,
    Gemini,
    Ollama,
}

/// One embedding as it came, unchecked.
pub(crate) struct Embedding<'a> {
    /// Which text it is of, if the provider says so.
    pub(crate) index: Option<u64>,
    pub(crate) values: &'a [Value],
}

impl EmbeddingApi {
    pub(crate) fn of(kind: Provider) -> Option<Self> {
        match kind {
            Provider::OpenAi | Provider::OpenAiResponses => Some(Self::OpenAi),
            Provider::OpenAiCompatible => Some(Self::Compatible),
            Provider::Gemini => Some(Self::Gemini),
            Provider::Ollama => Some(Self::Ollama),
            Provider::Local | Provider::Anthropic | Provider::DeepSeek => None,
        }
    }

    /// How much of a text is sent. It does not depend on the other texts, so neither does the vector.
    pub(crate) fn most_bytes(self) -> usize {
        match self {
            // A token is at least a byte, and OpenAI takes 300,000 in a request, so 100 texts always fit.
            // Ollama cuts a text further if its model needs that.
            Self::OpenAi | Self::Ollama => 3000,
            // Its models read 2,048 tokens or more.
            Self::Gemini => 2000,
            // Many open models read 512 tokens, and servers refuse more. Prose has over two bytes to a token.
            Self::Compatible => 1000,
        }
    }

    /// What follows the API's version in the URL.
    pub(crate) fn path(self, model: &str) -> String {
        match self {
            Self::OpenAi | Self::Compatible => "embeddings".into(),
            Self::Gemini => format!("{}:batchEmbedContents", gemini_resource(model)),
            Self::Ollama => "../api/embed".into(),
        }
    }

    pub(crate) fn request(self, model: &str, texts: &[&str]) -> Value {
        match self {
            Self::OpenAi | Self::Compatible => {
                json!({"model": model, "input": texts, "encoding_format": "float"})
            }
            Self::Gemini => {
                let model = gemini_resource(model);
                let request = |text| json!({"model": model, "content": {"parts": [{"text": text}]}});
                json!({"requests": Value::from_iter(texts.iter().map(request))})
            }
            Self::Ollama => json!({"model": model, "input": texts, "truncate": true}),
        }
    }

    /// `None` if the body is not this API's reply.
    pub(crate) fn read(self, body: &Value) -> Option<Vec<Embedding<'_>>> {
        let (list, values) = match self {
            Self::OpenAi | Self::Compatible => ("data", Some("embedding")),
            Self::Gemini => ("embeddings", Some("values")),
            Self::Ollama => ("embeddings", None),
        };
        let embeddings = body[list].as_array()?.iter().map(|item| Embedding {
            index: item["index"].as_u64(),
            values: elements(values.map_or(item, |field| &item[field])),
        });
        Some(embeddings.collect())
    }

    pub(crate) fn tokens(self, body: &Value) -> Option<u64> {
        match self {
            Self::OpenAi | Self::Compatible => {
                body["usage"]["prompt_tokens"].as_u64().or(body["usage"]["total_tokens"].as_u64())
            }
            Self::Gemini => body["usageMetadata"]["promptTokenCount"].as_u64(),
            Self::Ollama => body["prompt_eval_count"].as_u64(),
        }
    }
}

fn gemini_resource(model: &str) -> String {
    format!("models/{}", model.trim_start_matches("models/"))
}
