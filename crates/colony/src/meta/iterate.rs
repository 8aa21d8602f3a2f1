//! Improving one task by reflection, with no cases: attempt, advice, and another attempt.

use hivewright_core::brief::CriterionKind;
use hivewright_core::budget::Spend;
use hivewright_core::candidate::{Diagnosis, Rationale, RootCause};
use hivewright_core::personal::Vocabulary;
use hivewright_core::skill::delta::{Change, Operator};
use hivewright_core::skill::{Lesson, LessonKind};
use hivewright_core::task::{Origin, Task, TaskStatus};
use hivewright_core::text::{clip, clip_middle, json_in, one_line};
use hivewright_core::toolkit::Effect;
use hivewright_core::trajectory::Entry;
use hivewright_core::{CandidateId, Score};
use hivewright_store::{Actor, Store};
use serde::Serialize;
use serde_json::json;

use super::{Settings, live};
use crate::budget::Accounts;
use crate::media::{pdf_text, readable_text};
use crate::versions::Versions;
use crate::worker::{Delivery, deliver_as_asked};
use crate::worm::structured;
use crate::{Error, Models, Result, Scout, TaskRequest, Worker};

const INSTRUCTIONS: &str = include_str!("../../prompts/advise.md");
const SCHEMA: &str = include_str!("../../prompts/advise.schema.json");
const FILES_SHOWN: usize = 5;

#[derive(Debug, Clone, Serialize)]
pub struct Iteration {
    #[serde(flatten)]
    pub task: Task,
    /// `None` where the reviewer could not be asked, and empty where it found nothing to improve.
    pub advice: Option<String>,
    pub lesson: Option<String>,
    /// The reviewer's own opinion, which is not evidence.
    pub rating: Option<Score>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Iterated {
    /// The best attempt, whose files are the ones delivered.
    #[serde(flatten)]
    pub best: Task,
    pub iterations: Vec<Iteration>,
    /// The lessons, as a candidate that Queen has yet to test.
    pub candidate: Option<CandidateId>,
}

/// What was checked counts before what the reviewer thinks. Of equals, the later attempt had more advice.
fn best(iterations: &[Iteration]) -> Option<&Iteration> {
    let merit = |it: &Iteration| (it.task.status == TaskStatus::Succeeded, it.task.work.score, it.rating);
    let waiting = iterations.last().filter(|last| last.task.status == TaskStatus::AwaitingApproval);
    waiting.or(iterations.iter().reduce(|best, next| if merit(next) >= merit(best) { next } else { best }))
}

pub struct Reattempter<'a> {
    pub(crate) store: &'a Store,
    pub(crate) scout: Scout<'a>,
    pub(crate) worker: Worker<'a>,
    pub(crate) versions: Versions<'a>,
    pub(crate) models: &'a Models,
    pub(crate) accounts: Accounts<'a>,
    pub(crate) settings: &'a Settings,
}

impl Reattempter<'_> {
    /// Makes up to `most` attempts at `request`, and hands each to `show`. The request's own budget covers them all.
    pub async fn iterate(
        &self,
        request: TaskRequest,
        most: u8,
        mut show: impl FnMut(&Iteration),
    ) -> Result<Iterated> {
        let mut next = request.clone();
        let mut iterations = Vec::<Iteration>::new();
        let mut spent = Spend::default();
        for _ in 0..most.max(1) {
            let task = self.attempt(next.clone()).await?;
            let result = self.result_of(&task).await?;
            let iteration = self.review(task, &request, &result).await?;
            show(&iteration);
            let task = &iteration.task;
            let advice = iteration.advice.clone().filter(|advice| !advice.is_empty());
            spent = spent + self.store.spent(task.id.as_str()).await?;
            next.skill = Some(task.skill.clone());
            next.handling.follows = Some(task.id.clone());
            next.handling.budget = request.handling.budget.less(spent);
            let may_repeat = next.handling.budget.calls != Some(0) && !self.changed_the_world(task).await?;
            iterations.push(iteration);
            let Some(advice) = advice.filter(|_| may_repeat) else { break };
            let context = request.brief.input.context.as_deref().unwrap_or_default();
            next.brief.input.context =
                Some(format!("{context}\n\nAn earlier attempt:\n{result}\n\nAdvice for this one:\n{advice}"));
        }
        let mut best = best(&iterations).expect("there is at least one attempt").task.clone();
        // One that waits for a person is delivered by whoever finishes it.
        if matches!(best.status, TaskStatus::Succeeded | TaskStatus::Failed) {
            deliver_as_asked(self.store, &mut best).await?;
        }
        let candidate = self.propose_lessons(&best.skill, &iterations).await?;
        Ok(Iterated { best, iterations, candidate })
    }

    async fn attempt(&self, request: TaskRequest) -> Result<Task> {
        let task = self.scout.prepare(request, Origin::default()).await?;
        self.worker.work_on_new(task, Delivery::LeftToCaller).await
    }

    /// A task's answer and the beginnings of its files.
    async fn result_of(&self, task: &Task) -> Result<String> {
        let room = self.models.worm.context_tokens.min(self.models.worker.context_tokens).min(12_000);
        let mut result = clip_middle(task.work.output.as_deref().unwrap_or_default(), room);
        for (path, file) in task.work.files.iter().take(FILES_SHOWN) {
            let bytes = self.store.blob(&file.digest).await?;
            let text = readable_text(path, &bytes, pdf_text(path, &bytes)).await?;
            result += &format!("\n\n{path}:\n{}", clip(&text.unwrap_or_default(), room / FILES_SHOWN));
        }
        Ok(result.replace('\0', " "))
    }

    /// Advice reaches the Worker, so the reviewer learns nothing of a hidden check.
    async fn review(&self, task: Task, request: &TaskRequest, result: &str) -> Result<Iteration> {
        let mut iteration = Iteration { task, advice: None, lesson: None, rating: None };
        let task = &iteration.task;
        let model = &self.models.worm;
        if !matches!(task.status, TaskStatus::Succeeded | TaskStatus::Failed) || result.is_empty() {
            return Ok(iteration);
        }
        let visible =
            task.work.criteria.iter().filter(|criterion| criterion.kind != CriterionKind::HiddenCheck);
        let checked = visible.map(|it| json!([clip(&it.text, 200), it.status, clip_middle(&it.detail, 400)]));
        let asked = request.brief.input.full_text();
        let material = json!({ "task": clip_middle(&asked, 8000), "result": result, "checked": Vec::from_iter(checked) });
        let schema = serde_json::from_str(SCHEMA).expect("the bundled schema is JSON");
        let request = structured(INSTRUCTIONS, format!("{material:#}"), schema, model.max_output_tokens);
        let reply = match self.accounts.of_task(task).call(&model.client, &request, "advice").await {
            Err(error @ (Error::Model(_) | Error::OverBudget { .. })) => {
                tracing::warn!("no advice, so no further attempt: {error}");
                return Ok(iteration);
            }
            reply => reply?.text,
        };
        let written = json_in(&reply).unwrap_or_default();
        let tidy = |text: &str, most| one_line(&text.replace('\0', " "), most);
        iteration.advice = Some(tidy(written["advice"].as_str().unwrap_or(&reply), 1000));
        iteration.lesson =
            written["lesson"].as_str().map(|lesson| tidy(lesson, 240)).filter(|it| !it.is_empty());
        iteration.rating = written["score_percent"].as_f64().and_then(|it| Score::try_from(it / 100.0).ok());
        Ok(iteration)
    }

    /// Another attempt would send the message, or make the payment, a second time.
    async fn changed_the_world(&self, task: &Task) -> Result<bool> {
        let is_outside =
            |entry: &Entry| matches!(entry, Entry::Observation(seen) if seen.effect == Effect::OutsideWrite);
        let changed = self.store.trajectory(&task.id).await?.iter().any(|record| is_outside(&record.entry));
        if changed {
            tracing::warn!(
                "the task may have changed something outside its folder, so it is not attempted again"
            );
        }
        Ok(changed)
    }

    async fn propose_lessons(&self, name: &str, iterations: &[Iteration]) -> Result<Option<CandidateId>> {
        let (version, skill) = self.versions.live(name).await?;
        let caps = live(self.store).await?.1.parameters.caps(skill.model()?.prompt_room());
        let vocabulary = Vocabulary::of([], &skill.skill().instructions);
        let texts = iterations
            .iter()
            .flat_map(|it| [Some(it.task.brief.input.full_text()), it.task.work.output.clone()]);
        let quoted = Vec::from_iter(texts.flatten()).join("\n");
        let mut changes = Vec::new();
        for text in iterations.iter().rev().filter_map(|iteration| iteration.lesson.clone()) {
            let text = vocabulary.redacted(&text, &quoted).unwrap_or(text);
            let change = Change::Lesson(Lesson { kind: LessonKind::Consideration, text });
            let with = [changes.as_slice(), &[change]].concat();
            if !self.settings.forbids(&Operator::Lessons) && skill.skill().changed(&with, caps).is_ok() {
                changes = with;
            }
        }
        let Ok(taught) = skill.skill().changed(&changes, caps) else { return Ok(None) };
        let diagnosis = Diagnosis {
            root_cause: RootCause::MissingKnowledge,
            explanation: "Lessons drawn from attempts at one task, and tested on nothing yet.".to_owned(),
            confidence: Score::ZERO,
            measured: false,
        };
        let changes = changes.iter().map(Change::describe).collect();
        let rationale = Rationale {
            diagnosis,
            changes,
            tried: Vec::new(),
            on: None,
            rules: Vec::new(),
            notes: Vec::new(),
        };
        Ok(Some(self.store.propose(&version, &taught, &[], Some(&rationale), &Actor::Worm).await?.id))
    }
}
