use super::Remembering;
use jev_engine::base::canonical::{canonical, sha256};
use jev_engine::base::json::Json;
use rusqlite::{Connection, params};
use serde_json::{Value, json};

use jev_testing::Scratch;

const TABLES: &str = "PRAGMA journal_mode = WAL;
    CREATE TABLE sources (id, workspace, session, harness, origin, content, safe_content, sha256, metadata, created);
    CREATE TABLE features (source_id, data, updated);
    CREATE TABLE pins (workspace, source_id);
    CREATE TABLE links (workspace, source, relation, target);
    CREATE TABLE snapshots (workspace, session, harness, fingerprint, messages, created);
    CREATE TABLE views (workspace, session, harness, excluded, generation);";

fn hash(value: Value) -> String {
    sha256(canonical(Json::trusted(&value.to_string())).unwrap())
}

/// It stays open, as in a running fabric, so its rows are only in the log.
fn fabric(scratch: &Scratch, config: &str) -> Connection {
    scratch.write(".jev-context-fabric/config.json", config);
    let database = Connection::open(scratch.path(".jev-context-fabric/memory.sqlite3")).unwrap();
    database.execute_batch(TABLES).unwrap();
    database
}

#[test]
fn sources_keep_their_ids_pins_links_and_features_and_the_fabric_is_untouched() {
    let scratch = Scratch::new();
    let database = fabric(&scratch, "{}");
    let here = scratch.memory(&["status"])["workspace"].as_str().unwrap().to_owned();
    let add = |workspace: &str, content: &str, stored: &str| {
        let id = format!("src_{}", hash(json!([workspace, "s", "codex", "Stop", sha256(content)])));
        let sql = "INSERT INTO sources VALUES (?1, ?2, 's', 'codex', 'Stop', ?3, ?3, ?4, '{}', 1000.5)";
        database.execute(sql, params![id, workspace, stored, sha256(content)]).unwrap();
        id
    };
    let leaky = json!({"result": "kiln\npassword=\"Zq9\""}).to_string();
    let [old, new, pinned] = [&*leaky, "use 990", "no Sundays"].map(|text| add(&here, text, text));
    add(&here, "as it was", "as it was changed");
    add("/a/deleted/folder", "kiln elsewhere", "kiln elsewhere");
    let feature = json!({"question_version": "semantic-memory-v1", "source_sha256": sha256("use 990")});
    database.execute("INSERT INTO features VALUES (?, ?, 1.0)", [&new, &feature.to_string()]).unwrap();
    database.execute("INSERT INTO pins VALUES (?, ?)", [&here, &pinned]).unwrap();
    database.execute("INSERT INTO links VALUES (?, ?, 'supersedes', ?)", [&here, &new, &old]).unwrap();

    let contents = || {
        scratch
            .files(".jev-context-fabric")
            .into_iter()
            .map(|file| std::fs::read(file).unwrap())
            .collect::<Vec<_>>()
    };
    let before = contents();
    let imported = scratch.memory(&["import"]);
    let counts =
        ["workspaces", "sources", "pins", "links", "features"].map(|name| imported[name].as_u64().unwrap());
    assert_eq!(counts, [2, 4, 1, 1, 1]);
    assert!(imported["warnings"][0].as_str().unwrap().ends_with("it does not match its hash"));
    assert_eq!(scratch.memory(&["import"])["duplicates"], 4);
    assert!(contents() == before);

    assert_eq!(scratch.found("kiln"), [&pinned[..20], &new[..20], &old[..20]]);
    assert!(!scratch.memory(&["hydrate", &old]).to_string().contains("Zq9"));
    assert_eq!(scratch.memory(&["hydrate", &old, "--verbatim"])["text"], leaky);
}

#[test]
fn an_approved_view_goes_on_applying_if_the_fabric_applied_it() {
    let turn = |at| {
        [
            json!({"role": "user", "content": format!("ask {at}")}),
            json!({"role": "assistant", "content": format!("chat é {at}")}),
        ]
    };
    let messages: Vec<Value> = (0..8).flat_map(turn).collect();
    for is_enabled in [true, false] {
        let scratch = Scratch::new();
        let database = fabric(&scratch, &json!({"native_prune_enabled": is_enabled}).to_string());
        let excluded = json!([format!("msg_{}", hash(json!([3, messages[3]])))]).to_string();
        database.execute("INSERT INTO views VALUES ('/w', 's', 'generic', ?, 1)", [excluded]).unwrap();
        let snapshot = "INSERT INTO snapshots VALUES ('/w', 's', 'generic', '', ?, 1.0)";
        database.execute(snapshot, [json!(messages).to_string()]).unwrap();
        assert_eq!(scratch.memory(&["import"])["approved_messages"], u32::from(is_enabled));

        let mut expected = messages.clone();
        expected.retain(|message| !is_enabled || *message != messages[3]);
        let request = json!({"format": "openai", "session": "s", "messages": messages});
        assert_eq!(scratch.pipe(&["run", "-"], request.to_string()).messages(), expected);
    }
}

#[test]
fn what_is_no_fabric_home_is_refused() {
    let scratch = Scratch::new();
    assert!(scratch.try_memory(&["import"]).error().ends_with("give jev-context-fabric's home"));
    scratch.write("other/memory.sqlite3", "not a database");
    assert!(scratch.try_memory(&["import", "other"]).error().ends_with("no database of jev-context-fabric"));
}
