//! Holding what a result says to what the task was given and what it read.

use std::collections::{BTreeMap, BTreeSet};

use hivewright_core::brief::{Criterion, CriterionKind};
use hivewright_core::content::figures::Facts;
use hivewright_core::content::{is_document, prose, quotations};
use hivewright_core::skill::Skill;
use hivewright_core::text::urls_in;
use hivewright_core::toolkit::is_named;

use super::job::{Draft, Job};
use crate::Result;
use crate::blocking::on_thread;

type Contents = BTreeMap<String, Vec<u8>>;
type Texts = BTreeMap<String, String>;

fn criterion(kind: CriterionKind, text: impl Into<String>, problem: Option<String>) -> Criterion {
    Criterion::new(kind, text, Some(problem.is_none()), problem.unwrap_or_default())
}

fn joined<'a>(texts: impl IntoIterator<Item = &'a String>) -> String {
    Vec::from_iter(texts.into_iter().map(String::as_str)).join("\n")
}

fn reads_inputs(skill: &Skill) -> bool {
    skill.work.figures || skill.work.quotations || !skill.work.queries.is_empty()
}

pub(super) fn has_content_checks(skill: &Skill) -> bool {
    skill.work.citations || reads_inputs(skill) || !skill.work.prose.is_empty()
}

impl Job<'_> {
    /// The criteria of `skill` that need no command and no judge. What was not written is not among them.
    pub(super) async fn check_content(&self, skill: &Skill, draft: &Draft) -> Result<Vec<Criterion>> {
        let work = &skill.work;
        let mut criteria = Vec::new();
        let made = self.contents(&self.made(&draft.files)).await?;
        let inputs =
            if reads_inputs(skill) { self.contents(&self.input.files).await? } else { Contents::new() };
        let goal = self.input.full_text() + &self.attachments().await?.text;
        let is_checked = |path: &str| work.citations || is_document(path) || work.prose.contains_key(path);
        let written = self.texts(&made, is_checked).await?;
        let document = joined(written.iter().filter(|(path, _)| is_document(path)).map(|(_, text)| text));
        let given =
            self.texts(&inputs, |_| (work.quotations || work.figures) && !document.is_empty()).await?;
        if work.citations {
            let result = joined(draft.work.output.iter().chain(written.values()));
            let problem = self.citations_problem(&result);
            criteria.push(criterion(
                CriterionKind::Citations,
                "every reference is a source that was read",
                problem,
            ));
        }
        if work.quotations && !document.is_empty() {
            let mut sources = Vec::from_iter(self.totals().sources.iter().map(|source| source.text.clone()));
            sources.extend(given.values().cloned());
            let problem = quotations::problem(&document, &sources, &goal);
            criteria.push(criterion(CriterionKind::Citations, "every quotation is in a source", problem));
        }
        for (wanted, query) in &work.queries {
            let Some(text) = made.get(query) else { continue };
            for (table, saved) in &made {
                if !is_named(wanted, table) {
                    continue;
                }
                let problem = hivewright_tools::query_problem(&inputs, text, table, saved).await;
                criteria.push(criterion(
                    CriterionKind::Check,
                    format!("{query} gives {table} from the inputs"),
                    problem,
                ));
            }
        }
        for (path, headings) in &work.prose {
            if let Some(text) = written.get(path) {
                let problem = prose::problem(text, headings, &goal, &skill.instructions);
                criteria.push(criterion(CriterionKind::Check, format!("{path} is a finished text"), problem));
            }
        }
        if work.figures && !document.is_empty() && !(inputs.is_empty() && self.totals().sources.is_empty()) {
            let problem = self.figures_problem(document, inputs, given, &goal).await?;
            criteria.push(criterion(CriterionKind::Check, "every figure follows from the sources", problem));
        }
        Ok(criteria)
    }

    /// Of the wanted files that have any.
    async fn texts(&self, files: &Contents, is_wanted: impl Fn(&str) -> bool) -> Result<Texts> {
        let mut texts = Texts::new();
        for (path, bytes) in files {
            if is_wanted(path)
                && let Some(text) = self.readable_text(path, bytes).await?
            {
                texts.insert(path.clone(), text);
            }
        }
        Ok(texts)
    }

    /// A figure may stand in a source or in a query's result, or be a total, mean or the like of a table that was given.
    async fn figures_problem(
        &self,
        document: String,
        inputs: Contents,
        texts: Texts,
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
                    false => facts.add_text(texts.get(path).map_or("", String::as_str)),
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
