//! Users' own code that reviews results.

use std::collections::BTreeMap;

/// Code that reviews each result. Its findings are shown with the task, and Worm reads them beside failures.
pub trait Analyser: Send + Sync {
    /// One sentence for each thing that is wrong.
    fn review(&self, result: &Review<'_>) -> Vec<String>;
}

/// A result, as an [`Analyser`] sees it.
#[non_exhaustive]
pub struct Review<'a> {
    pub skill: &'a str,
    pub goal: &'a str,
    pub output: &'a str,
    /// The files that were made, by path.
    pub files: &'a BTreeMap<String, Vec<u8>>,
}
