//! Telling that a file has not changed, without reading it.

use std::collections::HashMap;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use cap_std::fs::{Metadata, MetadataExt};
use hivewright_core::Digest;

/// What each file held when it was last seen, and the stamp that vouches for it, if one does.
pub(super) type KnownFiles = HashMap<String, (Digest, Option<Stamp>)>;

/// Changes whenever a file does. It uses the time of the last status change, which no command can set.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Stamp {
    inode: u64,
    size: u64,
    changed: Duration,
}

impl Stamp {
    /// A file changed just now has no stamp: a second change in the same tick of the clock would go unseen.
    pub(super) fn of(metadata: &Metadata, now: SystemTime) -> Option<Self> {
        let changed =
            Duration::new(metadata.ctime().try_into().ok()?, metadata.ctime_nsec().try_into().ok()?);
        let tick = Duration::from_millis(if changed.subsec_nanos() == 0 { 2_000 } else { 20 });
        let stamp = Self { inode: metadata.ino(), size: metadata.len(), changed };
        (UNIX_EPOCH + changed + tick < now).then_some(stamp)
    }
}
