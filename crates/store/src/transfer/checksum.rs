//! A backup's checksum. SQLite checks a file's structure, and would not notice a changed letter in a task.
//!
//! It sits in two fields that SQLite's header leaves to applications, so a backup is still a store like any other.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::Path;

use sha2::{Digest, Sha256};

type Header = [u8; 100];

const MAGIC: &[u8] = b"SQLite format 3\0";
/// 2 once the file has had a write-ahead log, as it has from the moment that it is opened as a store.
const WRITE_VERSION: usize = 18;
const USER_VERSION: std::ops::Range<usize> = 60..64;
const APPLICATION_ID: std::ops::Range<usize> = 68..72;
const BACKUP_ID: &[u8] = b"HvBk";

/// Of all that follows the header, which `file` has just been read past.
fn compute(file: &mut File) -> io::Result<Vec<u8>> {
    let mut hash = Sha256::new();
    let mut buffer = vec![0; 1 << 16];
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hash.finalize()[..USER_VERSION.len()].to_vec()),
            length => hash.update(&buffer[..length]),
        }
    }
}

/// Returns once the file is on disk.
pub(super) fn write(path: &Path) -> io::Result<()> {
    let mut file = File::options().read(true).write(true).open(path)?;
    let mut header: Header = [0; _];
    file.read_exact(&mut header)?;
    header[USER_VERSION].copy_from_slice(&compute(&mut file)?);
    header[APPLICATION_ID].copy_from_slice(BACKUP_ID);
    file.rewind()?;
    file.write_all(&header)?;
    file.sync_all()
}

/// What is wrong with the file, if anything. One that has served as a store has no checksum to match.
pub(super) fn flaw(path: &Path) -> io::Result<Option<&'static str>> {
    let mut file = File::open(path)?;
    let mut header: Header = [0; _];
    if file.read_exact(&mut header).is_err() || !header.starts_with(MAGIC) {
        return Ok(Some("it is not a SQLite file (unpack it first if it is compressed)"));
    }
    let has_checksum = &header[APPLICATION_ID] == BACKUP_ID && header[WRITE_VERSION] == 1;
    let is_altered = has_checksum && header[USER_VERSION] != compute(&mut file)?;
    Ok(is_altered.then_some("it was damaged, cut short or edited after it was made"))
}
