//! `backup` and `restore`.

use std::path::Path;

use hivewright_store::Contents;
use serde_json::json;

use super::audit;
use super::context::Context;
use super::output::{Output, Result};
use crate::files;

pub(super) async fn back_up(context: &Context, file: &Path) -> Result<Output> {
    let contents = context.store.back_up(file).await?;
    if contents.rows["audit"] == 0 && contents.rows["watch_workflows"] == 0 {
        tracing::warn!("this store has not been used; check HIVEWRIGHT_HOME and HIVEWRIGHT_DATABASE_URL");
    }
    let mut output = report(context, file, &contents, "Wrote").await?;
    output.failure =
        output.failure.map(|flaw| format!("the backup is written, but `restore` will refuse it: {flaw}"));
    Ok(output)
}

pub(super) async fn restore(context: &Context, file: &Path) -> Result<Output> {
    files::create_private_folder(&context.config.home)?;
    let contents = context.store.restore(file, &context.config.home).await?;
    report(context, file, &contents, "Restored").await
}

/// What the file holds, and whether the store's audit chain is whole.
async fn report(context: &Context, file: &Path, Contents { rows }: &Contents, verb: &str) -> Result<Output> {
    let chain = audit::verified(&context.store.verify_audit().await?);
    let counts = ["skills", "versions", "cases", "tasks"].map(|table| format!("{table} {}", rows[table]));
    let text = format!("{verb} {}: {}.\n{}", file.display(), counts.join(", "), chain.text);
    let json = json!({ "path": file.to_string_lossy(), "rows": rows, "audit": chain.json });
    Ok(Output::new(json, text).failing(chain.failure))
}
