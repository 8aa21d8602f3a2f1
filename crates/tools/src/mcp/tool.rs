//! A server's tools, as Workers see them.

use std::sync::Arc;

use async_trait::async_trait;
use hivewright_core::chat::ToolSpec;
use hivewright_core::text::clip;
use hivewright_core::toolkit::Effect;
use hivewright_core::{Invalid, invalid};
use rmcp::model::JsonObject;
use serde_json::{Value, json};

use super::connection::Connection;
use super::{McpServer, names};
use crate::tool::{parse, spec};
use crate::{Tool, ToolError, Workspace};

const MAX_DESCRIPTION_CHARS: usize = 1000;

/// Connects to a server and returns its tools, named `NAME__TOOL`. The connection, and the server if it
/// was started here, end when the last of them is dropped.
pub async fn connect_mcp(name: &str, server: &McpServer) -> Result<Vec<Arc<dyn Tool>>, Invalid> {
    let (connection, listed) =
        Connection::open(server).await.map_err(|error| invalid!("[mcp.{name}]: {error}"))?;
    let connection = Arc::new(connection);
    let names = names::for_models(name, &listed.iter().map(|tool| &*tool.name).collect::<Vec<_>>());
    let tools = listed.iter().zip(names).map(|(tool, name)| {
        let description = tool.description.as_deref().or(tool.title.as_deref()).unwrap_or(&tool.name);
        let description = clip(description.trim(), MAX_DESCRIPTION_CHARS);
        Arc::new(McpTool {
            connection: Arc::clone(&connection),
            name_on_server: tool.name.to_string(),
            spec: spec(&name, &description, parameters(&tool.input_schema)),
            // The hint is the server's own claim, so MCP says to believe it only of a trusted one.
            only_reads: server.trusted
                && tool.annotations.as_ref().is_some_and(|hints| hints.read_only_hint == Some(true)),
            trusted: server.trusted,
        }) as Arc<dyn Tool>
    });
    Ok(tools.collect())
}

/// Providers want `type` and `properties` even for a tool that takes nothing.
fn parameters(schema: &JsonObject) -> Value {
    let mut schema = schema.clone();
    schema.entry("type").or_insert_with(|| json!("object"));
    schema.entry("properties").or_insert_with(|| json!({}));
    Value::Object(schema)
}

struct McpTool {
    connection: Arc<Connection>,
    name_on_server: String,
    spec: ToolSpec,
    only_reads: bool,
    trusted: bool,
}

#[async_trait]
impl Tool for McpTool {
    fn spec(&self) -> ToolSpec {
        self.spec.clone()
    }

    fn effect(&self) -> Effect {
        if self.only_reads { Effect::OutsideRead } else { Effect::OutsideWrite }
    }

    fn is_risky(&self) -> bool {
        !self.trusted
    }

    async fn call(&self, _: &Workspace, arguments: Value) -> Result<String, ToolError> {
        let arguments: Option<JsonObject> = parse(arguments)?;
        self.connection.call(&self.name_on_server, arguments.unwrap_or_default()).await
    }
}
