//! Storing each turn of a long conversation once.
//!
//! An application sends the whole conversation with every request, so whole copies would grow with the square of its
//! length. Instead a task or a case names its last turn, and each turn names the one before. The system messages at the
//! start stay in the record, because applications often change those from one request to the next.

use std::collections::HashSet;

use hivewright_core::Digest;
use hivewright_core::chat::{Message, Speaker};
use hivewright_core::input::Input;

use crate::sql::{Connection, Row, composed, placeholders, query};
use crate::{Result, StoreError};

/// A shorter conversation stays in its record, where it costs no more statements.
const MOST_INLINE_BYTES: usize = 4096;
/// About what a turn's JSON takes beside its text.
const TURN_BYTES: usize = 32;
/// Most requests add a few turns to those that are stored, so the search for those starts at the end.
const LOOKED_UP_AT_ONCE: usize = 16;

fn leading_system_messages(before: &[Message]) -> usize {
    before.iter().take_while(|message| message.role == Speaker::System).count()
}

pub(crate) fn is_long(input: &Input) -> bool {
    let size = |turn: &Message| {
        TURN_BYTES
            + turn.content.len()
            + turn.tool_calls.iter().map(|call| call.arguments.len()).sum::<usize>()
    };
    let before = &input.before()[leading_system_messages(input.before())..];
    before.iter().chain(input.after()).map(size).sum::<usize>() > MOST_INLINE_BYTES
}

/// Moves the input's turns into the store, and returns the id of the last. The transaction must then store that id in a
/// `last_turn` column, or [`release`] it.
pub(crate) async fn take(connection: &mut Connection, input: &mut Input) -> Result<Option<String>> {
    let Some(conversation) = &mut input.conversation else { return Ok(None) };
    let before = conversation.before.split_off(leading_system_messages(&conversation.before));
    let after = std::mem::take(&mut conversation.after);
    // A null stands for the user's last message, where there are turns after it.
    let after = (!after.is_empty()).then_some(None).into_iter().chain(after.into_iter().map(Some));
    let mut ids: Vec<String> = Vec::new();
    let mut bodies = Vec::new();
    for turn in before.into_iter().map(Some).chain(after) {
        let body = serde_json::to_string(&turn)?;
        ids.push(Digest::of_parts([ids.last().map_or("", String::as_str), &body]).to_string());
        bodies.push(body);
    }
    let stored = count_stored(connection, &ids).await?;
    let row = |(position, body): (usize, String)| {
        let parent = position.checked_sub(1).map(|parent| ids[parent].as_str());
        vec![(&ids[position]).into(), parent.into(), body.into()]
    };
    let rows = bodies.into_iter().enumerate().skip(stored).map(row).collect();
    connection.insert_new("turns", &["id", "parent", "body"], rows).await?;
    Ok(ids.pop())
}

/// How many of a conversation's first turns are stored. They stay so until the transaction ends.
async fn count_stored(connection: &mut Connection, ids: &[String]) -> Result<usize> {
    let mut count = ids.len();
    for some in ids.rchunks(LOOKED_UP_AT_ONCE) {
        let select =
            composed(format!("SELECT id FROM turns WHERE id IN ({}) {{keep}}", placeholders(1, some.len())));
        let found = some.iter().fold(select, |select, id| select.bind(id)).fetch_texts(connection).await?;
        let found = HashSet::<String>::from_iter(found);
        count -= some.iter().rev().take_while(|id| !found.contains(*id)).count();
        if !found.is_empty() {
            break;
        }
    }
    Ok(count)
}

/// Gives an input the turns that its `row` names, if it names any.
pub(crate) async fn restore(connection: &mut Connection, row: &Row, input: &mut Input) -> Result<()> {
    let Some(last) = row.maybe_text::<String>("last_turn")? else { return Ok(()) };
    let select = "WITH RECURSIVE chain (parent, body, depth) AS (
                      SELECT parent, body, 0 FROM turns WHERE id = $1
                      UNION ALL SELECT t.parent, t.body, c.depth + 1 FROM chain c JOIN turns t ON t.id = c.parent
                  ) SELECT parent, body FROM chain ORDER BY depth DESC";
    let rows = query(select).bind(last).fetch_all(connection).await?;
    if !rows.first().is_some_and(|first| matches!(first.maybe_text::<String>("parent"), Ok(None))) {
        return Err(StoreError::Unusable(
            "a conversation has lost turns; unless it was being deleted just now, restore a backup".into(),
        ));
    }
    let turns: Vec<Option<Message>> = rows.iter().map(|row| row.json("body")).collect::<Result<_>>()?;
    let mut turns = turns.into_iter();
    let conversation = input.conversation.get_or_insert_default();
    // Undoing an import can bring back a record from before its turns were moved.
    conversation.before.truncate(leading_system_messages(&conversation.before));
    conversation.before.extend(turns.by_ref().map_while(|turn| turn));
    conversation.after = turns.flatten().collect();
    Ok(())
}

/// Deletes a turn that nothing names, and so on back through its conversation.
pub(crate) async fn release(connection: &mut Connection, mut turn: Option<String>) -> Result<()> {
    while let Some(id) = turn {
        // The lock waits for any transaction that is about to name the turn, so that the next statement sees its row.
        query("SELECT 1 FROM turns WHERE id = $1 {lock to delete}")
            .bind(&id)
            .fetch_optional(connection)
            .await?;
        let delete = "DELETE FROM turns WHERE id = $1 AND NOT EXISTS (SELECT 1 FROM turns WHERE parent = $1)
                      AND NOT EXISTS (SELECT 1 FROM tasks WHERE last_turn = $1)
                      AND NOT EXISTS (SELECT 1 FROM cases WHERE last_turn = $1) RETURNING parent";
        let Some(deleted) = query(delete).bind(id).fetch_optional(connection).await? else { break };
        turn = deleted.maybe_text("parent")?;
    }
    Ok(())
}
