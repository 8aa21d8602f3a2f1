//! A program's own review of results.

/// Code that reviews each result. Its findings are shown with the task, and Worm reads them beside failures. They
/// fail no task.
pub trait Analyser: Send + Sync {
    /// One sentence for each thing that is wrong.
    fn review(&self, result: &Review<'_>) -> Vec<String>;
}

/// A result, as an [`Analyser`] sees it.
pub struct Review<'a>(&'a hivewright_colony::Review<'a>);

impl Review<'_> {
    /// The name of the skill that did the work.
    pub fn skill(&self) -> &str {
        self.0.skill
    }

    /// What was asked for.
    pub fn goal(&self) -> &str {
        self.0.goal
    }

    /// The model's answer, or nothing if it gave none.
    pub fn output(&self) -> &str {
        self.0.output
    }

    /// The path and the content of each file that was made or changed, in the order of their paths.
    pub fn files(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.0.files.iter().map(|(path, bytes)| (path.as_str(), bytes.as_slice()))
    }
}

impl std::fmt::Debug for Review<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Review").field("skill", &self.skill()).finish_non_exhaustive()
    }
}

pub(super) struct Adapter<A>(pub(super) A);

impl<A: Analyser> hivewright_colony::Analyser for Adapter<A> {
    fn review(&self, result: &hivewright_colony::Review<'_>) -> Vec<String> {
        self.0.review(&Review(result))
    }
}
