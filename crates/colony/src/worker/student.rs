//! The first step of a cascade: the version's student answers, or leaves the input to the model.

use std::time::Instant;

use hivewright_core::chat::Reply;
use hivewright_core::retrieval::OwnExample;
use hivewright_core::student::{Answerer, PassedOn, Student};
use hivewright_core::trajectory::Entry;

use super::job::{Draft, Job, Mode};
use crate::Result;
use crate::blocking::on_thread;

type Verdict = std::result::Result<String, PassedOn>;

impl Job<'_> {
    /// Puts the student's answer in `draft`, or why it gave none.
    pub(super) async fn ask_student(&self, draft: &mut Draft) -> Result<()> {
        let mut log = self.log("student");
        let student = self.version.skill().student.as_ref().filter(|_| self.asks_student);
        let answer = match (log.recall(), student) {
            (Some(Entry::Reply(reply)), _) => reply.text,
            (_, None) => return Ok(()),
            // An earlier run went to the model, and its record holds only for that.
            _ if !self.past().is_empty() => return Ok(()),
            (_, Some(student)) => {
                let started = Instant::now();
                let verdict = self.with_encoder(&student.encoder, self.verdict(student)).await?;
                let text = match verdict.unwrap_or(Err(PassedOn::Unavailable)) {
                    Ok(text) => text,
                    Err(reason) => {
                        draft.work.passed_on = Some(reason);
                        return Ok(());
                    }
                };
                let latency_ms = started.elapsed().as_millis() as u64;
                log.record(Entry::Reply(Reply { text: text.clone(), latency_ms, ..Reply::default() }));
                text
            }
        };
        draft.work.output = Some(answer);
        draft.work.answered_by = Some(Answerer::Student);
        Ok(())
    }

    async fn verdict(&self, student: &Student) -> Result<Verdict> {
        let weights = self.version.weights(self.runtime.store, student).await?;
        let takes_bare_answer = self.mode.responder().is_none_or(|responder| responder.takes_bare_answer());
        if !takes_bare_answer || !self.acceptance().is_empty() {
            return Ok(Err(PassedOn::Unsuitable));
        }
        let text = match weights.text(self.input) {
            Ok(text) => text,
            Err(reason) => return Ok(Err(reason)),
        };
        // A case is no more graded by a student that has seen it than it is shown as its own example.
        let is_graded = matches!(self.mode, Mode::Eval { own: OwnExample::Withheld(_), .. });
        let guess = match is_graded.then(|| weights.out_of_fold(self.input)).flatten() {
            Some(guess) => Some(guess),
            None => {
                let (vector, cost) = self.encoding().one(&student.encoder, text.clone()).await?;
                self.totals().cost.0 += cost.0;
                on_thread(move || weights.guess(&[text], &[vector])).await??.pop()
            }
        };
        let Some(guess) = guess else { return Ok(Err(PassedOn::Unavailable)) };
        let constraint = self.version.skill().constraint(self.input);
        Ok(guess.at(student.threshold).and_then(|answer| {
            let fits = constraint.is_none_or(|constraint| constraint.admits(answer));
            fits.then(|| answer.to_owned()).ok_or(PassedOn::Unsuitable)
        }))
    }
}
