//! Finding out whether a result is what was asked for. The model's own word counts for nothing here.

use std::collections::{BTreeMap, BTreeSet};

use hivewright_core::Score;
use hivewright_core::brief::{Criterion, CriterionKind, measurement};
use hivewright_core::judge;
use hivewright_core::text::{one_line, urls_in};
use hivewright_core::toolkit::{Snapshot, is_written};
use hivewright_core::trajectory::Entry;
use tokio::sync::OnceCell;

use super::job::{Draft, Job, Mode};
use super::step_log::{StepLog, diverged};
use crate::{Error, Result, Review, Runnable};

#[derive(Clone, Copy)]
pub(super) struct CheckCommand<'a> {
    kind: CriterionKind,
    command: &'a str,
    /// Whose files it can run and read.
    version: &'a Runnable,
    expected: Option<&'a str>,
}

impl Job<'_> {
    /// Holds a result to `version`'s checks and to the job's requirements.
    pub(super) async fn verify(
        &self,
        version: &Runnable,
        log: &str,
        draft: &Draft,
    ) -> Result<Vec<Criterion>> {
        let mut log = self.log(log);
        let mut criteria = Vec::new();
        if draft.awaits_application {
            return Ok(criteria);
        }
        let work = &version.skill().work;
        let made = self.made(&draft.files);
        let acceptance = &self.requirements.acceptance;
        for wanted in &work.outputs {
            let met = is_written(wanted, &made);
            let text = format!("{} is written", if wanted == "*" { "a file" } else { wanted });
            criteria.push(Criterion::new(CriterionKind::Output, text, Some(met), ""));
        }
        for command in version.checks(self.requirements) {
            let check = CheckCommand { kind: CriterionKind::Check, command, version, expected: None };
            criteria.push(self.check(&mut log, check, draft).await?);
        }
        if work.citations {
            criteria.push(self.check_citations(draft).await?);
        }
        let result = &OnceCell::new();
        let printed: String = criteria.iter().map(|criterion| format!("{}\n", criterion.detail)).collect();
        for (name, least) in &acceptance.minimums {
            let text = format!("{name} is at least {least}");
            criteria.push(match measurement(&printed, name) {
                Some(found) => Criterion::new(
                    CriterionKind::Minimum,
                    text,
                    Some(found >= *least),
                    format!("a check measured {found}"),
                ),
                None => self.judge(&mut log, CriterionKind::Minimum, &text, draft, result).await?,
            });
        }
        for (kind, texts) in [
            (CriterionKind::MustHave, &acceptance.must_have),
            (CriterionKind::NiceToHave, &acceptance.nice_to_have),
        ] {
            for text in texts {
                criteria.push(self.judge(&mut log, kind, text, draft, result).await?);
            }
        }
        Ok(criteria)
    }

    /// A check that grades. It gets the reference version's files, so a candidate cannot bring its own.
    pub(super) fn hidden_check<'a>(
        &'a self,
        command: &'a str,
        expected: Option<&'a str>,
    ) -> CheckCommand<'a> {
        CheckCommand { kind: CriterionKind::HiddenCheck, command, version: self.reference, expected }
    }

    pub(super) async fn run_hidden_checks(&self, draft: &Draft) -> Result<Vec<Criterion>> {
        let mut log = self.log("hidden checks");
        let mut criteria = Vec::new();
        for command in &self.requirements.hidden_checks {
            criteria.push(self.check(&mut log, self.hidden_check(command, None), draft).await?);
        }
        Ok(criteria)
    }

    pub(super) async fn check(
        &self,
        log: &mut StepLog<'_>,
        check: CheckCommand<'_>,
        draft: &Draft,
    ) -> Result<Criterion> {
        let CheckCommand { kind, command, .. } = check;
        let (passed, output) = match log.recall() {
            Some(Entry::Check { passed, output, .. }) => (passed, output),
            Some(_) => return Err(diverged()),
            None => {
                let (passed, output) = Box::pin(self.run_check(check, draft)).await?;
                log.note(format_args!(
                    "{} {}",
                    one_line(command, 70),
                    if passed { "passed" } else { "failed" }
                ));
                log.record(Entry::Check { command: command.to_owned(), passed, output: output.clone() })
                    .await?;
                (passed, output)
            }
        };
        Ok(Criterion::new(kind, command, Some(passed), output))
    }

    /// Each check gets a fresh copy of the files, so it tests what will be delivered and leaves nothing in it.
    async fn run_check(&self, check: CheckCommand<'_>, draft: &Draft) -> Result<(bool, String)> {
        let toolbox = self.runtime.toolbox;
        // Workers are few, but any number of requests can wait at the gateway.
        let _permit = match self.mode {
            Mode::Request(_) => toolbox.gateway_checks.acquire().await.ok(),
            _ => None,
        };
        let sandbox = toolbox.sandbox().await?;
        let workspace = self.unpack(check.version, &draft.files).await?;
        let run = async {
            for (path, text) in [(".answer", draft.work.output.as_deref()), (".expected", check.expected)] {
                workspace.write(path, text.unwrap_or_default().as_bytes())?;
            }
            sandbox.run(&workspace, check.command).await
        };
        let finished =
            run.await.map_err(|error| Error::Failed(format!("a check could not be run: {error}")))?;
        Ok((finished.succeeded(), finished.to_string()))
    }

    async fn judge(
        &self,
        log: &mut StepLog<'_>,
        kind: CriterionKind,
        text: &str,
        draft: &Draft,
        result: &OnceCell<String>,
    ) -> Result<Criterion> {
        let model = self.runtime.judge;
        let request = judge::request(
            text,
            &self.input.full_text(),
            &[],
            result.get_or_try_init(|| self.result_for_judge(draft)).await?,
            model.max_output_tokens,
        );
        let (score, reason) = match log.call_model(model, &request).await? {
            Ok(ruling) => judge::read(&request, &ruling.text),
            Err(reason) => (None, Some(reason)),
        };
        Ok(Criterion::new(kind, text, score.map(|score| score == Score::ONE), reason.unwrap_or_default()))
    }

    /// The answer, and the files that came with it.
    pub(super) async fn result_for_judge(&self, draft: &Draft) -> Result<String> {
        let files = self.show(&self.made(&draft.files), 2 * self.runtime.judge.context_tokens).await?;
        Ok(format!(
            "{}{}{files}",
            draft.work.output.as_deref().unwrap_or_default(),
            if files.is_empty() { "" } else { "\n\nFiles:" }
        ))
    }

    /// A result must cite something, and only what was fetched or was given as an input.
    async fn check_citations(&self, draft: &Draft) -> Result<Criterion> {
        let mut result = draft.work.output.clone().unwrap_or_default();
        for (path, bytes) in self.contents(&self.made(&draft.files)).await? {
            result += &format!("\n{}", hivewright_tools::readable_text(&path, &bytes).unwrap_or_default());
        }
        let sources = self.totals().sources.join("\n");
        let read: BTreeSet<&str> = urls_in(&sources).collect();
        let cited: BTreeSet<&str> = urls_in(&result).collect();
        let unread: Vec<&str> = cited.difference(&read).copied().collect();
        let problem = if !unread.is_empty() {
            Some(format!("These are cited but were not read: {}", unread.join(" ")))
        } else {
            let cites_input = self.input.files.keys().any(|path| result.contains(path));
            (cited.is_empty() && !cites_input).then(|| {
                let sources: Vec<&str> = read
                    .iter()
                    .copied()
                    .chain(self.input.files.keys().map(String::as_str))
                    .take(10)
                    .collect();
                format!(
                    "No source is cited. End with a list of references, from those that were read: {}",
                    sources.join(" ")
                )
            })
        };
        Ok(Criterion::new(
            CriterionKind::Citations,
            "every reference is a source that was read",
            Some(problem.is_none()),
            problem.unwrap_or_default(),
        ))
    }

    pub(super) async fn analyse(&self, draft: &Draft) -> Result<Vec<String>> {
        if self.runtime.analysers.is_empty() {
            return Ok(Vec::new());
        }
        let files = self.contents(&self.made(&draft.files)).await?;
        let output = draft.work.output.as_deref().unwrap_or_default();
        let review =
            Review { skill: &self.version.skill().name, goal: &self.input.text, output, files: &files };
        Ok(self.runtime.analysers.iter().flat_map(|analyser| analyser.review(&review)).collect())
    }

    async fn contents(&self, files: &Snapshot) -> Result<BTreeMap<String, Vec<u8>>> {
        let mut contents = BTreeMap::new();
        for (path, file) in files {
            contents.insert(path.clone(), self.runtime.store.blob(&file.digest).await?);
        }
        Ok(contents)
    }
}
