//! An episode is the several calls of one conversation or one run of an agent, which get one rating.

use crate::{Digest, Invalid, invalid};

const MAX_ID_CHARS: usize = 256;

/// An application's name for an episode, if it is one that can be stored.
pub fn checked_id(id: &str) -> Result<&str, Invalid> {
    if id.chars().count() > MAX_ID_CHARS {
        return Err(invalid!("an episode's id is over the limit of {MAX_ID_CHARS} characters"));
    }
    if id.contains(char::is_control) {
        return Err(invalid!("an episode's id may not contain a control character"));
    }
    Ok(id)
}

/// What the episode that the token `submitter` calls `id` is known by. Two applications may choose the same id. It is
/// a hash because it outlives the tasks, in the audit log and as the group of cases.
pub fn key(submitter: &str, id: &str) -> String {
    format!("episode-{}", &Digest::of_parts([submitter, id]).as_str()[..24])
}
