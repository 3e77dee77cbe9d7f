//! The engine's host traits, over the JavaScript object that `engine.ts` passes in.

use std::borrow::Cow;
use std::io::ErrorKind;
use std::sync::Arc;

use jev_engine::Error;
use jev_engine::contract::{Answer, Manifest, Preview, Proposal, Session, Turn};
use jev_engine::evaluator::Environment;
use jev_engine::host::{self, Call, Failure};
use jev_engine::v1::{Folder, Lock};
use js_sys::Uint8Array;
use serde::Serialize;
use serde::de::DeserializeOwned;
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
extern "C" {
    pub type Home;
    #[wasm_bindgen(method, catch, js_name = read)]
    fn read_file(this: &Home, name: &str, offset: f64) -> Result<Vec<u8>, Thrown>;
    #[wasm_bindgen(method, catch, js_name = append)]
    fn append_file(this: &Home, name: &str, bytes: &[u8]) -> Result<(), Thrown>;
    #[wasm_bindgen(method, catch, js_name = replace)]
    fn replace_file(this: &Home, name: &str, bytes: &[u8]) -> Result<(), Thrown>;
    #[wasm_bindgen(method, catch, js_name = remove)]
    fn remove_file(this: &Home, name: &str) -> Result<(), Thrown>;
    #[wasm_bindgen(method, catch, js_name = files)]
    fn list_files(this: &Home, folder: &str) -> Result<String, Thrown>;
    /// The age of the lock that is in the way, if one is.
    #[wasm_bindgen(method, catch, js_name = lock)]
    fn lock_file(this: &Home, name: &str) -> Result<Option<f64>, Thrown>;
    #[wasm_bindgen(method, js_name = isRunning)]
    fn has_process(this: &Home, process: u32) -> bool;

    pub type Process;
    #[wasm_bindgen(method, js_name = variable)]
    fn read_variable(this: &Process, name: &str) -> Option<String>;
    #[wasm_bindgen(method, catch, js_name = read)]
    fn read_path(this: &Process, path: &str, limit: usize) -> Result<Vec<u8>, Thrown>;

    pub type Loader;
    #[wasm_bindgen(method, catch, js_name = compile)]
    fn compile_stage(this: &Loader, wasm: &[u8]) -> Result<Stage, Thrown>;
    #[wasm_bindgen(method, catch, js_name = load)]
    fn load_stage(this: &Loader, spec: &str) -> Result<Stage, Thrown>;

    type Stage;
    #[wasm_bindgen(method, getter)]
    fn sha256(this: &Stage) -> String;
    #[wasm_bindgen(method, catch)]
    fn instantiate(this: &Stage, deadline_ms: f64) -> Result<Sandbox, Thrown>;

    type Sandbox;
    /// Arguments and answer are JSON. The answer is `null` if the stage lacks the function.
    #[wasm_bindgen(method, catch)]
    fn call(
        this: &Sandbox,
        function: &str,
        arguments: &[u8],
        deadline_ms: f64,
        read: &dyn Fn(u32, bool) -> Option<Uint8Array>,
    ) -> Result<String, Thrown>;

    /// An `Error`.
    type Thrown;
    #[wasm_bindgen(method, getter)]
    fn code(this: &Thrown) -> Option<String>;
    #[wasm_bindgen(method, getter)]
    fn message(this: &Thrown) -> String;
}

/// The native host's words for a failed system call.
fn system_error(code: String) -> String {
    let kind = match &*code {
        "ENOENT" => ErrorKind::NotFound,
        "EACCES" | "EPERM" => ErrorKind::PermissionDenied,
        "EEXIST" => ErrorKind::AlreadyExists,
        "EISDIR" => ErrorKind::IsADirectory,
        "ENOTDIR" => ErrorKind::NotADirectory,
        "ENOSPC" => ErrorKind::StorageFull,
        "EFBIG" => ErrorKind::FileTooLarge,
        "EDQUOT" => ErrorKind::QuotaExceeded,
        "EROFS" => ErrorKind::ReadOnlyFilesystem,
        _ => return code,
    };
    kind.to_string()
}

fn store_error(name: &str) -> impl FnOnce(Thrown) -> Error {
    |thrown| Error::Store {
        name: name.into(),
        problem: thrown.code().map_or_else(|| thrown.message(), system_error),
    }
}

impl host::Store for Home {
    fn read(&self, name: &str, offset: u64) -> Result<Vec<u8>, Error> {
        self.read_file(name, offset as f64).map_err(store_error(name))
    }

    fn append(&self, name: &str, bytes: &[u8]) -> Result<(), Error> {
        self.append_file(name, bytes).map_err(store_error(name))
    }

    fn replace(&self, name: &str, bytes: &[u8]) -> Result<(), Error> {
        self.replace_file(name, bytes).map_err(store_error(name))
    }

    fn remove(&self, name: &str) -> Result<(), Error> {
        self.remove_file(name).map_err(store_error(name))
    }

    fn list(&self, folder: &str) -> Result<Vec<host::Listed>, Error> {
        serde_json::from_str(&self.list_files(folder).map_err(store_error(folder))?)
            .map_err(|_| Error::Engine)
    }
}

impl Environment for Process {
    fn variable(&self, name: &str) -> Option<String> {
        self.read_variable(name)
    }

    fn read(&self, path: &str, limit: usize) -> Result<Vec<u8>, String> {
        self.read_path(path, limit)
            .map_err(|thrown| thrown.code().map_or_else(|| thrown.message(), system_error))
    }
}

impl Folder for Home {
    fn lock(&self, name: &str) -> Result<Lock, Error> {
        let age = self.lock_file(name).map_err(store_error(name))?;
        Ok(age.map_or(Lock::Taken, |age| Lock::Held { age_ms: age as u64 }))
    }

    fn is_running(&self, process: u32) -> bool {
        self.has_process(process)
    }
}

struct Component {
    stage: Stage,
    sha256: String,
}

impl host::Runtime for Loader {
    fn load(&self, spec: &str) -> Result<Arc<dyn host::Component>, String> {
        let stage = self.load_stage(spec).map_err(|thrown| match thrown.code() {
            Some(code) => host::unreadable_stage(&system_error(code)),
            None => thrown.message(),
        })?;
        Ok(Arc::new(Component { sha256: stage.sha256(), stage }))
    }

    fn compile(&self, wasm: &[u8]) -> Result<Arc<dyn host::Component>, String> {
        let stage = self.compile_stage(wasm).map_err(|thrown| thrown.message())?;
        Ok(Arc::new(Component { sha256: stage.sha256(), stage }))
    }
}

fn failure(thrown: Thrown) -> Failure {
    match thrown.code().as_deref() {
        Some("deadline") => Failure::Deadline,
        Some("memory") => Failure::Memory,
        Some("output") => Failure::Output,
        Some("declined") => Failure::Declined(thrown.message()),
        _ => Failure::Trap,
    }
}

impl host::Component for Component {
    fn sha256(&self) -> &str {
        &self.sha256
    }

    fn instantiate(&self, call: Call) -> Result<Box<dyn host::Instance>, Failure> {
        Ok(Box::new(self.stage.instantiate(call.deadline_ms as f64).map_err(failure)?))
    }
}

impl Sandbox {
    fn ask<T: DeserializeOwned>(
        &self,
        call: Call,
        function: &str,
        arguments: impl Serialize,
    ) -> Result<T, Failure> {
        let read = |index, is_native| match is_native {
            true => call.transcript.native(index).map(|json| Uint8Array::from(json.as_bytes())),
            false => call.transcript.text(index).map(|text| match text {
                // SAFETY: the text outlives the call, and the bindings copy it before the engine runs again.
                Cow::Borrowed(text) => unsafe { Uint8Array::view(text.as_bytes()) },
                Cow::Owned(masked) => Uint8Array::from(masked.as_bytes()),
            }),
        };
        let arguments = serde_json::to_vec(&arguments).expect("the contract's types are plain data");
        let answer = self.call(function, &arguments, call.deadline_ms as f64, &read).map_err(failure)?;
        serde_json::from_str(&answer).map_err(|_| Failure::Trap)
    }
}

impl host::Instance for Sandbox {
    fn describe(&mut self, call: Call) -> Result<Manifest, Failure> {
        self.ask(call, "describe", [(); 0])
    }

    fn open(&mut self, call: Call, session: Session) -> Result<(), Failure> {
        self.ask(call, "open", [session])
    }

    fn advance(&mut self, call: Call, turn: Turn) -> Result<Proposal, Failure> {
        self.ask(call, "advance", [turn])
    }

    fn plan(&mut self, call: Call, goal: &str, arrivals_only: bool) -> Result<Option<Preview>, Failure> {
        self.ask(call, "plan", (goal, arrivals_only))
    }

    fn approve(&mut self, call: Call, plan: &str, answers: Vec<Answer>) -> Result<String, Failure> {
        self.ask(call, "approve", (plan, answers))
    }
}
