//! The links in the repository's Markdown files.

use std::path::Path;

use pulldown_cmark::{Event, Parser, Tag, TagEnd};
use walkdir::{DirEntry, WalkDir};

/// Each heading as GitHub spells it in a link.
fn anchors(page: &str) -> Vec<String> {
    let mut anchors = Vec::new();
    let mut heading = String::new();
    for event in Parser::new(page) {
        match event {
            Event::Start(Tag::Heading { .. }) => heading.clear(),
            Event::Text(text) | Event::Code(text) => heading += &text,
            Event::End(TagEnd::Heading(_)) => {
                let words = heading.to_lowercase().replace(' ', "-");
                anchors.push(words.replace(|c: char| !c.is_alphanumeric() && !matches!(c, '-' | '_'), ""));
            }
            _ => {}
        }
    }
    anchors
}

fn relative_links(page: &str) -> impl Iterator<Item = String> {
    Parser::new(page).filter_map(|event| match event {
        Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) if !dest_url.contains(':') => {
            Some(dest_url.into_string())
        }
        _ => None,
    })
}

fn resolves(page: &Path, link: &str) -> bool {
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let target = if file.is_empty() { page.to_owned() } else { page.parent().unwrap().join(file) };
    let has_anchor = |text: String| anchors(&text).iter().any(|found| found == anchor);
    if anchor.is_empty() { target.exists() } else { std::fs::read_to_string(target).is_ok_and(has_anchor) }
}

#[test]
fn every_relative_link_leads_to_a_file_and_a_heading_that_exist() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap();
    let is_ours = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_made = ["target", "node_modules", "dist", "hivewright-out"].contains(&&*name);
        entry.depth() == 0 || !(is_made || name.starts_with('.'))
    };
    let files = WalkDir::new(&root).into_iter().filter_entry(is_ours).map(|entry| entry.unwrap().into_path());
    let mut seen = 0;
    let mut broken = Vec::new();
    for page in files.filter(|path| path.extension().is_some_and(|extension| extension == "md")) {
        for link in relative_links(&String::from_utf8_lossy(&std::fs::read(&page).unwrap())) {
            seen += 1;
            if !resolves(&page, &link) {
                broken.push(format!("{}: {link}", page.strip_prefix(&root).unwrap().display()));
            }
        }
    }
    assert!(seen > 0 && broken.is_empty(), "of {seen} links, these are broken:\n{}", broken.join("\n"));
}
