//! jev-bus v1: its registry, and our chain as one of its stages.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use jev_engine::base::json::Json;
use jev_engine::compat::bus_v1;
use jev_engine::compat::bus_v1::{Fault, Registration, Registry};
use jev_native::Home;
use serde_json::{Value, json};

use jev_testing::{Call, Format, Scratch, Talk, fixture, listing};

const FILE: &str = ".jev/bus/v1/registry.json";
const LOCK: &str = ".jev/bus/v1/registry.lock";

fn bus_home(scratch: &Scratch) -> Home {
    Home::new(scratch.path(".jev/bus"))
}

fn stored(scratch: &Scratch) -> Value {
    serde_json::from_slice(&fs::read(scratch.path(FILE)).unwrap()).unwrap()
}

fn cases() -> Vec<Value> {
    let text = fs::read_to_string(fixture("vectors/bus.jsonl")).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn perform(home: &Home, step: &Value) -> Result<Value, Fault> {
    let text = |key: &str| step[key].as_str().unwrap();
    let record = |value: &Value| serde_json::from_str(&value.to_string()).unwrap();
    match text("op") {
        "unregister" => Registry::update(home, |registry| Ok(json!(registry.unregister(text("package"))))),
        "resolve" => {
            let registry = Registry::load(home)?;
            let names = Vec::from_iter(registry.chain(text("host"))?.iter().map(|stage| stage.text("name")));
            Ok(json!({"carrier": registry.carrier(text("host")), "stages": names}))
        }
        _ => {
            let carriers = step["carriers"].as_object().unwrap().iter();
            let registration = Registration {
                package: text("package").into(),
                stages: step["stages"].as_array().unwrap().iter().map(record).collect(),
                carriers: carriers.map(|(host, slot)| (host.clone(), record(slot))).collect(),
                force: step["force"] == true,
            };
            let register = |registry: &mut Registry| Ok(json!(registry.register(registration)?));
            if step["dry_run"] == true {
                register(&mut Registry::load(home)?)
            } else {
                Registry::update(home, register)
            }
        }
    }
}

/// Each step's outcome, and the file at the end. `chain` steps are left out: we never run a v1 stage.
fn play(case: &Value, lock_owner: u32) -> (Vec<(Value, Value)>, Value) {
    let scratch = Scratch::new();
    case["input"]["file"].as_str().inspect(|text| scratch.write(FILE, text));
    if case["input"]["lock"] == true {
        scratch.write(LOCK, lock_owner.to_string());
    }
    let [steps, expected] = ["input", "expect"].map(|side| case[side]["steps"].as_array().unwrap());
    let outcomes =
        steps.iter().zip(expected).filter(|(step, _)| step["op"] != "chain").map(|(step, expected)| {
            let outcome = perform(&bus_home(&scratch), step);
            (
                outcome.map_or_else(|fault| json!({"error": fault.code}), |ok| json!({ "ok": ok })),
                expected.clone(),
            )
        });
    (outcomes.collect(), json!(fs::read_to_string(scratch.path(FILE)).ok()))
}

fn case(name: &str) -> Value {
    cases().into_iter().find(|case| case["name"] == name).unwrap()
}

#[test]
fn the_registry_vectors_pass() {
    let cases = cases();
    assert_eq!(cases.len(), 31);
    for case in cases.iter().filter(|case| case["name"] != "conflict-unseen-without-carrier") {
        let (steps, file) = play(case, std::process::id());
        steps.iter().for_each(|(outcome, expected)| assert_eq!(outcome, expected, "{}", case["name"]));
        assert_eq!(file, case["expect"]["file"], "{}", case["name"]);
    }
}

#[test]
fn a_conflict_is_refused_even_where_no_carrier_is_registered() {
    let (steps, _) = play(&case("conflict-unseen-without-carrier"), 0);
    assert_eq!(steps[1].0, json!({"error": "claim_conflict"}));
    assert_eq!(steps[2].0["ok"]["stages"], json!(["x"]));
    assert_eq!(steps[3].0["ok"]["carrier_of"], json!(["pi"]));
}

#[test]
fn a_lock_that_nobody_holds_blocks_nobody() {
    let scratch = Scratch::new();
    let mut ended = scratch.command().arg("--version").stdout(std::process::Stdio::null()).spawn().unwrap();
    ended.wait().unwrap();
    let (steps, _) = play(&case("left-over-lock"), ended.id());
    assert_eq!(steps[0].0["ok"]["stages"], json!(["dedup"]));

    scratch.write(LOCK, "");
    assert!(bus_v1::join(&bus_home(&scratch), "pi").warnings[0].contains("(locked)"));
    let lock = File::options().write(true).open(scratch.path(LOCK)).unwrap();
    lock.set_modified(SystemTime::now() - Duration::from_secs(61)).unwrap();
    assert_eq!(bus_v1::join(&bus_home(&scratch), "pi").warnings, [""; 0]);
    assert!(!scratch.path(LOCK).exists());
}

/// As the two old packages leave it, with a stranger's stage too.
fn old_packages() -> Scratch {
    let scratch = Scratch::new();
    scratch.write(FILE, case("kit-then-fabric")["expect"]["file"].as_str().unwrap());
    let transport = json!({"kind": "subprocess-json", "argv": ["sort"]});
    let stage =
        json!({"name": "sorter", "priority": 1, "claims": ["message-reorder"], "transport": transport});
    let step = json!({"op": "register", "package": "other", "stages": [stage], "carriers": {"hermes": {"rank": 200}}});
    perform(&bus_home(&scratch), &step).unwrap();
    scratch
}

#[test]
fn a_carrier_takes_its_slot_unless_it_is_outranked_and_names_foreign_stages() {
    let scratch = old_packages();
    let stages = stored(&scratch)["stages"].take();
    let pi = bus_v1::join(&bus_home(&scratch), "pi");
    assert!(
        pi.carries && pi.warnings.len() == 1 && pi.warnings[0].contains("stage sorter of other"),
        "{pi:?}"
    );
    assert_eq!(stored(&scratch)["hosts"]["pi"], json!({"carrier": "jev-wasm", "rank": 200}));
    assert_eq!(stored(&scratch)["stages"], stages);
    let hermes = bus_v1::join(&bus_home(&scratch), "hermes");
    assert!(!hermes.carries && hermes.warnings[0].contains("other carries hermes"), "{hermes:?}");

    scratch.write(FILE, "{");
    let pi = bus_v1::join(&bus_home(&scratch), "pi");
    assert!(pi.carries && pi.warnings[0].contains("invalid_json"), "{pi:?}");
    assert_eq!(fs::read(scratch.path(FILE)).unwrap(), b"{");
}

#[test]
fn our_stage_takes_the_place_of_the_two_old_ones() {
    let scratch = old_packages();
    assert_eq!(scratch.run(&["bus-stage", "--register"]).json()["superseded"], json!(["dedup", "view"]));
    bus_v1::join(&bus_home(&scratch), "opencode");
    let resolved = perform(&bus_home(&scratch), &json!({"op": "resolve", "host": "pi"})).unwrap();
    assert_eq!(resolved, json!({"carrier": "jev-prune-kit", "stages": ["sorter", "jev-wasm.chain"]}));
    let argv = json!([fs::canonicalize(jev_testing::binary()).unwrap(), "bus-stage"]);
    assert_eq!(stored(&scratch)["stages"][1]["transport"]["argv"], argv);
    let left = json!({"package": "jev-wasm", "removed_stages": ["jev-wasm.chain"], "released": ["opencode"]});
    assert_eq!(scratch.run(&["bus-stage", "--unregister"]).json(), left);
}

#[test]
fn bus_stage_runs_the_chain_for_a_v1_carrier() {
    let read = || Call::read("a.rs", &listing("kiln", 40));
    let talk = Talk::new("Go").call(read()).call(Call::shell("ls", "a.rs")).call(read());
    let hosts =
        [("pi", "", Format::Pi), ("opencode", "V2", Format::OpenCodeV2), ("hermes", "", Format::Anthropic)];
    for (host, api, format) in hosts.into_iter().chain([("opencode", "v1", Format::OpenCode)]) {
        let (scratch, messages) = (Scratch::new(), talk.render(format));
        let ask = |op: &str, session: &str, messages: &[Value]| {
            let request = json!({"schema": "jev-bus.stage.v1", "op": op, "host": host, "api": api,
                                 "session": session, "messages": messages});
            scratch.pipe(&["bus-stage"], request.to_string())
        };
        let plan = ask("plan", "s", &messages);
        assert_eq!(
            (plan.messages(), &plan.json()["notes"][0]["action"]),
            (messages.clone(), &json!("eligible"))
        );
        assert_eq!(scratch.files("home").len(), 1, "a plan stores nothing");
        assert_eq!(ask("transform", "", &messages).messages(), messages);

        let sent = ask("transform", "s", &messages);
        assert_ne!(sent.messages(), messages);
        assert_eq!(sent.messages(), Scratch::new().carrier(json!({})).send(format, &messages).messages);
        assert!(["\"jev-prune.", "\"jev-context."].iter().all(|prefix| sent.stdout.contains(prefix)));
        let later = ask("transform", "s", &talk.clone().prose("Done").user("More").render(format));
        assert_eq!(later.messages()[..messages.len()], sent.messages(), "the next process sends the same");
    }
}

#[test]
fn bus_stage_declines_what_is_no_request() {
    for request in ["", "[]", r#"{"schema":"jev-bus.stage.v1","op":"transform","messages":7}"#] {
        let ran = Scratch::new().pipe(&["bus-stage"], request);
        let response = Json::parse(ran.ok()).unwrap().fields();
        assert!(response.get("ok").is_false() && !response.string("error").is_empty());
    }
}
