//! Storing feedback, with all that it changes: pheromones, the task's score and the skill's cases.

use hivewright_core::TaskId;
use hivewright_core::case::{Case, Recorded};
use hivewright_core::feedback::{Feedback, Grading};
use hivewright_core::signals::SignalKind;
use hivewright_core::task::Task;
use hivewright_core::text::word;
use hivewright_core::toolkit::Effect;
use hivewright_core::trajectory::Entry;

use crate::case_writes::{self, Source};
use crate::encoding::user_key;
use crate::sql::{Connection, now, query};
use crate::{
    Actor, Result, Store, case_rows, feedback_undo, jobs, requests, retractions, samples, signals, tasks,
};

/// What feedback makes of a known case. Its own graders stay, and its alternatives go once its answer is corrected.
fn amended(known: &Case, new: Case, source: Source) -> Case {
    let is_corrected = source == Source::Correction && new.expected != known.expected;
    let alternatives = if is_corrected { Vec::new() } else { known.alternatives.clone() };
    let run = if new.setup().is_some() { &new } else { known };
    let requirements = run.requirements.clone();
    let recorded = run.recorded.clone();
    let file_paths = known.file_paths.clone();
    Case { alternatives, graders: known.graders.clone(), file_paths, requirements, recorded, ..new }
}

/// Adds or amends the case, and returns it as it now stands. An untrusted role cannot touch a trusted one's case, and
/// a trusted role's word replaces all of an untrusted one's.
async fn make_case(connection: &mut Connection, task: &Task, case: Case, source: Source) -> Result<Case> {
    let skill = &task.skill;
    let id = case.id().to_string();
    let known = case_writes::find(connection, skill, &case).await?;
    if known.as_ref().is_some_and(|known| known.group.is_none() && (known.private || !case.private)) {
        case_writes::name_group(connection, skill, &case).await?;
    }
    let (case, earlier) = match known.filter(|known| !known.private) {
        Some(trusted) if case.private => return Ok(trusted),
        Some(trusted) => (amended(&trusted, case, source), trusted.expected),
        None => (case, None),
    };
    if !case_writes::insert(connection, skill, &case, source, None).await? {
        case_writes::revise(connection, skill, &case, source).await?;
        case_rows::set_setup(connection, skill, &case).await?;
    }
    requests::place_case(connection, task, &case).await?;
    let annotate =
        "UPDATE cases SET note = COALESCE($3, note), user_key = COALESCE($4, user_key),
                    placement = CASE WHEN placement = 'grouped' AND $4 <> COALESCE(user_key, -1) THEN 'sided' ELSE placement END
                    WHERE skill = $1 AND id = $2 RETURNING *";
    let annotate = query(annotate).bind(skill).bind(&id).bind(case.note.as_deref());
    let stored = annotate.bind(task.origin.user.as_deref().map(user_key)).fetch_one(connection).await?;
    let case = case_rows::case(connection, &stored).await?;
    if !case.private {
        retractions::after_feedback(
            connection,
            skill,
            &case,
            earlier.as_deref(),
            source == Source::Correction,
        )
        .await?;
    }
    Ok(case)
}

fn source_of(feedback: &Feedback) -> Source {
    if feedback.expected.is_some() { Source::Correction } else { Source::Rating }
}

/// Adds `feedback` to what `author` has said of a locked task, and returns the case that it makes, if any.
pub(crate) async fn apply(
    connection: &mut Connection,
    task: &Task,
    feedback: Feedback,
    author: &str,
    recorded: Recorded,
) -> Result<Option<Case>> {
    let earlier = query("SELECT body FROM feedback WHERE task_id = $1 AND actor = $2");
    let earlier = earlier.bind(task.id.as_str()).bind(author).fetch_optional(connection).await?;
    let earlier: Feedback = earlier.map(|row| row.json("body")).transpose()?.unwrap_or_default();
    let earlier_score = earlier.score;
    let is_rating = feedback.score.is_some();
    // An earlier correction is not made again, since the case may have been edited since.
    let source = source_of(&feedback);
    let feedback = feedback.over(earlier, task);
    if let Some(score) = feedback.score.filter(|score| is_rating || Some(*score) != earlier_score) {
        let signal = SignalKind::of(Grading::Person, std::slice::from_ref(&feedback));
        let weight = signals::weights(connection).await?.of(signal);
        jobs::reward(connection, task, score, earlier_score, weight).await?;
    }
    let upsert = "INSERT INTO feedback (task_id, actor, created_at, body) VALUES ($1, $2, $3, $4)
                  ON CONFLICT (task_id, actor) DO UPDATE SET created_at = $3, body = $4";
    let upsert = query(upsert).bind(task.id.as_str()).bind(author).bind(now());
    upsert.bind(serde_json::to_string(&feedback)?).execute(connection).await?;
    samples::rate(connection, task, None).await?;
    let Some(case) = feedback.case(task, recorded) else { return Ok(None) };
    let before = feedback_undo::before(connection, &task.skill, &case).await?;
    let stored = make_case(connection, task, case.clone(), source).await?;
    feedback_undo::note_change(connection, (task, author), before, &case).await?;
    Ok(Some(stored))
}

impl Store {
    /// Stores feedback and the case that it makes, if any. More from the same actor amends what they said before.
    pub async fn add_feedback(&self, task: &Task, feedback: Feedback, actor: &Actor) -> Result<Option<Case>> {
        let recorded = self.outside_results(&task.id).await?;
        let mut change = self.begin_audited().await?;
        jobs::lock(&mut change.tx, &task.id).await?;
        let task = &tasks::load(&mut change.tx, &task.id).await?;
        let source = source_of(&feedback);
        let case = apply(&mut change.tx, task, feedback, &actor.name(), recorded).await?;
        let reason = case.as_ref().map_or(format!("on {}, with no case", task.skill), |case| {
            format!("case {} of {}, from a {}", case.id().short(), task.skill, word(&source))
        });
        change.commit(actor, "task.feedback", task.id.as_str(), &reason).await?;
        Ok(case)
    }

    pub(crate) async fn outside_results(&self, id: &TaskId) -> Result<Recorded> {
        let outside = |entry: Entry| match entry {
            Entry::Observation(seen)
                if seen.ok && matches!(seen.effect, Effect::OutsideRead | Effect::OutsideWrite) =>
            {
                Some((seen.call.fingerprint(), seen.output))
            }
            _ => None,
        };
        Ok(self.trajectory(id).await?.into_iter().filter_map(|record| outside(record.entry)).collect())
    }
}
