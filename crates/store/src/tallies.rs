//! Running totals over time, kept as tasks end, so that no chart reads history.

use hivewright_core::pheromone::Pheromone;
use jiff::Timestamp;
use serde::Serialize;
use utoipa::ToSchema;

use crate::encoding::{DAY, HOUR, MILLION};
use crate::sql::{Connection, Row, composed, now, query};
use crate::{Result, Store};

/// The tasks of one version that ended on one UTC day.
#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct DayTally {
    /// The day's first moment.
    pub day: Timestamp,
    pub skill: String,
    /// 0 for candidates in a canary.
    pub version: u32,
    pub succeeded: u64,
    pub failed: u64,
    /// How many have a score, and the sum of those.
    pub scored: u64,
    pub score: f64,
    /// The same for the score before any repair, leaving out tasks that try another again.
    pub first_scored: u64,
    pub first_score: f64,
}

/// The strength of a skill's trail at the end of an hour in which feedback changed it.
#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct TrailMark {
    pub skill: String,
    pub at: Timestamp,
    pub strength: f64,
}

/// Adds to the columns, in the table's order.
pub(crate) async fn add(
    connection: &mut Connection,
    (at, skill, version): (i64, &str, i64),
    amounts: [i64; 6],
) -> Result<()> {
    let bound = |statement| {
        let statement = query(statement).bind(at / DAY * DAY).bind(skill).bind(version);
        amounts.into_iter().fold(statement, |statement, amount| statement.bind(amount))
    };
    let update = "UPDATE tallies SET succeeded = succeeded + $4, failed = failed + $5, scored = scored + $6,
                         score = score + $7, first_scored = first_scored + $8, first_score = first_score + $9
                  WHERE day = $1 AND skill = $2 AND version = $3 AND part = (
                      SELECT part FROM tallies WHERE day = $1 AND skill = $2 AND version = $3 LIMIT 1 {lock or skip})";
    if bound(update).execute(connection).await? == 0 {
        let insert = "INSERT INTO tallies
                      (day, skill, version, succeeded, failed, scored, score, first_scored, first_score, part)
                      VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)";
        bound(insert).bind(fastrand::i64(..)).execute(connection).await?;
    }
    Ok(())
}

pub(crate) async fn mark_trail(connection: &mut Connection, skill: &str, pheromone: i64) -> Result<()> {
    let upsert = "INSERT INTO trail_marks (hour, skill, pheromone) VALUES ($1, $2, $3)
                  ON CONFLICT (hour, skill) DO UPDATE SET pheromone = $3";
    query(upsert).bind(now() / HOUR * HOUR + HOUR).bind(skill).bind(pheromone).execute(connection).await?;
    Ok(())
}

impl Store {
    /// The tallies of the last `days` days, today included, oldest first.
    pub async fn tallies(&self, days: u32) -> Result<Vec<DayTally>> {
        let sums = ["succeeded", "failed", "scored", "score", "first_scored", "first_score"]
            .map(|column| format!("CAST(SUM({column}) AS BIGINT) AS {column}"))
            .join(", ");
        let select = composed(format!(
            "SELECT day, skill, version, {sums} FROM tallies WHERE day > $1 GROUP BY day, skill, version ORDER BY day, skill, version"
        ))
            .bind(now() - i64::from(days) * DAY);
        let tally = |row: &Row| {
            let sum = |column: &str| row.number::<i64>(column).map(|sum| sum as f64 / MILLION as f64);
            Ok(DayTally {
                day: row.time("day")?,
                skill: row.text("skill")?,
                version: row.number("version")?,
                succeeded: row.number("succeeded")?,
                failed: row.number("failed")?,
                scored: row.number("scored")?,
                score: sum("score")?,
                first_scored: row.number("first_scored")?,
                first_score: sum("first_score")?,
            })
        };
        select.fetch_all(&mut self.pool()).await?.iter().map(tally).collect()
    }

    /// The marks of the last `days` days, oldest first.
    pub async fn trail_marks(&self, days: u32) -> Result<Vec<TrailMark>> {
        let select = query("SELECT * FROM trail_marks WHERE hour > $1 ORDER BY hour")
            .bind(now() - i64::from(days) * DAY);
        let mark = |row: &Row| {
            let at = row.time("hour")?.min(Timestamp::now());
            Ok(TrailMark {
                skill: row.text("skill")?,
                at,
                strength: Pheromone(row.number("pheromone")?).strength(at),
            })
        };
        select.fetch_all(&mut self.pool()).await?.iter().map(mark).collect()
    }
}
