//! The server of `lyx mcp`, which offers a project's contracts, records and board as tools to an agent client, by the
//! Model Context Protocol (MCP) on stdin and stdout.
//!
//! Each tool answers with JSON in the form that lyx's commands print. No tool approves, starts or lands anything.
//!
//! - This file has the [`McpServer`], which speaks the protocol.
//! - `tools` has the table of tools, and the function behind each.
//! - `call` checks a call's arguments, and is what such a function is given.

mod call;
mod tools;

use std::path::PathBuf;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::Value;
use sys::{Error, ErrorCode, Interrupt, IoContext, Machine, Result, envelope};

use crate::call::ToolCall;
use crate::tools::{TOOLS, ToolDefinition};

/// The Model Context Protocol server that offers lyx's tools for one checkout, on stdin and stdout.
#[derive(Clone)]
pub struct McpServer {
    pub machine: Machine,
    /// A folder in the checkout that the tools act on.
    pub folder: PathBuf,
    /// Whether the server offers only the tools that read, and `verify`.
    pub is_restricted: bool,
}

impl McpServer {
    /// Serves one client, until that closes stdin.
    pub fn run(self) -> Result<()> {
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_all().build().cannot("start", "the server")?;
        let served = runtime.block_on(async {
            let session = self.serve(rmcp::transport::stdio()).await.map_err(|error| error.to_string())?;
            session.waiting().await.map(drop).map_err(|error| error.to_string())
        });
        // A test that is still running ends with this process.
        runtime.shutdown_background();
        served.map_err(|why| {
            Error::new(ErrorCode::BadInput, format!("no client has spoken MCP: {why}"))
                .hint("claude mcp add lyx -- lyx mcp")
        })
    }

    /// Returns the tools that this server offers.
    fn tools(&self) -> impl Iterator<Item = &'static ToolDefinition> + use<'_> {
        TOOLS.iter().filter(|tool| !(self.is_restricted && tool.writes))
    }

    /// Checks `arguments`, runs the tool `name`, and returns its JSON answer.
    fn run_tool(&self, name: &str, arguments: envelope::JsonFields, interrupt: &Interrupt) -> Result<Value> {
        let Some(tool) = self.tools().find(|tool| tool.name == name) else {
            return Err(match TOOLS.iter().any(|tool| tool.name == name) {
                true => task::not_for_agents_error(),
                false => Error::new(
                    ErrorCode::Usage,
                    format!("there is no such tool; {}", formats::did_you_mean(name, self.tools().map(|it| it.name))),
                ),
            });
        };
        (tool.run)(&ToolCall::new(&self.machine, &self.folder, tool.arguments, arguments, interrupt)?)
    }
}

impl ServerHandler for McpServer {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("lyx", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.tools().map(ToolDefinition::to_mcp_tool).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let server = self.clone();
        let interrupt = Interrupt::default();
        let its_interrupt = interrupt.clone();
        let work = tokio::task::spawn_blocking(move || {
            server.run_tool(&request.name, request.arguments.unwrap_or_default(), &its_interrupt)
        });
        let Some(answer) = context.ct.run_until_cancelled(work).await else {
            interrupt.stop();
            return Err(ErrorData::internal_error("it was cancelled", None));
        };
        let text = |value: Value| vec![ContentBlock::text(value.to_string())];
        Ok(match answer.map_err(|error| ErrorData::internal_error(error.to_string(), None))? {
            Ok(value) => CallToolResult::success(text(value)),
            Err(error) => CallToolResult::error(text(envelope::build(Default::default(), Some(&error)))),
        }
        .into())
    }
}
