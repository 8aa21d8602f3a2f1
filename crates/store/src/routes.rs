//! All that must be known to admit a request and give it a version.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use hivewright_core::{CandidateId, Digest, RolloutId, invalid};

use crate::Result;
use crate::records::{Token, Version};

/// A process trusts what it has read for this long. Whoever changes any of it waits as long before reporting success,
/// so no request that follows a revocation or a rollback is served from before it.
pub(crate) const TRUSTED_FOR: Duration = Duration::from_millis(20);

/// As the store held them at one moment. It is cheap to clone.
#[derive(Debug, Clone)]
pub struct Routes {
    /// See [`Store::revision`](crate::Store::revision).
    pub revision: i64,
    pub(crate) tables: Arc<Tables>,
}

#[derive(Debug)]
pub(crate) struct Tables {
    /// The audit entry as of which they hold.
    pub(crate) seq: i64,
    /// Those that are not revoked, by hash.
    pub(crate) tokens: HashMap<Digest, Token>,
    /// By every name that leads to the skill.
    pub(crate) skills: HashMap<String, Arc<Route>>,
}

/// What a new task of a skill may run.
#[derive(Debug)]
pub struct Route {
    pub live: Version,
    pub canary: Option<CanaryRoute>,
    pub(crate) is_archived: bool,
}

/// A canary that takes traffic from the live version.
#[derive(Debug)]
pub struct CanaryRoute {
    pub rollout: RolloutId,
    pub candidate: CandidateId,
    /// Of the candidate's content.
    pub digest: Digest,
    pub widenings: u32,
}

pub(crate) fn archived(name: &str) -> crate::StoreError {
    invalid!("{name} is archived; `hivewright skill unarchive {name}` puts it back in use").into()
}

impl Routes {
    pub fn token(&self, hash: &Digest) -> Option<&Token> {
        self.tables.tokens.get(hash)
    }

    /// A former name leads to its skill, and an archived skill is refused.
    pub fn of_skill(&self, name: &str) -> Result<Option<Arc<Route>>> {
        match self.tables.skills.get(name) {
            Some(route) if route.is_archived => Err(archived(&route.live.name)),
            found => Ok(found.cloned()),
        }
    }

    /// Whether a skill has this name or once had it, archived or not.
    pub fn has_name(&self, name: &str) -> bool {
        self.tables.skills.contains_key(name)
    }

    /// One for each skill in use.
    pub fn all(&self) -> impl Iterator<Item = &Route> {
        let present = self.tables.skills.iter().filter(|(name, route)| **name == route.live.name);
        present.map(|(_, route)| &**route).filter(|route| !route.is_archived)
    }
}

/// With no canary.
impl From<Version> for Route {
    fn from(live: Version) -> Self {
        Self { live, canary: None, is_archived: false }
    }
}

impl Route {
    /// The hash of each content that it may serve.
    pub fn digests(&self) -> impl Iterator<Item = &Digest> {
        [&self.live.digest].into_iter().chain(self.canary.as_ref().map(|canary| &canary.digest))
    }
}
