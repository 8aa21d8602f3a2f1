//! A job's memory. Whatever costs money or has an effect is recorded as it finishes, so a job that is run again from
//! the top does only what it has not yet done.

use std::collections::VecDeque;

use hivewright_core::case::Recorded;
use hivewright_core::chat::{Reply, Request};
use hivewright_core::trajectory::{Entry, Record};
use hivewright_model::Fault;
use hivewright_store::{Claim, Question};

use super::job::Job;
use crate::toolbox::Kit;
use crate::{Error, Result, Seat};

pub(crate) enum Mode<'a> {
    /// A user's task, with what earlier runs of it recorded.
    Live { claim: &'a Claim, past: Vec<Record> },
    /// A case that is being graded. Nothing is stored, nobody is asked, and the outside world is not changed.
    Rehearsal { purpose: String, recorded: Option<&'a Recorded> },
}

/// One sequence of entries in a trajectory.
pub(crate) struct Lane<'a> {
    job: &'a Job<'a>,
    name: String,
    position: u32,
    past: VecDeque<&'a Record>,
}

impl<'a> Job<'a> {
    pub(crate) fn lane(&'a self, name: impl Into<String>) -> Lane<'a> {
        let name = name.into();
        let past = if let Mode::Live { past, .. } = &self.mode { &past[..] } else { &[] };
        let mut past: Vec<&Record> = past.iter().filter(|record| record.lane == name).collect();
        past.sort_by_key(|record| record.position);
        Lane { job: self, name, position: 0, past: past.into() }
    }
}

impl Job<'_> {
    /// The skill's tools, once it is certain that an earlier run of this task had the same.
    pub(super) async fn equip(&self) -> Result<Kit> {
        let skill = self.skill.skill();
        let seat = self.seat()?;
        let mut lane = self.lane("start");
        let earlier = lane.recall();
        let (kit, absent) = match self.colony.toolbox.kit(skill).await {
            Err(error) if earlier.is_some() => return Err(Error::CannotResume(error.to_string())),
            found => found?,
        };
        if !absent.is_empty() {
            lane.note(format_args!(
                "{} goes without {}, which is not set up here",
                skill.name,
                absent.join(", ")
            ));
        }
        let names = kit.keys().map(String::as_str).collect::<Vec<_>>().join(" ");
        let limits = self.colony.limits;
        let terms = format!(
            "tools [{names}], {:?} calls, {} tokens of context, {} turns, {} seconds, {} repairs",
            seat.tool_calls, seat.context_tokens, limits.turns, limits.seconds, limits.repairs
        );
        match earlier {
            Some(Entry::Terms { terms: then }) if then != terms => {
                return Err(Error::CannotResume(format!(
                    "it began with {then}, and now has {terms}; resume it with those, or cancel it"
                )));
            }
            None if !skill.allowed_tools.is_empty() => lane.record(Entry::Terms { terms }).await?,
            _ => {}
        }
        Ok(kit)
    }
}

/// The recorded run did something else here.
pub(super) fn diverged() -> Error {
    Error::CannotResume("its record does not match what this version of Hivewright would do".into())
}

impl Lane<'_> {
    /// The next entry, if an earlier run got this far.
    pub(super) fn recall(&mut self) -> Option<Entry> {
        let record = self.past.pop_front()?;
        self.position += 1;
        self.job.count(&record.entry);
        Some(record.entry.clone())
    }

    pub(super) async fn record(&mut self, entry: Entry) -> Result<()> {
        self.record_with(entry, &[]).await
    }

    /// `files` are the new contents that the entry names. A rehearsal needs those too.
    pub(super) async fn record_with(&mut self, entry: Entry, files: &[Vec<u8>]) -> Result<()> {
        let store = &self.job.colony.store;
        self.job.count(&entry);
        if let Mode::Live { claim, .. } = self.job.mode {
            store
                .append(claim, &Record { lane: self.name.clone(), position: self.position, entry }, files)
                .await?;
        } else {
            for bytes in files {
                store.put_file(bytes).await?;
            }
        }
        self.position += 1;
        Ok(())
    }

    /// The model's reply, or its reason for not taking the request.
    pub(crate) async fn ask(
        &mut self,
        seat: &Seat,
        request: &Request,
    ) -> Result<std::result::Result<Reply, String>> {
        let answer = match self.recall() {
            Some(Entry::Reply(reply)) => Ok(reply),
            Some(Entry::Refusal { reason }) => Err(reason),
            Some(_) => return Err(diverged()),
            None => {
                let purse = self.job.purse;
                let client = &seat.client;
                let bought = match &self.job.mode {
                    Mode::Live { claim, .. } => {
                        purse.call_as_step(client, request, claim, (&self.name, self.position)).await
                    }
                    Mode::Rehearsal { purpose, .. } => {
                        purse
                            .call(client, request, &format!("{purpose} {} {}", self.name, self.position))
                            .await
                    }
                };
                match bought {
                    Err(Error::Model(error)) if error.fault == Fault::Prompt => {
                        self.record(Entry::Refusal { reason: error.message.clone() }).await?;
                        Err(error.message)
                    }
                    bought => {
                        let reply = bought?;
                        self.job.count(&Entry::Reply(reply.clone()));
                        self.position += 1;
                        Ok(reply)
                    }
                }
            }
        };
        answer.iter().for_each(|reply| self.job.tally().cost.0 += seat.client.price().cost(reply.usage).0);
        Ok(answer)
    }

    /// A person's answer. Until there is one, the job stops with [`Error::Waiting`].
    pub(crate) async fn consult(&self, question: Question) -> Result<bool> {
        let Mode::Live { claim, .. } = self.job.mode else { return Ok(false) };
        let place = format!("{} {}", self.name, self.position);
        self.job.colony.store.answer(claim, &place, &question).await?.ok_or(Error::Waiting)
    }

    pub(crate) fn note(&self, text: impl std::fmt::Display) {
        if matches!(self.job.mode, Mode::Live { .. }) && self.past.is_empty() {
            self.job.colony.progress.note(format_args!("{}: {text}", self.name));
        }
    }
}
