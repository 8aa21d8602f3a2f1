//! A file's content, as far as a model can read it.

use std::io::{BufReader, Cursor, Read};

use hivewright_core::media::{Format, Kind};
use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::Event;

const MAX_DOCUMENT_BYTES: u64 = 8 << 20;

pub fn is_pdf(bytes: &[u8]) -> bool {
    Format::of(bytes).is_some_and(|format| format.kind == Kind::Pdf)
}

/// The text of a text file, a Word document or a PDF; `None` for any other file.
pub fn readable_text(path: &str, bytes: &[u8]) -> Option<String> {
    if is_pdf(bytes) {
        return crate::pdf::pdf_text(path, bytes).ok();
    }
    if !path.to_lowercase().ends_with(".docx") {
        return hivewright_core::decode(path, bytes).ok();
    }
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).ok()?;
    let mut xml = archive.by_name("word/document.xml").ok()?.take(MAX_DOCUMENT_BYTES);
    let mut text = String::new();
    let is_whole = read_body(&mut xml, &mut text).is_some();
    if xml.limit() == 0 {
        return Some(text + "\n[the rest of the document is too long to read]");
    }
    is_whole.then_some(text)
}

/// Adds what Word shows, with a table's row on one line. Deleted text and the codes of fields stand in other elements than `t`.
fn read_body(xml: impl Read, text: &mut String) -> Option<()> {
    let mut reader = quick_xml::Reader::from_reader(BufReader::new(xml));
    let mut buffer = Vec::new();
    let mut in_text = false;
    let mut open_cells = 0_usize;
    loop {
        buffer.clear();
        match reader.read_event_into(&mut buffer).ok()? {
            Event::Start(tag) => match tag.local_name().as_ref() {
                // Tab stops, text that was moved away, and second copies of text boxes.
                "tabs" | "moveFrom" | "Fallback" => {
                    reader.read_to_end_into(tag.name(), &mut Vec::new()).ok()?;
                }
                "tc" => open_cells += 1,
                name => in_text = name == "t",
            },
            Event::End(tag) => {
                in_text = false;
                let name = tag.local_name();
                open_cells = open_cells.saturating_sub((name.as_ref() == "tc").into());
                text.push_str(match name.as_ref() {
                    "p" if open_cells > 0 => " ",
                    "tc" => "| ",
                    "p" | "tr" => "\n",
                    _ => "",
                });
            }
            Event::Empty(tag) => text.push_str(match tag.local_name().as_ref() {
                "tab" => "\t",
                "br" | "cr" | "p" => "\n",
                "noBreakHyphen" => "-",
                _ => "",
            }),
            Event::Text(part) if in_text => text.push_str(&part),
            Event::GeneralRef(name) if in_text => match name.resolve_char_ref().ok()? {
                Some(character) => text.push(character),
                None => text.push_str(resolve_xml_entity(&name)?),
            },
            Event::Eof => return Some(()),
            _ => {}
        }
    }
}
