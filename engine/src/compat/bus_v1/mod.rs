//! jev-bus v1, which jev-prune-kit and jev-context-fabric share. docs/jev-bus-v1.md has the rules.

mod carrier;
mod folder;
mod registry;
mod stage;

pub use carrier::{Standing, claim, join, leave, register_stage};
pub use folder::{FILE, Folder, Lock};
pub use registry::{HOSTS, Registration, Registry, Report};
pub use stage::answer;

pub const PACKAGE: &str = "jev-wasm";

/// `code` is the Python packages' word for it.
#[derive(Debug, Clone, thiserror::Error)]
#[error("the jev-bus v1 registry: {detail} ({code})")]
pub struct Fault {
    pub code: &'static str,
    pub detail: String,
}

fn require(holds: bool, code: &'static str, detail: impl std::fmt::Display) -> Result<(), Fault> {
    if holds { Ok(()) } else { Err(Fault { code, detail: detail.to_string() }) }
}

impl From<crate::Error> for Fault {
    fn from(error: crate::Error) -> Fault {
        let detail = match error {
            crate::Error::Store { name, problem } => {
                format!("cannot use {name}: {problem}; check the disk, or set JEV_BUS_HOME")
            }
            other => other.to_string(),
        };
        Fault { code: "io", detail }
    }
}
