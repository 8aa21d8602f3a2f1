//! Replacing one passage of a text, which a model may have copied with other spacing.

use std::collections::HashSet;
use std::ops::Range;

use super::indent::{indent, is_blank, reindent};
use crate::text::clip;

/// The most lines of a passage that are compared in looking for its nearest match, and shown of that.
const NEAREST_LINES: usize = 12;

#[derive(Debug, PartialEq, Eq)]
pub struct Replaced {
    pub text: String,
    /// Where the passage began, from 1.
    pub line: usize,
}

/// `text` with its only `find` replaced, or what the model should do instead.
pub fn replace(text: &str, find: &str, replacement: &str) -> Result<Replaced, String> {
    if is_blank(find) && (find.is_empty() || !text.contains(find)) {
        return Err("find is empty; give the text to replace, or write the whole file with write_file".into());
    }
    let unescaped = |part: &str| part.replace("\\n", "\n").replace("\\\"", "\"");
    let (place, new) = locate(text, find, replacement)
        .or_else(|| locate(text, &unescaped(find), &unescaped(replacement)))
        .unwrap_or_else(|| Err(format!("find does not occur{}", nearest(text, find))))?;
    // Models do not copy carriage returns.
    let new = if text.contains("\r\n") { new.replace("\r\n", "\n").replace('\n', "\r\n") } else { new };
    if text[place.clone()] == new {
        return Err("replace is the same as find; give the text as it should become".into());
    }
    let line = line_at(text, place.start);
    Ok(Replaced { text: [&text[..place.start], &new, &text[place.end..]].concat(), line })
}

/// The bytes to replace, and what with. `None` if there is no match.
fn locate(text: &str, find: &str, replacement: &str) -> Option<Result<(Range<usize>, String), String>> {
    let exact = text.find(find).zip(text.rfind(find));
    let exact = exact.map(|(first, last)| (first..first + find.len(), last));
    let (place, last) = exact.clone().or_else(|| loosely(text, find))?;
    if place.start != last {
        return Some(Err(format!(
            "find occurs more than once, first on line {} and last on line {}; add the text around it",
            line_at(text, place.start),
            line_at(text, last)
        )));
    }
    if exact.is_some() {
        return Some(Ok((place, replacement.to_owned())));
    }
    Some(Ok((place.clone(), fitted(&text[place], find, replacement))))
}

/// The first run of whole lines that equals `find` but for spacing and blank lines, and where the last begins.
fn loosely(text: &str, find: &str) -> Option<(Range<usize>, usize)> {
    let squeezed = |line: &str| String::from_iter(line.split_whitespace());
    let mut starts = Vec::new();
    let mut places = Vec::new();
    let mut haystack = String::from("\n");
    let mut at = 0;
    for line in text.split_inclusive('\n') {
        if !is_blank(line) {
            starts.push(haystack.len() - 1);
            places.push(at..at + line.trim_end().len());
            haystack += &(squeezed(line) + "\n");
        }
        at += line.len();
    }
    let wanted = Vec::from_iter(find.lines().filter(|line| !is_blank(line)).map(squeezed));
    let needle = format!("\n{}\n", wanted.join("\n"));
    let index = |found: usize| starts.binary_search(&found).ok();
    let first = index(haystack.find(&needle)?)?;
    let last = index(haystack.rfind(&needle)?)?;
    Some((places[first].start..places[first + wanted.len() - 1].end, places[last].start))
}

/// `replacement`, indented as the file is where `find` was not.
fn fitted(found: &str, find: &str, replacement: &str) -> String {
    fn indents(text: &str) -> impl Iterator<Item = &str> {
        text.lines().filter(|line| !is_blank(line)).map(indent)
    }
    let levels = Vec::from_iter(indents(find).zip(indents(found)));
    let fit = |line: &str| {
        let within = levels.iter().rev().filter(|(written, _)| indent(line).starts_with(written));
        match within.max_by_key(|(written, _)| written.len()) {
            Some((written, real)) => reindent(&[line], written, real).concat(),
            None => line.to_owned(),
        }
    };
    let lines = replacement.trim_end().lines().skip_while(|line| is_blank(line));
    Vec::from_iter(lines.map(fit)).join("\n")
}

/// Shows the lines that share most words with `find`.
fn nearest(text: &str, find: &str) -> String {
    let words = |line| {
        HashSet::<&str>::from_iter(
            str::split(line, |c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()),
        )
    };
    let wanted = Vec::from_iter(find.lines().filter(|line| !is_blank(line)).take(NEAREST_LINES).map(words));
    let lines = Vec::from_iter(text.lines().zip(1..).filter(|(line, _)| !is_blank(line)));
    let held = Vec::from_iter(lines.iter().map(|(line, _)| words(line)));
    let likeness = |start: &usize| -> usize {
        let alike =
            |(a, b): (&HashSet<_>, &HashSet<_>)| 100 * a.intersection(b).count() / a.union(b).count().max(1);
        wanted.iter().zip(&held[*start..]).map(alike).sum()
    };
    match (0..lines.len()).rev().max_by_key(likeness).filter(|start| likeness(start) >= 25 * wanted.len()) {
        Some(start) => {
            let shown = lines[start..].iter().take(wanted.len()).map(|(line, _)| clip(line, 200));
            let shown = Vec::from_iter(shown).join("\n");
            format!(". The nearest text, from line {}, is below; use it as find.\n{shown}", lines[start].1)
        }
        None => ", nor does anything like it; read the file, and copy the text to replace".to_owned(),
    }
}

fn line_at(text: &str, at: usize) -> usize {
    text[..at].matches('\n').count() + 1
}
