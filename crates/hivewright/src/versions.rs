//! A version of a skill, in the forms that the command line and the API both give.

use std::collections::BTreeMap;

use hivewright_colony::Error;
use hivewright_colony::queen::ServedVersion;
use hivewright_core::skill::Skill;
use hivewright_core::skill::folder::{self, Files};
use hivewright_store::{Store, Version};
use serde::Serialize;
use serde_json::{Value, json};

#[derive(Serialize)]
pub(crate) struct Comparison {
    name: String,
    from: u32,
    to: u32,
    pub(crate) diff: String,
}

pub(crate) fn with_content(version: &ServedVersion, skill: &Skill) -> Value {
    let fields = [json!(skill), json!(version)].map(|part| part.as_object().cloned().unwrap_or_default());
    Value::Object(fields.into_iter().flatten().collect())
}

/// `new` against the version `from`, or else the one before it.
pub(crate) async fn compare(store: &Store, from: Option<u32>, new: &Version) -> Result<Comparison, Error> {
    let old = store.version(&new.name, from.or(new.parent).unwrap_or(new.version)).await?;
    let diff = store.skill(&old.digest).await?.diff(&store.skill(&new.digest).await?);
    Ok(Comparison { name: old.name, from: old.version, to: new.version, diff })
}

pub(crate) async fn as_folder(store: &Store, skill: &Skill) -> Result<Files, Error> {
    let mut blobs = BTreeMap::new();
    for attachment in skill.attachments.values() {
        blobs.insert(attachment.digest.clone(), store.blob(&attachment.digest).await?);
    }
    Ok(folder::write(skill, &blobs)?)
}
