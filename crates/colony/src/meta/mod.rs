//! Meta: revises the strategy by which Worm searches, under the same proof as any other change.

use hivewright_store::{Actor, Review, Store};

use crate::Result;

/// `[meta]` in the settings file.
#[derive(Debug, Clone, Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {}

/// Acts on a person's answer about a strategy, and says in a sentence what came of it.
pub async fn answered(_store: &Store, review: &Review, _person: &Actor) -> Result<String> {
    Err(hivewright_core::invalid!("there is no strategy {}", review.subject).into())
}
