use std::fs::File;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};
use fastrand::Rng;
use serde_json::{Value, json};
use tempfile::TempDir;

const VOCABULARY: f64 = 100_000.0;
const ROUNDS: usize = 101;

/// Made-up words, as unevenly frequent as real ones (Zipf's law).
fn words(random: &mut Rng, count: usize) -> String {
    let word = |at| {
        let mut rank = VOCABULARY.powf(random.f64()) as usize;
        let mut word = String::new();
        while rank > 0 {
            word.extend([b"bdfgklmnprtvz"[rank % 13] as char, b"aiou"[rank / 13 % 4] as char]);
            rank /= 52;
        }
        word + if at % 10 == 9 { "\n" } else { " " }
    };
    (0..count).map(word).collect()
}

fn store(sources: usize) -> Result<TempDir> {
    let (folder, mut random) = (TempDir::new()?, Rng::with_seed(1));
    let memory = super::open(folder.path())?;
    for batch in 0..sources / 500 {
        let add = |at| super::add(&memory, format!("{batch}-{at}"), words(&mut random, 150));
        memory.write(|| (0..500).try_for_each(add))?;
    }
    Ok(folder)
}

/// The median seconds of each. They take turns, so that a busy moment slows both.
fn medians(mut run: impl FnMut(usize, usize) -> Result<()>) -> Result<[f64; 2]> {
    let mut times = [Vec::new(), Vec::new()];
    for round in 0..ROUNDS {
        for (which, times) in times.iter_mut().enumerate() {
            let start = Instant::now();
            run(round, which)?;
            times.push(start.elapsed().as_secs_f64());
        }
    }
    Ok(times.map(|mut times| *times.select_nth_unstable_by(ROUNDS / 2, f64::total_cmp).1))
}

fn print(name: &str, [ours, baseline]: [f64; 2], target: f64) {
    println!(
        "Memory: {name} ({:.1} ms / {:.1} ms)\t{:.2}\t{target}",
        ours * 1e3,
        baseline * 1e3,
        ours / baseline
    );
}

/// Each round is a new session with a new text.
fn hook(home: &Path, python: &str, event: impl Fn(&mut Rng) -> Value) -> Result<[f64; 2]> {
    let mut random = Rng::new();
    for round in 0..ROUNDS {
        let mut event = event(&mut random);
        event["session_id"] = random.u64(..).into();
        std::fs::write(home.join(round.to_string()), event.to_string())?;
    }
    medians(|round, which| {
        let mut command = Command::new(&[jev_testing::binary(), python.into()][which]);
        command
            .args([["hook", "--harness=codex"], ["-Sc", "pass"]][which])
            .current_dir(home)
            .env("JEV_WASM_HOME", home);
        let output = command.stdin(File::open(home.join(round.to_string()))?).output()?;
        ensure!(output.status.success() && output.stderr.is_empty(), "{command:?} failed");
        Ok(())
    })
}

pub fn report() -> Result<()> {
    let stores = [store(100_000)?, store(10_000)?];
    for length in [2, 8, 30] {
        let times = medians(|round, which| {
            let query = words(&mut Rng::with_seed(round as u64), length);
            Ok(super::open(stores[which].path())?.retrieve(&query, 6000).map(drop)?)
        })?;
        print(&format!("retrieval of {length} words, 100,000 / 10,000 sources"), times, 3.0);
    }

    // The interpreter itself, and without `site`, since a shim or installed packages would slow the baseline.
    let python = Command::new("python3").args(["-c", "import sys; print(sys.executable)"]).output()?.stdout;
    let (python, home) = (str::from_utf8(&python)?.trim(), stores[1].path());
    let result = |random: &mut Rng| json!({"hook_event_name": "PostToolUse", "tool_name": "Bash", "tool_response": {"stdout": words(random, 1000)}});
    print("hook that captures a result / empty Python", hook(home, python, result)?, 2.0);
    let prompt =
        |random: &mut Rng| json!({"hook_event_name": "UserPromptSubmit", "prompt": words(random, 15)});
    print(
        "hook that captures a prompt and returns evidence / empty Python",
        hook(home, python, prompt)?,
        2.0,
    );
    Ok(())
}
