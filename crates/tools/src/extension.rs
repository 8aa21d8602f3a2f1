//! The extensions of file names.

use crate::ToolError;

pub(crate) fn extension(path: &str) -> String {
    path.rsplit_once('.').map(|(_, extension)| extension.to_lowercase()).unwrap_or_default()
}

/// Other programs go by a file's name, so it must agree with the content.
pub(crate) fn require_extension(path: &str, wanted: &str) -> Result<(), ToolError> {
    if extension(path) == wanted {
        return Ok(());
    }
    Err(ToolError(format!("path must end in .{wanted}, and {path:?} does not")))
}
