//! Reading a case from its row.

use hivewright_core::case::{Case, CaseRecord, Placement};

use crate::Result;
use crate::sql::Row;

pub(crate) fn case(row: &Row) -> Result<Case> {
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
    Ok(Case { placement: Some(Placement { group, split: row.word("split")? }), ..record.into() })
}
