//! What live traffic made of earlier changes, for Worm to read beside its failures.

use hivewright_core::text::one_line;
use hivewright_store::Store;

use crate::Result;

const MOST_READ: u32 = 3;
const LONGEST_CHANGE: usize = 400;

/// A paragraph for each of the skill's latest rollbacks. An incident quotes no task, so no held-out case is in it.
pub(super) async fn read(store: &Store, skill: &str) -> Result<String> {
    let mut text = String::new();
    for rollout in store.rollback_page(Some(skill), None, MOST_READ).await?.items {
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
        text.extend(
            rollout.incident.map(|incident| {
                format!("\nA change that was rolled back: {change:?}\n{}\n", incident.summary)
            }),
        );
    }
    Ok(text)
}
