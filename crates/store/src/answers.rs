//! A person's answer to a question, and how a task that waits for one gets it.

use hivewright_core::task::{Task, TaskStatus};
use hivewright_core::{ApprovalId, Digest, Invalid, invalid};

use crate::sql::query;
use crate::{
    Actor, Approval, ApprovalRequest, ApprovalState, Claim, Question, Result, Store, approvals, candidates,
    jobs, tasks,
};

fn closed(id: &ApprovalId) -> Invalid {
    invalid!("{id} is already decided, withdrawn or expired; `hivewright approvals` shows what is waiting")
}

impl Store {
    /// The answer to the question that arose at `place` in a task, which is asked if it has not been. An answer holds
    /// only for the very question that the person saw.
    pub async fn ask_for_task(&self, claim: &Claim, place: &str, question: Question) -> Result<Option<bool>> {
        let mut change = self.begin_audited().await?;
        claim.lease.check(&mut change.tx).await?;
        let subject = claim.task.id.to_string();
        let digest = Digest::of(serde_json::json!(question).to_string());
        let known = query("SELECT * FROM approvals WHERE task_id = $1 AND place = $2 AND digest = $3");
        let known = known.bind(&subject).bind(place).bind(digest.as_str());
        if let Some(row) = known.fetch_optional(&mut change.tx).await? {
            let state = approvals::approval(&row)?.state;
            return Ok((state != ApprovalState::Pending).then_some(state == ApprovalState::Approved));
        }
        let request = ApprovalRequest { question, subject, digest, summary: String::new(), lifetime: None };
        approvals::insert(&mut change, &request, Some(place), &Actor::Worker).await?;
        change.finish().await?;
        Ok(None)
    }

    /// Records a person's answer. A task that waited for it is queued; any other asker acts on it itself.
    pub async fn decide_approval(
        &self,
        id: &ApprovalId,
        approved: bool,
        actor: &Actor,
        reason: &str,
    ) -> Result<Approval> {
        let mut change = self.begin_audited().await?;
        let asked = approvals::load(&mut change.tx, id).await?;
        // Workers pass over a job that is locked, so it is not locked for an answer that comes too late.
        if asked.state != ApprovalState::Pending {
            return Err(closed(id).into());
        }
        if let Some(task) = &asked.task
            && jobs::lock(&mut change.tx, task).await? == Some(TaskStatus::AwaitingApproval)
        {
            let queued = Task { status: TaskStatus::Queued, ..tasks::load(&mut change.tx, task).await? };
            jobs::release(&mut change.tx, &queued).await?;
        }
        let state = if approved { "approved" } else { "denied" };
        let update = "UPDATE approvals SET state = $2, decided_by = $3 WHERE id = $1 AND state = 'pending' RETURNING *";
        let update = query(update).bind(id.as_str()).bind(state).bind(actor.name());
        let decided =
            approvals::approval(&update.fetch_optional(&mut change.tx).await?.ok_or_else(|| closed(id))?)?;
        if !approved && decided.question == Question::Candidate {
            candidates::note_decision(&mut change.tx, &decided.subject.clone().into(), actor, reason).await?;
        }
        let about = approvals::about_task(&mut change.tx, &decided).await?.map(|about| format!(", {about}"));
        let reason = format!(
            "for {} ({}){}: {reason}",
            decided.subject,
            decided.digest.short(),
            about.unwrap_or_default()
        );
        change.commit(actor, &format!("approval.{state}"), id.as_str(), &reason).await?;
        Ok(decided)
    }
}
