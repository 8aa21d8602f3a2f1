//! Holding what a result says to what the task was given and what it read.

use std::collections::{BTreeMap, BTreeSet};

use hivewright_core::brief::{Criterion, CriterionKind};
use hivewright_core::content::figures::Facts;
use hivewright_core::content::{is_document, prose, quotations};
use hivewright_core::skill::Skill;
use hivewright_core::text::urls_in;
use hivewright_tools::readable_text;

use super::job::{Draft, Job};
use crate::Result;
use crate::blocking::on_thread;

type Contents = BTreeMap<String, Vec<u8>>;

fn criterion(kind: CriterionKind, text: impl Into<String>, problem: Option<String>) -> Criterion {
    Criterion::new(kind, text, Some(problem.is_none()), problem.unwrap_or_default())
}

fn texts<'a>(files: impl IntoIterator<Item = (&'a String, &'a Vec<u8>)>) -> Vec<String> {
    files.into_iter().filter_map(|(path, bytes)| readable_text(path, bytes)).collect()
}

impl Job<'_> {
    /// The criteria of `skill` that need no command and no judge. What was not written is not among them.
    pub(super) async fn check_content(&self, skill: &Skill, draft: &Draft) -> Result<Vec<Criterion>> {
        let work = &skill.work;
        let mut criteria = Vec::new();
        let reads_inputs = work.figures || work.quotations || !work.queries.is_empty();
        if !work.citations && !reads_inputs && work.prose.is_empty() {
            return Ok(criteria);
        }
        let made = self.contents(&self.made(&draft.files)).await?;
        let inputs = if reads_inputs { self.contents(&self.input.files).await? } else { Contents::new() };
        let goal = self.input.full_text() + &self.attachments().await?.text;
        let documents = made.iter().filter(|(path, _)| is_document(path));
        let document = texts(documents).join("\n");
        if work.citations {
            let result =
                [vec![draft.work.output.clone().unwrap_or_default()], texts(&made)].concat().join("\n");
            let problem = self.citations_problem(&result);
            criteria.push(criterion(
                CriterionKind::Citations,
                "every reference is a source that was read",
                problem,
            ));
        }
        if work.quotations && !document.is_empty() {
            let pages = Vec::from_iter(self.totals().sources.iter().map(|source| source.text.clone()));
            let problem = quotations::problem(&document, &[pages, texts(&inputs)].concat(), &goal);
            criteria.push(criterion(CriterionKind::Citations, "every quotation is in a source", problem));
        }
        for (table, query) in &work.queries {
            if let Some((saved, text)) = made.get(table).zip(made.get(query)) {
                let problem = hivewright_tools::query_problem(&inputs, text, table, saved).await;
                criteria.push(criterion(
                    CriterionKind::Check,
                    format!("{query} gives {table} from the inputs"),
                    problem,
                ));
            }
        }
        for (path, headings) in &work.prose {
            if let Some(text) = made.get(path).and_then(|bytes| readable_text(path, bytes)) {
                let problem = prose::problem(&text, headings, &goal, &skill.instructions);
                criteria.push(criterion(CriterionKind::Check, format!("{path} is a finished text"), problem));
            }
        }
        if work.figures && !document.is_empty() && !(inputs.is_empty() && self.totals().sources.is_empty()) {
            let problem = self.figures_problem(document, inputs, &goal).await?;
            criteria.push(criterion(CriterionKind::Check, "every figure follows from the sources", problem));
        }
        Ok(criteria)
    }

    /// A figure may stand in a source or in a query's result, or be a total, mean or the like of a table that was given.
    async fn figures_problem(
        &self,
        document: String,
        inputs: Contents,
        goal: &str,
    ) -> Result<Option<String>> {
        let mut facts = Facts::default();
        facts.add_text(goal);
        self.totals().sources.iter().for_each(|source| facts.add_text(&source.text));
        self.totals().query_results.iter().for_each(|result| facts.add_rows(result));
        let check = move || {
            let mut has_table = false;
            for (path, bytes) in &inputs {
                facts.add_text(&path.replace('_', " "));
                match hivewright_tools::add_table_facts(&mut facts, path, bytes) {
                    true => has_table = true,
                    false => facts.add_text(&readable_text(path, bytes).unwrap_or_default()),
                }
            }
            facts.problem(&document, has_table)
        };
        on_thread(check).await
    }

    /// A result must cite something, and only what was fetched or was given as an input.
    fn citations_problem(&self, result: &str) -> Option<String> {
        let addresses =
            Vec::from_iter(self.totals().sources.iter().map(|source| source.address.clone())).join("\n");
        let read: BTreeSet<&str> = urls_in(&addresses).collect();
        let cited: BTreeSet<&str> = urls_in(result).collect();
        let unread: Vec<&str> = cited.difference(&read).copied().collect();
        if !unread.is_empty() {
            return Some(format!("These are cited but were not read: {}", unread.join(" ")));
        }
        let inputs = || self.input.files.keys().map(String::as_str);
        (cited.is_empty() && !inputs().any(|path| result.contains(path))).then(|| {
            let sources = Vec::from_iter(read.iter().copied().chain(inputs()).take(10)).join(" ");
            format!("No source is cited. End with a list of references, from those that were read: {sources}")
        })
    }
}
