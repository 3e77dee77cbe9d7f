use std::io::{Read, Write, stdin, stdout};

use anyhow::{Context, Result, ensure};
use clap::Args;
use jev_engine::base::json::{SIZE_LIMIT, too_large};
use jev_engine::compat::bus_v1;
use jev_native::Home;
use serde_json::json;

use crate::chain::ChainFlags;
use crate::own_path::own_path;

/// Run the chain as one jev-bus v1 stage: a request on stdin, the response on stdout
///
/// This is for a harness that jev-prune-kit or jev-context-fabric still carries.
#[derive(Args)]
#[command(after_help = "Examples:\n  jev-wasm bus-stage --register\n  jev-wasm bus-stage < request.json")]
pub struct BusStage {
    /// Put this command in the v1 registry, in place of the two old packages' stages
    #[arg(long, conflicts_with_all = ["unregister", "profile", "settings", "format"])]
    register: bool,
    /// Take our stage out of the v1 registry, and give up our carriers' slots
    #[arg(long)]
    unregister: bool,
    #[command(flatten)]
    chain: ChainFlags,
}

impl BusStage {
    pub fn run(self) -> Result<()> {
        let mut output = if self.register {
            let argv = [own_path()?, "bus-stage".into()];
            let superseded = bus_v1::register_stage(&Home::locate_bus()?, &argv)?;
            json!({"registered": argv, "superseded": superseded}).to_string().into_bytes()
        } else if self.unregister {
            serde_json::to_vec(&bus_v1::leave(&Home::locate_bus()?)?)?
        } else {
            // A v1 stage declines with a response, and exits 0.
            self.respond().unwrap_or_else(|error| {
                json!({"ok": false, "error": format!("{error:#}")}).to_string().into()
            })
        };
        output.push(b'\n');
        Ok(stdout().write_all(&output)?)
    }

    fn respond(&self) -> Result<Vec<u8>> {
        let mut request = String::new();
        stdin()
            .take(SIZE_LIMIT as u64 + 1)
            .read_to_string(&mut request)
            .context("cannot read the request")?;
        ensure!(request.len() <= SIZE_LIMIT, too_large());
        let bus = jev_native::open(Home::locate()?, self.chain.options(&[]), None)?;
        Ok(bus_v1::answer(&bus, request.trim_start_matches('\u{feff}'), self.chain.format, jev_native::now()))
    }
}
