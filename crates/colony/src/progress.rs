//! Showing how far long work has got.

/// Shows how far a long job has got. `()` shows nothing.
pub trait Progress: Send + Sync {
    /// A stage of at most `steps` steps begins, and ends the one before it.
    fn begin(&self, _stage: &str, _steps: usize) {}
    fn step(&self) {}
    fn end(&self) {}
    /// What a user's task is doing just now.
    fn note(&self, _text: std::fmt::Arguments<'_>) {}
}

impl Progress for () {}
