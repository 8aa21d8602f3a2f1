//! The Markdown that documents are written in.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use crate::ToolError;

const MAX_BYTES: usize = 1 << 20;
/// Each paragraph, cell and run of text takes kilobytes while a Word document is built.
const MAX_ELEMENTS: usize = 50_000;
const MAX_DEPTH: usize = 32;
/// A list takes far more, for its numbering.
const MAX_LISTS: usize = 1000;
/// A link is written again for each run of text in it, and wherever it is referred to.
const MAX_LINK_BYTES: usize = 2000;

pub(super) fn check_size(markdown: &str) -> Result<(), ToolError> {
    let refuse = |excess: String| Err(ToolError(format!("the document has {excess}; simplify or split it")));
    if markdown.len() > MAX_BYTES {
        return refuse(format!("more than {} MiB of Markdown", MAX_BYTES >> 20));
    }
    let mut elements = 0;
    let mut depth = 0;
    let mut lists = 0;
    for event in events(markdown) {
        match &event {
            Event::End(_) => {
                depth -= 1;
                continue;
            }
            Event::Start(Tag::Link { dest_url, .. }) if dest_url.len() > MAX_LINK_BYTES => {
                return refuse(format!("a link of more than {MAX_LINK_BYTES} bytes"));
            }
            Event::Start(tag) => {
                depth += 1;
                lists += usize::from(matches!(tag, Tag::List(_)));
            }
            _ => {}
        }
        elements += 1;
        let counts =
            [(elements, MAX_ELEMENTS, "elements"), (depth, MAX_DEPTH, "levels"), (lists, MAX_LISTS, "lists")];
        if let Some((_, most, what)) = counts.iter().find(|(count, most, _)| count > most) {
            return refuse(format!("more than {most} {what}"));
        }
    }
    Ok(())
}

/// Raw HTML comes out as text, so no writer has to know of it.
pub(super) fn events(markdown: &str) -> impl Iterator<Item = Event<'_>> {
    // Models often put the whole document in a fence, which would make it one block of code.
    let unfenced = markdown.trim().strip_prefix("```markdown\n").and_then(|rest| rest.strip_suffix("```"));
    Parser::new_ext(unfenced.unwrap_or(markdown), Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH).map(
        |event| match event {
            // A table's cell has no other way to break a line.
            Event::InlineHtml(html) if matches!(&*html, "<br>" | "<br/>" | "<br />") => Event::HardBreak,
            Event::Html(html) | Event::InlineHtml(html) => Event::Text(html),
            Event::Start(Tag::HtmlBlock) => Event::Start(Tag::Paragraph),
            Event::End(TagEnd::HtmlBlock) => Event::End(TagEnd::Paragraph),
            other => other,
        },
    )
}

/// Takes the events up to the end of an image that has begun, and returns their text.
pub(super) fn alt_text<'a>(events: &mut impl Iterator<Item = Event<'a>>) -> String {
    let mut alt = String::new();
    let mut depth = 0;
    for event in events {
        match event {
            Event::End(_) if depth == 0 => break,
            Event::End(_) => depth -= 1,
            Event::Start(_) => depth += 1,
            Event::Text(text) | Event::Code(text) => alt += &text,
            _ => alt.push(' '),
        }
    }
    alt
}

/// What stands in for an image that a document cannot show.
pub(super) fn caption(alt: &str, source: &str) -> String {
    if alt.trim().is_empty() {
        format!("[Figure: see {source}]")
    } else {
        format!("[Figure: {alt}, see {source}]")
    }
}

/// Only the web, mail, and files beside the document. Whatever else has a scheme or a host may run something.
pub(super) fn is_safe_link(target: &str) -> bool {
    match target.split_once(':') {
        Some((scheme, _)) => ["http", "https", "mailto"].iter().any(|safe| scheme.eq_ignore_ascii_case(safe)),
        None => target.starts_with(|c: char| c.is_alphanumeric() || "#._".contains(c)),
    }
}
