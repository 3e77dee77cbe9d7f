//! Recall and the operations as an MCP server on stdin and stdout.

use anyhow::{Context, Result};
use jev_engine::turn::recall::Query;
use jev_engine::turn::request::RECALL_TOOL;
use jev_native::Home;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::Value;

use super::{Operation, tools};
use crate::Place;

#[derive(Clone)]
pub struct Server {
    pub place: Place,
    /// Every tool's description is billed with every request, so without memory there is only recall.
    pub has_memory: bool,
}

pub fn saved_copy(home: &Home, query: &Query) -> Result<String> {
    query
        .in_store(home)?
        .context("no copy has that ref: it was purged, or a plugin made the cut; run the original tool again")
}

impl Server {
    pub fn run(self) -> Result<()> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let served = runtime.block_on(async {
            match self.serve(rmcp::transport::stdio()).await {
                Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
                started => Ok(started.context("stdin is no MCP client")?.waiting().await.map(drop)?),
            }
        });
        // Otherwise it would wait for one more line of stdin.
        runtime.shutdown_background();
        served
    }

    fn tools(&self) -> Vec<Tool> {
        [vec![tools::recall()], if self.has_memory { tools::memory() } else { Vec::new() }].concat()
    }

    fn call(&self, tool: &str, arguments: Value) -> Result<CallToolResult> {
        if tool == RECALL_TOOL {
            let text = saved_copy(&self.place.home, &Query::parse(&arguments.to_string())?)?;
            return Ok(CallToolResult::success(vec![ContentBlock::text(text)]));
        }
        let operation = Operation::parse(tool.trim_start_matches("jev_"), arguments)?;
        Ok(CallToolResult::structured(operation.run(&self.place)?))
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("jev-wasm", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.tools()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        if self.tools().iter().all(|tool| tool.name != request.name) {
            return Err(ErrorData::invalid_params(format!("there is no tool {:.64}", request.name), None));
        }
        let (server, arguments) = (self.clone(), request.arguments.unwrap_or_default().into());
        let called = tokio::task::spawn_blocking(move || server.call(&request.name, arguments)).await;
        let result = called.map_err(|error| ErrorData::internal_error(error.to_string(), None))?;
        Ok(result
            .unwrap_or_else(|error| CallToolResult::error(vec![ContentBlock::text(format!("{error:#}"))]))
            .into())
    }
}
