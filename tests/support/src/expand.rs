//! Reads a request by the rules in docs/stages.md, with none of the stages' code, and compares what that
//! gives with the original.

use serde_json::Value;

use super::Format;
use super::sent::{Exchange, exchanges};

/// `[jev: lines 3-9 same as output lines 1-7 of read a.rs, 2 calls back]`
struct Pointer<'a> {
    omitted: &'a str,
    /// None where it is `in`, under the same numbers.
    place: Option<&'a str>,
    target: &'a str,
    calls_back: usize,
}

/// A call, with its original result and the rows of it that the model sees.
struct Seen<'a> {
    call: &'a Exchange,
    rows: Vec<Option<&'a str>>,
}

/// `line 3` or `lines 3-9`.
fn range(words: &str) -> Option<(usize, usize)> {
    let numbers = words.strip_prefix("lines ").or(words.strip_prefix("line "))?;
    let (first, last) = numbers.split_once('-').unwrap_or((numbers, numbers));
    first.parse().ok().zip(last.parse().ok())
}

fn words_of(line: &str) -> Option<&str> {
    line.strip_prefix("[jev: ")?.strip_suffix(']')
}

fn pointer(line: &str) -> Option<Pointer<'_>> {
    let (omitted, rest) = words_of(line)?.split_once(" same as ")?;
    let (place, rest) = match rest.strip_prefix("in ") {
        Some(rest) => (None, rest),
        None => rest.split_once(" of ").map(|(place, rest)| (Some(place), rest))?,
    };
    let (target, distance) = rest.rsplit_once(", ")?;
    let calls_back = if distance == "this call" { 0 } else { distance.split(' ').next()?.parse().ok()? };
    Some(Pointer { omitted, place, target, calls_back })
}

/// The rows that a cut touches, and its bytes if it starts or ends within one.
fn cut(line: &str) -> Option<((usize, usize), Option<usize>)> {
    let (bytes, rows) = words_of(line)?.split_once(" cut")?.0.split_once("output ")?;
    Some((range(rows)?, bytes.strip_suffix(" bytes of ").and_then(|bytes| bytes.parse().ok())))
}

/// A line's number and its text, if this call is one that numbers lines in that way.
fn numbered<'a>(call: &Exchange, line: &'a str) -> Option<(usize, &'a str)> {
    let runs = |commands: &[&str]| commands.iter().any(|command| call.input.contains(command));
    let separators: &[&str] = match call.tool.to_ascii_lowercase() {
        tool if ["read", "edit", "write"].iter().any(|word| tool.contains(word)) => &["\t", "|", ": ", "→"],
        _ if runs(&["nl ", "cat -n"]) && line.find('\t') == Some(6) => &["\t"],
        _ if runs(&["grep -n", "rg -n"]) => &[":"],
        _ => &[],
    };
    let line = line.trim_start_matches(' ');
    let (digits, rest) = line.split_at(line.find(|character: char| !character.is_ascii_digit())?);
    digits.parse().ok().zip(separators.iter().find_map(|separator| rest.strip_prefix(separator)))
}

fn follow<'a>(pointer: &Pointer, Seen { call, rows }: &Seen<'a>) -> Result<Vec<&'a str>, &'static str> {
    let mut named = pointer.target.splitn(2, ' ');
    let is_named = call.tool.ends_with(named.next().unwrap())
        && named.next().is_none_or(|file| call.input.replace('[', "(").replace(']', ")").contains(file));
    if !is_named {
        return Err("it names another tool or file than that call's");
    }
    let place = pointer.place.unwrap_or(pointer.omitted);
    let (lens, span) = place.split_at(place.find("line").ok_or("it names no lines")?);
    let (first, last) = range(span).ok_or("its range is unreadable")?;
    let by_row = |rows: &[Option<&'a str>]| -> Result<Vec<&'a str>, &'static str> {
        if rows.iter().take(last).flatten().any(|line| words_of(line).is_some()) {
            return Err("it counts past a quoted note");
        }
        let named = rows.get(first - 1..last).ok_or("its target is too short")?;
        named.iter().copied().collect::<Option<_>>().ok_or("its target is hidden")
    };
    let by_number = |number| {
        let mut found =
            rows.iter().flatten().filter_map(|line| numbered(call, line)).filter(|line| line.0 == number);
        let only = found.next().filter(|_| found.next().is_none());
        only.map(|line| line.1).ok_or("a line number is missing or ambiguous")
    };
    let bare =
        |line| numbered(call, line).map(|line| line.1).or(line.strip_prefix(' ')).ok_or("a line has no lead");
    let input: Vec<_> = call.input.split('\n').map(Some).collect();
    match lens {
        "" => (first..=last).map(by_number).collect(),
        "output " => by_row(rows),
        "bare output " => by_row(rows)?.into_iter().map(bare).collect(),
        "input " => by_row(&input),
        "applied input " => {
            Ok(by_row(&input)?.into_iter().filter_map(|line| line.strip_prefix(['+', ' '])).collect())
        }
        _ => Err("it names an unknown part of the call"),
    }
}

/// Rebuilds the pointer's lines, which `original` starts with. Returns how many they are.
fn check_pointer(
    pointer: &Pointer,
    earlier: &[Seen],
    call: &Exchange,
    original: &str,
) -> Result<usize, &'static str> {
    let target = earlier.iter().rev().nth(pointer.calls_back).ok_or("it points before the first call")?;
    let found = follow(pointer, target)?;
    let numbers = range(pointer.omitted);
    let (count, kind) = pointer.omitted.split_once(' ').ok_or("it does not say what it stands for")?;
    if numbers.map(|(first, last)| last + 1 - first).or(count.parse().ok()) != Some(found.len()) {
        return Err("its target has another number of lines");
    }
    let signs = [("added", "+"), ("removed", "-"), ("context", " "), ("line", "")];
    let sign = signs.into_iter().find_map(|(word, sign)| kind.starts_with(word).then_some(sign));
    let mut hidden = original.split('\n');
    let is_rebuilt = |(offset, found): (usize, &&str)| match (hidden.next(), numbers) {
        (Some(hidden), Some((first, _))) => numbered(call, hidden) == Some((first + offset, *found)),
        (hidden, _) => hidden.zip(sign).is_some_and(|(hidden, sign)| hidden == [sign, found].concat()),
    };
    found.iter().enumerate().all(is_rebuilt).then_some(found.len()).ok_or("its target is other text")
}

fn colourless(line: &str) -> String {
    let mut pieces = line.split("\x1b[");
    let first = pieces.next().into_iter();
    first.chain(pieces.map(|piece| piece.split_once('m').map_or(piece, |split| split.1))).collect()
}

/// Whether `sent` is this line of JSON without its indentation, or without a layer of its escapes.
fn is_json_spelling(sent: &str, original: &str) -> bool {
    let original = original.trim_start();
    let starts = |first: char| "{}[]\"-tfn".contains(first) || first.is_ascii_digit();
    let bare = |line: &str| {
        ["\\n", "\\r", "\\t", "\\", " "].iter().fold(line.to_owned(), |line, layout| line.replace(layout, ""))
    };
    original.starts_with(starts)
        && (sent == original || original.contains("\\\"") && bare(sent) == bare(original))
}

/// Whether `sent` is some of a progress line's frames, in order and with the last.
fn is_last_frames(sent: &str, original: &str) -> bool {
    let (mut kept, mut frames) = (sent.rsplit('\r'), original.rsplit('\r'));
    kept.next() == frames.next() && kept.all(|kept| frames.any(|frame| frame == kept))
}

/// Whether tidy's rules allow `sent` for `original`, below a line that the model sees or below a gap.
fn is_spelling(call: &Exchange, sent: &str, original: &str, above: Option<&str>) -> bool {
    let (number, plain) = (numbered(call, original), colourless(original));
    let counts_on =
        |above| numbered(call, above).zip(number).is_some_and(|(above, line)| above.0 + 1 == line.0);
    let path = plain.strip_suffix(sent).filter(|_| sent.starts_with([':', '-']));
    let names =
        |(above, path)| colourless(above).strip_prefix(path).is_some_and(|rest| rest.starts_with([':', '-']));
    sent == original
        || is_last_frames(sent, &plain)
        || !call.tool.eq_ignore_ascii_case("read") && is_json_spelling(sent, &plain)
        || number.is_some() && sent == original.trim_start_matches(' ')
        || above.is_some_and(counts_on) && number.is_some_and(|(_, text)| sent == text)
        || above.zip(path).is_some_and(names)
}

/// Adds the rows of this call's result to the last of `seen`, and returns its notes.
#[track_caller]
fn read_result<'a>(seen: &mut [Seen<'a>], call: &'a Exchange, sent: &str, place: &str) -> Vec<String> {
    let original = call.output.as_deref().unwrap_or_default();
    let (mut at, mut notes, mut lines) = (0, Vec::new(), sent.split('\n').peekable());
    let row_at = |at: usize| original[..at].matches('\n').count() + 1;
    let length_of = |rest: &str, rows| rest.split('\n').take(rows).map(|line| line.len() + 1).sum::<usize>();
    while let Some(line) = lines.next() {
        let rest = original.get(at..).unwrap_or_else(|| panic!("{place}: {line:?} is added"));
        let (next, row) = (rest.split('\n').next().unwrap(), row_at(at));
        let rows = &mut seen.last_mut().unwrap().rows;
        rows.resize(row - 1, None);
        if is_spelling(call, line, next, rows.last().copied().flatten()) {
            rows.push((at == 0 || original[..at].ends_with('\n')).then_some(next));
            at += next.len() + 1;
        } else if let Some(pointer) = pointer(line) {
            let count = check_pointer(&pointer, seen, call, rest);
            at += length_of(rest, count.unwrap_or_else(|fault| panic!("{place}: {line}: {fault}\n{rest}")));
            notes.push(line.into());
        } else if let Some(((first, last), bytes)) = cut(line) {
            let end = at + bytes.unwrap_or_else(|| length_of(rest, last + 1 - first) - 1);
            assert_eq!((first, last), (row, row_at(end)), "{place}: {line}");
            at = end + usize::from(end == original.len() || original[end..].starts_with('\n'));
            notes.push(line.into());
        } else {
            let is_cut_short = lines.peek().and_then(|note| cut(note)?.1).is_some() && next.starts_with(line);
            assert!(is_cut_short, "{place}: {next:?} is sent as {line:?}");
            at += line.len();
        }
    }
    assert_eq!(at, original.len() + 1, "{place}: lines are gone with no note");
    notes
}

/// Fails unless every kept line is in its place, as it was or as tidy may spell it, every note stands for
/// as many lines as it says, and every pointer gives back its own. Returns the notes.
#[track_caller]
pub fn assert_expands(format: Format, original: &[Value], sent: &[Value]) -> Vec<String> {
    let (original, sent) = (exchanges(format, original), exchanges(format, sent));
    assert_eq!(original.len(), sent.len(), "a call was lost");
    let (mut seen, mut notes) = (Vec::new(), Vec::new());
    for (at, (was, is)) in original.iter().zip(&sent).enumerate() {
        assert_eq!(was.input, is.input, "the arguments of call {at} changed");
        assert_eq!(was.output.is_some(), is.output.is_some(), "call {at} lost its result");
        let (place, mut call) = (format!("{format}, call {at}"), Seen { call: was, rows: Vec::new() });
        if was == is {
            call.rows = was.output.iter().flat_map(|output| output.split('\n')).map(Some).collect();
        }
        seen.push(call);
        if let Some(output) = is.output.as_ref().filter(|_| was != is) {
            notes.extend(read_result(&mut seen, was, output, &place));
        }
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
