//! The `write_docx` tool.

use std::io::Cursor;

use async_trait::async_trait;
use hivewright_core::chat::ToolSpec;
use hivewright_core::toolkit::Effect;
use serde::Deserialize;
use serde_json::{Value, json};

use super::pictures::Pictures;
use super::{docx_body, markdown};
use crate::blocking::blocking;
use crate::extension::require_extension;
use crate::tool::{parse, spec};
use crate::{Tool, ToolError, Workspace};

pub(crate) struct WriteDocx;

#[derive(Deserialize)]
struct Arguments {
    path: String,
    markdown: String,
}

#[async_trait]
impl Tool for WriteDocx {
    fn spec(&self) -> ToolSpec {
        let properties = json!({"path": {"type": "string"}, "markdown": {"type": "string"}});
        spec(
            "write_docx",
            "Write a Word .docx file from Markdown.",
            json!({"type": "object", "properties": properties, "required": ["path", "markdown"]}),
        )
    }

    fn effect(&self) -> Effect {
        Effect::Workspace
    }

    async fn call(&self, workspace: &Workspace, arguments: Value) -> Result<String, ToolError> {
        let Arguments { path, markdown } = parse(arguments)?;
        require_extension(&path, "docx")?;
        markdown::check_size(&markdown)?;
        let pictures = Pictures::load(workspace, &path, &markdown)?;
        let mut reply = format!("Wrote {path}.{}", pictures.failures());
        if pictures.has_svg() {
            reply += " An SVG cannot be embedded, so a caption names its file.";
        }
        let bytes = blocking(move || {
            let mut file = Cursor::new(Vec::new());
            (docx_body::document(&markdown, &pictures).pack(&mut file))
                .map_err(|error| ToolError(format!("cannot pack the document: {error}")))?;
            Ok(file.into_inner())
        })
        .await?;
        workspace.write(&path, &bytes)?;
        Ok(reply)
    }
}
