//! Follows each pointer using only the request that holds it, and compares with what was hidden.

use serde_json::Value;

use super::Format;
use super::sent::{Exchange, exchanges};

/// `[jev: lines 3-9 omitted, same as output lines 1-7 of read a.rs, 2 calls back]`
struct Pointer<'a> {
    omitted: Omitted,
    place: &'a str,
    target: &'a str,
    calls_back: usize,
}

struct Omitted {
    count: usize,
    first_number: Option<usize>,
}

/// `line 3` or `lines 3-9`.
fn range(words: &str) -> Option<(usize, usize)> {
    let numbers = words.strip_prefix("lines ").or(words.strip_prefix("line "))?;
    let (first, last) = numbers.split_once('-').unwrap_or((numbers, numbers));
    first.parse().ok().zip(last.parse().ok())
}

/// What any note stands for, and the rest of its words.
fn note(line: &str) -> Option<(Omitted, &str)> {
    let words = line.strip_prefix("[jev: ")?.strip_suffix(']')?.trim_start_matches("output ");
    let (end, _) = words.match_indices(' ').nth(1)?;
    let omitted = match range(&words[..end]) {
        Some((first, last)) => Omitted { count: last + 1 - first, first_number: Some(first) },
        None => Omitted { count: words.split(' ').next()?.parse().ok()?, first_number: None },
    };
    Some((omitted, &words[end..]))
}

fn pointer(line: &str) -> Option<Pointer<'_>> {
    let (omitted, rest) = note(line)?;
    let (place, rest) = rest.strip_prefix(" omitted, same as ")?.split_once(" of ")?;
    let (target, distance) = rest.rsplit_once(", ")?;
    let calls_back = if distance == "this call" { 0 } else { distance.split(' ').next()?.parse().ok()? };
    Some(Pointer { omitted, place, target, calls_back })
}

/// A line's number, and what follows the separator.
fn gutter(line: &str) -> Option<(usize, &str)> {
    let line = line.trim_ascii_start();
    let (digits, rest) = line.split_at(line.find(|character: char| !character.is_ascii_digit())?);
    digits.parse().ok().zip(rest.strip_prefix(['\t', '|', ':', '→']))
}

/// The line as it is, and without its number. The space in `12: x` may belong to either.
fn readings(line: &str) -> Vec<&str> {
    let body = gutter(line).map(|(_, body)| body);
    let has_colon = body.is_some_and(|body| line[..line.len() - body.len()].ends_with(':'));
    let tight = body.filter(|_| has_colon).and_then(|body| body.strip_prefix(' '));
    [Some(line), body, tight].into_iter().flatten().collect()
}

/// Each row, or None where a note stands for it.
fn rows(text: &str) -> Vec<Option<&str>> {
    let rows_of = |line| note(line).map_or(vec![Some(line)], |(omitted, _)| vec![None; omitted.count]);
    text.split('\n').flat_map(rows_of).collect()
}

fn follow<'a>(pointer: &Pointer, target: &'a Exchange) -> Result<Vec<&'a str>, &'static str> {
    let mut named = pointer.target.splitn(2, ' ');
    let is_named = target.tool.ends_with(named.next().unwrap())
        && named.next().is_none_or(|file| target.input.replace('[', "(").replace(']', ")").contains(file));
    if !is_named {
        return Err("it names another tool or file than that call's");
    }
    let (lens, span) = pointer.place.split_at(pointer.place.find("line").ok_or("it names no lines")?);
    let (first, last) = range(span).ok_or("its range is unreadable")?;
    let output = target.output.as_deref().unwrap_or_default();
    let by_row = |text| -> Result<Vec<&'a str>, &'static str> {
        let named = rows(text).get(first - 1..last).ok_or("its target is too short")?.to_vec();
        named.into_iter().collect::<Option<_>>().ok_or("its target is hidden")
    };
    let by_number = |number| {
        let mut found = output.split('\n').filter(|line| gutter(line).is_some_and(|(at, _)| at == number));
        found.next().filter(|_| found.next().is_none()).ok_or("a line number is missing or ambiguous")
    };
    match lens {
        "" => (first..=last).map(by_number).collect(),
        "output " => by_row(output),
        "input " => by_row(&target.input),
        "applied input " => {
            Ok(by_row(&target.input)?.into_iter().filter_map(|line| line.strip_prefix(['+', ' '])).collect())
        }
        _ => Err("it names an unknown part of the call"),
    }
}

fn check_pointer(pointer: &Pointer, earlier: &[Exchange], hidden: &[&str]) -> Result<(), &'static str> {
    let target = earlier.iter().rev().nth(pointer.calls_back).ok_or("it points before the first call")?;
    let found = follow(pointer, target)?;
    if found.len() != hidden.len() {
        return Err("its target has another number of lines");
    }
    for (offset, (hidden, found)) in hidden.iter().zip(found).enumerate() {
        let candidates = match pointer.omitted.first_number {
            Some(first) if gutter(hidden).is_some_and(|(number, _)| number == first + offset) => {
                readings(hidden)
            }
            Some(_) => return Err("it gives the wrong line numbers"),
            // A note with no numbers may not lose any.
            None => vec![*hidden],
        };
        if !readings(found).iter().any(|reading| candidates.contains(reading)) {
            return Err("its target is other text");
        }
    }
    Ok(())
}

/// Fails unless every kept line is verbatim and in its place, every note stands for as many lines as
/// it says, and every pointer gives back its own. Returns the notes.
#[track_caller]
pub fn assert_expands(format: Format, original: &[Value], sent: &[Value]) -> Vec<String> {
    let (original, sent) = (exchanges(format, original), exchanges(format, sent));
    assert_eq!(original.len(), sent.len(), "a call was lost");
    let mut notes = Vec::new();
    for (at, (was, is)) in original.iter().zip(&sent).enumerate().filter(|(_, (was, is))| was != is) {
        assert_eq!(was.input, is.input, "the arguments of call {at} changed");
        let lines: Vec<&str> = was.output.as_ref().unwrap().split('\n').collect();
        let mut rest = lines.iter().copied();
        for line in is.output.as_ref().expect("a call lost its result").split('\n') {
            let Some((omitted, _)) = note(line) else {
                assert_eq!(Some(line), rest.next(), "{format}, call {at}: a kept line is not verbatim");
                continue;
            };
            if line.starts_with("[jev: output ") {
                assert_eq!(
                    omitted.first_number,
                    Some(lines.len() - rest.len() + 1),
                    "{format}, call {at}: {line}"
                );
            }
            let hidden: Vec<&str> = rest.by_ref().take(omitted.count).collect();
            assert_eq!(hidden.len(), omitted.count, "{format}, call {at}: {line}");
            if let Some(Err(fault)) =
                pointer(line).map(|pointer| check_pointer(&pointer, &sent[..=at], &hidden))
            {
                panic!("{format}, call {at}: {line}: {fault}\nhidden: {hidden:#?}");
            }
            notes.push(line.to_owned());
        }
        assert_eq!(rest.next(), None, "{format}, call {at}: lines are gone with no note");
    }
    notes
}

/// As [`assert_expands`], where every note has to be a pointer.
#[track_caller]
pub fn assert_lossless(format: Format, original: &[Value], sent: &[Value]) -> Vec<String> {
    let notes = assert_expands(format, original, sent);
    assert_eq!(notes.iter().find(|line| pointer(line).is_none()), None);
    notes
}
