//! Lessons as Markdown lists under their kinds' headings.

use serde_json::json;

use crate::skill::{Lesson, LessonKind, Skill};
use crate::text::{fold, one_line};
use crate::{Invalid, invalid};

/// Anything but the lists, their headings and a title is an error, since it would be lost.
pub(super) fn read(text: &str) -> Result<Vec<Lesson>, Invalid> {
    let mut lessons: Vec<Lesson> = Vec::new();
    let mut kind = None;
    let mut in_item = false;
    for (line, number) in text.lines().map(str::trim).zip(1..) {
        let continues = std::mem::take(&mut in_item);
        if line.is_empty() {
            continue;
        }
        if let Some(heading) = kind_named_by(line) {
            kind = Some(heading);
        } else if let Some((kind, item)) = kind.zip(list_item(line)) {
            lessons.push(Lesson { kind, text: unquoted(item).unwrap_or_else(|| item.to_owned()) });
            in_item = true;
        } else if let Some(lesson) = lessons.last_mut().filter(|_| continues && !line.starts_with("##")) {
            lesson.text.extend([" ", line]);
            in_item = true;
        } else if !(number == 1 && line.starts_with("# ")) {
            let headings = LessonKind::ALL.map(|kind| format!("\"## {}\"", kind.heading())).join(", ");
            return Err(invalid!(
                "line {number}: {:?} is not a lesson; write each as \"- text\" under one of {headings}",
                one_line(line, 40)
            ));
        }
    }
    lessons.sort_by_key(|lesson| lesson.kind);
    Ok(lessons)
}

pub(super) fn write(lessons: &[Lesson]) -> String {
    let as_item = |Lesson { kind, text }: &Lesson| Lesson {
        kind: *kind,
        text: if needs_quotes(text) { json!(text).to_string() } else { text.clone() },
    };
    let markdown =
        Skill { lessons: lessons.iter().map(as_item).collect(), ..Skill::default() }.lessons_markdown();
    if markdown.is_empty() { markdown } else { markdown + "\n" }
}

fn kind_named_by(line: &str) -> Option<LessonKind> {
    let heading = fold(line.strip_prefix('#')?.trim_matches(['#', ':']));
    LessonKind::ALL.into_iter().find(|kind| fold(kind.heading()) == heading)
}

fn list_item(line: &str) -> Option<&str> {
    let (marker, item) = line.split_once([' ', '\t'])?;
    let is_number = marker.strip_suffix(['.', ')']).is_some_and(|digits| digits.parse::<u16>().is_ok());
    (is_number || ["-", "*", "+"].contains(&marker)).then(|| item.trim_start())
}

/// A text that one plain line cannot hold is written as a JSON string.
fn needs_quotes(text: &str) -> bool {
    text.is_empty() || text.trim() != text || text.contains(char::is_control) || unquoted(text).is_some()
}

/// Quotes that [`write`] would not have added belong to the lesson.
fn unquoted(item: &str) -> Option<String> {
    serde_json::from_str::<String>(item).ok().filter(|text| needs_quotes(text))
}
