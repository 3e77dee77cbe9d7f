use anyhow::{Context, Result};
use clap::Args;
use jev_engine::turn::recall::Query;
use jev_engine::turn::request::RECALL_TOOL;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::Value;

use super::recall::saved_copy;
use crate::memory::operations::Operation;
use crate::memory::{Place, tools};

/// Serve jev_recall and the memory tools to an agent, over MCP on stdin and stdout
#[derive(Args, Clone)]
#[command(
    after_help = "Examples:\n  claude mcp add jev-wasm -- jev-wasm mcp\n  codex mcp add jev-wasm -- jev-wasm mcp\n  jev-wasm mcp --workspace ~/src/shop"
)]
pub struct Mcp {
    #[command(flatten)]
    place: Place,
}

impl Mcp {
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

    fn call(&self, tool: &str, arguments: Value) -> Result<CallToolResult> {
        if tool == RECALL_TOOL {
            let text = saved_copy(&self.place.home()?, &Query::parse(&arguments.to_string())?)?;
            return Ok(CallToolResult::success(vec![ContentBlock::text(text)]));
        }
        let operation = Operation::parse(tool.trim_start_matches("jev_"), arguments)?;
        Ok(CallToolResult::structured(operation.run(&self.place)?))
    }
}

impl ServerHandler for Mcp {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("jev-wasm", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(tools::all()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        if tools::all().iter().all(|tool| tool.name != request.name) {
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
