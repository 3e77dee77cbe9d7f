//! jev-wasm's own place in the v1 registry.

use serde_json::{Value, json};

use super::registry::Record;
use super::{Fault, Folder, PACKAGE, Registration, Registry, Report};
use crate::base::words::tame;

const RANK: u32 = 200;
/// Our dedup and view do what the stages of these packages do.
const SUPERSEDED: [&str; 2] = ["jev-prune-kit", "jev-context-fabric"];

/// What a carrier learns when it starts.
#[derive(Debug, serde::Serialize)]
pub struct Standing {
    /// False if a package of equal or higher rank carries this host. Then ours must change nothing.
    pub carries: bool,
    pub warnings: Vec<String>,
}

fn record(fields: Value) -> Record {
    serde_json::from_str(&fields.to_string()).expect("it is an object")
}

fn is_superseded(stage: &Record) -> bool {
    SUPERSEDED.contains(&&*stage.text("package"))
}

/// Asks for the slot of `host`. With `force`, its holder's rank does not count.
pub fn claim(registry: &mut Registry, host: &str, force: bool) -> Result<Report, Fault> {
    let stages = registry.stages().iter().filter(|stage| stage.text("package") == PACKAGE).cloned().collect();
    let carriers = vec![(host.into(), record(json!({"rank": RANK})))];
    registry.register(Registration { package: PACKAGE.into(), stages, carriers, force })
}

fn take_slot(folder: &dyn Folder, host: &str) -> Result<Registry, Fault> {
    if Registry::load(folder)?.carrier(host).as_deref() != Some(PACKAGE) {
        Registry::update(folder, |registry| claim(registry, host, false))?;
    }
    Registry::load(folder)
}

/// Takes the slot of `host`, so that the old packages' carriers stand down. No v1 stage is ever run.
pub fn join(folder: &dyn Folder, host: &str) -> Standing {
    if !super::HOSTS.contains(&host) {
        return Standing { carries: true, warnings: Vec::new() };
    }
    let standing = take_slot(folder, host).and_then(|registry| {
        if let Some(holder) = registry.carrier(host).filter(|holder| holder != PACKAGE) {
            let warning = format!(
                "jev-wasm stands down: {} carries {host} in the jev-bus v1 registry. Unregister that package, \
                 or have it run our chain with `jev-wasm bus-stage --register`.",
                tame(&holder)
            );
            return Ok(Standing { carries: false, warnings: vec![warning] });
        }
        let foreign = registry.chain(host)?.into_iter().filter(|stage| !is_superseded(stage) && stage.text("package") != PACKAGE);
        let warn = |stage: &Record| {
            format!(
                "jev-wasm does not run the jev-bus v1 stage {} of {}, because it is not sandboxed. Ask its \
                 author for a component, and install that with `jev-wasm stage add`.",
                tame(&stage.text("name")),
                tame(&stage.text("package"))
            )
        };
        Ok(Standing { carries: true, warnings: foreign.map(warn).collect() })
    });
    standing.unwrap_or_else(|fault| Standing {
        carries: true,
        warnings: vec![format!("jev-wasm goes on without its slot in {fault}")],
    })
}

/// Registers `argv` as the stage that runs our chain. The two old stages make way, as their claims overlap.
pub fn register_stage(folder: &dyn Folder, argv: &[String]) -> Result<Vec<String>, Fault> {
    let stage = record(json!({
        "name": "jev-wasm.chain",
        "priority": 100,
        "claims": ["tool-result:*", "assistant-prose", "message-remove", "system-append"],
        "hosts": ["*"],
        "transport": {"kind": "subprocess-json", "argv": argv},
    }));
    Registry::update(folder, |registry| {
        let superseded = registry.remove_stages(is_superseded);
        registry.register(Registration {
            package: PACKAGE.into(),
            stages: vec![stage],
            ..Registration::default()
        })?;
        Ok(superseded)
    })
}

/// Gives up our stage and our slots.
pub fn leave(folder: &dyn Folder) -> Result<Report, Fault> {
    Registry::update(folder, |registry| Ok(registry.unregister(PACKAGE)))
}
