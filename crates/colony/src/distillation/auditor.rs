//! The drift audit: some of a student's requests are put to the model too, after they have been answered.

use futures::future::join_all;
use hivewright_core::TaskId;
use hivewright_core::brief::Brief;
use hivewright_core::canary::{AuditFigures, Audits, Figures, Harm};
use hivewright_core::retrieval::OwnExample;
use hivewright_core::student::{Drift, Student, percent};
use hivewright_store::{Audit, Incident, Route, Served, StudentRecord, Version};
use jiff::Timestamp;

use crate::budget::{Accounts, Budget};
use crate::encoding::Encoding;
use crate::worker::{Job, Mode, Runtime};
use crate::{Result, Runnable};

/// How many of the tasks on which they disagreed an incident names.
const TASKS_NAMED: u32 = 50;

pub struct Auditor<'a> {
    pub(crate) runtime: Runtime<'a>,
    pub(crate) accounts: Accounts<'a>,
    /// Of a live student's answers. In its canary, all are audited.
    pub(crate) share: f64,
}

/// A student that came in a folder has had no replay here, and is held to what it promises.
pub(crate) fn audit_bar(student: &Student, record: &StudentRecord) -> f64 {
    record.audit_bar.map(f64::from).or(student.agreement).unwrap_or_default()
}

impl Auditor<'_> {
    /// Audits a few answers of each student that serves, and says whether there were any. A failure is returned only
    /// once the other students have none left, so that it does not hold them up.
    pub async fn audit_all(&self) -> Result<bool> {
        let routes = self.runtime.store.routes().await?;
        let budget = self.accounts.daily();
        let mut any = false;
        let mut failure = None;
        for route in routes.all() {
            match Box::pin(self.audit_skill(route, routes.revision, &budget)).await {
                Ok(audited) => any |= audited,
                Err(error) => failure = Some(error),
            }
        }
        failure.filter(|_| !any).map_or(Ok(any), Err)
    }

    async fn audit_skill(&self, route: &Route, revision: i64, budget: &Budget) -> Result<bool> {
        let versions = self.runtime.versions;
        let encoding = Encoding { encoders: &versions.models.encoders, budget };
        let live = versions.load_last_known(&route.live.digest, revision).await?;
        live.warm_up(self.runtime.store, encoding).await?;
        let mut any = false;
        if let Some(student) = &live.skill().student {
            any |= self.audit_live(&route.live, &live, student, budget).await?;
        }
        if let Some(canary) = &route.canary {
            let proposed = versions.load_last_known(&canary.digest, revision).await?;
            proposed.warm_up(self.runtime.store, encoding).await?;
            if let Some(student) = live.skill().new_student(proposed.skill()) {
                let served = Served::Canary { skill: &route.live.name, rollout: &canary.rollout };
                any |= self.audit_some(served, &proposed, student, 1.0, budget).await?;
            }
        }
        Ok(any)
    }

    async fn audit_live(
        &self,
        version: &Version,
        live: &Runnable,
        student: &Student,
        budget: &Budget,
    ) -> Result<bool> {
        let store = self.runtime.store;
        let served = Served::Version { skill: &version.name, number: version.version };
        let bar = audit_bar(student, &store.student_record(&version.name, student).await?);
        let audits = Audits { bar, promise: student.agreement, results: store.audits(served).await? };
        let (audited, agreed) = match audits.drift() {
            Drift::Shown { audited, agreed } => (audited, agreed),
            drift => return self.audit_some(served, live, student, drift.share(self.share), budget).await,
        };
        let summary = format!(
            "The model agreed with the student in only {agreed} of {audited} recent audits, where {} is expected. \
             The student has stepped aside, and the model answers every request.",
            percent(bar)
        );
        tracing::warn!("{}: {summary}", version.name);
        let incident = Incident {
            at: Timestamp::now(),
            harm: Harm::Agreement,
            summary,
            figures: Figures { audits: Some(AuditFigures { audited, agreed }), ..Figures::default() },
            tasks_served: store.student_traffic(served).await?.answered,
            tasks_affected: store.disagreements(served, TASKS_NAMED).await?,
        };
        store.withdraw_student(version, student, &incident).await?;
        Ok(true)
    }

    async fn audit_some(
        &self,
        served: Served<'_>,
        version: &Runnable,
        student: &Student,
        share: f64,
        budget: &Budget,
    ) -> Result<bool> {
        let ids = self.runtime.store.unaudited(served, share, version.model()?.client.concurrency()).await?;
        if ids.is_empty() || !self.accounts.have_some_to_spare().await? {
            return Ok(false);
        }
        let audits = join_all(ids.iter().map(|id| self.audit(id, version, student, budget))).await;
        audits.into_iter().collect::<Result<()>>().map(|()| true)
    }

    /// A task is tried once, by one process. If the model gives no answer, it counts neither way.
    async fn audit(&self, id: &TaskId, version: &Runnable, student: &Student, budget: &Budget) -> Result<()> {
        let store = self.runtime.store;
        if !store.begin_audit(id).await? {
            return Ok(());
        }
        let task = store.task(id).await?;
        let Brief { input, requirements } = &task.brief;
        let recorded = &Default::default();
        let mode =
            Mode::Eval { purpose: "audit".into(), recorded, own: OwnExample::Allowed, responder: None };
        let job = Job::new(self.runtime, budget, version, input, requirements, mode).without_student();
        let (draft, result) = Box::pin(job.run()).await;
        result?;
        let Some(answer) = draft.work.output.filter(|_| draft.work.error.is_none()) else { return Ok(()) };
        let weights = version.weights(store, student).await?;
        let agreed = weights.answers().agree(task.work.output.as_deref().unwrap_or_default(), &answer);
        let audit = Audit { answer, model: version.model()?.name(), cost_usd: draft.work.cost_usd };
        Ok(store.record_audit(&task, agreed, &audit).await?)
    }
}
