//! Text that is safe to put in SVG and Office files.

/// XML has no way to write these characters, and one of them makes a whole file unreadable.
pub(crate) fn xml_text(text: &str) -> String {
    text.replace(|c| matches!(c, '\0'..='\x08' | '\x0b'..='\x1f' | '\u{fffe}' | '\u{ffff}'), "")
}
