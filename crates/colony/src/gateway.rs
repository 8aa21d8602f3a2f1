//! Answering an application's chat request with a skill, and keeping the exchange as a task.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use hivewright_core::brief::Brief;
use hivewright_core::canary::Failure;
use hivewright_core::case::MAX_TEXT_BYTES;
use hivewright_core::chat::{Constraint, Reply};
use hivewright_core::invalid;
use hivewright_core::skill::Prompter;
use hivewright_core::task::{Origin, Task, TaskStatus};
use hivewright_core::text::clip;
use hivewright_model::{Passthrough, Relayed, Remainder};
use hivewright_store::StoreError;
use serde_json::Value;
use tokio::sync::mpsc::Sender;

use crate::purse::Purse;
use crate::{Colony, Error, Order, Result, Seat};

/// How often a request for a skill with tools looks whether its task is done.
const QUICKEST_POLL: Duration = Duration::from_millis(20);
const SLOWEST_POLL: Duration = Duration::from_secs(2);
/// OpenAI's clients give up after this long.
const LONGEST_WAIT: Duration = Duration::from_secs(600);

/// A Chat Completions request for a skill.
pub struct Chat {
    pub skill: String,
    pub origin: Origin,
    /// The last user message as the goal, with the conversation around it.
    pub brief: Brief,
    /// As it was sent.
    pub body: Value,
    /// Why only a model that is sent `body` itself can answer it, if that is so.
    pub untranslatable: Option<String>,
    pub temperature: Option<f32>,
    pub max_output_tokens: Option<u32>,
    pub schema: Option<Value>,
    /// Where chunks go as they come, if a stream is wanted.
    pub sink: Option<Sender<Value>>,
}

pub struct Exchange {
    pub task: Task,
    pub answer: Result<Answer>,
    /// A Worker did the work.
    pub was_queued: bool,
}

pub enum Answer {
    /// In the upstream's own words.
    Relayed(Remainder),
    Translated(Reply),
}

impl Colony {
    /// Returns once the task is stored. An error means that there is no task.
    pub async fn chat(&self, mut chat: Chat) -> Result<Exchange> {
        let order = Order {
            brief: std::mem::take(&mut chat.brief),
            skill: Some(chat.skill.clone()),
            ..Order::default()
        };
        let mut task = self.prepare(order, chat.origin.clone()).await?;
        let version = self.version_for(&task).await?;
        if !version.skill().allowed_tools.is_empty() {
            return Box::pin(self.delegate(task, &chat)).await;
        }
        let answer = self.answer(&mut task, &version, &chat).await;
        match &answer {
            Ok(Answer::Relayed(Remainder::Abandoned)) => task.status = TaskStatus::Cancelled,
            Ok(_) => task.status = TaskStatus::Succeeded,
            Err(Error::Invalid(refusal)) => return Err(refusal.clone().into()),
            Err(error) => (task.status, task.work.error) = (TaskStatus::Failed, Some(error.to_string())),
        }
        self.store.record_task(&task).await?;
        Ok(Exchange { task, answer, was_queued: false })
    }

    /// The skill's model, then the fallback if that is down and the application has been sent nothing yet.
    async fn answer(&self, task: &mut Task, version: &Prompter, chat: &Chat) -> Result<Answer> {
        let first = self.models.working(version.skill())?;
        let id = task.id.clone();
        let name = first.client.name();
        let request = version.request(&task.brief.goal);
        let call = Passthrough {
            id: id.as_str(),
            body: &chat.body,
            skill: &request,
            // A ceiling in money holds only if no reply is longer than was reserved.
            is_limited: version.skill().max_output_tokens.is_some()
                || self.budgets.day.usd.or(self.budgets.task.usd).is_some(),
            sink: chat.sink.as_ref(),
            has_begun: AtomicBool::new(false),
        };
        let fallback = self
            .models
            .fallback
            .as_ref()
            .filter(|seat| chat.untranslatable.is_none() || seat.client.can_relay());
        if let Some(fallback) = fallback.filter(|_| self.memory.is_down(name)) {
            task.work.failure = Some(Failure::Error);
            return self.ask(fallback, task, chat, &call).await;
        }
        let answer = self.ask(&first, task, chat, &call).await;
        let is_down = matches!(&answer, Err(Error::Model(error)) if !error.blames_request());
        self.memory.note_attempt(name, is_down);
        match fallback.filter(|_| is_down && !call.has_begun.load(Ordering::Relaxed)) {
            Some(fallback) => self.ask(fallback, task, chat, &call).await,
            None => answer,
        }
    }

    /// One model's answer, noted in the task. A failure stays noted there even if another model then answers.
    async fn ask(&self, seat: &Seat, task: &mut Task, chat: &Chat, call: &Passthrough<'_>) -> Result<Answer> {
        let purse = Purse::of_request(self);
        let model = seat.client.name();
        task.model = model.to_string();
        let outcome = match (purse.relay(&seat.client, call).await, &chat.untranslatable) {
            (Some(relayed), _) => {
                relayed.map(|Relayed { reply, remainder }| (reply, Answer::Relayed(remainder)))
            }
            (None, Some(part)) => {
                return Err(invalid!(
                    "{part} can be passed only to an OpenAI-compatible model, which {model} is not"
                )
                .into());
            }
            (None, None) => {
                let mut request = task.brief.around(call.skill.clone());
                request.temperature = chat.temperature.unwrap_or(request.temperature);
                request.max_output_tokens = chat.max_output_tokens.unwrap_or(request.max_output_tokens);
                if request.tools.is_empty() {
                    request.constraint = chat.schema.clone().map(Constraint::Schema).or(request.constraint);
                }
                // Boxed, so that requests which are relayed do not carry room for it while they wait.
                Box::pin(purse.call(&seat.client, &request, "gateway"))
                    .await
                    .map(|reply| (reply.clone(), Answer::Translated(reply)))
            }
        };
        // One call is over a task's budget only by the length that the caller asked for.
        let failure = outcome
            .as_ref()
            .err()
            .filter(|error| !matches!(error, Error::OverBudget { .. }))
            .and_then(|error| error.failure(task));
        let work = &mut task.work;
        work.failure = work.failure.or(failure);
        let (reply, answer) = outcome?;
        work.output = Some(clip(&reply.transcript(), MAX_TEXT_BYTES));
        work.usage = reply.usage;
        work.cost_usd = seat.client.price().cost(reply.usage);
        work.latency_ms = reply.latency_ms;
        Ok(answer)
    }

    /// A skill with tools of its own is a Worker's job, and the request waits for it.
    async fn delegate(&self, mut task: Task, chat: &Chat) -> Result<Exchange> {
        let has_tools =
            task.brief.conversation.as_ref().is_some_and(|conversation| !conversation.tools.is_empty());
        if let Some(part) = chat.untranslatable.as_deref().or(has_tools.then_some("the application's tools"))
        {
            return Err(invalid!("{} has tools of its own, and cannot be given {part}", task.skill).into());
        }
        self.queue(&task).await?;
        let started = Instant::now();
        while matches!(task.status, TaskStatus::Queued | TaskStatus::Running)
            && started.elapsed() < LONGEST_WAIT
        {
            tokio::time::sleep((started.elapsed() / 10).clamp(QUICKEST_POLL, SLOWEST_POLL)).await;
            // The task is safe, so a store that is away for a moment is no reason to stop waiting.
            task = match self.store.task(&task.id).await {
                Err(StoreError::Database(_)) => task,
                read => read?,
            };
        }
        let work = &task.work;
        let answer = match task.status {
            TaskStatus::Succeeded => Ok(Answer::Translated(Reply {
                text: work.output.clone().unwrap_or_default(),
                usage: work.usage,
                ..Reply::default()
            })),
            TaskStatus::Queued | TaskStatus::Running => {
                Err(Error::Failed("the task is not done yet, and goes on; ask for it by its id".to_owned()))
            }
            TaskStatus::AwaitingApproval => Err(Error::Waiting),
            _ => {
                Err(Error::Failed(work.error.clone().unwrap_or_else(|| "the task was cancelled".to_owned())))
            }
        };
        Ok(Exchange { task, answer, was_queued: true })
    }
}
