//! A job's memory. Whatever costs money or has an effect is recorded as it finishes, so a job that is run again from
//! the top does only what it has not yet done.

use std::collections::VecDeque;

use hivewright_core::chat::{Reply, Request};
use hivewright_core::trajectory::{Entry, Record};
use hivewright_model::Fault;
use hivewright_store::Question;

use super::job::{Job, Mode};
use crate::{Error, ModelConfig, Result};

/// One sequence of entries in a trajectory.
pub(super) struct StepLog<'a> {
    job: &'a Job<'a>,
    name: String,
    position: u32,
    past: VecDeque<&'a Record>,
}

impl<'a> Job<'a> {
    pub(super) fn log(&'a self, name: impl Into<String>) -> StepLog<'a> {
        let name = name.into();
        let past = if let Mode::Task { past, .. } = &self.mode { &past[..] } else { &[] };
        let mut past: Vec<&Record> = past.iter().filter(|record| record.lane == name).collect();
        past.sort_by_key(|record| record.position);
        StepLog { job: self, name, position: 0, past: past.into() }
    }
}

/// The recorded run did something else here.
pub(super) fn diverged() -> Error {
    Error::CannotResume("its record does not match what this version of Hivewright would do".into())
}

impl StepLog<'_> {
    fn advance(&mut self, entry: &Entry) {
        self.position += 1;
        self.job.count(entry);
    }

    /// The next entry, if an earlier run got this far.
    pub(super) fn recall(&mut self) -> Option<Entry> {
        let record = self.past.pop_front()?;
        self.advance(&record.entry);
        Some(record.entry.clone())
    }

    pub(super) async fn record(&mut self, entry: Entry) -> Result<()> {
        self.record_with(entry, &[]).await
    }

    /// `files` are the new contents that the entry names. An evaluation needs those too.
    pub(super) async fn record_with(&mut self, entry: Entry, files: &[Vec<u8>]) -> Result<()> {
        let store = self.job.runtime.store;
        let record = Record { lane: self.name.clone(), position: self.position, entry };
        self.advance(&record.entry);
        if let Mode::Task { claim, .. } = self.job.mode {
            return Ok(store.append(claim, &record, files).await?);
        }
        for bytes in files {
            store.put_file(bytes).await?;
        }
        Ok(())
    }

    /// The model's reply, or its reason for not taking the request.
    pub(super) async fn call_model(
        &mut self,
        model: &ModelConfig,
        request: &Request,
    ) -> Result<std::result::Result<Reply, String>> {
        let budget = self.job.budget;
        let client = &model.client;
        let priced = |reply: Reply| {
            let cost = client.price().cost(reply.usage);
            (reply, cost)
        };
        let called = match (self.past.pop_front().map(|record| &record.entry), &self.job.mode) {
            (Some(Entry::Reply(reply)), _) => Ok(priced(reply.clone())),
            (Some(refusal @ Entry::Refusal { reason }), _) => {
                self.advance(refusal);
                return Ok(Err(reason.clone()));
            }
            (Some(_), _) => return Err(diverged()),
            // The application is told of a refusal in the provider's own words.
            (None, Mode::Request(responder) | Mode::Eval { responder: Some(responder), .. }) => {
                Ok(responder.respond(model, request).await?)
            }
            (None, Mode::Task { claim, .. }) => {
                Box::pin(budget.call_as_step(client, request, claim, &self.name, self.position))
                    .await
                    .map(priced)
            }
            (None, Mode::Eval { purpose, .. }) => {
                let purpose = format!("{purpose} {} {}", self.name, self.position);
                Box::pin(budget.call(client, request, &purpose)).await.map(priced)
            }
        };
        match called {
            Ok((reply, cost)) => {
                self.advance(&Entry::Reply(reply.clone()));
                self.job.totals().cost.0 += cost.0;
                Ok(Ok(reply))
            }
            Err(Error::Model(error)) if error.fault == Fault::Prompt => {
                Box::pin(self.record(Entry::Refusal { reason: error.message.clone() })).await?;
                Ok(Err(error.message))
            }
            Err(error) => Err(error),
        }
    }

    /// A person's answer. Until there is one, the job stops with [`Error::Waiting`].
    pub(super) async fn ask_person(&self, question: Question) -> Result<bool> {
        let Mode::Task { claim, .. } = self.job.mode else { return Ok(false) };
        let place = format!("{} {}", self.name, self.position);
        self.job.runtime.store.ask_for_task(claim, &place, question).await?.ok_or(Error::Waiting)
    }

    pub(super) fn note(&self, text: impl std::fmt::Display) {
        if matches!(self.job.mode, Mode::Task { .. }) && self.past.is_empty() {
            self.job.runtime.progress.note(format_args!("{}: {text}", self.name));
        }
    }
}
