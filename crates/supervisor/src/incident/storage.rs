//! Reading and changing stored incidents.

use super::Incident;
use crate::{Result, Supervisor};

impl Supervisor {
    pub(crate) async fn open_incidents(&self) -> Result<Vec<Incident>> {
        Ok(self.store.entries(None, true, self.settings.max_open_incidents).await?)
    }

    pub(crate) async fn update_incident(&self, id: &str, edit: impl FnOnce(&mut Incident)) -> Result<()> {
        let mut change = self.store.begin_watch().await?;
        if let Some(mut incident) = change.find::<Incident>(id).await? {
            edit(&mut incident);
            change.put(&incident).await?;
        }
        Ok(change.commit().await?)
    }

    /// Has each open incident's recommendation made again, since the runbooks to choose from have changed.
    pub(crate) async fn reset_recommendations(&self) -> Result<()> {
        let open = self.open_incidents().await?;
        let mut change = self.store.begin_watch().await?;
        for seen in open {
            if let Some(incident) = change.find::<Incident>(&seen.id).await? {
                change.put(&Incident { recommendation: None, ..incident }).await?;
            }
        }
        Ok(change.commit().await?)
    }
}
