//! Turns a response into text that fits in a prompt.

use hivewright_core::text::one_line;

use super::http::{Body, MAX_BODY_BYTES};
use crate::ToolError;

const PART_BYTES: usize = 16_000;
/// Wide, because line breaks cost tokens. Finite, because it also bounds how far nested blocks can indent.
const COLUMNS: usize = 400;

#[derive(Clone, Copy)]
pub(super) enum Format {
    Html,
    Plain,
}

impl Format {
    pub(super) fn of(content_type: &str) -> Result<Self, ToolError> {
        let media_type = content_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
        let (kind, subtype) = media_type.split_once('/').unwrap_or(("", &media_type));
        match (kind, subtype.rsplit('+').next().unwrap_or_default()) {
            _ if matches!(subtype, "html" | "xhtml+xml") => Ok(Self::Html),
            ("text", _) | ("", "") => Ok(Self::Plain),
            ("application", "json" | "x-ndjson" | "xml" | "yaml" | "x-yaml" | "toml" | "javascript") => {
                Ok(Self::Plain)
            }
            _ => Err(ToolError(format!(
                "the URL holds {}, which is not text; look for an HTML or text version",
                one_line(&media_type, 100)
            ))),
        }
    }
}

/// The part of the page's text that starts `offset` bytes in, with a note on what is left out.
pub(super) fn part(body: Body, format: Format, offset: usize) -> Result<String, ToolError> {
    if body.text.contains('\0') {
        return Err(ToolError("the URL holds binary data; look for an HTML or text version".to_owned()));
    }
    let text = match format {
        Format::Plain => body.text,
        // Raw mode reads a table cell by cell, so that a page laid out as a table is not cut into columns.
        Format::Html => (html2text::config::plain().raw_mode(true).no_link_wrapping())
            .string_from_read(body.text.as_bytes(), COLUMNS)
            .map_err(|error| ToolError(format!("cannot read the page's HTML ({error}); try another page")))?,
    };
    let (text, length) = (text.trim_end(), text.trim_end().len());
    if length == 0 {
        return Ok("[The page has no text. It may need JavaScript, which is not run.]".to_owned());
    }
    if offset >= length {
        return Err(ToolError(format!("offset {offset} is past the end; give one below {length}")));
    }
    let start = text.floor_char_boundary(offset);
    let end = text.floor_char_boundary(start + PART_BYTES);
    let part = &text[start..end];
    Ok(if end < length {
        format!("{part}\n[Clipped at byte {end} of {length}. Use offset {end} to read on.]")
    } else if body.is_cut {
        format!("{part}\n[Only the first {} MiB of the page were downloaded.]", MAX_BODY_BYTES >> 20)
    } else {
        part.to_owned()
    })
}
