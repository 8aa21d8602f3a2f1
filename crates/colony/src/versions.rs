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

/// A version never changes under its number, nor content under its hash while the store's revision stays the same.
#[derive(Default)]
pub(crate) struct VersionCache {
    skills: Cache<Digest, (i64, Arc<Runnable>)>,
    planners: Cache<(Digest, i64), Planner>,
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
        self.put(key, value.clone());
        Ok(value)
    }

    fn put(&self, key: &K, value: V) {
        let mut all = self.0.lock();
        if all.len() >= MOST_KEPT {
            all.clear();
        }
        all.insert(key.clone(), value);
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
        self.load_at(digest, self.store.revision().await?).await
    }

    /// The same, as it was at `revision` or later.
    async fn load_at(&self, digest: &Digest, revision: i64) -> Result<Arc<Runnable>> {
        let known = self.cache.skills.0.lock().get(digest).cloned();
        let stale = match known {
            Some((read_at, runnable)) if read_at >= revision => return Ok(runnable),
            known => known.map(|(_, runnable)| runnable),
        };
        let skill = Box::pin(self.store.skill(digest)).await?;
        // Most revisions are about other content, and then the index of the pool need not be built again.
        let same = stale.filter(|stale| *stale.skill() == skill);
        let runnable = same.unwrap_or_else(|| Arc::new(Runnable::new(skill, self.models)));
        self.cache.skills.put(digest, (revision, runnable.clone()));
        Ok(runnable)
    }

    async fn load_planner(&self, digest: &Digest) -> Result<Planner> {
        let load = async { Ok(Planner::new(self.store.skill(digest).await?, self.models)) };
        self.cache.planners.get(&(digest.clone(), self.store.revision().await?), load).await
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
        self.of_task_at(task, self.store.revision().await?).await
    }

    /// The same for a task that Scout has just made in this process. The revision came with its version.
    pub(crate) async fn of_new_task(&self, task: &Task) -> Result<Arc<Runnable>> {
        self.of_task_at(task, self.store.revision_seen()).await
    }

    async fn of_task_at(&self, task: &Task, revision: i64) -> Result<Arc<Runnable>> {
        match task.origin.candidate() {
            Some(candidate) => self.load_at(&self.store.candidate(candidate).await?.digest, revision).await,
            None => self.load_at(&self.numbered(&task.skill, task.version).await?.digest, revision).await,
        }
    }
}
