//! One rating for the several calls of an episode.
//!
//! It is kept as feedback on the episode's last call to each skill, so a canary, a tally and a trail each see it once.

use std::collections::{BTreeMap, BTreeSet};

use hivewright_core::case::Case;
use hivewright_core::feedback::Feedback;
use hivewright_core::task::Task;
use hivewright_core::text::clip;
use hivewright_core::{TaskId, episode, invalid};

use crate::sql::{Connection, query};
use crate::{Actor, Result, Store, StoreError, feedback_effects, jobs, samples, tasks};

/// Begins the author of feedback that is about a whole episode, which keeps it apart from what the same actor says of
/// one call.
const AUTHOR_PREFIX: &str = "episode:";
/// Of a longer episode, only this many of the latest calls are read.
const MOST_CALLS: i64 = 10_000;
/// The episode's calls that have ended. The last with an answer comes first.
const ENDED_CALLS: &str = "SELECT t.id, s.skill, s.version, s.rollout FROM tasks t JOIN samples s ON s.task_id = t.id
                           WHERE t.episode = $1
                           ORDER BY CASE t.status WHEN 'failed' THEN 1 ELSE 0 END, t.created_at DESC, t.id DESC LIMIT $2";

/// What came of feedback on an episode.
pub struct RatedEpisode {
    /// How many of its calls had ended.
    pub calls: usize,
    /// The case that was made of the last.
    pub case: Option<Case>,
}

/// An episode's calls to one skill.
struct Calls {
    last: TaskId,
    /// Each version that served any of them, with the canary that it was in.
    served_by: BTreeSet<(i64, Option<String>)>,
}

/// Moves what was said of the episode from the skill's earlier calls to `last`.
async fn move_rating(connection: &mut Connection, key: &str, last: &Task) -> Result<()> {
    let select = "SELECT f.task_id, f.actor, f.body FROM feedback f JOIN tasks t ON t.id = f.task_id
                  WHERE t.episode = $1 AND t.skill = $2 AND t.id <> $3 AND f.actor LIKE $4";
    let select = query(select).bind(key).bind(&last.skill).bind(last.id.as_str());
    for row in select.bind(format!("{AUTHOR_PREFIX}%")).fetch_all(connection).await? {
        let earlier = tasks::load(connection, &row.text("task_id")?).await?;
        let said = row.json::<Feedback>("body")?.as_rating_of(&earlier);
        let update = query("UPDATE feedback SET task_id = $3, body = $4 WHERE task_id = $1 AND actor = $2");
        let update = update.bind(earlier.id.as_str()).bind(row.text::<String>("actor")?);
        update.bind(last.id.as_str()).bind(serde_json::to_string(&said)?).execute(connection).await?;
        samples::rate(connection, &earlier, None).await?;
    }
    Ok(())
}

/// A person's word on the whole outranks what checks and the judge make of its parts, so canaries no longer weigh those.
async fn set_other_scores_aside(connection: &mut Connection, key: &str) -> Result<()> {
    let update = "UPDATE samples SET rated_at = NULL, judged = COALESCE(judged, $2)
                  WHERE task_id IN (SELECT id FROM tasks WHERE episode = $1)
                  AND COALESCE(grading, '') NOT IN ('person', 'signal')";
    query(update).bind(key).bind(samples::NO_VERDICT).execute(connection).await.map(drop)
}

/// Marks the calls and cases of an end user's episodes as theirs where they name nobody, so that they are deleted too.
pub(crate) async fn attribute_to_user(connection: &mut Connection, user_key: i64) -> Result<()> {
    for update in [
        "UPDATE cases SET user_key = $1
         WHERE user_key IS NULL AND group_name IN (SELECT episode FROM tasks WHERE user_key = $1)",
        "UPDATE tasks SET user_key = $1
         WHERE user_key IS NULL AND episode IN (SELECT episode FROM tasks WHERE user_key = $1)",
    ] {
        query(update).bind(user_key).execute(connection).await?;
    }
    Ok(())
}

impl Store {
    /// The call whose answer ends the episode that the token `submitter` calls `id`.
    pub async fn last_call(&self, submitter: &str, id: &str) -> Result<Task> {
        let select = query(ENDED_CALLS).bind(episode::key(submitter, id)).bind(1);
        let Some(row) = select.fetch_all(&mut self.pool()).await?.pop() else {
            return Err(StoreError::Missing(invalid!(
                "no call that the token {} sent with `x-hivewright-episode: {}` has ended; if another token sent \
                 them, name it with ?submitter=NAME",
                clip(submitter, 80),
                clip(id, 80)
            )));
        };
        self.task(&row.text("id")?).await
    }

    /// Stores feedback on the episode that ends with `last`. More from the same actor amends what they said before.
    pub async fn add_episode_feedback(
        &self,
        last: &Task,
        feedback: Feedback,
        actor: &Actor,
    ) -> Result<RatedEpisode> {
        let key = last.origin.episode_key().ok_or_else(|| invalid!("{} is in no episode", last.id))?;
        let author = format!("{AUTHOR_PREFIX}{}", actor.name());
        let rows = query(ENDED_CALLS).bind(&key).bind(MOST_CALLS).fetch_all(&mut self.pool()).await?;
        let mut by_skill = BTreeMap::<String, Calls>::new();
        for row in &rows {
            let skill: String = row.text("skill")?;
            let id = if skill == last.skill { last.id.clone() } else { row.text("id")? };
            let calls = by_skill.entry(skill).or_insert(Calls { last: id, served_by: BTreeSet::new() });
            calls.served_by.insert((row.number("version")?, row.maybe_text("rollout")?));
        }
        let mut recorded = Vec::new();
        for calls in by_skill.values() {
            recorded.push(self.outside_results(&calls.last).await?);
        }

        let mut change = self.begin_audited().await?;
        let mut case = None;
        for (calls, recorded) in by_skill.values().zip(recorded) {
            jobs::lock(&mut change.tx, &calls.last).await?;
            let task = tasks::load(&mut change.tx, &calls.last).await?;
            move_rating(&mut change.tx, &key, &task).await?;
            let is_last = task.id == last.id;
            let said = if is_last { feedback.clone() } else { feedback.clone().as_rating_of(last) };
            let made = feedback_effects::apply(&mut change.tx, &task, said, &author, recorded).await?;
            if is_last {
                case = made;
            }
            if calls.served_by.len() > 1 {
                // It says nothing about either version alone.
                let update = query("UPDATE samples SET rated_at = NULL WHERE task_id = $1");
                update.bind(task.id.as_str()).execute(&mut change.tx).await?;
            }
        }
        if feedback.score.is_some() || feedback.expected.is_some() || feedback.implied.is_some() {
            set_other_scores_aside(&mut change.tx, &key).await?;
        }
        let reason = format!("on {} calls, of which the last is {}", rows.len(), last.id);
        change.commit(actor, "episode.feedback", &key, &reason).await?;
        Ok(RatedEpisode { calls: rows.len(), case })
    }
}
