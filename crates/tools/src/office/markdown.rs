//! The Markdown that documents are written in.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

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
    let (mut alt, mut depth) = (String::new(), 0);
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
