//! Text files as editors and spreadsheets save them.

use serde::de::DeserializeOwned;

use crate::{Invalid, invalid};

/// The text of a file that is UTF-8 or starts with a byte-order mark, with every line ending in `\n`.
pub fn decode(file_name: &str, bytes: &[u8]) -> Result<String, Invalid> {
    decode_exactly(file_name, bytes).map(with_unix_lines)
}

/// [`decode`], keeping carriage returns.
pub(crate) fn decode_exactly(file_name: &str, bytes: &[u8]) -> Result<String, Invalid> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    let Some(at) = text.find(|c| c == '\0' || (malformed && c == char::REPLACEMENT_CHARACTER)) else {
        return Ok(text.into_owned());
    };
    let line = text[..at].matches('\n').count() + 1;
    let cause = if text[at..].starts_with('\0') { "has a NUL character" } else { "is not UTF-8" };
    Err(invalid!("{file_name}, line {line}: the text {cause}; save the file as UTF-8 text"))
}

pub(crate) fn with_unix_lines(text: String) -> String {
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text }
}

/// An error names the line but does not quote it, since it may hold a password.
pub fn parse_toml<T: DeserializeOwned>(file_name: &str, text: &str) -> Result<T, Invalid> {
    toml::from_str(text).map_err(|error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        let index = before.matches('\n').count();
        let hint =
            text.lines().nth(index).and_then(lookalike).map(|c| {
                format!("; the line has {c:?} (U+{:04X}), so type its plain form there", u32::from(c))
            });
        invalid!("{file_name}, line {}: {}{}", index + 1, error.message(), hint.unwrap_or_default())
    })
}

/// What a word processor, a web page or an input method puts for a space, a quote or a sign, outside of strings.
fn lookalike(line: &str) -> Option<char> {
    let bare = line.split(['"', '\'']).step_by(2).flat_map(str::chars);
    bare.take_while(|c| *c != '#').find(|c| "\u{a0}\u{3000}\u{200b}“”‘’＝，［］".contains(*c))
}
