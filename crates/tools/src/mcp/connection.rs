//! A running server: the handshake, its list of tools, and calls. Dropping it ends the server's process.

use std::collections::BTreeSet;
use std::error::Error;
use std::time::Duration;

use hivewright_core::text::clip;
use hivewright_core::{Invalid, invalid};
use rmcp::model::{
    CallToolRequestParams, ClientCapabilities, ClientConfig, Implementation, JsonObject,
    PaginatedRequestParams, ProtocolVersion, Tool,
};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, RunningService, serve_client_with_lifecycle,
};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::{StreamableHttpClientTransportConfig, StreamableHttpError};
use rmcp::{RoleClient, ServiceError};
use tokio::time::timeout;

use super::config::{McpServer, Route};
use super::output;
use super::process::{self, Stderr};
use super::secrets::Secrets;
use crate::ToolError;
use crate::web::http::{self, causes};

const MAX_ERROR_CHARS: usize = 1000;
const MAX_TOOLS: usize = 1000;
const MAX_PAGES: usize = 100;

type Client = RunningService<RoleClient, ClientConfig>;

pub(super) struct Connection {
    client: Client,
    stderr: Option<Stderr>,
    secrets: Secrets,
    timeout: Duration,
}

impl Connection {
    pub(super) async fn open(server: &McpServer) -> Result<(Self, Vec<Tool>), Invalid> {
        let (route, secrets) = server.route()?;
        let limit = server.timeout()?;
        let mut stderr = None;
        let cause = match timeout(limit, Box::pin(start(&route, &mut stderr))).await {
            Ok(Ok((client, tools))) => return Ok((Self { client, stderr, secrets, timeout: limit }, tools)),
            Ok(Err(error)) => error.0,
            Err(_) => {
                format!("no answer in {} s; check the server or raise `timeout_seconds`", limit.as_secs())
            }
        };
        Err(Invalid(report(&cause, stderr.as_ref(), &secrets).await))
    }

    /// rmcp tells the server to cancel the call if this times out or is dropped.
    pub(super) async fn call(&self, tool: &str, arguments: JsonObject) -> Result<String, ToolError> {
        let request = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments);
        let (cause, stderr) = match timeout(self.timeout, self.client.call_tool(request)).await {
            Ok(Ok(result)) => {
                let text = self.secrets.hide(&output::text(&result));
                return match result.is_error {
                    Some(true) => Err(ToolError(output::bounded(text, "the tool failed and gave no reason"))),
                    _ => Ok(output::bounded(text, "Done, with no output.")),
                };
            }
            Ok(Err(ServiceError::McpError(error))) => (format!("the server refused the call: {error}"), None),
            Ok(Err(error)) => {
                let cause = explain(&error);
                (format!("the MCP server failed, and may have acted first: {cause}"), self.stderr.as_ref())
            }
            Err(_) => {
                let seconds = self.timeout.as_secs();
                let remedy = "the user can raise `timeout_seconds`";
                (format!("no answer in {seconds} s, though the tool may have acted; {remedy}"), None)
            }
        };
        Err(ToolError(report(&cause, stderr, &self.secrets).await))
    }
}

async fn start(route: &Route<'_>, stderr: &mut Option<Stderr>) -> Result<(Client, Vec<Tool>), Invalid> {
    // `initialize` goes first because some older servers exit on a request that they do not know.
    let mut client = handshake(route, ClientLifecycleMode::Initialize, stderr).await?;
    if let Err(ClientInitializeError::JsonRpcError(_)) = client {
        let newest = ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] };
        client = handshake(route, newest, stderr).await?.or(client);
    }
    let settings = match route {
        Route::Stdio { .. } => "`command` and `args`",
        Route::Http { .. } => "`url` and `token_variable`",
    };
    let client = client.map_err(|error| {
        let cause = match &error {
            ClientInitializeError::TransportError { error, .. } => explain(error),
            _ => explain(&error),
        };
        invalid!("cannot connect ({cause}); check {settings}")
    })?;
    let tools = list_tools(&client).await?;
    Ok((client, tools))
}

/// rmcp's own loop has no limit on tools, and fails on a server that marks its last page with an empty cursor.
async fn list_tools(client: &Client) -> Result<Vec<Tool>, Invalid> {
    let mut tools = Vec::new();
    let mut names = BTreeSet::new();
    let mut cursors = BTreeSet::new();
    let mut cursor = None;
    for _ in 0..MAX_PAGES {
        let page = (client.list_tools(Some(PaginatedRequestParams::default().with_cursor(cursor))).await)
            .map_err(|error| {
                invalid!("cannot list tools ({}); check that it offers some", explain(&error))
            })?;
        // Pages can overlap if the list changes while it is read, and providers refuse a repeated name.
        tools.extend(page.tools.into_iter().filter(|tool| names.insert(tool.name.clone())));
        if tools.len() > MAX_TOOLS {
            break;
        }
        // An empty cursor may be a real one, so the list ends only when a cursor comes round again.
        cursor = page.next_cursor.filter(|next| cursors.insert(next.clone()));
        if cursor.is_none() {
            return Ok(tools);
        }
    }
    Err(invalid!("it lists over {MAX_TOOLS} tools or {MAX_PAGES} pages of them; have it offer fewer"))
}

/// The outer error is a fault in the settings. The inner one is the server's, and may be worth another try.
async fn handshake(
    route: &Route<'_>,
    lifecycle: ClientLifecycleMode,
    stderr: &mut Option<Stderr>,
) -> Result<Result<Client, ClientInitializeError>, Invalid> {
    let identity = Implementation::new("hivewright", env!("CARGO_PKG_VERSION"));
    let config = ClientConfig::new(ClientCapabilities::default(), identity)
        .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE);
    Ok(match route {
        Route::Stdio { command, args, env } => {
            let (transport, tail) = process::start(command, args, env)?;
            *stderr = Some(tail);
            serve_client_with_lifecycle(config, transport, lifecycle).await
        }
        Route::Http { url, token, headers } => {
            let (url, client) = http::service(url)?;
            let mut settings = StreamableHttpClientTransportConfig::with_uri(url.as_str());
            settings.auth_header.clone_from(token);
            settings.custom_headers.clone_from(headers);
            let transport = StreamableHttpClientTransport::with_client(client, settings);
            serve_client_with_lifecycle(config, transport, lifecycle).await
        }
    })
}

/// Skips rmcp's wrappers, which spell out Rust types and do not pass on the causes of an HTTP error.
fn explain(error: &(dyn Error + 'static)) -> String {
    let chain = || std::iter::successors(Some(error), |&error| error.source());
    match chain().find_map(|error| error.downcast_ref::<StreamableHttpError<reqwest::Error>>()) {
        Some(StreamableHttpError::Client(error)) => {
            causes(error).replace(error.url().map_or("the URL", |url| url.as_str()), "the URL")
        }
        Some(error) => error.to_string(),
        None => match chain().last().unwrap_or(error).to_string() {
            // rmcp's own words advise a change to the code.
            cause if cause.contains("maximum line length") => "its message is over 16 MiB".to_owned(),
            cause => cause,
        },
    }
}

/// Secrets are hidden before the text is clipped, or the start of one could be left behind.
async fn report(cause: &str, stderr: Option<&Stderr>, secrets: &Secrets) -> String {
    let cause = clip(&secrets.hide(cause), MAX_ERROR_CHARS);
    match stderr {
        Some(stderr) => cause + &stderr.tail(secrets).await,
        None => cause,
    }
}
