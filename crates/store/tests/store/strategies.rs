//! Strategies and the archive.
