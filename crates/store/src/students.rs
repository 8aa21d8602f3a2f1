//! What changes about a student: the bar for its audits, its latest fit, and whether it has stepped aside.

use hivewright_core::canary::Phase;
use hivewright_core::skill::Skill;
use hivewright_core::student::Student;
use hivewright_core::{Digest, Score};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::encoding::{millionths, score};
use crate::sql::{Query, now, query};
use crate::{Actor, Incident, Result, Store, Version, blobs, retractions, rollouts};

#[derive(Debug, Clone, Default)]
pub struct StudentRecord {
    pub audit_bar: Option<Score>,
    /// When it was fitted or a successor was last tried, and how many rows there were then.
    pub fitted_at: Option<Timestamp>,
    pub known_rows: usize,
    pub withdrawal: Option<Withdrawal>,
}

/// When and why a student stepped aside.
#[derive(Debug, Clone, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Withdrawal {
    pub at: Timestamp,
    pub reason: String,
}

/// A statement whose first two values name the student.
fn about(statement: &'static str, skill: &str, student: &Student) -> Query {
    query(statement).bind(skill).bind(student.id().to_string())
}

impl Store {
    pub async fn student_record(&self, skill: &str, student: &Student) -> Result<StudentRecord> {
        let select = about("SELECT * FROM students WHERE skill = $1 AND id = $2", skill, student);
        let Some(row) = select.fetch_optional(&mut self.pool()).await? else {
            return Ok(StudentRecord::default());
        };
        let withdrawal: Option<String> = row.maybe_text("withdrawal")?;
        Ok(StudentRecord {
            audit_bar: row.maybe_number("audit_bar")?.and_then(score),
            fitted_at: row.maybe_number("fitted_at")?.map(|_| row.time("fitted_at")).transpose()?,
            known_rows: row.number("known_rows")?,
            withdrawal: withdrawal.as_deref().map(serde_json::from_str).transpose()?,
        })
    }

    /// The student that this content was stored with, even if it has stepped aside.
    pub async fn stored_student(&self, digest: &Digest) -> Result<Option<Student>> {
        Ok(blobs::stored_skill(&mut self.pool(), digest).await?.student)
    }

    pub(crate) async fn drop_withdrawn(&self, skill: &mut Skill) -> Result<()> {
        if let Some(student) = &skill.student
            && self.student_record(&skill.name, student).await?.withdrawal.is_some()
        {
            skill.student = None;
        }
        Ok(())
    }

    /// The skills that have had a student fitted or replayed.
    pub async fn skills_with_students(&self) -> Result<Vec<String>> {
        let select = "SELECT DISTINCT name FROM skills JOIN students ON skill = name WHERE archived = 0";
        query(select).fetch_texts(&mut self.pool()).await
    }

    /// When a student of this skill last stepped aside.
    pub async fn last_withdrawal(&self, skill: &str) -> Result<Option<Timestamp>> {
        let select = query("SELECT withdrawal FROM students WHERE skill = $1 AND withdrawal IS NOT NULL");
        let rows = select.bind(skill).fetch_all(&mut self.pool()).await?;
        let all: Vec<Withdrawal> = rows.iter().map(|row| row.json("withdrawal")).collect::<Result<_>>()?;
        Ok(all.into_iter().map(|withdrawal| withdrawal.at).max())
    }

    pub async fn set_audit_bar(&self, skill: &str, student: &Student, bar: Score) -> Result<()> {
        let upsert = "INSERT INTO students (skill, id, audit_bar) VALUES ($1, $2, $3)
                      ON CONFLICT (skill, id) DO UPDATE SET audit_bar = $3";
        about(upsert, skill, student).bind(millionths(bar)).write_to(self).await.map(drop)
    }

    /// Notes that `student`, or a successor to it, has just been fitted when there were `known_rows`.
    pub async fn note_fit(&self, skill: &str, student: &Student, known_rows: usize) -> Result<()> {
        let upsert = "INSERT INTO students (skill, id, fitted_at, known_rows) VALUES ($1, $2, $3, $4)
                      ON CONFLICT (skill, id) DO UPDATE SET fitted_at = $3, known_rows = $4";
        about(upsert, skill, student).bind(now()).bind(known_rows as i64).write_to(self).await.map(drop)
    }

    /// Takes a student out of every version that has it, and files the incident under the `live` one's candidate.
    /// Whichever process gets there first does so.
    pub async fn withdraw_student(
        &self,
        live: &Version,
        student: &Student,
        incident: &Incident,
    ) -> Result<()> {
        let mut change = self.begin_audited().await?;
        let withdrawal = Withdrawal { at: incident.at, reason: incident.summary.clone() };
        let upsert = "INSERT INTO students (skill, id, withdrawal, fitted_at) VALUES ($1, $2, $3, $4)
                      ON CONFLICT (skill, id) DO UPDATE SET withdrawal = $3, fitted_at = $4, known_rows = 0
                      WHERE students.withdrawal IS NULL";
        let upsert = about(upsert, &live.name, student).bind(serde_json::to_string(&withdrawal)?).bind(now());
        if upsert.execute(&mut change.tx).await? == 0 {
            return Ok(());
        }
        if let Some(candidate) = &live.candidate {
            let id =
                rollouts::begin(&mut change.tx, candidate, live, Phase::Ended, live.version, live.standing)
                    .await?;
            rollouts::file_incident(&mut change.tx, &id, incident).await?;
        }
        retractions::raise_revision(&mut change.tx).await?;
        change.commit(&Actor::Queen, "incident.student_withdrawn", &live.name, &incident.summary).await
    }
}
