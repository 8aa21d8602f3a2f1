//! What a model is told of a server's result.

use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};

const MAX_BYTES: usize = 16_000;

pub(super) fn text(result: &CallToolResult) -> String {
    let mut parts: Vec<String> = result.content.iter().map(describe).collect();
    if let Some(structured) = &result.structured_content
        && !parts.iter().any(|part| repeats(part, structured))
    {
        parts.push(structured.to_string());
    }
    parts.join("\n")
}

/// Servers usually send structured content again as text, and Python's wrap a bare value in `result`.
fn repeats(text: &str, structured: &serde_json::Value) -> bool {
    let bare =
        structured.as_object().filter(|fields| fields.len() == 1).and_then(|fields| fields.get("result"));
    let parsed = serde_json::from_str::<serde_json::Value>(text).ok();
    [Some(structured), bare]
        .into_iter()
        .flatten()
        .any(|value| value == text || parsed.as_ref() == Some(value))
}

fn describe(block: &ContentBlock) -> String {
    match block {
        ContentBlock::Text(text) => text.text.clone(),
        ContentBlock::Image(image) => format!("[{} image, not shown]", image.mime_type),
        ContentBlock::Audio(audio) => format!("[{} audio, not shown]", audio.mime_type),
        ContentBlock::ResourceLink(link) => format!("[link to {}: {}]", link.name, link.uri),
        ContentBlock::Resource(embedded) => match &embedded.resource {
            ResourceContents::TextResourceContents { uri, text, .. } => format!("[{uri}]\n{text}"),
            ResourceContents::BlobResourceContents { uri, .. } => {
                format!("[binary resource {uri}, not shown]")
            }
            _ => "[a resource of an unknown kind]".to_owned(),
        },
        _ => "[content of an unknown kind]".to_owned(),
    }
}

/// Never empty, since some providers refuse an empty tool result.
pub(super) fn bounded(text: String, if_empty: &str) -> String {
    match text.floor_char_boundary(MAX_BYTES) {
        _ if text.trim().is_empty() => if_empty.to_owned(),
        end if end < text.len() => format!("{}\n[Clipped at byte {end} of {}.]", &text[..end], text.len()),
        _ => text,
    }
}
