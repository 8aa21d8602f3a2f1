//! The unattended loop's memory: its switch, and each skill's last round.

use jiff::Timestamp;
use serde::Serialize;

use crate::sql::query;
use crate::{Actor, Result, Store};

#[derive(Debug, Clone, Default, Serialize, utoipa::ToSchema)]
pub struct LastRound {
    pub at: Timestamp,
    /// Rounds in a row that validated nothing.
    pub fruitless: u32,
    pub note: String,
}

impl Store {
    pub async fn is_paused(&self) -> Result<bool> {
        Ok(query("SELECT paused FROM pause").fetch_number(&mut self.pool()).await? == 1)
    }

    pub async fn set_paused(&self, paused: bool, actor: &Actor, reason: &str) -> Result<()> {
        let mut change = self.begin_audited().await?;
        let update = query("UPDATE pause SET paused = $1 WHERE paused <> $1").bind(i64::from(paused));
        if update.execute(&mut change.tx).await? > 0 {
            change.commit(actor, if paused { "loop.pause" } else { "loop.resume" }, "loop", reason).await?;
        }
        Ok(())
    }

    pub async fn last_round(&self, skill: &str) -> Result<Option<LastRound>> {
        let row = query("SELECT * FROM loop_rounds WHERE skill = $1")
            .bind(skill)
            .fetch_optional(&mut self.pool())
            .await?;
        row.map(|row| {
            Ok(LastRound {
                at: row.time("at")?,
                fruitless: row.number("fruitless")?,
                note: row.text("note")?,
            })
        })
        .transpose()
    }

    pub async fn set_last_round(&self, skill: &str, round: &LastRound) -> Result<()> {
        let upsert = "INSERT INTO loop_rounds (skill, at, fruitless, note) VALUES ($1, $2, $3, $4)
                      ON CONFLICT (skill) DO UPDATE SET at = $2, fruitless = $3, note = $4";
        let upsert =
            query(upsert).bind(skill).bind(round.at.as_microsecond()).bind(i64::from(round.fruitless));
        upsert.bind(round.note.replace('\0', " ")).write_to(self).await?;
        Ok(())
    }
}
