//! How judges have agreed with people, and the ratings to check them on.

use hivewright_core::Digest;
use hivewright_core::judge::Agreement;
use hivewright_core::judge::rubric::Rating;
use hivewright_core::media::Format;

use crate::encoding::MILLION;
use crate::sql::query;
use crate::{Result, Store, tasks};

fn key(model: &str, rubric: &str) -> String {
    Digest::of_parts([model, rubric.trim()]).to_string()
}

impl Store {
    pub async fn record_judge_check(&self, model: &str, rubric: &str, agreement: &Agreement) -> Result<()> {
        let upsert = "INSERT INTO judge_checks (judge, body) VALUES ($1, $2) ON CONFLICT (judge) DO UPDATE SET body = $2";
        query(upsert).bind(key(model, rubric)).bind(serde_json::to_string(agreement)?).write_to(self).await?;
        Ok(())
    }

    /// The latest check of this model with this very rubric.
    pub async fn judge_check(&self, model: &str, rubric: &str) -> Result<Option<Agreement>> {
        let select = query("SELECT body FROM judge_checks WHERE judge = $1").bind(key(model, rubric));
        select.fetch_optional(&mut self.pool()).await?.map(|row| row.json("body")).transpose()
    }

    /// The latest of a skill's answers that a person has rated. Those about media are left out, as a rating is text.
    pub async fn ratings_by_people(&self, skill: &str, limit: u32) -> Result<Vec<Rating>> {
        let select =
            "SELECT t.skill, t.body, t.last_turn, s.score FROM samples s JOIN tasks t ON t.id = s.task_id
                      WHERE s.skill = $1 AND s.grading = 'person' ORDER BY s.rated_at DESC LIMIT $2";
        let mut ratings = Vec::new();
        for row in query(select).bind(skill).bind(i64::from(limit)).fetch_all(&mut self.pool()).await? {
            let task = tasks::task(&mut self.pool(), &row).await?;
            if task.brief.input.files.keys().any(|path| Format::named(path).is_some()) {
                continue;
            }
            ratings.push(Rating {
                input: task.brief.input.full_text(),
                answer: task.work.output.unwrap_or_default(),
                reference: None,
                passes: row.number::<i64>("score")? > MILLION / 2,
            });
        }
        Ok(ratings)
    }
}
