//! Turning what a model wrote into a change to a file, however loosely it wrote it.

mod blocks;
mod definitions;
mod indent;
mod replace;

pub use blocks::{Folder, Written, block_for, last_block, paths, unfenced};
pub use replace::{Replaced, replace};
