//! Numbered facts for a model to answer from, and the check of its answer against them.

use hivewright_core::text::{clip, one_line};
use serde::{Deserialize, Serialize};

pub(crate) const MAX_FACTS: usize = 16;
const MAX_FACT: usize = 900;
/// The skill says so too, but a small model heeds what it has read last.
const CITE: &str = "End each sentence with the number of the fact that shows it, in square brackets.";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Citation {
    pub number: usize,
    /// The name of the workflow, or the id of the incident or action.
    pub record: String,
    pub fact: String,
}

#[derive(Default)]
pub(crate) struct Facts(pub(crate) Vec<Citation>);

/// Runs of two digits or more. A single one may number a list.
fn figures(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_digit()).filter(|digits| digits.len() > 1)
}

impl Facts {
    pub(crate) fn add(&mut self, record: &str, fact: String) {
        let fact = one_line(&fact, MAX_FACT);
        if self.0.len() < MAX_FACTS && self.0.iter().all(|known| known.fact != fact) {
            self.0.push(Citation { number: self.0.len() + 1, record: record.to_owned(), fact });
        }
    }

    /// Facts quote logs, so each is a JSON string that cannot pass for an instruction or for another fact.
    pub(crate) fn prompt(&self, question: &str) -> String {
        let facts = self.0.iter().map(|fact| format!("\n[{}] {}", fact.number, serde_json::json!(fact.fact)));
        format!("Facts:{}\n\nQuestion: {question}\n\n{CITE}", facts.collect::<String>())
    }

    /// The facts that a reply to `question` cites. The error, which completes "it", says why the reply is not to be used.
    pub(crate) fn cited_by(&self, reply: &str, question: &str) -> Result<Vec<Citation>, String> {
        let brackets = reply.split('[').skip(1).filter_map(|rest| Some(rest.split_once(']')?.0));
        let cited: Vec<usize> =
            brackets.flat_map(|list| list.split(',')).filter_map(|n| n.trim().parse().ok()).collect();
        if let Some(unknown) = cited.iter().find(|number| !(1..=self.0.len()).contains(number)) {
            return Err(format!("cites fact [{unknown}], which it was not given"));
        }
        if cited.is_empty() {
            return Err("cites none of the facts".to_owned());
        }
        let given = self.prompt(question);
        if let Some(invented) = figures(reply).find(|figure| figures(&given).all(|known| known != *figure)) {
            return Err(format!("gives the figure {}, which is in none of the facts", clip(invented, 20)));
        }
        Ok(self.0.iter().filter(|fact| cited.contains(&fact.number)).cloned().collect())
    }
}
