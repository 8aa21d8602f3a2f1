//! The skills that come with the binary. Each enters the store when it is first used, and is an ordinary skill from then on.

use std::sync::Arc;

use hivewright_core::skill::Skill;
use hivewright_core::skill::folder::Loaded;
use hivewright_core::{Invalid, invalid};
use hivewright_store::{Access, Actor, Route, Routes, Store, Version};

use crate::Result;
use crate::planner::Planner;

/// The skill that answers when no other fits.
pub(crate) const GENERAL: &str = "general";
/// The skill by which the Supervisor explains an incident. It needs the Supervisor's facts as its input.
pub(crate) const DIAGNOSE: &str = "diagnose";

pub struct Library {
    pub names: Vec<&'static str>,
    /// Parses the skills, which a process that uses only stored ones never needs.
    pub load: fn() -> std::result::Result<&'static [Loaded], Invalid>,
}

impl Default for Library {
    fn default() -> Self {
        Self { names: Vec::new(), load: || Ok(&[]) }
    }
}

impl Library {
    /// A skill's live version. A user's own skill of the same name comes first.
    pub async fn live_version(&self, store: &Store, name: &str) -> Result<Version> {
        if let Some(live) = store.find_live_version(name).await? {
            return Ok(live);
        }
        if let Some(bundled) = (self.load)()?.iter().find(|bundled| bundled.skill.name == name) {
            store.add_skill(&bundled.skill, &bundled.blobs, &Actor::Scout).await?;
        }
        Ok(store.live_version(name).await?)
    }

    /// What a new task of this skill may run, which may be under a newer name. An archived skill is refused.
    pub(crate) async fn route(&self, store: &Store, routes: &Routes, name: &str) -> Result<Arc<Route>> {
        if let Some(route) = routes.of_skill(name)? {
            return Ok(route);
        }
        store.check_outage(Access::Read)?;
        Ok(Arc::new(Box::pin(self.live_version(store, name)).await?.into()))
    }

    /// The bundled skills, apart from those that have been archived or renamed.
    pub async fn listed(&self, store: &Store) -> Result<Vec<&Skill>> {
        let unlisted = store.unlisted_names().await?;
        Ok((self.load)()?
            .iter()
            .map(|bundled| &bundled.skill)
            .filter(|skill| !unlisted.contains(&skill.name))
            .collect())
    }

    pub async fn rename(&self, store: &Store, old: &str, new: &str, actor: &Actor) -> Result<Version> {
        refuse_reserved(old, "renamed")?;
        refuse_reserved(new, "replaced")?;
        self.live_version(store, old).await?;
        Ok(store.rename_skill(old, new, actor).await?)
    }

    pub async fn archive(&self, store: &Store, name: &str, actor: &Actor) -> Result<Version> {
        refuse_reserved(name, "archived")?;
        self.live_version(store, name).await?;
        Ok(store.set_archived(name, true, actor).await?)
    }
}

fn refuse_reserved(name: &str, verb: &str) -> Result<()> {
    if [GENERAL, DIAGNOSE, Planner::STORED_AS].contains(&name) {
        return Err(invalid!(
            "Hivewright itself calls the skill {name} by that name, so it cannot be {verb}"
        )
        .into());
    }
    Ok(())
}
