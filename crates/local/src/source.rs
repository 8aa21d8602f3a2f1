//! Finding a model's files in a folder, in the Hugging Face cache, or on the hub.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail};
use indicatif::MultiProgress;
use serde::Deserialize;

use crate::config::read_json;
use crate::hub::{Repository, Settings};

#[derive(Deserialize)]
struct ShardIndex {
    weight_map: BTreeMap<String, String>,
}

pub(crate) enum Source {
    Folder(PathBuf),
    Hub(Box<Repository>),
}

impl Source {
    /// `known` is the repository that `name` is short for, if any, and `examples` are such names.
    pub(crate) fn named(
        name: &str,
        known: Option<String>,
        examples: &str,
        bars: &MultiProgress,
    ) -> Result<Self> {
        let repository = match known {
            Some(repository) => repository,
            None if Path::new(name).is_dir() => return Ok(Self::Folder(name.into())),
            None if name.matches('/').count() == 1 && !name.starts_with(['.', '/', '~']) => name.to_owned(),
            None => bail!(
                "no such model; name {examples}, a folder that exists, or OWNER/NAME on the Hugging Face hub"
            ),
        };
        let settings = Settings::read(&|variable| std::env::var(variable).ok())?;
        Ok(Self::Hub(Box::new(Repository::new(repository, settings, bars.clone()))))
    }

    pub(crate) async fn weights(&self) -> Result<Vec<PathBuf>> {
        const INDEX: &str = "model.safetensors.index.json";
        // A cached index shows that the model is sharded, with no need to ask the hub.
        if self.stored(INDEX).is_none()
            && let Some(whole) = self.find("model.safetensors").await?
        {
            return Ok(vec![whole]);
        }
        let index = self.find(INDEX).await?.context("the model has no weights in the safetensors format")?;
        let shards: BTreeSet<String> = read_json::<ShardIndex>(&index)?.weight_map.into_values().collect();
        let mut paths = Vec::new();
        for shard in shards {
            paths.push(self.require_listed(&shard, INDEX).await?);
        }
        Ok(paths)
    }

    pub(crate) async fn require(&self, file: &str) -> Result<PathBuf> {
        self.find(file).await?.with_context(|| format!("the model has no {file}; check its name"))
    }

    /// A file whose name comes from the model's own file `list`, and so cannot be trusted.
    pub(crate) async fn require_listed(&self, file: &str, list: &str) -> Result<PathBuf> {
        if !Path::new(file).components().all(|part| matches!(part, Component::Normal(_))) {
            bail!("{list} names {file:?}, which is outside the model's folder");
        }
        self.require(file).await
    }

    fn stored(&self, file: &str) -> Option<PathBuf> {
        match self {
            Self::Folder(folder) => Some(folder.join(file)).filter(|path| path.is_file()),
            Self::Hub(repository) => repository.stored(file),
        }
    }

    pub(crate) async fn find(&self, file: &str) -> Result<Option<PathBuf>> {
        match (self, self.stored(file)) {
            (Self::Hub(repository), None) => repository.download(file).await,
            (_, stored) => Ok(stored),
        }
    }
}
