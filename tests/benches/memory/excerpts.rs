use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;
use jev_engine::contract::Body;
use jev_engine::outline::Outline;
use jev_memory::{Memory, QUERY_LIMIT};
use jev_sessions::input::{Entry, Input};
use jev_sessions::replay::needs::{facts, lines};

const BUDGET: usize = 6000;
/// What jev-context-fabric quotes of each source.
const START: usize = 1800;
const KINDS: [&str; 3] = ["a name", "three words of a quoted line", "the prose before a quoted line"];

/// Queries, then hits with our excerpts, with starts of the same lengths, and with starts of 1,800.
type Tally = [u32; 4];

fn ask(memory: &Memory, query: &str, wanted: &str, tally: &mut Tally) -> Result<()> {
    let ranking = memory.rank(&query.chars().take(QUERY_LIMIT).collect::<String>())?;
    let pack = memory.pack(&ranking, BUDGET)?;
    let holds = |reference: &str, offset, length| -> Result<bool> {
        Ok(memory.hydrate(reference, offset, length)?.text.contains(wanted))
    };
    let mut hits = [true, false, false, false];
    // The long starts get the whole budget for text: they pay for no heading.
    let mut room = BUDGET;
    for found in &pack.evidence {
        hits[1] |= holds(&found.reference, found.offset, found.end - found.offset)?;
        hits[2] |= holds(&found.reference, 0, found.end - found.offset)?;
    }
    let mut quoted = HashSet::new();
    for candidate in &ranking.candidates {
        if room > 0 {
            let start = memory.hydrate(&candidate.reference, 0, START.min(room))?;
            hits[3] |= start.text.contains(wanted);
            room -= if quoted.insert(start.text) { start.end } else { 0 };
        }
    }
    tally.iter_mut().zip(hits).for_each(|(count, hit)| *count += u32::from(hit));
    Ok(())
}

fn longest_words(line: &str) -> String {
    let mut words: Vec<&str> =
        line.split(|character: char| !character.is_alphanumeric() && character != '_').collect();
    words.sort_by_key(|word| std::cmp::Reverse(word.len()));
    words[..words.len().min(3)].join(" ")
}

/// Each call is asked about with only the results before it in memory.
fn play(outlines: &[Outline], tallies: &mut [Tally; 3]) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let memory = super::open(folder.path())?;
    let (mut seen, mut written, mut prose) = (HashSet::new(), HashSet::new(), "");
    for (outline, item) in
        outlines.iter().flat_map(|outline| (0..outline.len()).map(move |item| (outline, item)))
    {
        let text = outline.text(item);
        let unsigned = text.lines().filter_map(|line| line.strip_prefix(['+', '-']));
        let used = || lines(text).chain(unsigned.clone().flat_map(lines));
        match outline.body(item) {
            Body::Result(_) if !text.trim().is_empty() => {
                let tool = outline.call_of(item).map_or("tool", |call| &call.tool);
                super::add(&memory, tool.into(), text.into())?;
                seen.extend(lines(text).chain(facts(text)));
                continue;
            }
            Body::Call(_) => {
                let is_taken = |text: &&str| seen.contains(text) && !written.contains(text);
                if let Some(name) = facts(text).find(is_taken) {
                    ask(&memory, name, name, &mut tallies[0])?;
                }
                if let Some(line) = used().filter(|line| line.contains(' ')).find(is_taken) {
                    ask(&memory, &longest_words(line), line, &mut tallies[1])?;
                    ask(&memory, prose, line, &mut tallies[2])?;
                }
            }
            Body::Prose | Body::User => prose = text,
            _ => {}
        }
        written.extend(used().chain(facts(text)));
    }
    Ok(())
}

pub fn report(corpus: &Path) -> Result<()> {
    let mut tallies = [Tally::default(); 3];
    for file in walkdir::WalkDir::new(corpus) {
        let path = file?.into_path();
        if path.extension().is_some_and(|extension| extension == "json" || extension == "jsonl") {
            let input = Input::read(&path)?;
            let recording = input.recording()?;
            let format = recording.settle_format()?;
            let outline = |history: &Vec<Entry>| {
                let mut outline = Outline::new(format);
                outline.update(&outline.delta(&history.iter().map(Entry::json).collect::<Vec<_>>()), &[]);
                outline
            };
            play(&recording.histories.iter().map(outline).collect::<Vec<_>>(), &mut tallies)?;
        }
    }
    for (kind, [queries, ours, equal, long]) in KINDS.into_iter().zip(tallies) {
        let [ours, equal, long] =
            [ours, equal, long].map(|hits| 100.0 * f64::from(hits) / f64::from(queries));
        println!(
            "Memory: hits of starts / of excerpts, {queries} queries by {kind} \
             (equal {equal:.1}%, 1,800 {long:.1}% / {ours:.1}%)\t{:.2}\t1",
            equal.max(long) / ours
        );
    }
    Ok(())
}
