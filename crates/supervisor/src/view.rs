//! Reading what is stored, for a terminal, an API or a page. Every read has a bound.

use std::collections::BTreeMap;

use hivewright_core::invalid;
use hivewright_core::text::{clip, word};
use hivewright_store::watch::{Count, Entry};
use hivewright_store::{ListQuery, Listing};
use serde::Serialize;

use crate::event::Health;
use crate::incident::under_causes;
use crate::workflow::{Point, Workflow, checked_name};
use crate::{
    ActionRun, Graph, Incident, Mode, Record, Result, Run, Runbook, Summary, Supervisor, WorkflowStatus,
};

/// The most that any list holds.
const MAX_ROWS: u32 = 500;
const RECENT: u32 = 20;
const MAX_ACTIONS: u32 = 50;

#[derive(Debug, Clone, Serialize)]
pub struct Overview {
    pub mode: Mode,
    pub counts: Vec<Count>,
    /// The degraded first, then the progressing, each by when they last changed.
    pub workflows: Vec<WorkflowStatus>,
    pub open_incidents: u64,
    /// As many incidents are open as may be, so some degraded workflows may have none.
    pub is_full: bool,
    pub incidents: Vec<Incident>,
    /// Those that have not ended.
    pub actions: Vec<ActionRun>,
}

/// All that is known of one workflow.
#[derive(Debug, Clone, Serialize)]
pub struct Detail {
    #[serde(flatten)]
    pub status: WorkflowStatus,
    pub labels: BTreeMap<String, String>,
    /// Its timeline, oldest first.
    pub runs: Vec<Run>,
    pub earlier: Option<Summary>,
    pub metrics: BTreeMap<String, Vec<Point>>,
    pub graph: Graph,
    /// The open ones, then the latest that have ended.
    pub incidents: Vec<Incident>,
    pub actions: Vec<ActionRun>,
}

#[derive(Debug, Clone, Serialize)]
pub struct RunbookStatus {
    pub name: String,
    #[serde(flatten)]
    pub runbook: Runbook,
    pub record: Record,
}

impl Supervisor {
    pub async fn overview(&self, limit: u32) -> Result<Overview> {
        let open_incidents = self.store.count_open_entries::<Incident>().await?;
        Ok(Overview {
            mode: self.settings.mode,
            counts: self.store.count_workflows().await?,
            workflows: self.workflows(None, limit).await?,
            open_incidents,
            is_full: open_incidents >= self.settings.max_open_incidents.into(),
            incidents: self.incidents(false, limit).await?,
            actions: self.actions(false, limit).await?,
        })
    }

    /// The workflows that changed last, of one health or with the degraded first.
    pub async fn workflows(&self, health: Option<Health>, limit: u32) -> Result<Vec<WorkflowStatus>> {
        let mut statuses = Vec::new();
        for names in self.names(health, limit.min(MAX_ROWS)).await?.chunks(32) {
            let mut stored: Vec<Workflow> =
                self.store.workflows(&Vec::from_iter(names.iter().map(String::as_str))).await?;
            stored.sort_by_key(|workflow| names.iter().position(|name| *name == workflow.name));
            statuses.extend(stored.iter().map(|workflow| self.status(workflow)));
        }
        Ok(statuses)
    }

    pub(crate) async fn names(&self, only: Option<Health>, limit: u32) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for health in [Health::Degraded, Health::Progressing, Health::Healthy] {
            if only.is_none_or(|only| only == health) {
                names.extend(self.store.latest_workflows(&word(&health), limit - names.len() as u32).await?);
            }
        }
        Ok(names)
    }

    pub async fn detail(&self, name: &str) -> Result<Detail> {
        let workflow = self.workflow(name).await?;
        Ok(Detail {
            status: self.status(&workflow),
            labels: workflow.labels(self.settings.expectation(&workflow.name)),
            graph: self.graph(&workflow.name).await?,
            incidents: self.list(Some(&workflow.name), true, RECENT).await?,
            actions: self.list(Some(&workflow.name), true, RECENT).await?,
            runs: workflow.runs,
            earlier: workflow.summary,
            metrics: workflow.metrics,
        })
    }

    /// The open incidents that changed last, each effect just after its cause; with `all`, resolved ones follow.
    pub async fn incidents(&self, all: bool, limit: u32) -> Result<Vec<Incident>> {
        let mut incidents: Vec<Incident> = self.list(None, all, limit).await?;
        incidents.sort_by_key(|incident| incident.resolved_at.is_some());
        Ok(under_causes(incidents))
    }

    /// A page of incidents. Each open effect follows its cause, which is added if it is on another page.
    pub async fn list_incidents(&self, asked: &ListQuery) -> Result<Listing<Incident>> {
        let mut listing = self.store.list_incidents::<Incident>(asked).await?;
        let mut incidents = Vec::new();
        for incident in &listing.items {
            let is_there = |id: &&String| listing.items.iter().chain(&incidents).any(|it| it.id == **id);
            if let Some(cause) =
                incident.cause.as_ref().filter(|id| incident.resolved_at.is_none() && !is_there(id))
            {
                incidents.extend(self.store.find_entry::<Incident>(cause).await?);
            }
            incidents.push(incident.clone());
        }
        listing.items = under_causes(incidents);
        Ok(listing)
    }

    /// A page of workflows, the degraded first.
    pub async fn list_workflows(&self, asked: &ListQuery) -> Result<Listing<WorkflowStatus>> {
        let listing = self.store.list_workflows::<Workflow>(asked).await?;
        let statuses = listing.items.iter().map(|workflow| self.status(workflow)).collect();
        Ok(listing.with(statuses))
    }

    /// The open one, then those that ended last.
    pub async fn actions_for(&self, incident: &Incident) -> Result<Vec<ActionRun>> {
        let mut actions: Vec<ActionRun> = self.list(Some(&incident.workflow), true, MAX_ACTIONS).await?;
        actions.retain(|action| action.incident == incident.id);
        Ok(actions)
    }

    pub async fn actions(&self, all: bool, limit: u32) -> Result<Vec<ActionRun>> {
        self.list(None, all, limit).await
    }

    pub async fn incident(&self, id: &str) -> Result<Incident> {
        self.entry(id).await
    }

    pub async fn action(&self, id: &str) -> Result<ActionRun> {
        self.entry(id).await
    }

    /// The most promising first.
    pub async fn runbooks(&self) -> Result<Vec<RunbookStatus>> {
        let mut all = Vec::new();
        for (name, runbook) in &self.runbooks {
            all.push(RunbookStatus {
                name: name.clone(),
                runbook: runbook.clone(),
                record: self.record(name).await?,
            });
        }
        all.sort_by(|a, b| b.record.success_chance().total_cmp(&a.record.success_chance()));
        Ok(all)
    }

    async fn entry<T: Entry>(&self, id: &str) -> Result<T> {
        let kind = T::KIND;
        let id = clip(&id.replace('\0', " "), 80);
        let unknown = || invalid!("there is no {kind} {id:?}; `hivewright watch {kind}s --all` shows them");
        Ok(self.store.find_entry(&id).await?.ok_or_else(unknown)?)
    }

    async fn list<T: Entry>(&self, workflow: Option<&str>, all: bool, limit: u32) -> Result<Vec<T>> {
        let limit = limit.min(MAX_ROWS);
        let mut entries: Vec<T> = self.store.entries(workflow, true, limit).await?;
        if all {
            entries.extend(self.store.entries(workflow, false, limit - entries.len() as u32).await?);
        }
        Ok(entries)
    }

    pub(crate) async fn workflow(&self, name: &str) -> Result<Workflow> {
        let name = checked_name(name)?;
        let unknown = || invalid!("no workflow {name:?} is watched; `hivewright watch status` shows them");
        Ok(self.store.workflows(&[&name]).await?.pop().ok_or_else(unknown)?)
    }
}
