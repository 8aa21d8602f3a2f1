//! What must follow when a case is deleted, for whatever reason.

use hivewright_core::case::Case;

use crate::sql::{Connection, Row, query};
use crate::{Result, blobs, case_rows, cases, retractions};

/// Tidies up after the deleted `row` of a case, and returns that case. The transaction must also raise the revision.
pub(crate) async fn after_deleting(connection: &mut Connection, row: &Row) -> Result<Case> {
    let skill: String = row.text("skill")?;
    let id: String = row.text("id")?;
    let case = case_rows::case(row)?;
    // Once on the search side, always on the search side.
    let remember = "INSERT INTO removed_cases (skill, id, split) VALUES ($1, $2, $3)
                    ON CONFLICT (skill, id) DO UPDATE SET split = $3 WHERE removed_cases.split <> 'search'";
    query(remember).bind(&skill).bind(&id).bind(row.text::<String>("split")?).execute(connection).await?;
    let forget = query("DELETE FROM replaced_answers WHERE skill = $1 AND case_id = $2");
    forget.bind(&skill).bind(&id).execute(connection).await?;
    retractions::add(connection, &skill, &case).await?;
    blobs::release(connection, &cases::holder(&skill, &id)).await?;
    Ok(case)
}
