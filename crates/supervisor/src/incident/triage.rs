//! Setting each open incident among the others: what it holds up, what explains it, and what to do.

use hivewright_store::watch::Direction;

use super::advise::advise;
use super::group::causes;
use super::{Incident, Recommendation};
use crate::workflow::Workflow;
use crate::{Result, Supervisor};

/// How many workflows an incident names on each side of its own.
const REACH: usize = 24;

impl Supervisor {
    /// Brings the open incidents up to date, and returns them.
    pub(crate) async fn triage(&self) -> Result<Vec<Incident>> {
        let mut open = self.open_incidents().await?;
        let now = self.now();
        let mut changed = vec![false; open.len()];
        for (incident, changed) in open.iter_mut().zip(&mut changed) {
            if incident.recommendation.is_none()
                && let Some(workflow) = self.store.workflows::<Workflow>(&[&incident.workflow]).await?.pop()
            {
                incident.upstream = self.reachable(&workflow.name, Direction::Upstream, REACH).await?.names;
                incident.blocks = self.reachable(&workflow.name, Direction::Downstream, REACH).await?.names;
                incident.recommendation = Some(self.recommend(incident, &workflow).await?);
                *changed = true;
            }
        }
        let causes = causes(&open);
        for ((incident, cause), changed) in open.iter_mut().zip(causes).zip(&mut changed) {
            let is_silenced = self.settings.is_in_maintenance(&incident.workflow, now);
            *changed |= (&cause, is_silenced) != (&incident.cause, incident.is_silenced);
            incident.cause = cause;
            incident.is_silenced = is_silenced;
        }
        if changed.contains(&true) {
            let mut change = self.store.begin_watch().await?;
            for (seen, _) in open.iter().zip(changed).filter(|(_, changed)| *changed) {
                // What changed meanwhile is left for the next triage.
                let is_same = |stored: &Incident| {
                    (&stored.summary, &stored.evidence, &stored.tried, &stored.diagnosis)
                        == (&seen.summary, &seen.evidence, &seen.tried, &seen.diagnosis)
                };
                if let Some(stored) = change.find::<Incident>(&seen.id).await?.filter(is_same) {
                    let Incident { upstream, blocks, recommendation, cause, is_silenced, .. } = seen.clone();
                    change
                        .put(&Incident { upstream, blocks, recommendation, cause, is_silenced, ..stored })
                        .await?;
                }
            }
            change.commit().await?;
        }
        Ok(open)
    }

    /// The runbook that a model chose, or else the one with the best record, or else plain advice.
    async fn recommend(&self, incident: &Incident, workflow: &Workflow) -> Result<Recommendation> {
        let ranked = self.ranked_runbooks(incident, workflow).await?;
        let diagnosis = incident.diagnosis.as_ref().filter(|diagnosis| !diagnosis.is_outdated);
        let choice = diagnosis.and_then(|diagnosis| diagnosis.runbook.as_ref());
        let chosen = ranked.iter().find(|(_, record)| Some(&record.runbook) == choice);
        let so_far = self.what_was_tried(incident).await?;
        Ok(match chosen.or(ranked.first()) {
            Some((runbook, record)) => {
                let record_text = record.to_string();
                let why = [
                    so_far.as_str(),
                    if chosen.is_some() { "The diagnosis chose it." } else { "" },
                    &record_text,
                ];
                Recommendation {
                    advice: runbook.advice,
                    runbook: Some(record.runbook.clone()),
                    why: Vec::from_iter(why.into_iter().filter(|part| !part.is_empty())).join(" "),
                }
            }
            None if so_far.is_empty() => advise(incident, workflow),
            None => Recommendation { why: so_far, ..Recommendation::default() },
        })
    }

    /// What came of each runbook that has had its turn.
    async fn what_was_tried(&self, incident: &Incident) -> Result<String> {
        if incident.tried.is_empty() {
            return Ok(String::new());
        }
        let actions = self.actions_for(incident).await?;
        let account = |runbook: &String| match actions.iter().find(|action| action.plan.runbook == *runbook) {
            Some(action) => action.account(),
            None => {
                format!("The runbook {runbook} was proposed for another incident, where it does the same.")
            }
        };
        Ok(Vec::from_iter(incident.tried.iter().map(account)).join(" "))
    }
}
