//! Reading a case from its row, and writing the part that is JSON.

use hivewright_core::case::{Case, CaseRecord, Placement};

use crate::sql::{Connection, Row, query};
use crate::{Result, turns};

pub(crate) async fn case(connection: &mut Connection, row: &Row) -> Result<Case> {
    let setup: Option<String> = row.maybe_text("setup")?;
    let record = CaseRecord {
        input: row.text("input")?,
        expected: row.maybe_text("expected")?,
        note: row.maybe_text("note")?,
        setup: setup.as_deref().map(serde_json::from_str).transpose()?,
        private: row.number::<i64>("private")? == 1,
        group: row.maybe_text("group_name")?,
    };
    let group = row.maybe_text("group_id")?.map_or_else(|| row.text("id"), Ok)?;
    let mut case = Case { placement: Some(Placement { group, split: row.word("split")? }), ..record.into() };
    turns::restore(connection, row, &mut case.input).await?;
    Ok(case)
}

pub(crate) async fn cases(connection: &mut Connection, rows: &[Row]) -> Result<Vec<Case>> {
    let mut cases = Vec::with_capacity(rows.len());
    for row in rows {
        cases.push(case(connection, row).await?);
    }
    Ok(cases)
}

/// The values of `setup` and `last_turn`.
pub(crate) async fn setup(
    connection: &mut Connection,
    case: &Case,
) -> Result<(Option<String>, Option<String>)> {
    let json = |case: &Case| case.setup().as_ref().map(serde_json::to_string).transpose();
    if !turns::is_long(&case.input) {
        return Ok((json(case)?, None));
    }
    let mut case = case.clone();
    let last_turn = turns::take(connection, &mut case.input).await?;
    Ok((json(&case)?, last_turn))
}

/// Gives the stored case with this one's input all else that it takes to run and grade this one.
pub(crate) async fn set_setup(connection: &mut Connection, skill: &str, case: &Case) -> Result<()> {
    let (setup, last_turn) = setup(connection, case).await?;
    let update =
        query("UPDATE cases SET setup = $3, last_turn = $4 WHERE skill = $1 AND id = $2").bind(skill);
    update.bind(case.id().to_string()).bind(setup).bind(last_turn).execute(connection).await.map(drop)
}
