//! Turns a response into text that fits in a prompt.

use std::io::{self, Read};
use std::time::{Duration, Instant};

use encoding_rs::{Encoding, UTF_8};
use hivewright_core::text::one_line;

use super::http::{Body, MAX_BODY_BYTES};
use crate::ToolError;

const PART_BYTES: usize = 16_000;
/// Wide, because line breaks cost tokens. Finite, because it also bounds how far nested blocks can indent.
const COLUMNS: usize = 400;
/// How far into a page HTML lets it declare its encoding.
const DECLARATION_BYTES: usize = 1024;
/// Tables are laid out by recursion, so a deeper page could overflow the stack.
const MAX_NESTING: usize = 256;
/// Parsing takes the square of the nesting, which is known only afterwards, and a timeout cannot stop a thread.
const PARSING_TIME: Duration = Duration::from_secs(20);

#[derive(Clone, Copy)]
pub(super) struct Format {
    is_html: bool,
    encoding: Option<&'static Encoding>,
}

impl Format {
    pub(super) fn of(content_type: &str) -> Result<Self, ToolError> {
        let media_type = content_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
        let (kind, subtype) = media_type.split_once('/').unwrap_or(("", &media_type));
        let format = |is_html| Ok(Self { is_html, encoding: charset(content_type) });
        match (kind, subtype.rsplit('+').next().unwrap_or_default()) {
            _ if matches!(subtype, "html" | "xhtml+xml") => format(true),
            ("text", _) | ("", "") => format(false),
            ("application", "json" | "x-ndjson" | "xml" | "yaml" | "x-yaml" | "toml" | "javascript") => {
                format(false)
            }
            _ => Err(ToolError(format!(
                "the URL holds {}, which is not text; look for an HTML or text version",
                one_line(&media_type, 100)
            ))),
        }
    }
}

/// The encoding named after `charset=`, in a header or a `<meta>` tag.
fn charset(text: &str) -> Option<&'static Encoding> {
    let text = text.to_ascii_lowercase();
    let named = text.split_once("charset=")?.1.trim_start_matches(['"', '\'']);
    Encoding::for_label(named.split(['"', '\'', ';', ' ', '/', '>']).next()?.as_bytes())
}

/// A byte-order mark comes first, then the header, then the page's own word.
fn decoded(bytes: &[u8], format: Format) -> String {
    let opening = String::from_utf8_lossy(&bytes[..bytes.len().min(DECLARATION_BYTES)]);
    // A declaration that can be read as ASCII is not in UTF-16, whatever it says.
    let declared = charset(&opening).filter(|_| format.is_html).map(Encoding::output_encoding);
    format.encoding.or(declared).unwrap_or(UTF_8).decode(bytes).0.into_owned()
}

/// Fails once parsing, which began at this instant, has taken too long.
struct TimeLimitedReader<'a>(&'a [u8], Instant);

impl Read for TimeLimitedReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.1.elapsed() > PARSING_TIME {
            Err(io::ErrorKind::TimedOut.into())
        } else {
            self.0.read(buffer)
        }
    }
}

fn from_html(html: &str) -> Result<String, String> {
    // Raw mode reads a table cell by cell, so that a page laid out as a table is not cut into columns.
    let reader = html2text::config::plain().raw_mode(true).no_link_wrapping();
    let page =
        reader.parse_html(TimeLimitedReader(html.as_bytes(), Instant::now())).map_err(
            |error| match error {
                html2text::Error::IoError(_) => {
                    format!("it took over {} seconds to parse", PARSING_TIME.as_secs())
                }
                other => other.to_string(),
            },
        )?;
    let mut level = vec![page.document.clone()];
    for _ in 0..=MAX_NESTING {
        level = level.iter().flat_map(|node| node.children.borrow().clone()).collect();
    }
    if !level.is_empty() {
        return Err(format!("it is nested more than {MAX_NESTING} deep"));
    }
    let text = reader.dom_to_render_tree(&page).and_then(|tree| reader.render_to_string(tree, COLUMNS));
    text.map_err(|error| error.to_string())
}

/// The part of the page's text that starts `offset` bytes in, with a note on what is left out.
pub(super) fn part(body: Body, format: Format, offset: usize) -> Result<String, ToolError> {
    let mut text = decoded(&body.bytes, format);
    if text.contains('\0') {
        return Err(ToolError("the URL holds binary data; look for an HTML or text version".to_owned()));
    }
    if format.is_html {
        text = from_html(&text)
            .map_err(|cause| ToolError(format!("cannot read the page's HTML ({cause}); try another page")))?;
    }
    let length = text.trim_end().len();
    let text = text.trim_end();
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
