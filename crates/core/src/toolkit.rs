//! What the runtime must know about tools and the files that they work on.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Digest;

/// A file whose bytes are stored once, by hash.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Attachment {
    pub digest: Digest,
    pub executable: bool,
}

/// A workspace's files at one moment, by their relative path with `/` between its parts.
pub type Snapshot = BTreeMap<String, Attachment>;

/// How far a tool's effects reach, which decides what may be done again after a crash or in a replay.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    /// It changes nothing.
    Reads,
    /// It changes only the workspace, which can be put back as it was.
    Workspace,
    /// It reads from the outside world, and changes nothing there.
    OutsideRead,
    /// It may change the outside world, so it must never run twice by accident.
    OutsideWrite,
}

/// Whether `files` has the file `wanted`, in which a leading `*` stands for any beginning.
pub fn is_written(wanted: &str, files: &Snapshot) -> bool {
    files.contains_key(wanted) || wanted.starts_with('*') && files.keys().any(|path| is_named(wanted, path))
}

/// The same, of one path.
pub fn is_named(wanted: &str, path: &str) -> bool {
    wanted.strip_prefix('*').map_or(path == wanted, |end| path.ends_with(end))
}
