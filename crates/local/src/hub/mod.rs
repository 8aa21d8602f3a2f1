//! Downloading from the Hugging Face hub into the cache that its clients share.
//!
//! The `hf-hub` crate does this too, but always links the Xet storage client, which is slow to build and large.

mod cache;
mod client;
mod settings;
#[cfg(test)]
mod tests;
mod transfer;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

use self::cache::Cache;
use self::client::{Client, Metadata, Transient};
pub(crate) use self::settings::Settings;

/// Whether a download failed for a reason that may pass.
pub(crate) fn is_transient(error: &anyhow::Error) -> bool {
    error.is::<Transient>()
}

/// The main branch of a model's repository.
pub(crate) struct Repository {
    name: String,
    cache: Cache,
    settings: Settings,
    bars: MultiProgress,
}

impl Repository {
    pub(crate) fn new(name: String, settings: Settings, bars: MultiProgress) -> Self {
        Self { cache: Cache::new(&settings.cache, &name), name, settings, bars }
    }

    pub(crate) fn stored(&self, file: &str) -> Option<PathBuf> {
        self.cache.find(file)
    }

    /// `None` if the repository has no such file.
    pub(crate) async fn download(&self, file: &str) -> Result<Option<PathBuf>> {
        ensure!(!self.settings.offline, "{file} is not in the cache; unset HF_HUB_OFFLINE to download it");
        self.fetch(file).await.with_context(|| {
            format!("could not download {file}; check the name and the connection, or name a folder")
        })
    }

    async fn fetch(&self, file: &str) -> Result<Option<PathBuf>> {
        let client = Client::new(&self.settings, &self.name, file)?;
        let Some(metadata) = client.metadata().await? else { return Ok(None) };
        let unwritable = || format!("cannot write to {}", self.settings.cache.display());
        let waiting = || tracing::info!("Waiting for another download of {file} of {}", self.name);
        let _lock = self.cache.lock(&metadata.etag, waiting).await.with_context(unwritable)?;
        let blob = self.cache.blob(&metadata.etag);
        if !blob.is_file() {
            transfer::fetch(&client, &metadata, &blob, &self.announce(file, &metadata)?).await?;
        }
        self.cache.link(&metadata.commit, file, &metadata.etag).map(Some).with_context(unwritable)
    }

    /// The bar is cleared when it is dropped.
    fn announce(&self, file: &str, metadata: &Metadata) -> Result<ProgressBar> {
        let size = metadata.size.unwrap_or(0);
        if size > 20_000_000 {
            tracing::info!("Downloading {file} of {} ({} MB), once", self.name, size / 1_000_000);
        }
        let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes}, {eta} left")?;
        let bar = ProgressBar::new(size).with_style(style).with_finish(ProgressFinish::AndClear);
        Ok(self.bars.add(bar.with_message(format!("Downloading {file}"))))
    }
}
