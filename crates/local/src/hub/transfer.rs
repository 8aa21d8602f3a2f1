//! Copying one file from the hub to the disk, whole or not at all.

use std::path::Path;

use anyhow::{Result, ensure};
use indicatif::ProgressBar;
use reqwest::StatusCode;
use sha2::{Digest, Sha256};
use tokio::fs::File;
use tokio::io::{AsyncSeekExt, AsyncWriteExt, BufWriter};

use super::client::{Client, Metadata, Transient};

/// The caller holds the blob's lock.
pub(super) async fn fetch(
    client: &Client<'_>,
    expected: &Metadata,
    blob: &Path,
    bar: &ProgressBar,
) -> Result<()> {
    let path = blob.with_added_extension("incomplete");
    let file = BufWriter::with_capacity(1 << 20, File::create(&path).await?);
    let draft = Draft { file, length: 0, hash: Sha256::new() };
    if let Err(error) = draft.complete(client, expected, bar).await {
        // The download's failure is the one to report, and the next download overwrites what is left.
        drop(tokio::fs::remove_file(&path).await);
        return Err(error);
    }
    Ok(tokio::fs::rename(path, blob).await?)
}

struct Draft {
    file: BufWriter<File>,
    length: u64,
    hash: Sha256,
}

impl Draft {
    async fn complete(mut self, client: &Client<'_>, expected: &Metadata, bar: &ProgressBar) -> Result<()> {
        let mut failures = 0;
        let mut furthest = 0;
        while let Err(error) = self.extend(client, bar).await {
            // A poor connection may break any number of times, as long as the download advances.
            if self.length > furthest {
                furthest = self.length;
                failures = 0;
            }
            client.back_off(error, &mut failures).await?;
        }
        let size = expected.size.unwrap_or(self.length);
        ensure!(self.length == size, "{} bytes arrived in place of {size}", self.length);
        let hash = hex::encode(self.hash.finalize());
        ensure!(expected.sha256.as_ref().is_none_or(|sha256| *sha256 == hash), "its checksum is wrong");
        self.file.flush().await?;
        Ok(self.file.get_ref().sync_all().await?)
    }

    async fn extend(&mut self, client: &Client<'_>, bar: &ProgressBar) -> Result<()> {
        let mut response = client.content(self.length).await?;
        if response.status() != StatusCode::PARTIAL_CONTENT {
            self.file.rewind().await?;
            self.file.get_ref().set_len(0).await?;
            self.length = 0;
            self.hash = Sha256::new();
        }
        if let Some(rest) = response.content_length() {
            bar.set_length(self.length.saturating_add(rest));
        }
        while let Some(chunk) = response.chunk().await.map_err(Transient::from)? {
            self.file.write_all(&chunk).await?;
            self.hash.update(&chunk);
            self.length += chunk.len() as u64;
            bar.set_position(self.length);
        }
        Ok(())
    }
}
