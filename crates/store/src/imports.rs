//! The record of what each import changed, from which it can be undone.

use hivewright_core::ImportId;
use hivewright_core::case::Case;

use crate::Result;
use crate::retractions;
use crate::sql::{Connection, Row, query};

/// An import that is under way.
pub(crate) struct ImportRecord<'a> {
    id: ImportId,
    skill: &'a str,
    /// The cases that it adds come after this position.
    last_position: i64,
}

impl<'a> ImportRecord<'a> {
    pub(crate) async fn begin(connection: &mut Connection, skill: &'a str) -> Result<Self> {
        let id = ImportId::generate();
        let insert = query("INSERT INTO imports (id, skill) VALUES ($1, $2)");
        insert.bind(id.as_str()).bind(skill).execute(connection).await?;
        let last = query("SELECT COALESCE(MAX(position), 0) FROM cases WHERE skill = $1").bind(skill);
        Ok(Self { id, skill, last_position: last.fetch_number(connection).await? })
    }

    /// What must be kept of a known case if the import changes it.
    pub(crate) async fn before(&self, connection: &mut Connection, case: &Case) -> Result<Row> {
        let select = "SELECT * FROM cases WHERE skill = $1 AND id = $2";
        query(select).bind(self.skill).bind(case.id().as_str()).fetch_one(connection).await
    }

    pub(crate) async fn changed(&self, connection: &mut Connection, case: &Case, before: &Row) -> Result<()> {
        let id: String = before.text("id")?;
        let claim = query("UPDATE cases SET import_id = $3 WHERE skill = $1 AND id = $2").bind(self.skill);
        claim.bind(&id).bind(self.id.as_str()).execute(connection).await?;
        // Nothing is kept of what an untrusted role said, so such a case counts as added.
        if before.number::<i64>("private")? == 1 {
            return Ok(());
        }
        let expected: Option<String> = before.maybe_text("expected")?;
        if expected.is_some() {
            retractions::add(connection, self.skill, case).await?;
        }
        let insert =
            "INSERT INTO replaced_answers (skill, case_id, import_id, expected, source, earlier_import, setup, group_name)
                      VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT DO NOTHING";
        let insert = query(insert).bind(self.skill).bind(id).bind(self.id.as_str()).bind(expected);
        let insert =
            insert.bind(before.text::<String>("source")?).bind(before.maybe_text::<String>("import_id")?);
        let insert = insert.bind(before.maybe_text::<String>("setup")?);
        insert.bind(before.maybe_text::<String>("group_name")?).execute(connection).await.map(drop)
    }

    /// Marks the cases that were added as this import's.
    pub(crate) async fn end(self, connection: &mut Connection) -> Result<ImportId> {
        let claim =
            query("UPDATE cases SET import_id = $3 WHERE skill = $1 AND position > $2").bind(self.skill);
        claim.bind(self.last_position).bind(self.id.as_str()).execute(connection).await?;
        retractions::raise_revision(connection).await?;
        Ok(self.id)
    }
}
