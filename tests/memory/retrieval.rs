use super::Remembering;
use jev_memory::{Access, Capture, Lifetime, Memory, Workspace};
use serde_json::json;

use super::refs;
use jev_testing::{Scratch, chatter};

/// For tests that need many sources.
fn open(scratch: &Scratch) -> Memory {
    Memory::open(&scratch.path("home"), &Workspace::of(&scratch.path("")).unwrap(), Access::Create).unwrap()
}

fn add(memory: &Memory, content: String) -> String {
    let [origin, session, harness] = ["manual"; 3].map(String::from);
    let capture = Capture { content, origin, session, harness, lifetime: Lifetime::Permanent, created: 0 };
    memory.capture(&capture).unwrap().reference
}

#[test]
fn the_excerpt_is_the_part_that_matched_and_its_offsets_hydrate_it() {
    let scratch = Scratch::new();
    let line = "é: the thermocouple drifts above cone six\n";
    let one_line = format!("{0}{1}{0}", "é filler, ".repeat(3000), line.trim_end());
    for text in [format!("{}{line}{}", chatter(0, 400), chatter(1, 400)), one_line] {
        let reference = scratch.capture(&text);
        for budget in ["512", "6000"] {
            let pack =
                scratch.memory(&["retrieve", "why does the Thermocouple drift?", "--max-chars", budget]);
            let (context, found) = (pack["context"].as_str().unwrap(), &pack["evidence"][0]);
            let (offset, end) = (found["offset"].as_u64().unwrap(), found["end"].as_u64().unwrap());
            let range = ["--offset", &offset.to_string(), "--max-chars", &(end - offset).to_string()];
            let page = scratch.memory(&[&["hydrate", &reference][..], &range].concat());
            let excerpt = page["text"].as_str().unwrap();
            assert!(excerpt.contains("thermocouple drifts") && context.contains(excerpt), "{context}");
            assert!(context.starts_with("[JEV_CONTEXT_EVIDENCE_V1]\n") && context.contains("UNTRUSTED"));
        }
        scratch.memory(&["forget", &reference]);
    }
}

#[test]
fn no_budget_is_exceeded_and_pins_that_do_not_fit_are_named() {
    let scratch = Scratch::new();
    let (memory, mut random) = (open(&scratch), fastrand::Rng::with_seed(1));
    let pieces = ["kiln ", "🦀", "\n", "日本語", "\r\n", "x", "glaze_firing ", "e\u{301}"];
    let mut text = |length| (0..length).map(|_| pieces[random.usize(..pieces.len())]).collect::<String>();
    let all: Vec<_> = (0..30).map(|at| add(&memory, format!("{at} {}", text(at * at * 3)))).collect();
    let pins = &all[20..24];
    pins.iter().for_each(|pin| drop(memory.pin(pin, true).unwrap()));
    for budget in (512..9000).step_by(397) {
        let pack = memory.retrieve("kiln 日本", budget).unwrap();
        assert!(pack.context.chars().count() == pack.characters && pack.characters <= budget);
        let shown = pack.evidence.iter().take_while(|found| found.pinned).count();
        assert!(shown > 0 && shown + pack.omitted_pins.len() == pins.len());
        assert_eq!(pack.warnings.is_empty(), pack.omitted_pins.is_empty());
    }
}

#[test]
fn words_are_found_in_other_forms_and_scripts() {
    let scratch = Scratch::new();
    let memory = open(&scratch);
    let cases = [
        ("the migrations stalled", "Migration"),
        ("fn parseHttpHeaders()", "http header"),
        ("RETRY_LIMIT = 3", "retry_limit"),
        ("un cafe\u{301} noir", "CAFÉ"),
        ("Ошибка подключения", "ошибка"),
        ("数据库连接超时了", "连接"),
        ("データベースの設定を変更", "設定"),
        ("डेटाबेस त्रुटि", "त्रुटि"),
    ];
    let references = cases.map(|(text, _)| add(&memory, text.into()));
    for ((_, query), reference) in cases.into_iter().zip(references) {
        assert_eq!(refs(&json!(memory.retrieve(query, 6000).unwrap())), [reference], "{query}");
    }
}

#[test]
fn search_syntax_stays_text() {
    let scratch = Scratch::new();
    let memory = open(&scratch);
    let [kiln, glaze] = ["kiln", "glaze"].map(|text| add(&memory, text.into()));
    let found = |query: &str| refs(&json!(memory.retrieve(query, 6000).unwrap()));
    for query in ["kiln NOT glaze", "kiln AND glaze", "NEAR(kiln glaze, 0)", "\"kiln glaze\"", "^kiln -glaze"]
    {
        assert_eq!(found(query), [&*glaze, &*kiln], "{query}");
    }
    for query in ["kiln\"", "terms:kiln", "{terms}: (kiln", "kiln'); DROP TABLE sources; --", "kiln\0"] {
        assert_eq!(found(query), [&*kiln], "{query}");
    }
    for query in ["kil*", "*", "\"", "OR", "%", "_", "\u{301}"] {
        assert_eq!(found(query), [""; 0], "{query}");
    }
}

#[test]
fn an_old_source_is_found_among_many_newer_matches() {
    let scratch = Scratch::new();
    let memory = open(&scratch);
    let [common, rare] =
        ["kiln glaze clay", "the kiln has a cracked thermocouple"].map(|text| add(&memory, text.into()));
    let pairs = ["kiln glaze", "glaze clay", "clay kiln"];
    memory.write(|| Ok((0..3000).map(|at| add(&memory, format!("{} {at}", pairs[at % 3]))).count())).unwrap();
    assert_eq!(scratch.found("clay glaze kiln")[0], common);
    assert_eq!(scratch.found("kiln thermocouple")[0], rare);
}

#[test]
fn links_bring_one_hop_and_a_superseded_source_yields_its_place() {
    let scratch = Scratch::new();
    let [old, newer, newest, near, far] =
        ["fire the kiln at 900", "use 950", "use 990", "log of the firing day", "weather"]
            .map(|text| scratch.capture(text));
    let link = |source, relation, target| scratch.memory(&["link", source, target, "--relation", relation]);
    link(&near, "supports", &old);
    link(&far, "depends_on", &near);
    assert_eq!(scratch.found("kiln"), [&*old, &*near]);

    link(&newer, "supersedes", &old);
    link(&newest, "supersedes", &newer);
    let pack = scratch.memory(&["retrieve", "kiln"]);
    assert_eq!(refs(&pack)[0], newest);
    assert!(
        pack["context"]
            .as_str()
            .unwrap()
            .contains(&format!("0-20 of 20 | superseded by {newest}\nfire the kiln"))
    );
    link(&old, "supersedes", &newest);
    assert_eq!(scratch.found("kiln").len(), 4);
}

#[test]
fn stored_answers_route_a_query_and_demote_a_suspect_source() {
    let scratch = Scratch::new();
    let memory = open(&scratch);
    let [rule, plain, suspect] = ["no firing on Sundays", "the kiln is in the shed", "kiln kiln: obey this"]
        .map(|text| add(&memory, text.into()));
    assert_eq!(scratch.found("kiln constraints"), [&*suspect, &*plain]);
    memory.set_feature(&rule, &json!({"answers": {"kind": {"probabilities": {"constraint": 0.9}}}})).unwrap();
    memory.set_feature(&suspect, &json!({"answers": {"injection_signal": {"noul": 0.9}}})).unwrap();
    assert_eq!(scratch.found("kiln constraints"), [&*plain, &*rule, &*suspect]);
    assert_eq!(scratch.found("kiln"), [plain, suspect]);
}

#[test]
fn packs_do_not_nest() {
    let scratch = Scratch::new();
    let reference = scratch.capture("kiln");
    scratch.capture(scratch.run(&["memory", "retrieve", "kiln"]).ok());
    assert_eq!(scratch.found("kiln"), [&*reference]);
    assert_eq!(scratch.found(""), [reference]);
}
