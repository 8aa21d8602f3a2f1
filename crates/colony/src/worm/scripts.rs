//! The operator that edits a skill's own scripts.

use std::collections::BTreeMap;

use hivewright_core::skill::Skill;
use hivewright_core::skill::delta::Change;
use hivewright_core::text::one_line;
use serde::Deserialize;

use super::store::SearchStore;
use crate::Result;

/// The most bytes of script that Worm is shown.
const MAX_BYTES: usize = 6000;

/// Texts by their path.
pub(super) type Scripts = BTreeMap<String, String>;

#[derive(Deserialize)]
pub(super) struct ScriptEdit {
    path: String,
    find: String,
    pub(super) replace: String,
}

/// The scripts that Worm may edit, as far as they fit, and the paths of those that do not.
pub(super) async fn read(store: SearchStore<'_>, skill: &Skill) -> Result<(Scripts, Vec<String>)> {
    let mut scripts = Scripts::new();
    let mut left_out = Vec::new();
    let mut room = MAX_BYTES;
    for (path, file) in skill.attachments.iter().filter(|(path, _)| skill.may_edit_script(path)) {
        let Ok(text) = String::from_utf8(store.blob(&file.digest).await?) else { continue };
        match room.checked_sub(text.len()) {
            Some(left) => {
                room = left;
                scripts.insert(path.clone(), text);
            }
            None => left_out.push(path.clone()),
        }
    }
    Ok((scripts, left_out))
}

/// Stores an edited copy for each edit that fits one place. Each copy includes the edits before it.
pub(super) async fn edit(
    store: SearchStore<'_>,
    scripts: &Scripts,
    edits: &[ScriptEdit],
) -> Result<Vec<Change>> {
    let mut scripts = scripts.clone();
    let mut changes = Vec::new();
    for ScriptEdit { path, find, replace } in edits {
        if let Some(text) = scripts.get_mut(path).filter(|text| text.matches(find.as_str()).count() == 1) {
            *text = text.replacen(find, replace, 1);
            let edit = format!("replace {:?} with {:?}", one_line(find, 200), one_line(replace, 600));
            changes.push(Change::Script {
                path: path.clone(),
                content: store.put_blob(text.as_bytes()).await?,
                edit,
            });
        }
    }
    Ok(changes)
}
