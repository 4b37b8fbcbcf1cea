//! `lyx mcp`: a server of the Model Context Protocol, on stdin and stdout.
//!
//! `tools` is the table of what it offers, and `call` is what a tool is given. Each answers with the JSON of the
//! command that does the same. None approves, starts or lands anything.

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

use crate::call::Call;
use crate::tools::{TOOLS, Tool};

#[derive(Clone)]
pub struct Server {
    pub machine: Machine,
    /// In the checkout that the tools are about.
    pub folder: PathBuf,
    /// Whether it has only the tools that read, and `verify`.
    pub is_restricted: bool,
}

impl Server {
    /// Until the client closes stdin.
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

    fn tools(&self) -> impl Iterator<Item = &'static Tool> + use<'_> {
        TOOLS.iter().filter(|tool| !(self.is_restricted && tool.writes))
    }

    fn answer(&self, name: &str, arguments: envelope::JsonFields, interrupt: &Interrupt) -> Result<Value> {
        let Some(tool) = self.tools().find(|tool| tool.name == name) else {
            return Err(match TOOLS.iter().any(|tool| tool.name == name) {
                true => task::not_for_agents(),
                false => Error::new(
                    ErrorCode::Usage,
                    format!("there is no such tool; {}", formats::did_you_mean(name, self.tools().map(|it| it.name))),
                ),
            });
        };
        (tool.run)(&Call::new(&self.machine, &self.folder, tool.arguments, arguments, interrupt)?)
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("lyx", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.tools().map(Tool::described).collect()))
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
            server.answer(&request.name, request.arguments.unwrap_or_default(), &its_interrupt)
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
