//! Showing how far long work has got.

use std::sync::Arc;

use hivewright_store::Stage;
use jiff::Timestamp;
use tokio::sync::watch;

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

tokio::task_local! {
    /// Of the operation that this task is running. Several run at once, on the same parts.
    pub(crate) static STAGE: watch::Sender<Option<Stage>>;
}

/// Tells the operation under way, if there is one, as well as whoever else is to be shown.
pub(crate) struct WithOperation(pub(crate) Arc<dyn Progress>);

impl Progress for WithOperation {
    fn begin(&self, stage: &str, steps: usize) {
        let begun = || Some(Stage { name: stage.to_owned(), done: 0, steps, at: Timestamp::now() });
        STAGE.try_with(|current| current.send_replace(begun())).ok();
        self.0.begin(stage, steps);
    }

    fn step(&self) {
        let advance = |stage: &mut Option<Stage>| {
            if let Some(stage) = stage {
                stage.done = stage.steps.min(stage.done + 1);
                stage.at = Timestamp::now();
            }
        };
        STAGE.try_with(|current| current.send_modify(advance)).ok();
        self.0.step();
    }

    fn end(&self) {
        self.0.end();
    }

    fn note(&self, text: std::fmt::Arguments<'_>) {
        self.0.note(text);
    }
}
