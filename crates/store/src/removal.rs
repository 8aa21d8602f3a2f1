//! Deleting a case, for whatever reason, with all that must follow.

use hivewright_core::case::Case;

use crate::sql::{Connection, query};
use crate::{Result, blobs, case_rows, case_writes, feedback, retractions, turns};

/// Deletes a case, and returns it if there was one. The transaction must also raise the revision.
pub(crate) async fn delete(connection: &mut Connection, skill: &str, id: &str) -> Result<Option<Case>> {
    let delete = query("DELETE FROM cases WHERE skill = $1 AND id = $2 RETURNING *").bind(skill).bind(id);
    let Some(row) = &delete.fetch_optional(connection).await? else { return Ok(None) };
    let case = case_rows::case(connection, row).await?;
    // Once on the search side, always on the search side.
    let remember = "INSERT INTO removed_cases (skill, id, split) VALUES ($1, $2, $3)
                    ON CONFLICT (skill, id) DO UPDATE SET split = $3 WHERE removed_cases.split <> 'search'";
    query(remember).bind(skill).bind(id).bind(row.text::<String>("split")?).execute(connection).await?;
    let forget = query("DELETE FROM replaced_answers WHERE skill = $1 AND case_id = $2");
    forget.bind(skill).bind(id).execute(connection).await?;
    // What feedback kept in order to be undone quotes the case.
    feedback::settle_case(connection, skill, id).await?;
    retractions::add(connection, skill, &case).await?;
    blobs::release(connection, &case_writes::holder(skill, id)).await?;
    turns::release(connection, row.maybe_text("last_turn")?).await?;
    Ok(Some(case))
}
