//! A skill as a folder.
