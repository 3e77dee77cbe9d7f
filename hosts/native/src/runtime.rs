//! Finds, compiles and links stages.

use std::borrow::Cow;
use std::io::Read;
use std::sync::Arc;

use jev_engine::base::canonical::sha256;
use jev_engine::contract::COMPONENT_LIMIT;
use jev_engine::stage::runtime;
use jev_engine::stage::runtime::{Call, Failure};
use jev_engine::{Error, contract};
use wasmtime::component::{HasSelf, InstancePre, Linker};
use wasmtime::{Config, Engine};

use crate::bindings::exports::jev::bus::{review, stage};
use crate::instance::{Instance, State};
use crate::limits::Ticker;
use crate::{Home, bindings, cache, wasi};

/// Takes what a stage wrote to stderr in one call.
pub type Log = Arc<dyn Fn(&[u8]) + Send + Sync>;

macro_rules! embedded {
    ($name:literal) => {
        ($name, include_bytes!(concat!("../../../guest/dist/", $name, ".wasm")))
    };
}

const BUILT_IN: &[(&str, &[u8])] = &contract::rules::each_built_in!(embedded);

pub struct Wasmtime {
    engine: Engine,
    ticker: Arc<Ticker>,
    home: Home,
    log: Option<Log>,
}

pub(crate) struct Component {
    sha256: String,
    pub linked: InstancePre<State>,
    pub stage: stage::GuestIndices,
    pub review: Option<review::GuestIndices>,
    pub ticker: Arc<Ticker>,
    pub log: Option<Log>,
}

impl Wasmtime {
    pub fn new(home: Home, log: Option<Log>) -> Result<Self, Error> {
        let cannot_start =
            |error: &dyn std::fmt::Display| Error::Config(format!("wasmtime cannot start here: {error}"));
        let mut config = Config::new();
        // JavaScript runtimes lack the first two, and a stage must run the same in every host.
        config.wasm_memory64(false).wasm_relaxed_simd(false).epoch_interruption(true);
        let engine = Engine::new(&config).map_err(|error| cannot_start(&error))?;
        let ticker = Arc::new(Ticker::start(engine.clone()).map_err(|error| cannot_start(&error))?);
        Ok(Wasmtime { engine, ticker, home, log })
    }

    /// The names that a component imports, and those that it exports. None, if it does not compile.
    pub fn interfaces(&self, wasm: &[u8]) -> (Vec<String>, Vec<String>) {
        let Ok(component) = cache::compile(&self.engine, &self.home, &sha256(wasm), wasm) else {
            return Default::default();
        };
        let (engine, kind) = (&self.engine, component.component_type());
        let imports = kind.imports(engine).map(|(name, _)| name.into()).collect();
        (imports, kind.exports(engine).map(|(name, _)| name.into()).collect())
    }

    fn link(
        &self,
        sha256: String,
        component: &wasmtime::component::Component,
    ) -> wasmtime::Result<Component> {
        let mut linker = Linker::new(&self.engine);
        bindings::ReviewedStage::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
        wasi::link(&mut linker, component)?;
        let linked = linker.instantiate_pre(component)?;
        let (stage, review) = (stage::GuestIndices::new(&linked)?, review::GuestIndices::new(&linked).ok());
        Ok(Component { sha256, linked, stage, review, ticker: self.ticker.clone(), log: self.log.clone() })
    }
}

fn read(spec: &str) -> Result<Cow<'static, [u8]>, String> {
    if let Some((_, bytes)) = BUILT_IN.iter().find(|(name, _)| *name == spec) {
        return Ok(Cow::Borrowed(bytes));
    }
    let mut bytes = Vec::new();
    let read = std::fs::File::open(spec)
        .and_then(|file| file.take(COMPONENT_LIMIT as u64 + 1).read_to_end(&mut bytes));
    read.map(|_| bytes.into()).map_err(|error| runtime::unreadable_stage(&error.kind().to_string()))
}

fn first_line(error: &wasmtime::Error) -> String {
    error.root_cause().to_string().lines().next().unwrap_or_default().into()
}

impl runtime::Runtime for Wasmtime {
    fn load(&self, spec: &str) -> Result<Arc<dyn runtime::Component>, String> {
        self.compile(&read(spec)?)
    }

    fn compile(&self, wasm: &[u8]) -> Result<Arc<dyn runtime::Component>, String> {
        contract::check_header(wasm)?;
        let sha256 = sha256(wasm);
        let component = cache::compile(&self.engine, &self.home, &sha256, wasm).map_err(|error| {
            format!("this is not a valid component ({}); build or copy it again", first_line(&error))
        })?;
        contract::check_exports(component.component_type().exports(&self.engine).map(|(name, _)| name))?;
        let linked = self.link(sha256, &component).map_err(|error| {
            format!(
                "it does not fit jev:bus@{} ({}); rebuild it against wit/bus.wit",
                contract::VERSION,
                first_line(&error)
            )
        })?;
        Ok(Arc::new(linked))
    }
}

impl runtime::Component for Component {
    fn sha256(&self) -> &str {
        &self.sha256
    }

    fn instantiate(&self, call: Call) -> Result<Box<dyn runtime::Instance>, Failure> {
        Ok(Box::new(Instance::new(self, call)?))
    }
}
