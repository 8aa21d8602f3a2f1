//! Adding a case, and changing its answer or its group.

use hivewright_core::ImportId;
use hivewright_core::case::Case;
use hivewright_core::text::word;
use serde::Serialize;

use crate::sql::{Connection, query};
use crate::{Result, blobs, case_rows, turns};

/// Where a case's expected answer came from. A file never overwrites a person's correction.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Source {
    File,
    /// An answer that a person rated highly, or no answer.
    Rating,
    Correction,
}

/// The name under which a case holds on to its files.
pub(crate) fn holder(skill: &str, id: &str) -> String {
    format!("{skill}/{id}")
}

/// The stored case with the same input.
pub(crate) async fn find(connection: &mut Connection, skill: &str, like: &Case) -> Result<Option<Case>> {
    let select =
        query("SELECT * FROM cases WHERE skill = $1 AND id = $2").bind(skill).bind(like.id().to_string());
    let Some(row) = select.fetch_optional(connection).await? else { return Ok(None) };
    case_rows::case(connection, &row).await.map(Some)
}

/// Adds a case, unless its input is known. The audit lock keeps positions from colliding.
pub(crate) async fn insert(
    connection: &mut Connection,
    skill: &str,
    case: &Case,
    source: Source,
    import: Option<&ImportId>,
) -> Result<bool> {
    let (setup, last_turn) = case_rows::setup(connection, case).await?;
    let insert = "INSERT INTO cases
                  (skill, id, position, split, source, input, expected, note, setup, private, group_name, last_turn,
                   import_id, placement)
                  VALUES ($1, $2, (SELECT COALESCE(MAX(position), 0) + 1 FROM cases WHERE skill = $1),
                          COALESCE((SELECT split FROM removed_cases WHERE skill = $1 AND id = $2), $3),
                          $4, $5, $6, $7, $8, $9, $10, $11, $12,
                          COALESCE((SELECT 'sided' FROM removed_cases WHERE skill = $1 AND id = $2), 'new'))
                  ON CONFLICT (skill, id) DO NOTHING";
    let insert =
        query(insert).bind(skill).bind(case.id().to_string()).bind(word(&case.split())).bind(word(&source));
    let insert = insert
        .bind(&case.input.text)
        .bind(case.expected.as_deref())
        .bind(case.note.as_deref())
        .bind(setup)
        .bind(i64::from(case.private))
        .bind(case.group.as_deref())
        .bind(last_turn.as_deref())
        .bind(import.map(ImportId::as_str));
    let is_new = insert.execute(connection).await? > 0;
    turns::release(connection, last_turn.filter(|_| !is_new)).await?;
    if !case.input.files.is_empty() {
        let files = case.input.files.values().collect();
        blobs::hold(connection, &holder(skill, case.id().as_str()), files).await?;
    }
    Ok(is_new)
}

/// Changes a known case's answer where `source` outranks the one it has: a correction, then a file, then a rating.
/// Any of them outranks what an untrusted role said.
pub(crate) async fn revise(
    connection: &mut Connection,
    skill: &str,
    case: &Case,
    source: Source,
) -> Result<bool> {
    if !case.private {
        let drop_untrusted =
            "UPDATE cases SET expected = NULL, note = NULL, source = 'rating', private = 0, user_key = NULL
                              WHERE skill = $1 AND id = $2 AND private = 1";
        if query(drop_untrusted).bind(skill).bind(case.id().to_string()).execute(connection).await? > 0 {
            case_rows::set_setup(connection, skill, case).await?;
        }
    }
    let update = "UPDATE cases SET expected = $3, source = $4 WHERE skill = $1 AND id = $2
                  AND (source = 'rating' OR expected IS NULL OR source = $4 OR $4 = 'correction')
                  AND (COALESCE(expected, '') <> COALESCE($3, '') OR source <> $4)
                  AND ($3 IS NOT NULL OR source = 'rating')";
    let update = query(update).bind(skill).bind(case.id().to_string()).bind(case.expected.as_deref());
    Ok(update.bind(word(&source)).execute(connection).await? > 0)
}

/// Gives a known case the group that it now comes with, and says whether that is another.
///
/// A large group that is named after its cases were split would have a search case, and so none would be held out.
/// Until something has been learned from the skill's cases, it may still take either side.
pub(crate) async fn name_group(connection: &mut Connection, skill: &str, case: &Case) -> Result<bool> {
    let Some(name) = &case.group else { return Ok(false) };
    let update = "UPDATE cases SET group_name = $3, placement = CASE
                          WHEN placement <> 'new' AND (EXISTS (SELECT 1 FROM evolutions WHERE skill = $1)
                                                       OR EXISTS (SELECT 1 FROM candidates WHERE skill = $1))
                          THEN 'sided' ELSE 'new' END
                      WHERE skill = $1 AND id = $2 AND COALESCE(group_name, '') <> $3";
    let update = query(update).bind(skill).bind(case.id().to_string()).bind(name);
    Ok(update.execute(connection).await? > 0)
}
