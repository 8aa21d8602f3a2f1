//! A file's content, as far as a model can read it.

use std::io::{Cursor, Read};
use std::sync::LazyLock;

use regex::Regex;

const MAX_DOCUMENT_BYTES: u64 = 8 << 20;

static TAG: LazyLock<Regex> = LazyLock::new(|| Regex::new("<[^>]*>").expect("the pattern is valid"));

/// The text of a text file or a Word document; `None` for any other file.
pub fn readable_text(path: &str, bytes: &[u8]) -> Option<String> {
    if !path.to_lowercase().ends_with(".docx") {
        return hivewright_core::decode(path, bytes).ok();
    }
    let (mut archive, mut xml) = (zip::ZipArchive::new(Cursor::new(bytes)).ok()?, String::new());
    archive.by_name("word/document.xml").ok()?.take(MAX_DOCUMENT_BYTES).read_to_string(&mut xml).ok()?;
    let text = TAG.replace_all(&xml.replace("</w:p>", "\n"), "").into_owned();
    let entities = [("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&apos;", "'"), ("&amp;", "&")];
    Some(entities.iter().fold(text, |text, (entity, character)| text.replace(entity, character)))
}
