//! Finding out whether a result is what was asked for. The model's own word counts for nothing here.

use std::collections::{BTreeMap, BTreeSet};

use hivewright_core::Score;
use hivewright_core::brief::{Criterion, CriterionKind, measurement};
use hivewright_core::text::urls_in;
use hivewright_core::toolkit::{Snapshot, is_written};
use hivewright_core::trajectory::Entry;
use tokio::sync::OnceCell;

use super::job::{Draft, Job};
use super::judge;
use super::lane::{Lane, diverged};
use crate::{Error, Result, Review};

impl Job<'_> {
    /// The task's checks, or else the skill's.
    pub(crate) fn checks(&self) -> &[String] {
        if self.brief.checks.is_empty() { &self.skill.skill().work.checks } else { &self.brief.checks }
    }

    pub(super) async fn verify(&self, round: u32, draft: &Draft) -> Result<Vec<Criterion>> {
        let mut lane = self.lane(format!("checks {}", round + 1));
        let mut criteria = Vec::new();
        let work = &self.skill.skill().work;
        let made = self.made(&draft.files);
        let acceptance = &self.brief.acceptance;
        for wanted in &work.outputs {
            let met = is_written(wanted, &made);
            let text = format!("{} is written", if wanted == "*" { "a file" } else { wanted });
            criteria.push(Criterion::new(CriterionKind::Output, text, Some(met), ""));
        }
        for command in self.checks() {
            criteria.push(self.check(&mut lane, CriterionKind::Check, command, draft, None).await?);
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
                None => self.judge(&mut lane, CriterionKind::Minimum, &text, draft, result).await?,
            });
        }
        for (kind, texts) in [
            (CriterionKind::MustHave, &acceptance.must_have),
            (CriterionKind::NiceToHave, &acceptance.nice_to_have),
        ] {
            for text in texts {
                criteria.push(self.judge(&mut lane, kind, text, draft, result).await?);
            }
        }
        Ok(criteria)
    }

    pub(super) async fn run_hidden_checks(&self, draft: &Draft) -> Result<Vec<Criterion>> {
        let mut lane = self.lane("hidden checks");
        let mut criteria = Vec::new();
        for command in &self.brief.hidden_checks {
            criteria.push(self.check(&mut lane, CriterionKind::HiddenCheck, command, draft, None).await?);
        }
        Ok(criteria)
    }

    /// Each check gets a fresh copy of the files, so it tests what will be delivered and leaves nothing in it.
    pub(super) async fn check(
        &self,
        lane: &mut Lane<'_>,
        kind: CriterionKind,
        command: &str,
        draft: &Draft,
        expected: Option<&str>,
    ) -> Result<Criterion> {
        let (passed, output) = match lane.recall() {
            Some(Entry::Check { passed, output, .. }) => (passed, output),
            Some(_) => return Err(diverged()),
            None => {
                let sandbox = self.colony.toolbox.sandbox().await?;
                let workspace = self.unpack(&draft.files).await?;
                let run = async {
                    for (path, text) in [(".answer", draft.work.output.as_deref()), (".expected", expected)] {
                        workspace.write(path, text.unwrap_or_default().as_bytes())?;
                    }
                    sandbox.run(&workspace, command).await
                };
                let finished =
                    run.await.map_err(|error| Error::Failed(format!("a check could not be run: {error}")))?;
                let passed = finished.succeeded();
                let output = finished.to_string();
                lane.note(format_args!(
                    "{} {}",
                    hivewright_core::text::one_line(command, 70),
                    if passed { "passed" } else { "failed" }
                ));
                lane.record(Entry::Check { command: command.to_owned(), passed, output: output.clone() })
                    .await?;
                (passed, output)
            }
        };
        Ok(Criterion::new(kind, command, Some(passed), output))
    }

    async fn judge(
        &self,
        lane: &mut Lane<'_>,
        kind: CriterionKind,
        text: &str,
        draft: &Draft,
        result: &OnceCell<String>,
    ) -> Result<Criterion> {
        let seat = &self.colony.models.judge;
        let request = judge::request(
            text,
            &self.brief.goal,
            None,
            result.get_or_try_init(|| self.result_for_judge(draft)).await?,
            seat.max_output_tokens,
        );
        let (score, reason) = match lane.ask(seat, &request).await? {
            Ok(ruling) => judge::read(&ruling.text),
            Err(reason) => (None, Some(reason)),
        };
        Ok(Criterion::new(kind, text, score.map(|score| score == Score::ONE), reason.unwrap_or_default()))
    }

    /// The answer, and the files that came with it.
    pub(super) async fn result_for_judge(&self, draft: &Draft) -> Result<String> {
        let files = self.show(&self.made(&draft.files), 2 * self.colony.models.judge.context_tokens).await?;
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
        let sources = self.tally().sources.join("\n");
        let read: BTreeSet<&str> = urls_in(&sources).collect();
        let cited: BTreeSet<&str> = urls_in(&result).collect();
        let unread: Vec<&str> = cited.difference(&read).copied().collect();
        let problem = if !unread.is_empty() {
            Some(format!("These are cited but were not read: {}", unread.join(" ")))
        } else {
            let cites_input = self.brief.inputs.keys().any(|path| result.contains(path));
            (cited.is_empty() && !cites_input).then(|| {
                let sources: Vec<&str> = read
                    .iter()
                    .copied()
                    .chain(self.brief.inputs.keys().map(String::as_str))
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
        if self.colony.analysers.is_empty() {
            return Ok(Vec::new());
        }
        let files = self.contents(&self.made(&draft.files)).await?;
        let output = draft.work.output.as_deref().unwrap_or_default();
        let review =
            Review { skill: &self.skill.skill().name, goal: &self.brief.goal, output, files: &files };
        Ok(self.colony.analysers.iter().flat_map(|analyser| analyser.review(&review)).collect())
    }

    async fn contents(&self, files: &Snapshot) -> Result<BTreeMap<String, Vec<u8>>> {
        let mut contents = BTreeMap::new();
        for (path, file) in files {
            contents.insert(path.clone(), self.colony.store.blob(&file.digest).await?);
        }
        Ok(contents)
    }
}
