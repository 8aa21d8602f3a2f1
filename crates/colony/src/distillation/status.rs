//! How a student is doing on live traffic.

use hivewright_core::student::{Student, percent};
use hivewright_store::{Served, Store, StudentTraffic, Version, Withdrawal};
use serde::Serialize;

use super::auditor::audit_bar;
use crate::Result;

/// Below this, the model agrees little more than by chance.
const LEAST_TELLING_BAR: f64 = 0.1;

#[derive(Debug, Clone, Serialize, utoipa::ToSchema)]
pub struct StudentStatus {
    /// The agreement with the model below which it steps aside.
    pub audit_bar: f64,
    #[serde(flatten)]
    pub traffic: StudentTraffic,
    /// The share of those requests that it answered, and of the audits in which the model agreed.
    pub coverage: Option<f64>,
    pub agreement: Option<f64>,
    pub withdrawal: Option<Withdrawal>,
}

impl StudentStatus {
    pub fn describe(&self) -> String {
        let StudentTraffic { requests, answered, audited, agreed, saved_usd } = self.traffic;
        let bar = percent(self.audit_bar);
        let traffic = self.coverage.map(|coverage| {
            format!(
                "The student answered {answered} of the last {requests} requests ({}).",
                percent(coverage)
            )
        });
        let audits = self.agreement.map(|agreement| {
            format!("The model agreed in {agreed} of {audited} audits ({}).", percent(agreement))
        });
        let saved = (saved_usd.0 > 0).then(|| format!("That saved about {saved_usd}."));
        let standing = match &self.withdrawal {
            Some(withdrawal) => withdrawal.reason.clone(),
            None if self.audit_bar < LEAST_TELLING_BAR => {
                "The model differs from the student too often for audits to notice a drift.".to_owned()
            }
            None => format!(
                "The student steps aside if the model is shown to agree with it under {bar} of the time."
            ),
        };
        Vec::from_iter([traffic, audits, saved, Some(standing)].into_iter().flatten()).join(" ")
    }
}

/// `served` is `None` for a student that has met no traffic.
pub(crate) async fn student_status(
    store: &Store,
    skill: &str,
    student: &Student,
    served: Option<Served<'_>>,
) -> Result<StudentStatus> {
    let record = store.student_record(skill, student).await?;
    let traffic = match served {
        Some(served) => store.student_traffic(served).await?,
        None => StudentTraffic::default(),
    };
    let share = |part: u64, whole: u64| (whole > 0).then(|| part as f64 / whole as f64);
    Ok(StudentStatus {
        audit_bar: audit_bar(student, &record),
        coverage: share(traffic.answered, traffic.requests),
        agreement: share(traffic.agreed, traffic.audited),
        traffic,
        withdrawal: record.withdrawal,
    })
}

/// `None` for a version that was stored with no student.
pub async fn live_student(store: &Store, version: &Version) -> Result<Option<StudentStatus>> {
    let Some(student) = store.stored_student(&version.digest).await? else { return Ok(None) };
    let served = Served::Version { skill: &version.name, number: version.version };
    student_status(store, &version.name, &student, Some(served)).await.map(Some)
}
