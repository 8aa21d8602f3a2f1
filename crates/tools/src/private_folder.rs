//! Folders that only their owner can enter.

use std::path::Path;
use std::{fs, io};

/// Makes `path` and the folders above it. Those that exist stay as they are.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}
