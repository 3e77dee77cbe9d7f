//! Joins a [`Stage`] to the contract's exports. Stage authors do not use this module.

use std::any::Any;
use std::cell::RefCell;
use std::marker::PhantomData;

use bindings::exports::jev::bus::{review, stage};
pub use bindings::jev::bus::types::Turn;

use crate::{Answer, Conversation, Manifest, Preview, Proposal, Result, Session, Stage};

pub mod bindings {
    wit_bindgen::generate!({
        path: "../../wit",
        world: "reviewed-stage",
        pub_export_macro: true,
        additional_derives: [PartialEq],
    });
}

/// Makes a type that implements [`Stage`] this component's stage.
#[macro_export]
macro_rules! export_stage {
    ($stage:ty) => {
        #[doc(hidden)]
        pub type JevStageExports = $crate::glue::Exports<$stage>;
        #[cfg(target_arch = "wasm32")]
        $crate::glue::bindings::export!(JevStageExports with_types_in $crate::glue::bindings);
    };
}

pub struct Exports<S>(PhantomData<S>);

thread_local! {
    static OPENED: RefCell<Option<(Box<dyn Any>, Conversation)>> = const { RefCell::new(None) };
}

fn with_stage<S: Stage, T>(call: impl FnOnce(&mut S, &mut Conversation) -> Result<T>) -> Result<T> {
    OPENED.with_borrow_mut(|opened| {
        let (stage, conversation) = opened.as_mut().ok_or("the stage was not opened")?;
        call(stage.downcast_mut().ok_or("another stage was opened")?, conversation)
    })
}

/// A unit struct is a stage with no settings, and serde reads one from `null`.
pub fn from_settings<S: Stage>(settings: &str) -> Result<S> {
    serde_json::from_str(settings)
        .or_else(
            |error| {
                if settings == "{}" { serde_json::from_str("null").map_err(|_| error) } else { Err(error) }
            },
        )
        .map_err(|error| {
            format!("bad settings: {}", error.to_string().split(" at line ").next().unwrap_or_default())
        })
}

impl<S: Stage> stage::Guest for Exports<S> {
    fn describe() -> Manifest {
        S::manifest()
    }

    fn open(session: Session) -> Result {
        std::panic::set_hook(Box::new(|panic| log(&panic.to_string())));
        let stage: S = from_settings(&session.settings)?;
        OPENED.set(Some((Box::new(stage), Conversation::new(session))));
        Ok(())
    }

    fn advance(turn: Turn) -> Result<Proposal> {
        with_stage(|stage: &mut S, conversation| {
            conversation.apply(turn);
            let mut proposal = Proposal::default();
            stage.advance(conversation, &mut proposal).map(|()| proposal)
        })
    }
}

impl<S: Stage> review::Guest for Exports<S> {
    fn plan(goal: String, arrivals_only: bool) -> Result<Preview> {
        with_stage(|stage: &mut S, conversation| stage.plan(conversation, &goal, arrivals_only))
    }

    fn approve(plan: String, answers: Vec<Answer>) -> Result<String> {
        with_stage(|stage: &mut S, _| stage.approve(&plan, &answers))
    }
}

/// Writes a line to stderr, which only `jev-wasm run` and `jev-wasm stage check` show.
pub fn log(line: &str) {
    #[cfg(target_arch = "wasm32")]
    {
        let stderr = wasi::cli::stderr::get_stderr();
        // WASI takes at most 4096 bytes in one blocking write.
        for chunk in [line, "\n"].concat().as_bytes().chunks(4096) {
            let _ = stderr.blocking_write_and_flush(chunk);
        }
    }
    #[cfg(not(target_arch = "wasm32"))]
    eprintln!("{line}");
}
