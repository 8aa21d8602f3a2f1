//! Reporting to another supervisor. Each report is the whole present state, so a lost one costs only time.

use std::time::Duration;

use jiff::Timestamp;

use crate::event::{Event, Health, Schedule, State};
use crate::settings::{ReportTo, secret};
use crate::{Incident, Result, Supervisor};

const SOURCE: &str = "supervisor";
const TIMEOUT: Duration = Duration::from_secs(20);
/// The resolved incidents that are repeated in each report.
const RESOLVED: u32 = 500;
/// Events to a request, which keeps each well under the other side's limit.
const PAGE: usize = 100;

/// Over there, each kind of incident of each workflow is a workflow, and each incident a run of it.
fn event(name: &str, incident: &Incident) -> Event {
    let workflow = format!("{name}/{}/{}", incident.workflow, hivewright_core::text::word(&incident.kind));
    let state = if incident.resolved_at.is_some() { State::Complete } else { State::Running };
    let event = Event::new(SOURCE, workflow, &incident.id, incident.updated_at, state);
    Event {
        health: if incident.resolved_at.is_some() { Health::Healthy } else { Health::Degraded },
        reason: incident.summary.clone(),
        detail: incident.evidence.join("\n"),
        started_at: Some(incident.opened_at),
        ..event
    }
}

/// It has a schedule, so that the other supervisor notices when this one falls silent.
fn heartbeat(name: &str, now: Timestamp) -> Event {
    Event {
        schedule: Some(Schedule { cron: "* * * * *".to_owned(), time_zone: None }),
        ..Event::new(SOURCE, name, now.to_string(), now, State::Complete)
    }
}

impl Supervisor {
    /// Sends a heartbeat and the announced incidents to `report_to`, if that is set. The inner error is the other side's.
    pub async fn report(&self) -> Result<std::result::Result<(), String>> {
        let Some(to) = &self.settings.report_to else { return Ok(Ok(())) };
        let mut incidents = self.open_incidents().await?;
        incidents.extend(self.store.entries(None, false, RESOLVED).await?);
        let announced = incidents.into_iter().filter(|incident| incident.is_announced);
        let mut events: Vec<Event> = announced.map(|incident| event(&to.name, &incident)).collect();
        events.push(heartbeat(&to.name, self.now()));
        Ok(self
            .send(to, &events)
            .await
            .map_err(|why| format!("the report to another supervisor failed: {why}")))
    }

    async fn send(&self, to: &ReportTo, events: &[Event]) -> std::result::Result<(), String> {
        for page in events.chunks(PAGE) {
            let request =
                self.http()?.post(&to.url).bearer_auth(secret(&to.secret_env)?).timeout(TIMEOUT).json(page);
            let reply = request.send().await.and_then(reqwest::Response::error_for_status);
            reply.map_err(|error| error.without_url().to_string())?;
        }
        Ok(())
    }
}
