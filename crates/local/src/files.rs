//! Finding a model's files in a folder, in the Hugging Face cache, or on the hub.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail};
use indicatif::MultiProgress;
use serde::Deserialize;

use crate::config::{Config, TokenizerConfig, read_json};
use crate::hub::{Repository, Settings};

pub(crate) struct ModelFiles {
    pub(crate) config: Config,
    pub(crate) tokenizer: PathBuf,
    pub(crate) tokenizer_config: TokenizerConfig,
    pub(crate) weights: Vec<PathBuf>,
}

#[derive(Deserialize)]
struct ShardIndex {
    weight_map: BTreeMap<String, String>,
}

pub(crate) async fn locate(name: &str, bars: &MultiProgress) -> Result<ModelFiles> {
    let source = Source::named(name, bars)?;
    // The small files come first, so that an unusable model is refused before its weights are downloaded.
    let config = Config::read(&source.require("config.json").await?)?;
    let mut tokenizer_config: TokenizerConfig = read_json(&source.require("tokenizer_config.json").await?)?;
    if tokenizer_config.chat_template.is_none() {
        let template = source.find("chat_template.jinja").await?;
        let template =
            template.context("the model has no chat template; choose an instruction-tuned model")?;
        tokenizer_config.chat_template = Some(std::fs::read_to_string(template)?);
    }
    let tokenizer = source.require("tokenizer.json").await?;
    Ok(ModelFiles { config, tokenizer, tokenizer_config, weights: source.weights().await? })
}

enum Source {
    Folder(PathBuf),
    Hub(Box<Repository>),
}

impl Source {
    fn named(name: &str, bars: &MultiProgress) -> Result<Self> {
        let repository = match name
            .to_uppercase()
            .trim_start_matches("SMOLLM2-")
            .trim_end_matches("-INSTRUCT")
        {
            size @ ("135M" | "360M" | "1.7B") => format!("HuggingFaceTB/SmolLM2-{size}-Instruct"),
            _ if Path::new(name).is_dir() => return Ok(Self::Folder(name.into())),
            _ if name.matches('/').count() == 1 && !name.starts_with(['.', '/', '~']) => name.to_owned(),
            _ => bail!(
                "no such model; name 360M, 1.7B, a folder that exists, or OWNER/NAME on the Hugging Face hub"
            ),
        };
        let settings = Settings::read(&|variable| std::env::var(variable).ok())?;
        Ok(Self::Hub(Box::new(Repository::new(repository, settings, bars.clone()))))
    }

    async fn weights(&self) -> Result<Vec<PathBuf>> {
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
            if !Path::new(&shard).components().all(|part| matches!(part, Component::Normal(_))) {
                bail!("{INDEX} names {shard:?}, which is outside the model's folder");
            }
            paths.push(self.require(&shard).await?);
        }
        Ok(paths)
    }

    async fn require(&self, file: &str) -> Result<PathBuf> {
        self.find(file).await?.with_context(|| format!("the model has no {file}; check its name"))
    }

    fn stored(&self, file: &str) -> Option<PathBuf> {
        match self {
            Self::Folder(folder) => Some(folder.join(file)).filter(|path| path.is_file()),
            Self::Hub(repository) => repository.stored(file),
        }
    }

    async fn find(&self, file: &str) -> Result<Option<PathBuf>> {
        match (self, self.stored(file)) {
            (Self::Hub(repository), None) => repository.download(file).await,
            (_, stored) => Ok(stored),
        }
    }
}
