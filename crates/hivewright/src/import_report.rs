//! What the command line and the API say of an import.

use hivewright_core::case_file::Summary;
use hivewright_store::Imported;
use serde::Serialize;
use utoipa::ToSchema;

/// What was stored, and how the file was understood.
#[derive(Serialize, ToSchema)]
pub(crate) struct ImportReport {
    #[serde(flatten)]
    counts: Imported,
    #[serde(flatten)]
    summary: Summary,
}

impl ImportReport {
    pub(crate) fn new(counts: Imported, mut summary: Summary) -> Self {
        summary.warnings.extend(counts.doubts.iter().cloned());
        Self { counts, summary }
    }
}
