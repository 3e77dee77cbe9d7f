//! Previews what view would remove from a session whose file a hook has named. It stores nothing.

use std::path::Path;

use anyhow::{Result, anyhow, bail};
use jev_engine::base::secrets::mask;
use jev_engine::stage::chain::Options;
use jev_sessions::input::Input;
use serde_json::{Value, json};

use crate::{Access, Error, Place};

pub fn preview(
    place: &Place,
    session: &str,
    harness: &str,
    goal: &str,
    target: Option<u32>,
) -> Result<Value> {
    if target.is_some_and(|target| !(1..=2_000_000).contains(&target)) {
        bail!(Error::Input("target_chars must be from 1 to 2000000".into()));
    }
    let Some(path) = place.open(Access::Existing)?.transcript(session, harness)? else {
        let reason = "no hook has named this session's file; the user can preview with /prune or `jev-wasm prune plan FILE`";
        return Ok(json!({"supported": false, "harness": harness, "applied": false, "reason": reason}));
    };
    let mut options = Options::default();
    options
        .settings
        .entry("view".into())
        .or_default()
        .extend(target.map(|target| ("target".into(), target.into())));
    let bus = jev_native::open(place.home.clone(), options, None)?.checked()?.unrecorded();
    let (mut conversation, _) = Input::read(Path::new(&path))?.run_once(&bus, None)?;
    let plans = conversation.plan(goal)?;
    let plan =
        plans.iter().find(|plan| plan.stage == "view").ok_or_else(|| anyhow!("view is not in the chain"))?;

    let details: Value = serde_json::from_str(&plan.plan)?;
    let mut candidates = details["candidates"].as_array().cloned().unwrap_or_default();
    for candidate in &mut candidates {
        let edit = plan.edits.iter().find(|edit| candidate["index"] == edit.message);
        candidate["preview"] = edit.map(|edit| mask(&edit.preview)).into();
    }
    Ok(json!({
        "supported": true,
        "session": session,
        "harness": harness,
        "candidates": candidates,
        "estimated_removed_characters": details["estimated_removed_characters"],
        "requested_characters": details["requested_characters"],
        "sufficient": details["sufficient"],
        "applied": false,
        "warning": "This is a preview. Only the user can approve a plan, with /prune or `jev-wasm prune`.",
    }))
}
