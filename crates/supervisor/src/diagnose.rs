//! Having a model explain each incident, and choose among the runbooks that fit it.

use hivewright_core::text::clip;
use jiff::{SignedDuration, Timestamp};

use crate::ask::Facts;
use crate::sources::redact;
use crate::{Diagnosis, Incident, Result, Supervisor, own_tasks};

const MAX_DIAGNOSIS: usize = 1500;
const DIAGNOSES_A_TICK: usize = 4;
/// After this long with no answer, the process that asked is taken to have ended.
const LONGEST_ANSWER: SignedDuration = SignedDuration::from_mins(30);

impl Incident {
    /// Whether it has no diagnosis, and no process is at work on one.
    fn is_undiagnosed(&self, now: Timestamp) -> bool {
        let is_left = |since| now.duration_since(since) > LONGEST_ANSWER;
        self.diagnosis.as_ref().is_none_or(|diagnosis| diagnosis.waiting_since.is_some_and(is_left))
    }
}

impl Supervisor {
    /// Hivewright's own failures are left out: the model may be what is down, and its failure would be diagnosed in turn.
    pub(crate) fn wants_diagnosis(&self, incident: &Incident) -> bool {
        self.diagnoser.is_some() && incident.source != own_tasks::SOURCE && incident.kind.is_outage()
    }

    /// Has the model explain a few announced incidents, each once, so that the cap on notices caps its calls too.
    pub(crate) async fn diagnose(&self) -> Result<()> {
        let Some(diagnoser) = &self.diagnoser else { return Ok(()) };
        let mut open = self.open_incidents().await?;
        open.retain(|one| {
            one.is_announced
                && one.needs_attention()
                && one.is_undiagnosed(self.now())
                && self.wants_diagnosis(one)
        });
        open.truncate(DIAGNOSES_A_TICK);
        for incident in open {
            let mut is_ours = false;
            self.update_incident(&incident.id, |stored| {
                is_ours = stored.is_undiagnosed(self.now());
                if is_ours {
                    stored.diagnosis =
                        Some(Diagnosis { waiting_since: Some(self.now()), ..Diagnosis::default() });
                }
            })
            .await?;
            if !is_ours {
                continue;
            }
            let mut facts = Facts::default();
            self.gather_facts(&self.detail(&incident.workflow).await?, &mut facts).await?;
            let offered = self.ranked_runbooks(&incident, &self.workflow(&incident.workflow).await?).await?;
            let list = offered
                .iter()
                .map(|(runbook, record)| format!("\n- {}: {} {record}", record.runbook, runbook.description));
            let list = if offered.is_empty() {
                String::new()
            } else {
                format!("\n\nRunbooks:{}", list.collect::<String>())
            };
            let question =
                format!("What is wrong with {:?}, and what should be done?{list}", incident.workflow);
            let diagnosis = match diagnoser.explain(facts.prompt(&question)).await {
                Ok((reply, task)) => {
                    let runbook = chosen(&reply)
                        .filter(|name| offered.iter().any(|(_, record)| record.runbook == *name));
                    Diagnosis {
                        text: clip(&redact(&reply), MAX_DIAGNOSIS),
                        runbook,
                        task,
                        waiting_since: None,
                    }
                }
                Err(error) => Diagnosis {
                    text: format!("The model gave no diagnosis: {}", clip(&error, 300)),
                    ..Diagnosis::default()
                },
            };
            self.update_incident(&incident.id, |stored| {
                stored
                    .recommendation
                    .take_if(|_| diagnosis.runbook.is_some() && stored.resolved_at.is_none());
                stored.diagnosis = Some(diagnosis);
            })
            .await?;
        }
        Ok(())
    }
}

/// The name after a reply's last `Runbook:`.
fn chosen(reply: &str) -> Option<String> {
    let name = reply
        .rsplit_once("Runbook:")?
        .1
        .split_whitespace()
        .find(|word| word.contains(char::is_alphanumeric))?;
    Some(name.trim_matches(|c: char| !c.is_alphanumeric()).to_owned())
}
