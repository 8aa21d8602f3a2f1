//! The section at the end of `SKILL.md` that repeats the other files for agents that read only that one.

use super::layout::SKILL_MD;
use crate::Digest;
use crate::chat::Constraint;
use crate::skill::Skill;
use crate::text::fold;

const MARKER: &str = "<!-- hivewright:";
/// A checksum follows. It tells an edit to the section from an edit to the files that it was made from.
const BEGIN: &str = "<!-- hivewright:begin generated section; edits here are lost; checksum ";
const END: &str = "<!-- hivewright:end generated section -->";

pub(super) struct Split {
    pub(super) instructions: String,
    pub(super) had_content: bool,
}

/// Everything below the front matter.
pub(super) fn body(skill: &Skill, pool_path: &str) -> String {
    let instructions = &skill.instructions;
    // No text inside the section may pass for a marker.
    let content = content(skill, pool_path).replace(MARKER, "<!--  hivewright:").replace('\0', "");
    // Even an empty section shows exactly where the instructions end.
    if content.is_empty() && instructions.trim() == instructions && !instructions.contains(MARKER) {
        return format!("\n{instructions}\n");
    }
    format!("\n{instructions}\n\n{BEGIN}{} -->\n\n{content}\n\n{END}\n", checksum(&content))
}

/// Takes the section out of what [`body`] wrote. Text that was added below it joins the instructions.
pub(super) fn split(body: &str, warnings: &mut Vec<String>) -> Split {
    let whole = || Split { instructions: body.trim().to_owned(), had_content: false };
    let Some((before, rest)) = body.rsplit_once(BEGIN) else { return whole() };
    let section = rest.split_once(END).and_then(|(section, after)| Some((section.split_once("-->")?, after)));
    let Some(((stated, content), after)) = section else {
        warnings.push(format!(
            "the generated section of {SKILL_MD} has no end marker, so it counts as instructions"
        ));
        return whole();
    };
    if stated.trim() != checksum(content) {
        warnings.push(format!(
            "the generated section of {SKILL_MD} was edited, and edits there are lost; \
             make them in lessons.md, examples.jsonl or skill.toml"
        ));
    }
    let exact = before.strip_prefix('\n').and_then(|text| text.strip_suffix("\n\n"));
    let instructions = match after.trim() {
        "" => exact.unwrap_or(before.trim()).to_owned(),
        after => format!("{}\n\n{after}", before.trim()),
    };
    Split { instructions, had_content: !content.trim().is_empty() }
}

pub(super) fn content(skill: &Skill, pool_path: &str) -> String {
    let mut parts = vec![skill.lessons_markdown()];
    match &skill.output {
        Some(Constraint::Labels(labels)) => {
            parts.push("## Required output\nReply with exactly one of these labels and nothing else:".into());
            parts.push(fenced("text", &labels.join("\n")));
        }
        Some(Constraint::Schema(schema)) => {
            parts.push("## Required output\nReply with JSON that fits this schema and nothing else:".into());
            parts.push(fenced("json", &format!("{schema:#}")));
        }
        None => {}
    }
    if !skill.examples.is_empty() || skill.nearest.is_some() {
        parts.push("## Examples".into());
    }
    for example in &skill.examples {
        parts.push(format!("Input:\n{}", fenced("text", &example.input.full_text())));
        parts.push(format!("Output:\n{}", fenced("text", &example.output)));
    }
    if let Some(nearest) = &skill.nearest {
        parts.push(format!(
            "[{pool_path}]({pool_path}) holds solved examples, one JSON object a line. \
             Before you answer, look up the {} whose input is most like the request.",
            nearest.count
        ));
    }
    parts.retain(|part| !part.is_empty());
    parts.join("\n\n")
}

/// A code block whose fence is longer than any run of backticks in the text.
fn fenced(language: &str, text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{text}\n{fence}")
}

/// Blind to spacing, which editors and formatters change by themselves.
fn checksum(content: &str) -> String {
    Digest::of(fold(content)).short().to_owned()
}
