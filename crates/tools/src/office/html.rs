//! The `write_html` tool.

use async_trait::async_trait;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hivewright_core::chat::ToolSpec;
use hivewright_core::toolkit::Effect;
use pulldown_cmark::{Event, HeadingLevel, LinkType, Tag, TagEnd};
use serde::Deserialize;
use serde_json::{Value, json};

use super::markdown::{self, alt_text, caption, is_safe_link};
use super::pictures::{Picture, Pictures};
use crate::blocking::blocking;
use crate::extension::require_extension;
use crate::tool::{parse, spec};
use crate::{Tool, ToolError, Workspace};

const PAGE: &str = include_str!("page.html");

pub(crate) struct WriteHtml;

#[derive(Deserialize)]
struct Arguments {
    path: String,
    title: String,
    markdown: String,
}

#[async_trait]
impl Tool for WriteHtml {
    fn spec(&self) -> ToolSpec {
        let text = json!({"type": "string"});
        let properties = json!({"path": text, "title": text, "markdown": text});
        spec(
            "write_html",
            "Write an .html page from Markdown. Show a chart with ![caption](chart.svg).",
            json!({"type": "object", "properties": properties, "required": ["path", "title", "markdown"]}),
        )
    }

    fn effect(&self) -> Effect {
        Effect::Workspace
    }

    async fn call(&self, workspace: &Workspace, arguments: Value) -> Result<String, ToolError> {
        let Arguments { path, title, markdown } = parse(arguments)?;
        require_extension(&path, "html")?;
        markdown::check_size(&markdown)?;
        let pictures = Pictures::load(workspace, &path, &markdown)?;
        let failures = pictures.failures();
        let page = blocking(move || Ok(page(&title, &markdown, &pictures))).await?;
        workspace.write(&path, page.as_bytes())?;
        Ok(format!("Wrote {path}.{failures}"))
    }
}

fn page(title: &str, markdown: &str, pictures: &Pictures) -> String {
    let title = escape(title);
    let events = safe_events(markdown, pictures);
    let has_heading =
        matches!(events.first(), Some(Event::Start(Tag::Heading { level: HeadingLevel::H1, .. })));
    let mut body =
        if has_heading || title.is_empty() { String::new() } else { format!("<h1>{title}</h1>\n") };
    pulldown_cmark::html::push_html(&mut body, events.into_iter());
    // Split first, so that a title or a body which spells a placeholder is left alone.
    PAGE.split("{body}").map(|part| part.replace("{title}", &title)).collect::<Vec<_>>().join(&body)
}

fn safe_events<'a>(markdown: &'a str, pictures: &Pictures) -> Vec<Event<'a>> {
    let mut events = markdown::events(markdown);
    let mut safe = Vec::new();
    let mut kept_links = Vec::new();
    while let Some(event) = events.next() {
        match &event {
            Event::Start(Tag::Image { dest_url, .. }) => {
                safe.push(image(dest_url, &alt_text(&mut events), pictures))
            }
            Event::Start(Tag::Link { link_type, dest_url, .. }) => {
                let is_kept = *link_type == LinkType::Email || is_safe_link(dest_url);
                kept_links.push(is_kept);
                safe.extend(is_kept.then_some(event));
            }
            Event::End(TagEnd::Link) => safe.extend((kept_links.pop() == Some(true)).then_some(event)),
            _ => safe.push(event),
        }
    }
    safe
}

/// An SVG goes in an `img` too, where browsers run none of its scripts and fetch none of its links.
fn image(source: &str, alt: &str, pictures: &Pictures) -> Event<'static> {
    let (subtype, bytes) = match pictures.get(source) {
        Some(Picture::Png { bytes, .. }) => ("png", bytes),
        Some(Picture::Svg(bytes)) => ("svg+xml", bytes),
        None => return Event::Text(caption(alt, source).into()),
    };
    let alt = escape(alt);
    let data = BASE64_STANDARD.encode(bytes);
    Event::InlineHtml(format!("<img alt=\"{alt}\" src=\"data:image/{subtype};base64,{data}\">").into())
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
