//! All that Worm may touch in the store. It has no way to read a case or a task.

use hivewright_core::Digest;
use hivewright_core::case::Case;
use hivewright_core::skill::delta::Change;
use hivewright_core::skill::{Nearest, Skill};
use hivewright_core::text::one_line;
use hivewright_store::{Store, StoreError, Version};

use crate::Result;
use crate::media::{Attachments, Presenter};

const ROLLBACKS_READ: u32 = 3;
const LONGEST_CHANGE: usize = 400;

#[derive(Clone, Copy)]
pub(crate) struct SearchStore<'a>(&'a Store);

impl<'a> SearchStore<'a> {
    pub(crate) fn new(store: &'a Store) -> Self {
        Self(store)
    }

    pub(super) async fn blob(&self, digest: &Digest) -> Result<Vec<u8>> {
        Ok(self.0.blob(digest).await?)
    }

    /// The images, PDFs and sounds of a search case.
    pub(super) async fn attachments(
        &self,
        presenter: Presenter<'_>,
        case: &Case,
        skill: &Skill,
    ) -> Result<Attachments> {
        presenter.show_all(self.0, &case.input, skill).await
    }

    pub(super) async fn put_blob(&self, bytes: &[u8]) -> Result<Digest> {
        Ok(self.0.put_blob(bytes).await?)
    }

    /// They are swept away after a day, unless a candidate has them by then.
    pub(super) async fn put_weights(&self, bytes: &[u8]) -> Result<Digest> {
        Ok(self.0.put_file(bytes).await?)
    }

    /// A change from the archive, without the examples of cases that have been removed or corrected since.
    pub(super) async fn change(&self, skill: &str, digest: &Digest) -> Result<Change> {
        let mut change = serde_json::from_slice(&self.blob(digest).await?).map_err(StoreError::from)?;
        if let Change::Examples(examples) | Change::Nearest(Nearest { pool: examples, .. }) = &mut change {
            self.0.drop_retracted(skill, examples).await?;
        }
        Ok(change)
    }

    pub(super) async fn was_turned_down(&self, base: &Version, variant: &Skill) -> Result<bool> {
        Ok(self.0.was_turned_down(base, variant).await?)
    }

    /// A paragraph for each of the skill's latest rollbacks. An incident quotes no task, so no held-out case is in it.
    pub(super) async fn rollbacks(&self, skill: &str) -> Result<String> {
        let store = self.0;
        let mut text = String::new();
        let rollouts = store.rollback_page(Some(skill), None, ROLLBACKS_READ).await?.items;
        for rollout in rollouts.into_iter().filter(|rollout| !rollout.is_withdrawal()) {
            let base = store.skill(&store.version(skill, rollout.base_version).await?.digest).await?;
            let edits = base.edits(&store.skill(&store.candidate(&rollout.candidate).await?.digest).await?);
            // A person's examples may have been copied from anywhere.
            let edits: Vec<String> =
                edits.into_iter().filter(|edit| !edit[1..].starts_with("examples")).collect();
            let change = if edits.is_empty() {
                "other examples".to_owned()
            } else {
                one_line(&edits.join("; "), LONGEST_CHANGE)
            };
            text.extend(rollout.incident.map(|incident| {
                format!("\nA change that was rolled back: {change:?}\n{}\n", incident.summary)
            }));
        }
        Ok(text)
    }
}
