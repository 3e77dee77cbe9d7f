use jev_engine::base::canonical::sha256;
use jev_engine::base::json::Fields;
use jev_engine::review::plan;
use jev_engine::review::plan::StagePlan;
use serde_json::{Value, json};

use super::{Verdict, canonical_text, cases, check, error_code, value, words};
use jev_testing::{Carrier, Scratch};

#[test]
fn view_ranks_and_removes_as_the_vectors_say() {
    let observed = |case: &Fields| match observe(&value(case.get("input"))) {
        Ok(found) => verdict(&found),
        Err(error) => Verdict::error(error_code(&error)),
    };
    check("view", &cases("view"), |case| verdict(&value(case.get("expect"))), observed);
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// `found` has the fields of a case's `expect`. Keys and plan ids are our own, so they are left out.
fn verdict(found: &Value) -> Verdict {
    let (plan, requests) = (&found["plan"], || [found].into_iter().chain(list(&found["later"])));
    let removed = words(requests().map(|request| &request["removed"]));
    let describe = |one: &Value| {
        json!([one["index"], one["characters"], one["overlap"], one["preview"].as_str().map(str::trim)])
    };
    let details = json!([
        list(&plan["candidates"]).iter().map(describe).collect::<Value>(),
        [&plan["estimated_removed_characters"], &plan["requested_characters"], &plan["sufficient"]],
        found["applied"],
        requests().map(|request| request["messages"].clone()).collect::<Value>(),
    ]);
    let summary = format!("ranked {}; removed {removed}", words(list(&found["ranked"])));
    Verdict { summary, details: vec![canonical_text(&details.to_string())] }
}

fn send(carrier: &Carrier, input: &Value, messages: &Value, pins: &Value) -> Result<Value, String> {
    let format = match input["harness"].as_str().unwrap() {
        "generic" => "openai",
        "opencode-v1" => "opencode",
        other => other,
    };
    let snapshot =
        json!({"format": format, "session": input["session"], "pinned": pins, "messages": messages});
    let result: Value = serde_json::from_str(&carrier.transform(&snapshot.to_string())?.0).unwrap();
    Ok(
        json!({"messages": result["messages"], "removed": list(messages).len() - list(&result["messages"]).len()}),
    )
}

/// A new process makes a plan for this target.
fn plan(scratch: &Scratch, input: &Value, target: &Value) -> Result<(Carrier, StagePlan), String> {
    let settings = json!({"view": {"recent": input["recent"], "target": target}});
    let carrier = scratch.carrier(json!({"stages": ["view"], "settings": settings}));
    send(&carrier, input, &input["messages"], &input["pins"])?;
    let plans = carrier.latest(|conversation| conversation.plan(input["goal"].as_str().unwrap()));
    Ok((carrier, plans.map_err(|error| error.to_string())?.remove(0)))
}

/// Stores the approval of the case's `excluded` messages, whatever they are.
fn exclude(scratch: &Scratch, input: &Value) -> Result<(), String> {
    let keys: Value = plan(scratch, input, &json!(1))?.0.latest(|conversation| {
        let outline = conversation.outline();
        let items =
            list(&input["excluded"]).iter().flat_map(|at| outline.items_of(at.as_u64().unwrap() as u32));
        items.map(|item| outline.key(item)).collect()
    });
    let name = format!("home/approvals/{}.json", &sha256(input["session"].as_str().unwrap())[..32]);
    scratch.write(&name, json!({"v": 1, "approved": {"view": keys.to_string()}, "pending": {}}).to_string());
    Ok(())
}

fn observe(input: &Value) -> Result<Value, String> {
    let scratch = Scratch::new();
    exclude(&scratch, input)?;
    let (_, everything) = plan(&scratch, input, &json!(2_000_000))?;
    let (carrier, offered) = plan(&scratch, input, &input["target"])?;
    let mut shown: Value = serde_json::from_str(&offered.plan).unwrap();
    for (at, edit) in offered.edits.iter().enumerate() {
        shown["candidates"][at]["preview"] = json!(edit.preview);
    }

    let (home, is_empty) = (carrier.bus.home(), offered.edits.is_empty());
    carrier.latest(|conversation| conversation.keep_plans(home, &[offered])).unwrap();
    if let Some(messages) = input.get("before_apply") {
        send(&carrier, input, messages, &input["pins"])?;
    }
    let applied = match carrier.latest(|conversation| conversation.approve(home)) {
        Err(error) if !is_empty => return Err(error.to_string()),
        approval => approval.is_ok(),
    };
    let mut found = send(&carrier, input, &input["messages"], &input["pins"])?;
    let mut pins = list(&input["pins"]).to_vec();
    let later = list(&input["later"]).iter().map(|request| {
        pins.extend_from_slice(list(&request["pins"]));
        if request["reset"] == true {
            plan::reset(home, input["session"].as_str().unwrap()).unwrap();
        }
        send(&carrier, input, &request["messages"], &json!(pins))
    });
    found["later"] = later.collect::<Result<_, _>>()?;
    found["ranked"] = everything.edits.iter().map(|edit| edit.message).collect();
    (found["plan"], found["applied"]) = (shown, applied.into());
    Ok(found)
}
