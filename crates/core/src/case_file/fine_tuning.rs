//! Writing cases as chat fine-tuning rows: what the skill would send, and then the right answer.

use serde_json::json;

use super::export::Export;
use crate::case::Case;
use crate::chat::{Message, Speaker};
use crate::doubt::undoubted;
use crate::skill::Skill;
use crate::{Invalid, invalid, openai};

/// The rows have the skill's instructions and none of its examples, which the fine-tuning is to replace.
pub fn fine_tuning(file_name: &str, skill: &Skill, cases: &[Case]) -> Result<Export, Invalid> {
    if !file_name.to_lowercase().ends_with(".jsonl") {
        return Err(invalid!("fine-tuning rows are exported as .jsonl; rename {file_name}"));
    }
    let sound = undoubted(skill, cases);
    let is_text = |case: &&Case| {
        let input = &case.input;
        input.files.is_empty() && input.tools().is_empty() && !input.is_partial()
    };
    let mut rows = Vec::new();
    for case in sound.iter().filter(is_text) {
        let Some(answer) = &case.expected else { continue };
        let mut messages = skill.lay_out(&[], &case.input, "", 0)?.messages;
        messages.push(Message::new(Speaker::Assistant, answer));
        rows.push(format!("{}\n", json!({ "messages": Vec::from_iter(messages.iter().map(openai::turn)) })));
    }
    let left_out = cases.len() - rows.len();
    let warning = (left_out > 0).then(|| {
        format!(
            "Left out {left_out} of the cases: they have no right answer, a doubtful one, files or tools."
        )
    });
    Ok(Export {
        bytes: rows.concat().into(),
        cases: rows.len(),
        warnings: warning.into_iter().collect(),
        ..Export::default()
    })
}
