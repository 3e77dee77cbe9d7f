//! Seeded sessions of an agent that reads, rewrites and re-reads a few files.

use fastrand::Rng;
use serde_json::json;

use super::{Call, Talk, Turn};

const WORDS: [&str; 10] = [
    "kiln",
    "glaze",
    "żółć",
    "漢字",
    "🏺",
    "\"quoted\"",
    "back\\slash",
    "tab\there",
    "\u{2028}",
    "temperature",
];
/// Lines that look like nothing, like a patch, or as if they were numbered.
const AWKWARD: [&str; 9] = ["", "", "}", "    }", "- item", "+ sum", "404: not found", "7\tseven", "   "];
const REMINDER: &str = "[Project notes: run the formatter before you commit, keep each change small, \
and never edit generated files by hand.]\n[The sandbox is read-only outside the workspace.]";

struct Agent {
    rng: Rng,
    files: Vec<Vec<String>>,
    /// Some providers give every call the same id.
    repeats_ids: bool,
    wraps_results: bool,
}

/// `JEV_SEEDS` searches further.
pub fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("JEV_SEEDS").map_or(12, |seeds| seeds.parse().unwrap())
}

pub fn talk(seed: u64, turns: usize) -> Talk {
    let mut agent = Agent {
        rng: Rng::with_seed(seed),
        files: Vec::new(),
        repeats_ids: seed % 4 == 1,
        wraps_results: seed % 3 == 2,
    };
    agent.files = (0..3).map(|_| agent.file()).collect();
    let mut talk = Talk::new(&format!("Task {seed}: fix the kiln"));
    while talk.0.len() < turns {
        talk = match agent.rng.u8(..10) {
            0 => talk.prose(&agent.line()).user(&format!("Go on: {}", agent.line())),
            1 if matches!(talk.0.last(), Some(Turn::Model { .. })) => {
                let again = talk.0.last().unwrap().clone();
                talk.then(again)
            }
            _ => talk.then(agent.reply()),
        };
    }
    talk
}

impl Agent {
    fn line(&mut self) -> String {
        let words: Vec<&str> = (0..self.rng.usize(1..7)).map(|_| self.rng.choice(WORDS).unwrap()).collect();
        format!("{}{}({});", "  ".repeat(self.rng.usize(..3)), words.join(" "), self.rng.u16(..))
    }

    fn lines(&mut self, count: usize) -> Vec<String> {
        let mut line =
            |_| if self.rng.u8(..5) == 0 { self.rng.choice(AWKWARD).unwrap().into() } else { self.line() };
        (0..count).map(&mut line).collect()
    }

    fn file(&mut self) -> Vec<String> {
        let (count, ending) = (self.rng.usize(20..120), if self.rng.u8(..4) == 0 { "\r" } else { "" });
        self.lines(count).into_iter().map(|line| line + ending).collect()
    }

    fn reply(&mut self) -> Turn {
        let count = self.rng.choice([1, 1, 1, 2, 3]).unwrap();
        Turn::Model {
            thinking: self.rng.bool().then(|| self.line()),
            text: self.rng.bool().then(|| self.line()),
            calls: (0..count).map(|_| self.call()).collect(),
        }
    }

    fn call(&mut self) -> Call {
        let file = self.rng.usize(..self.files.len());
        let path = format!("src/część{file}.rs");
        let mut call = match self.rng.u8(..17) {
            0 => {
                self.files[file] = self.file();
                Call::write(&path, &self.files[file].join("\n"))
            }
            1 | 2 => self.patch(file, &path),
            3 => {
                let word = self.rng.choice(WORDS).unwrap();
                let hits = (1..).zip(&self.files[file]).filter(|(_, line)| line.contains(word));
                let hits: String = hits.map(|(number, line)| format!("{number}:{line}\n")).collect();
                Call::shell(&format!("grep -n '{word}' {path}"), &format!("{hits}done"))
            }
            4 => {
                let log =
                    format!("error[E0{}]: it broke\n{}", self.rng.u8(..), self.files[file][..15].join("\n"));
                Call { failed: true, ..Call::shell("cargo test", &log) }
            }
            5 | 6 => self.table(),
            7 => self.diff(file, &path),
            8 => self.search(&path),
            _ => self.read(file, &path),
        };
        call.id = self.repeats_ids.then(|| "call:0".into());
        self.package(call)
    }

    /// The same rows each time, after digits that are data, though they look like line numbers.
    fn table(&mut self) -> Call {
        let (first, style) = (self.rng.choice([1, 9, 101, 400]).unwrap(), self.rng.u8(..5));
        let row = |(id, word): (usize, &str)| match style {
            0 => format!("{id}|{word} depot|open all week\n"),
            1 => format!("{id}: {word} depot|open all week\n"),
            2 => format!("  {id}: {word} depot|open all week\n"),
            3 => format!("{id:>6}\t{word} depot|open all week\n"),
            _ => format!("{id}:{word} depot|open all week\n"),
        };
        let rows: String = (first..).zip(WORDS).map(row).collect();
        match self.rng.bool() {
            true => Call::shell(&format!("./query {first} {style}"), &rows),
            false => Call::read(&format!("depots{first}{style}.yaml"), &format!("depots:\n{rows}end: 1")),
        }
    }

    /// A few lines of the file as a diff shows them.
    fn diff(&mut self, file: usize, path: &str) -> Call {
        let signs = [' ', self.rng.choice(['+', '-']).unwrap(), ' '];
        let lines = self.files[file].iter().take(45).enumerate();
        let hunk: String = lines.map(|(row, line)| format!("{}{line}\n", signs[row / 15])).collect();
        Call::shell(
            &format!("git diff {path}"),
            &format!("--- a/{path}\n+++ b/{path}\n@@ -1,30 +1,45 @@\n{hunk}"),
        )
    }

    /// Hits in every file, or a linter's coloured remarks on them.
    fn search(&mut self, path: &str) -> Call {
        let (word, is_linter) = (self.rng.choice(WORDS).unwrap(), self.rng.bool());
        let (on, off) = if is_linter { ("\x1b[1;31m", "\x1b[0m") } else { ("", "") };
        let mut output = String::new();
        for (file, lines) in self.files.iter().enumerate() {
            for (number, line) in (1..).zip(lines).filter(|(_, line)| line.contains(word)) {
                output += &format!("{on}src/część{file}.rs{off}:{number}:{line}\n");
            }
        }
        Call::shell(
            &if is_linter { format!("lint {path}") } else { format!("rg -n '{word}' src") },
            &(output + "done"),
        )
    }

    fn patch(&mut self, file: usize, path: &str) -> Call {
        let (at, count) = (self.rng.usize(3..self.files[file].len() - 5), self.rng.usize(2..25));
        let new = self.lines(count);
        let lines = &mut self.files[file];
        let signed =
            |sign: char, lines: &[String]| lines.iter().map(|line| format!("{sign}{line}\n")).collect();
        let (first, second) = new.split_at(count / 2);
        let hunk: [String; 5] = [
            signed(' ', &lines[at - 3..at]),
            signed('+', first),
            signed('-', &lines[at..at + 2]),
            signed('+', second),
            signed(' ', &lines[at + 2..at + 5]),
        ];
        lines.splice(at..at + 2, new);
        let patch = format!("*** Begin Patch\n*** Update File: {path}\n@@\n{}*** End Patch", hunk.concat());
        Call::new("apply_patch", json!({"input": patch}), "Success.")
    }

    fn read(&mut self, file: usize, path: &str) -> Call {
        let lines = &self.files[file];
        let first = if self.rng.bool() { 0 } else { self.rng.usize(..lines.len() - 5) };
        let end = if self.rng.bool() { lines.len() } else { self.rng.usize(first + 5..=lines.len()) };
        let style = self.rng.u8(..7);
        let show = |(number, line): (usize, &String)| match style {
            0 | 6 => format!("{number:>6}\t{line}"),
            1 => format!("{number}: {line}"),
            2 => format!("{number}|{line}"),
            3 => format!("{number:>5}→{line}"),
            _ => line.clone(),
        };
        let shown: Vec<String> = (first + 1..).zip(&lines[first..end]).map(show).collect();
        let output = shown.join("\n") + self.rng.choice(["", "\n", "\n\n(End of file)"]).unwrap();
        match style {
            4 => Call::shell(&format!("sed -n '{},{end}p' {path}", first + 1), &output),
            6 => Call::shell(&format!("nl -ba {path} | sed -n '{},{end}p'", first + 1), &output),
            _ => Call::new("read", json!({"path": path, "offset": first, "limit": end - first}), &output),
        }
    }

    /// The ways in which harnesses hand a result over.
    fn package(&mut self, mut call: Call) -> Call {
        let text = call.output.remove(0);
        let middle = text[..text.floor_char_boundary(text.len() / 2)].rfind('\n');
        call.output = match (self.rng.u8(..8), middle) {
            (0, Some(at)) => vec![text[..at].into(), text[at + 1..].into()],
            (1, _) => {
                call.image = Some(format!("aW1hZ2U{}", self.rng.u16(..)));
                vec![text]
            }
            (choice, _) if self.wraps_results => {
                let content = if choice % 2 == 0 { json!(text).to_string() } else { ascii_json(&text) };
                let appended = if choice > 5 { format!("\n\n{REMINDER}") } else { String::new() };
                vec![format!("{{\"status\": \"ok\", \"content\": {content}, \"size\": 1.50}}{appended}")]
            }
            _ => vec![text],
        };
        call
    }
}

/// As Python writes a string.
fn ascii_json(text: &str) -> String {
    let escape = |unit: u16| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii() => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    json!(text).to_string().encode_utf16().map(escape).collect()
}
