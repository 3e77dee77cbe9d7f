//! The engine's traits for running stages, over `loader.ts` and `sandbox.ts`.

use std::borrow::Cow;
use std::sync::Arc;

use jev_engine::contract::{Answer, Manifest, Preview, Proposal, Session, Turn};
use jev_engine::stage::runtime;
use jev_engine::stage::runtime::{Call, Failure};
use js_sys::Uint8Array;
use wasm_bindgen::prelude::*;

use crate::abi::{Encoding, Image, Lift, Lower, Reader};
use crate::host::{Thrown, system_error};

#[wasm_bindgen]
extern "C" {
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
    #[wasm_bindgen(method)]
    fn find(this: &Sandbox, function: &str) -> Option<Export>;
    #[wasm_bindgen(method, catch)]
    fn call(
        this: &Sandbox,
        export: &Export,
        image: &mut [u8],
        blocks: &[u32],
        words: usize,
        deadline_ms: f64,
        read: &dyn Fn(u32, bool) -> Option<Uint8Array>,
        lift: &mut dyn FnMut(Uint8Array, u32) -> Option<String>,
    ) -> Result<(), Thrown>;

    type Export;
    #[wasm_bindgen(method, getter, js_name = isUtf16)]
    fn is_utf16(this: &Export) -> bool;
}

struct Component {
    stage: Stage,
    sha256: String,
}

impl runtime::Runtime for Loader {
    fn load(&self, spec: &str) -> Result<Arc<dyn runtime::Component>, String> {
        let stage = self.load_stage(spec).map_err(|thrown| match thrown.code() {
            Some(code) => runtime::unreadable_stage(&system_error(code)),
            None => thrown.message(),
        })?;
        Ok(Arc::new(Component { sha256: stage.sha256(), stage }))
    }

    fn compile(&self, wasm: &[u8]) -> Result<Arc<dyn runtime::Component>, String> {
        let stage = self.compile_stage(wasm).map_err(|thrown| thrown.message())?;
        Ok(Arc::new(Component { sha256: stage.sha256(), stage }))
    }
}

fn failure(thrown: Thrown) -> Failure {
    match thrown.code().as_deref() {
        Some("deadline") => Failure::Deadline,
        Some("memory") => Failure::Memory,
        Some("output") => Failure::Output,
        _ => Failure::Trap,
    }
}

impl runtime::Component for Component {
    fn sha256(&self) -> &str {
        &self.sha256
    }

    fn instantiate(&self, call: Call) -> Result<Box<dyn runtime::Instance>, Failure> {
        let sandbox = self.stage.instantiate(call.deadline_ms as f64).map_err(failure)?;
        let [describe, open, advance, plan, approve] =
            ["describe", "open", "advance", "plan", "approve"].map(|name| sandbox.find(name));
        Ok(Box::new(Instance { sandbox, describe, open, advance, plan, approve }))
    }
}

struct Instance {
    sandbox: Sandbox,
    describe: Option<Export>,
    open: Option<Export>,
    advance: Option<Export>,
    plan: Option<Export>,
    approve: Option<Export>,
}

impl Instance {
    fn call<T: Lift>(
        &self,
        export: &Option<Export>,
        call: Call,
        arguments: impl Lower,
    ) -> Result<T, Failure> {
        let export = export.as_ref().ok_or(Failure::Trap)?;
        let encoding = if export.is_utf16() { Encoding::Utf16 } else { Encoding::Utf8 };
        let read = |index, is_native| match is_native {
            true => call.transcript.native(index).map(|json| Uint8Array::from(json.as_bytes())),
            false => call.transcript.text(index).map(|text| match text {
                // SAFETY: the text outlives the call, and the sandbox copies it before the engine runs again.
                Cow::Borrowed(text) => unsafe { Uint8Array::view(text.as_bytes()) },
                Cow::Owned(masked) => Uint8Array::from(masked.as_bytes()),
            }),
        };
        let mut answer = None;
        let mut lift = |memory: Uint8Array, pointer| match Reader::answer(
            &|at| memory.subarray(at.start, at.end).to_vec(),
            memory.length(),
            pointer,
            encoding,
        ) {
            Ok(value) => answer.replace(value).and(None),
            Err(Failure::Output) => Some("output".into()),
            Err(_) => Some("trap".into()),
        };
        let (mut image, deadline_ms) = (Image::of(&arguments, encoding), call.deadline_ms as f64);
        self.sandbox
            .call(export, &mut image.bytes, &image.blocks, image.words, deadline_ms, &read, &mut lift)
            .map_err(failure)?;
        answer.ok_or(Failure::Trap)
    }

    /// For a function that may decline.
    fn ask<T: Lift>(&self, export: &Option<Export>, call: Call, arguments: impl Lower) -> Result<T, Failure> {
        self.call::<Result<T, String>>(export, call, arguments)?.map_err(Failure::Declined)
    }
}

impl runtime::Instance for Instance {
    fn describe(&mut self, call: Call) -> Result<Manifest, Failure> {
        self.call(&self.describe, call, ())
    }

    fn open(&mut self, call: Call, session: Session) -> Result<(), Failure> {
        self.ask(&self.open, call, session)
    }

    fn advance(&mut self, call: Call, turn: Turn) -> Result<Proposal, Failure> {
        self.ask(&self.advance, call, turn)
    }

    fn plan(&mut self, call: Call, goal: &str, arrivals_only: bool) -> Result<Option<Preview>, Failure> {
        self.plan.is_some().then(|| self.ask(&self.plan, call, (goal.to_owned(), arrivals_only))).transpose()
    }

    fn approve(&mut self, call: Call, plan: &str, answers: Vec<Answer>) -> Result<String, Failure> {
        self.ask(&self.approve, call, (plan.to_owned(), answers))
    }
}
