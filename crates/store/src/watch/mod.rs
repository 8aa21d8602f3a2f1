//! What the Supervisor keeps. The records are its own types, so this module knows only what they are searched by.

mod entries;
mod links;
mod retention;
mod workflows;

pub use entries::{Entry, Heading};
pub use links::{Direction, Link, LinkKind};
pub use retention::Retention;
pub use workflows::{Count, GONE, WorkflowRow};

use crate::audit::AuditedTransaction;
use crate::sql::{Connection, Row, composed, placeholders};
use crate::{Actor, Approval, ApprovalRequest, Result, Store, approvals};

/// Rows to a statement. With one size, the databases prepare and keep each statement only once.
const ROWS_PER_STATEMENT: usize = 16;

/// One change to what is watched. Changes take turns across processes, so what one reads stays true until it commits.
pub struct Change(AuditedTransaction);

impl Store {
    pub async fn begin_watch(&self) -> Result<Change> {
        self.begin_audited().await.map(Change)
    }
}

impl Change {
    pub async fn audit(&mut self, actor: &Actor, action: &str, subject: &str, reason: &str) -> Result<()> {
        self.0.add_entry(actor, action, subject, reason).await
    }

    pub async fn request_approval(&mut self, request: &ApprovalRequest, actor: &Actor) -> Result<Approval> {
        approvals::ask(&mut self.0, request, actor).await
    }

    pub async fn withdraw_approval(&mut self, subject: &str) -> Result<()> {
        approvals::withdraw(&mut self.0.tx, subject).await
    }

    pub async fn commit(self) -> Result<()> {
        self.0.finish().await
    }
}

/// Runs `select`, in which `{names}` stands for a list, over any number of names.
async fn select_named(connection: &mut Connection, select: &str, names: &[&str]) -> Result<Vec<Row>> {
    let select = select.replace("{names}", &placeholders(1, ROWS_PER_STATEMENT));
    let mut rows = Vec::new();
    for names in names.chunks(ROWS_PER_STATEMENT) {
        let padded = names.iter().cycle().take(ROWS_PER_STATEMENT);
        let query = padded.fold(composed(select.clone()), |query, name| query.bind(*name));
        rows.extend(query.fetch_all(connection).await?);
    }
    Ok(rows)
}
