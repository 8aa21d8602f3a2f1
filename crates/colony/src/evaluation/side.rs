//! What is evaluated: a stored version, or a prompt that is only in a file.

use std::sync::Arc;

use hivewright_core::skill::Skill;
use hivewright_core::skill::folder::Loaded;
use hivewright_store::Version;

use crate::versions::Versions;
use crate::{Result, Runnable};

#[derive(Clone)]
pub struct Side {
    pub(super) runnable: Arc<Runnable>,
    pub(super) version: Option<Version>,
    pub(super) path: Option<String>,
}

impl Side {
    pub(super) async fn stored(versions: Versions<'_>, name: &str, number: Option<u32>) -> Result<Self> {
        let mut version = versions.library.live_version(versions.store, name).await?;
        if let Some(number) = number {
            version = versions.store.version(name, number).await?;
        }
        Ok(Self { runnable: versions.load(&version.digest).await?, version: Some(version), path: None })
    }

    pub(super) async fn unstored(versions: Versions<'_>, path: &str, loaded: Loaded) -> Result<Self> {
        loaded.skill.validate()?;
        for bytes in &loaded.blobs {
            versions.store.put_file(bytes).await?;
        }
        let runnable = Arc::new(Runnable::new(loaded.skill, versions.models));
        Ok(Self { runnable, version: None, path: Some(path.to_owned()) })
    }

    pub fn skill(&self) -> &Skill {
        self.runnable.skill()
    }

    pub fn stored_name(&self) -> Option<&str> {
        self.version.as_ref().map(|version| version.name.as_str())
    }

    /// Whether the model is asked the same by both.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        let content = |side: &Self| {
            let unnamed = Skill { name: String::new(), description: String::new(), ..side.skill().clone() };
            (unnamed, side.runnable.model().map(|model| model.name()).ok())
        };
        content(self) == content(other)
    }
}
