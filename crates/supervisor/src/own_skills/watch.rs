//! Looking at each skill that is in use for a regression.

use std::collections::BTreeSet;

use hivewright_store::{Measure, Version};

use super::SOURCE;
use super::regression::{HISTORY, History};
use crate::ingest::Update;
use crate::workflow::{Regression, Workflow};
use crate::{Kind, Result, Supervisor};

const MEASURES: [Measure; 4] = [Measure::Errors, Measure::Ratings, Measure::Latency, Measure::Cost];
/// A skill with no task for this long has nothing new to show.
const ACTIVE_DAYS: u32 = 2;

impl Supervisor {
    pub(crate) async fn watch_own_skills(&self) -> Result<()> {
        if !self.settings.own_tasks {
            return Ok(());
        }
        let active =
            self.store.tallies(ACTIVE_DAYS).await?.into_iter().map(|day| format!("{SOURCE}/{}", day.skill));
        let troubled =
            self.open_incidents().await?.into_iter().filter(|incident| incident.kind == Kind::Regressed);
        let names = BTreeSet::from_iter(active.chain(troubled.map(|incident| incident.workflow)));
        let in_use = self.store.live_versions().await?;
        for name in names {
            let workflow = self.store.workflows::<Workflow>(&[&name]).await?.pop().unwrap_or_default();
            let found = match in_use.iter().find(|live| name == format!("{SOURCE}/{}", live.name)) {
                Some(live) => self.regressions(live, &workflow).await?,
                None => Vec::new(),
            };
            if found != workflow.regressions {
                self.update(vec![(name, Update::Regressions(found))]).await?;
            }
        }
        Ok(())
    }

    async fn regressions(&self, live: &Version, workflow: &Workflow) -> Result<Vec<Regression>> {
        let parent = match live.parent {
            Some(number) => Some(self.store.version(&live.name, number).await?),
            None => None,
        };
        let read = async |version: &Version, measure| -> Result<_> {
            let mut measurements = self.store.measurements(version, measure, HISTORY).await?;
            // A person who has the workflow forgotten accepts how it then stood.
            measurements.retain(|task| Some(task.at) > workflow.forgotten_at);
            Ok(measurements)
        };
        let mut found = Vec::new();
        for measure in MEASURES {
            let of_live = &read(live, measure).await?;
            let of_parent = &match &parent {
                Some(parent) if of_live.len() < HISTORY as usize => read(parent, measure).await?,
                _ => Vec::new(),
            };
            let known = workflow.regressions.iter().find(|known| known.measure == measure);
            found.extend(History { measure, live, of_live, of_parent }.regression(known));
        }
        Ok(found)
    }
}
