//! Loading stored versions, ready to run.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use hivewright_core::Digest;
use hivewright_core::task::Task;
use hivewright_store::{Store, Version};
use parking_lot::Mutex;

use crate::planner::{Planner, Subject, Target};
use crate::{Library, Models, Result, Runnable};

const MOST_KEPT: usize = 256;

/// Content never changes under its hash, nor a version under its number, so nothing here can be stale.
#[derive(Default)]
pub(crate) struct VersionCache {
    skills: Cache<Digest, Arc<Runnable>>,
    planners: Cache<Digest, Planner>,
    numbered: Cache<(String, u32), Arc<Version>>,
}

struct Cache<K, V>(Mutex<HashMap<K, V>>);

impl<K, V> Default for Cache<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Hash + Eq + Clone, V: Clone> Cache<K, V> {
    async fn get(&self, key: &K, load: impl Future<Output = Result<V>>) -> Result<V> {
        if let Some(known) = self.0.lock().get(key) {
            return Ok(known.clone());
        }
        let value = load.await?;
        let mut all = self.0.lock();
        if all.len() >= MOST_KEPT {
            all.clear();
        }
        all.insert(key.clone(), value.clone());
        Ok(value)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Versions<'a> {
    pub(crate) store: &'a Store,
    pub(crate) library: &'a Library,
    pub(crate) models: &'a Models,
    pub(crate) cache: &'a VersionCache,
}

impl Versions<'_> {
    /// The skill's version or candidate with this hash.
    pub(crate) async fn load(&self, digest: &Digest) -> Result<Arc<Runnable>> {
        let load = async { Ok(Arc::new(Runnable::new(self.store.skill(digest).await?, self.models))) };
        self.cache.skills.get(digest, load).await
    }

    async fn load_planner(&self, digest: &Digest) -> Result<Planner> {
        let load = async { Ok(Planner::new(self.store.skill(digest).await?, self.models)) };
        self.cache.planners.get(digest, load).await
    }

    pub(crate) async fn load_as(&self, target: Target, digest: &Digest) -> Result<Subject> {
        Ok(match target {
            Target::Skill => Subject::Skill(self.load(digest).await?),
            Target::Planner => Subject::Planner(self.load_planner(digest).await?),
        })
    }

    pub(crate) async fn live(&self, name: &str) -> Result<(Version, Arc<Runnable>)> {
        let version = self.library.live_version(self.store, name).await?;
        let runnable = self.load(&version.digest).await?;
        Ok((version, runnable))
    }

    pub(crate) async fn live_planner(&self) -> Result<(Version, Planner)> {
        let version = self.library.live_version(self.store, Planner::STORED_AS).await?;
        let planner = self.load_planner(&version.digest).await?;
        Ok((version, planner))
    }

    pub(crate) async fn numbered(&self, skill: &str, number: u32) -> Result<Arc<Version>> {
        let load = async { Ok(Arc::new(self.store.version(skill, number).await?)) };
        self.cache.numbered.get(&(skill.to_owned(), number), load).await
    }

    pub(crate) async fn load_numbered(&self, skill: &str, number: u32) -> Result<Arc<Runnable>> {
        self.load(&self.numbered(skill, number).await?.digest).await
    }

    /// A task keeps the version or candidate that it was given, whatever has been promoted since.
    pub(crate) async fn of_task(&self, task: &Task) -> Result<Arc<Runnable>> {
        match task.origin.candidate() {
            Some(candidate) => self.load(&self.store.candidate(candidate).await?.digest).await,
            None => self.load_numbered(&task.skill, task.version).await,
        }
    }
}
