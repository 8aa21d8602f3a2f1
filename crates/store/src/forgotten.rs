//! Remembering which end users were deleted, so that no server's journal brings their earlier tasks back.

use std::collections::HashMap;

use hivewright_core::task::Task;

use crate::Result;
use crate::encoding::user_key;
use crate::sql::{Connection, composed, placeholders, query};
use crate::tasks::Ended;

/// `key` is of a user, or of one of their episodes, whose other calls may name nobody.
pub(crate) async fn note(connection: &mut Connection, key: i64, at: i64) -> Result<()> {
    let upsert = "INSERT INTO forgotten_users (user_key, at) VALUES ($1, $2) ON CONFLICT (user_key) DO UPDATE SET at = $2";
    query(upsert).bind(key).bind(at).execute(connection).await.map(drop)
}

pub(crate) async fn note_episodes(connection: &mut Connection, user: i64, at: i64) -> Result<()> {
    let select = query("SELECT DISTINCT episode FROM tasks WHERE user_key = $1 AND episode IS NOT NULL");
    for episode in select.bind(user).fetch_texts::<String>(connection).await? {
        note(connection, user_key(&episode), at).await?;
    }
    Ok(())
}

/// Of its user and of its episode.
fn keys(task: &Task) -> [Option<i64>; 2] {
    [task.origin.user.as_deref().map(user_key), task.origin.episode_key().as_deref().map(user_key)]
}

/// Takes out the tasks that began before their user was deleted.
pub(crate) async fn leave_out(connection: &mut Connection, tasks: &mut Vec<Ended>) -> Result<()> {
    let mut deleted: HashMap<i64, i64> = HashMap::new();
    for keys in Vec::from_iter(tasks.iter().flat_map(|ended| keys(&ended.task)).flatten()).chunks(500) {
        let select =
            format!("SELECT * FROM forgotten_users WHERE user_key IN ({})", placeholders(1, keys.len()));
        let select = keys.iter().fold(composed(select), |select, key| select.bind(*key));
        for row in select.fetch_all(connection).await? {
            deleted.insert(row.number("user_key")?, row.number("at")?);
        }
    }
    let deleted_at = |deleted: &HashMap<i64, i64>, key: Option<i64>, task: &Task| {
        deleted.get(&key?).copied().filter(|&at| at >= task.created_at.as_microsecond())
    };
    for Ended { task, .. } in tasks.iter() {
        let [user, episode] = keys(task);
        if let Some((at, episode)) = deleted_at(&deleted, user, task).zip(episode) {
            deleted.insert(episode, at);
            note(connection, episode, at).await?;
        }
    }
    tasks.retain(|Ended { task, .. }| {
        let [user, episode] = keys(task);
        deleted_at(&deleted, user.or(episode), task).is_none()
    });
    Ok(())
}
