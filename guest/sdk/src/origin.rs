//! What a call says about the text of its result: whether it is a file's, and whether it is numbered.

use std::ops::Range;

use crate::lines::lines;
use crate::{Conversation, ToolKind, ToolOutput};

/// In a command, or in the name of a tool.
const FILE_WORDS: [&str; 16] = [
    "awk",
    "bat",
    "blame",
    "cat",
    "cat-file",
    "contents",
    "diff",
    "file",
    "files",
    "Get-Content",
    "less",
    "nl",
    "patch",
    "read",
    "sed",
    "show",
];
/// They show a file unless a pipe feeds them.
const FILTERS: [&str; 4] = ["head", "tail", "jq", "open"];
const SEARCH_PROGRAMS: [&str; 3] = ["grep", "egrep", "rg"];
/// How wide `nl` and `cat -n` write a number.
const LISTING_WIDTH: usize = 6;

#[derive(Default)]
pub struct Origin {
    /// It may show a file, which the agent may quote in an edit. Such text has to stay byte for byte.
    pub is_quotable: bool,
    /// It is not quotable, and holds terminal codes or JSON, so the text of its lines may be respelled.
    pub may_be_respelled: bool,
    pub searches: bool,
    /// A command lists lines as `cat -n` does, or numbers its hits as `grep -n` does.
    numbers_listing: bool,
    numbers_hits: bool,
    /// The stretches that a read tool numbered.
    numbered: Vec<Range<usize>>,
}

/// What stands before the text of a numbered line.
#[derive(Clone, Copy)]
pub struct Gutter {
    pub number: u32,
    pub padding: usize,
    pub length: usize,
    pub style: GutterStyle,
}

#[derive(Clone, Copy, PartialEq)]
pub enum GutterStyle {
    ReadTool,
    Listing,
    SearchHit,
}

impl Origin {
    /// `text` is the result's.
    pub fn of(conversation: &Conversation, output: ToolOutput, text: &str) -> Origin {
        let (tool, kind) = (output.call.tool.to_ascii_lowercase(), output.call.kind);
        let mut origin = Origin {
            is_quotable: matches!(kind, ToolKind::Read | ToolKind::Write | ToolKind::Search)
                || !output.call.paths.is_empty()
                || tool.split(['_', '-', '.']).any(|word| FILE_WORDS.contains(&word)),
            searches: kind == ToolKind::Search,
            ..Origin::default()
        };
        let is_file_tool = matches!(kind, ToolKind::Read | ToolKind::Write)
            && ["read", "view", "edit", "write"].iter().any(|word| tool.contains(word));
        if !is_file_tool {
            origin.learn_commands(&conversation.text(output.call_index), kind);
        } else {
            // Pi's own read tool shows a file as it is, so there only the exact form of `cat -n` counts.
            let is_telling = |stretch: &Range<usize>| {
                conversation.session.format != "pi"
                    || text.as_bytes().get(stretch.start + LISTING_WIDTH) == Some(&b'\t')
                        && text[stretch.start..].starts_with(' ')
            };
            let ends = output.item.joins.iter().map(|&join| join as usize).chain([text.len()]);
            let pieces = ends.scan(0, |start, end| Some(std::mem::replace(start, end + 1)..end));
            origin
                .numbered
                .extend(pieces.filter_map(|piece| numbered_stretch(text, piece)).filter(is_telling));
        }
        origin.may_be_respelled = !origin.is_quotable
            && (memchr::memchr2(0x1b, b'\r', text.as_bytes()).is_some()
                || lines(text).any(|(_, line)| opens_json(line)));
        origin
    }

    /// The commands may stand in a script's string, so this reads words, and not the shell's grammar.
    fn learn_commands(&mut self, arguments: &str, kind: ToolKind) {
        let (mut searches, mut numbered_searches, mut is_reshaped) = (0, 0, false);
        let pipelines = arguments.split([';', '&', '\n']).flat_map(|part| part.split("\\n"));
        for (place, command) in pipelines.flat_map(|pipeline| pipeline.split('|').enumerate()) {
            let (mut program, mut is_numbered) = ("", false);
            let is_break = |character: char| character.is_ascii_whitespace() || "\"'`(".contains(character);
            for word in command.split(is_break) {
                let name = word.rsplit_once("bin/").map_or(word, |(_, name)| name);
                let is_flag = word.starts_with('-') && !word.starts_with("--");
                if is_flag && word.contains('n') || word == "--line-number" || word == "--number" {
                    self.numbers_listing |= program == "cat";
                    is_numbered |= SEARCH_PROGRAMS.contains(&program);
                } else if FILE_WORDS.contains(&name)
                    || SEARCH_PROGRAMS.contains(&name)
                    || place == 0 && FILTERS.contains(&name)
                {
                    program = name;
                    self.is_quotable = true;
                    self.numbers_listing |= name == "nl";
                    searches += usize::from(place == 0 && SEARCH_PROGRAMS.contains(&name));
                }
                self.is_quotable |= word.ends_with(".json");
                is_reshaped |= word == "cut";
            }
            numbered_searches += usize::from(is_numbered);
        }
        self.searches |= numbered_searches > 0;
        // A hit's number looks like much other data, so the call may print nothing else.
        self.numbers_hits = kind == ToolKind::Search && numbered_searches >= searches.max(1) && !is_reshaped;
    }

    pub fn numbers_lines(&self) -> bool {
        self.numbers_listing || self.numbers_hits || !self.numbered.is_empty()
    }

    /// The number of the line that starts at `start`. Digits that the call did not put there are data.
    pub fn gutter(&self, start: usize, line: &str) -> Option<Gutter> {
        if !self.numbered.is_empty() {
            let stretch = self.numbered.get(self.numbered.partition_point(|stretch| stretch.end < start))?;
            return read_gutter(line).filter(|_| stretch.start <= start);
        }
        let (number, digits) = self.numbers_lines().then(|| leading_number(line))??;
        let style = match line.as_bytes().get(digits.end)? {
            _ if line.as_bytes()[digits.start] == b'0' => return None,
            b'\t' if self.numbers_listing && digits.end == LISTING_WIDTH.max(digits.len()) => {
                GutterStyle::Listing
            }
            b':' if self.numbers_hits && digits.start == 0 => GutterStyle::SearchHit,
            _ => return None,
        };
        Some(Gutter { number, padding: digits.start, length: digits.end + 1, style })
    }
}

fn opens_json(line: &str) -> bool {
    matches!(line.trim_end(), "{" | "[") || line.starts_with(['{', '[']) && line.contains("\\\"")
}

/// The number after any spaces, and where its digits lie.
fn leading_number(line: &str) -> Option<(u32, Range<usize>)> {
    let start = line.bytes().take_while(|&byte| byte == b' ').count();
    let end = start + line[start..].bytes().take_while(u8::is_ascii_digit).count();
    Some((line[start..end].parse().ok()?, start..end))
}

/// `12<tab>`, `12→`, `12|`, `00012| ` or `12: `.
fn read_gutter(line: &str) -> Option<Gutter> {
    let (number, digits) = leading_number(line)?;
    let separator = match &line.as_bytes()[digits.end..] {
        [b'|', b' ', ..] if line.starts_with('0') => 2,
        [b':', b' ', ..] if digits.start == 0 => 2,
        [b'\t' | b'|', ..] | [b':'] => 1,
        rest if rest.starts_with("→".as_bytes()) => "→".len(),
        _ => return None,
    };
    Some(Gutter {
        number,
        padding: digits.start,
        length: digits.end + separator,
        style: GutterStyle::ReadTool,
    })
}

/// A read tool numbers every line between its header and its footer. Tools of one name differ in whether
/// they number at all, so any other shape is taken for the file's own.
fn numbered_stretch(text: &str, piece: Range<usize>) -> Option<Range<usize>> {
    let is_frame =
        |line: &str| line.trim().is_empty() || line.starts_with(['<', '(', '[']) || line.contains("cat -n");
    let mut body = lines(&text[piece.clone()]).skip_while(|(_, line)| is_frame(line));
    let (mut stretch, first) = body.next()?;
    let mut number = read_gutter(first)?.number;
    for (range, line) in body {
        match read_gutter(line) {
            Some(next) if number.checked_add(1) == Some(next.number) => {
                (number, stretch.end) = (next.number, range.end)
            }
            _ if is_frame(line) => break,
            _ => return None,
        }
    }
    Some(piece.start + stretch.start..piece.start + stretch.end)
}
