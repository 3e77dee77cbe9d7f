//! `jev_wasm._native`. The public face is the Python package beside this crate.

mod bus;
mod mirror;
mod patch;
mod shape;
mod value;

use pyo3::prelude::*;

pyo3::create_exception!(
    jev_wasm,
    Error,
    pyo3::exceptions::PyValueError,
    "A bad snapshot, option, stage or config.toml. The message gives the cause and the fix."
);

fn raise(error: impl ToString) -> PyErr {
    Error::new_err(error.to_string())
}

#[pymodule(gil_used = true)]
mod _native {
    use std::ffi::OsString;
    use std::io::Write;

    use pyo3::prelude::*;

    #[pymodule_export]
    use super::{Error, bus::Bus};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    #[pymodule_export]
    const RECALL_TOOL: &str = jev_engine::turn::request::RECALL_TOOL;
    #[pymodule_export]
    const RECALL_DESCRIPTION: &str = jev_engine::turn::recall::DESCRIPTION;
    #[pymodule_export]
    const RECALL_SCHEMA: &str = jev_engine::turn::recall::SCHEMA;

    /// Takes the harness's slot in the jev-bus v1 registry: whether we carry it, and what to tell the user.
    #[pyfunction]
    fn join(harness: &str) -> PyResult<(bool, Vec<String>)> {
        let standing =
            jev_engine::compat::bus_v1::join(&jev_native::Home::locate_bus().map_err(super::raise)?, harness);
        Ok((standing.carries, standing.warnings))
    }

    /// Whether the plugin is to capture, and whether to ask for evidence.
    #[pyfunction]
    fn memory_settings() -> PyResult<(bool, bool)> {
        let home = jev_native::Home::locate().map_err(super::raise)?;
        let settings = jev_engine::config::memory::MemorySettings::or_default(&home);
        Ok((settings.plugin_capture, settings.plugin_evidence))
    }

    /// The receipts that jev-prune-kit saved for this session, as JSON.
    #[pyfunction]
    fn prune_kit_receipts(session: &str) -> Option<String> {
        jev_native::prune_kit_receipts(session)
    }

    #[pyfunction]
    fn main(py: Python, arguments: Vec<OsString>) -> u8 {
        let status = py.detach(|| jev_wasm::main(arguments));
        // Python's exit knows nothing of Rust's buffer.
        let _ = std::io::stdout().flush();
        status
    }
}
