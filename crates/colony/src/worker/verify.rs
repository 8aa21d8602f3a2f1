//! Finding out whether a result is what was asked for. The model's own word counts for nothing here.

use std::time::Duration;

use hivewright_core::brief::{self, Criterion, CriterionKind, CriterionStatus, measurement};
use hivewright_core::text::one_line;
use hivewright_core::toolkit::is_written;
use hivewright_core::trajectory::Entry;
use hivewright_core::{Score, check_output, judge};
use tokio::sync::OnceCell;
use tokio::time::Instant;

use super::content::has_content_checks;
use super::job::{Draft, Job, Mode};
use super::step_log::{HIDDEN_CHECKS, StepLog, diverged, elapsed_ms};
use crate::{Error, Result, Review, Runnable};

/// A check that is due when the time has run out gets this long.
const LEAST_CHECK_TIME: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
pub(super) struct CheckCommand<'a> {
    kind: CriterionKind,
    command: &'a str,
    /// Whose files it can run and read.
    version: &'a Runnable,
    expected: Option<&'a str>,
    /// Its time, where that is less than the sandbox gives.
    limit: Option<Duration>,
}

impl Job<'_> {
    /// Holds a result to `version`'s checks and to the job's requirements.
    pub(super) async fn verify(
        &self,
        version: &Runnable,
        lane: &str,
        draft: &Draft,
    ) -> Result<Vec<Criterion>> {
        let mut log = self.log(draft.lane(lane)).until(self.clock.ends);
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
        let limit = self.clock.brief.filter(|_| draft.attempt.is_direct());
        criteria.extend(self.run_checks(&mut log, version, limit, draft).await?);
        if has_content_checks(version.skill()) {
            criteria.extend(Box::pin(self.check_content(version.skill(), draft)).await?);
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
        // The judge is not paid to read what has failed already.
        if self.requirements.checks.is_empty() && brief::obstacles(&criteria, None).is_empty() {
            for text in &work.must_have {
                criteria.push(self.judge(&mut log, CriterionKind::MustHave, text, draft, result).await?);
            }
        }
        Ok(criteria)
    }

    /// The checks that fail on the inputs, which is the first thing that a person would look at.
    pub(super) async fn reproduce(&self, draft: &Draft) -> Result<Vec<Criterion>> {
        let is_asked = !self.requirements.checks.is_empty() || self.version.skill().work.reproduce;
        if !is_asked || self.input.files.is_empty() || !self.revision().runs_checks_first() {
            return Ok(Vec::new());
        }
        let mut log = self.log("checks at the start").until(self.clock.work_ends);
        let mut criteria = self.run_checks(&mut log, self.version, self.clock.brief, draft).await?;
        criteria.retain(|criterion| criterion.status == CriterionStatus::Unmet);
        Ok(criteria)
    }

    async fn run_checks(
        &self,
        log: &mut StepLog<'_>,
        version: &Runnable,
        limit: Option<Duration>,
        draft: &Draft,
    ) -> Result<Vec<Criterion>> {
        let mut criteria = Vec::new();
        for command in version.checks(self.requirements) {
            let check = CheckCommand { kind: CriterionKind::Check, command, version, expected: None, limit };
            let ran = self.check(log, check, draft).await?;
            criteria.push(match check_output::unchecked(&ran.detail) {
                Some(why) if ran.status == CriterionStatus::Met => {
                    Criterion::new(ran.kind, command, None, why)
                }
                _ => ran,
            });
        }
        Ok(criteria)
    }

    /// A check that grades. It gets the reference version's files, so a candidate cannot bring its own.
    pub(super) fn hidden_check<'a>(
        &'a self,
        command: &'a str,
        expected: Option<&'a str>,
    ) -> CheckCommand<'a> {
        CheckCommand {
            kind: CriterionKind::HiddenCheck,
            command,
            version: self.reference,
            expected,
            limit: None,
        }
    }

    pub(super) async fn run_hidden_checks(&self, draft: &Draft) -> Result<Vec<Criterion>> {
        let mut log = self.log(HIDDEN_CHECKS).until(self.clock.ends);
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
                let started = Instant::now();
                let left =
                    log.deadline.map(|end| end.saturating_duration_since(started).max(LEAST_CHECK_TIME));
                let limit = left.into_iter().chain(check.limit).min();
                let (passed, output) =
                    Box::pin(self.run_check(CheckCommand { limit, ..check }, draft)).await?;
                log.note(format_args!(
                    "{} {}",
                    one_line(command, 70),
                    if passed { "passed" } else { "failed" }
                ));
                let elapsed_ms = elapsed_ms(started);
                log.record(Entry::Check {
                    command: command.to_owned(),
                    passed,
                    output: output.clone(),
                    elapsed_ms,
                });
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
            sandbox.run_within(&workspace, check.command, check.limit).await
        };
        let finished =
            run.await.map_err(|error| Error::Failed(format!("a check could not be run: {error}")))?;
        // The folder's name differs each time, which would defeat a provider's cache and tell a reader nothing.
        let folder = format!("{}/", workspace.path().display());
        Ok((finished.succeeded(), finished.to_string().replace(&folder, "")))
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
        let (input, attachments) = match self.for_judge(false).await? {
            Ok(shown) => shown,
            Err(why) => return Ok(Criterion::new(kind, text, None, why)),
        };
        let result = result.get_or_try_init(|| self.result_for_judge(draft)).await?;
        let request =
            judge::request(text, &input, &[], result, model.max_output_tokens).with_media(&attachments.media);
        let (score, reason) = match log.call_model(model, &request).await {
            Ok(Ok(ruling)) => judge::read(&request, &ruling.text),
            Ok(Err(reason)) | Err(Error::OutOfTime(reason)) => (None, Some(reason)),
            Err(error) => return Err(error),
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
}
