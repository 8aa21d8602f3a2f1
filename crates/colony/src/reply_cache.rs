//! Replies kept in a folder, so that a request is paid for once. The folder can be copied between machines, or deleted.

use std::io::Write;
use std::path::PathBuf;

use hivewright_core::Digest;
use hivewright_core::chat::Reply;

use crate::{Error, Result};

#[derive(Debug, Clone)]
pub struct ReplyCache {
    pub folder: PathBuf,
}

impl ReplyCache {
    /// A file that cannot be read, as after a power cut, only means that the request is made again.
    pub(crate) fn get(&self, request: &Digest) -> Option<Reply> {
        serde_json::from_slice(&std::fs::read(self.folder.join(request.as_str())).ok()?).ok()
    }

    pub(crate) fn put(&self, request: &Digest, reply: &Reply) -> Result<()> {
        let write = || {
            let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
            file.write_all(&serde_json::to_vec(reply)?)?;
            std::io::Result::Ok(file.persist(self.folder.join(request.as_str())).map(drop)?)
        };
        write().map_err(|error| {
            Error::Failed(format!("cannot cache a reply in {}: {error}", self.folder.display()))
        })
    }
}
