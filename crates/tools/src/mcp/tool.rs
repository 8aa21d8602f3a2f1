//! A server's tools, as Workers see them.

use std::sync::Arc;

use async_trait::async_trait;
use hivewright_core::chat::ToolSpec;
use hivewright_core::text::clip;
use hivewright_core::toolkit::Effect;
use hivewright_core::{Invalid, invalid};
use rmcp::model::JsonObject;
use serde::Serialize;
use serde_json::{Value, json};

use super::connection::Connection;
use super::{McpServer, names};
use crate::tool::{parse, spec};
use crate::{Tool, ToolError, Workspace};

const MAX_DESCRIPTION_CHARS: usize = 1000;

/// What a server says that a tool can do. MCP takes one that says nothing to be destructive.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Risk {
    OnlyReads,
    AddsOrChanges,
    MayDestroy,
}

/// A tool, as a person who is adding its server sees it.
#[derive(Debug, Clone, Serialize)]
pub struct ListedTool {
    pub name: String,
    pub description: String,
    pub risk: Risk,
}

/// Connects to a server and returns its tools, named `NAME__TOOL`. The connection, and the server if it
/// was started here, end when the last of them is dropped.
pub async fn connect_mcp(name: &str, server: &McpServer) -> Result<Vec<Arc<dyn Tool>>, Invalid> {
    Ok(connect(name, server).await?.into_iter().map(|tool| Arc::new(tool) as Arc<dyn Tool>).collect())
}

/// Connects to a server for just as long as it takes to list its tools.
pub async fn list_mcp(name: &str, server: &McpServer) -> Result<Vec<ListedTool>, Invalid> {
    let listed =
        |McpTool { spec, risk, .. }| ListedTool { name: spec.name, description: spec.description, risk };
    Ok(connect(name, server).await?.into_iter().map(listed).collect())
}

async fn connect(name: &str, server: &McpServer) -> Result<Vec<McpTool>, Invalid> {
    let (connection, listed) =
        Connection::open(server).await.map_err(|error| invalid!("[mcp.{name}]: {error}"))?;
    let connection = Arc::new(connection);
    let names = names::for_models(name, &listed.iter().map(|tool| &*tool.name).collect::<Vec<_>>());
    let tools = listed.iter().zip(names).map(|(tool, name)| {
        let description = tool.description.as_deref().or(tool.title.as_deref()).unwrap_or(&tool.name);
        let description = clip(description.trim(), MAX_DESCRIPTION_CHARS);
        McpTool {
            connection: Arc::clone(&connection),
            name_on_server: tool.name.to_string(),
            spec: spec(&name, &description, parameters(&tool.input_schema)),
            risk: match tool.annotations.as_ref().map(|hints| (hints.read_only_hint, hints.destructive_hint))
            {
                Some((Some(true), _)) => Risk::OnlyReads,
                Some((_, Some(false))) => Risk::AddsOrChanges,
                _ => Risk::MayDestroy,
            },
            trusted: server.trusted,
        }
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
    risk: Risk,
    trusted: bool,
}

#[async_trait]
impl Tool for McpTool {
    fn spec(&self) -> ToolSpec {
        self.spec.clone()
    }

    fn effect(&self) -> Effect {
        // The hint is the server's own claim, so MCP says to believe it only of a trusted one.
        if self.trusted && self.risk == Risk::OnlyReads { Effect::OutsideRead } else { Effect::OutsideWrite }
    }

    fn is_risky(&self) -> bool {
        !self.trusted
    }

    async fn call(&self, _: &Workspace, arguments: Value) -> Result<String, ToolError> {
        let arguments: Option<JsonObject> = parse(arguments)?;
        self.connection.call(&self.name_on_server, arguments.unwrap_or_default()).await
    }
}
