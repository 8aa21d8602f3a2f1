//! Finding a model's files in a folder, in the Hugging Face cache, or on the hub.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail};
use hf_hub::progress::{DownloadEvent, ProgressEvent, ProgressHandler};
use hf_hub::{HFClient, HFError};
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use serde::Deserialize;

use crate::config::{Config, read_json};
use crate::vocabulary::TokenizerConfig;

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
    Hub { client: HFClient, repository: String, bars: MultiProgress },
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
        Ok(Self::Hub { client: HFClient::new()?, repository, bars: bars.clone() })
    }

    async fn weights(&self) -> Result<Vec<PathBuf>> {
        const INDEX: &str = "model.safetensors.index.json";
        // A cached index shows that the model is sharded, with no need to ask the hub.
        if self.stored(INDEX).await.is_none()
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

    async fn stored(&self, file: &str) -> Option<PathBuf> {
        match self {
            Self::Folder(folder) => Some(folder.join(file)).filter(|path| path.is_file()),
            Self::Hub { client, repository, .. } => {
                let (owner, name) = hf_hub::split_id(repository);
                client
                    .model(owner, name)
                    .download_file()
                    .filename(file)
                    .local_files_only(true)
                    .send()
                    .await
                    .ok()
            }
        }
    }

    async fn find(&self, file: &str) -> Result<Option<PathBuf>> {
        let stored = self.stored(file).await;
        let (Self::Hub { client, repository, bars }, None) = (self, &stored) else { return Ok(stored) };
        let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes}, {eta} left")?;
        let bar = bars.add(ProgressBar::new(0).with_style(style).with_message(format!("Downloading {file}")));
        let (owner, name) = hf_hub::split_id(repository);
        let download = Download { bar: bar.clone(), what: format!("{file} of {repository}") };
        let result = client.model(owner, name).download_file().filename(file).progress(download).send().await;
        bar.finish_and_clear();
        match result {
            Ok(path) => Ok(Some(path)),
            Err(HFError::EntryNotFound { .. }) => Ok(None),
            Err(error) => Err(error).with_context(|| {
                format!("could not download {file}; check the name and the connection, or name a folder")
            }),
        }
    }
}

struct Download {
    bar: ProgressBar,
    what: String,
}

impl ProgressHandler for Download {
    fn on_progress(&self, event: &ProgressEvent) {
        match event {
            ProgressEvent::Download(DownloadEvent::Start { total_bytes, .. }) => {
                self.bar.set_length(*total_bytes);
                if *total_bytes > 20_000_000 {
                    tracing::info!("Downloading {} ({} MB), once", self.what, total_bytes / 1_000_000);
                }
            }
            ProgressEvent::Download(DownloadEvent::Progress { files }) => {
                self.bar.set_position(files.iter().map(|file| file.bytes_completed).sum());
            }
            ProgressEvent::Download(DownloadEvent::AggregateProgress { bytes_completed, .. }) => {
                self.bar.set_position(*bytes_completed);
            }
            _ => {}
        }
    }
}
