//! Tasks on which a rating is asked for. Such a rating is no fair draw, so it teaches and never proves.

use hivewright_core::TaskId;
use hivewright_core::case::{Case, Split};
use hivewright_core::grouping::Member;
use hivewright_core::task::Task;

use crate::encoding::user_key;
use crate::sql::{Connection, query};
use crate::{Actor, Audit, Result, Store, Version, case_writes};

/// A task that nobody has said anything of.
pub struct Unrated {
    pub task: Task,
    /// What the model said, where an audit found it to disagree with the student.
    pub audit: Option<Audit>,
}

/// Keeps the case that a requested rating has just made out of the held-out ones.
pub(crate) async fn place_case(connection: &mut Connection, task: &Task, case: &Case) -> Result<()> {
    let update = "UPDATE cases SET split = 'search', placement = 'sided'
                  WHERE skill = $1 AND id = $2 AND placement = 'new'
                  AND EXISTS (SELECT 1 FROM samples WHERE task_id = $3 AND requested = 1)";
    let update = query(update).bind(&task.skill).bind(case.id().to_string()).bind(task.id.as_str());
    update.execute(connection).await.map(drop)
}

impl Store {
    /// Those of a version's `latest` tasks that can be asked about with no loss to any proof, newest first. None was in
    /// a canary, is a case already, would be held out, or is related to a held-out case.
    pub async fn unrated(&self, live: &Version, latest: u32) -> Result<Vec<Unrated>> {
        let select = "SELECT * FROM (SELECT * FROM samples WHERE skill = $1 AND version = $2
                                     ORDER BY ended_at DESC LIMIT $3) AS latest
                      WHERE rollout IS NULL AND failure IS NULL
                      AND NOT EXISTS (SELECT 1 FROM feedback WHERE task_id = latest.task_id) ORDER BY ended_at DESC";
        let select = query(select).bind(&live.name).bind(i64::from(live.version)).bind(i64::from(latest));
        let mut found = Vec::new();
        let mut members = Vec::new();
        for row in select.fetch_all(&mut self.pool()).await? {
            let task = self.task(&row.text("task_id")?).await?;
            let case =
                Case { input: task.brief.input.clone(), group: task.origin.episode_key(), ..Case::default() };
            if task.work.output.is_some()
                && !case.input.is_partial()
                && Split::of(&case.input.text_and_hashes()) == Split::Search
                && case_writes::find(&mut self.pool(), &live.name, &case).await?.is_none()
            {
                let audit =
                    (row.maybe_number("agreed")? == Some(0)).then(|| row.json("audit")).transpose()?;
                let user = task.origin.user.as_deref().map(|user| user_key(user) as u64);
                members.push(Member { case, user, split: None });
                found.push(Unrated { task, audit });
            }
        }
        let related = self.are_related_to_held_out(&live.name, members).await?;
        Ok(found
            .into_iter()
            .zip(related)
            .filter_map(|(task, is_related)| (!is_related).then_some(task))
            .collect())
    }

    /// From now on, feedback on these tasks counts towards no version's score.
    pub async fn request_ratings(&self, skill: &str, tasks: &[TaskId], actor: &Actor) -> Result<()> {
        let mut change = self.begin_audited().await?;
        let mut count = 0;
        for task in tasks {
            let update = "UPDATE samples SET requested = 1 WHERE task_id = $1 AND requested IS NULL
                          AND NOT EXISTS (SELECT 1 FROM feedback WHERE task_id = $1)";
            count += query(update).bind(task.as_str()).execute(&mut change.tx).await?;
        }
        if count == 0 {
            return Ok(());
        }
        change.commit(actor, "ratings.request", skill, &format!("on {count} tasks")).await
    }
}
