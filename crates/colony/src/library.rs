//! The skills that come with the binary. Each enters the store when it is first used, and is an ordinary skill from then on.

use hivewright_core::skill::folder::Loaded;
use hivewright_store::{Actor, Store, Version};

use crate::Result;

/// The skill that answers when no other fits.
pub(crate) const GENERAL: &str = "general";
/// The skill by which the Supervisor explains an incident. It needs the Supervisor's facts as its input.
pub(crate) const DIAGNOSE: &str = "diagnose";

#[derive(Default)]
pub struct Library(pub Vec<Loaded>);

impl Library {
    /// A skill's live version. A user's own skill of the same name comes first.
    pub async fn live_version(&self, store: &Store, name: &str) -> Result<Version> {
        if let Some(live) = store.find_live_version(name).await? {
            return Ok(live);
        }
        if let Some(bundled) = self.0.iter().find(|bundled| bundled.skill.name == name) {
            store.add_skill(&bundled.skill, &bundled.blobs, &Actor::Scout).await?;
        }
        Ok(store.live_version(name).await?)
    }
}
