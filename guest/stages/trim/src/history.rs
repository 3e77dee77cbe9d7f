//! What each result is, and whether the agent is still working with it.

use std::collections::BTreeSet;

use jev_stage::lines::{calls_back, holds_note};
use jev_stage::{Body, Conversation, Index, Status, ToolKind, ToolOutput};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::settings::Limits;

/// Their results are instructions, answers or reports, which no second call gives back. Each stands in
/// lower case, without underscores.
const KEPT_TOOLS: [&str; 18] = [
    "activateskill",
    "agent",
    "askfollowupquestion",
    "askquestion",
    "askuser",
    "askuserquestion",
    "clarify",
    "delegatetask",
    "exitplanmode",
    "invokeagent",
    "question",
    "requestuserinput",
    "skill",
    "skillview",
    "subagent",
    "task",
    "taskoutput",
    "waitagent",
];
/// How a script of Codex's asks the user.
const SCRIPTED_QUESTION: &str = "request_user_input";
const INSTRUCTION_FILES: [&str; 4] = ["agents.md", "claude.md", "gemini.md", "skill.md"];
const MOVING_FILES: [&str; 5] = [".log", ".out", ".err", ".output", ".jsonl"];
/// How Hermes and Claude Code answer a read of a file that they sent before.
const STUB_WORDS: [&str; 3] =
    ["File unchanged since last read", "the file has NOT changed", "file unchanged since your last Read"];
const STUB_BYTES: u32 = 1000;

#[derive(Clone, Copy, PartialEq)]
pub enum Nature {
    /// The call can be made again.
    Read,
    Search,
    /// It shows a moment that has passed.
    Observation,
}

struct Entry {
    index: Index,
    nature: Nature,
    files: Vec<usize>,
    is_superseded: bool,
    /// A harness's stub sent the model back to it.
    is_stubbed: bool,
}

/// The numbers of the last calls that read and wrote a file, and of the call after its last mention.
#[derive(Default, Clone, Copy)]
struct Use {
    read: Option<usize>,
    written: Option<usize>,
    mentioned: Option<usize>,
}

#[derive(Default)]
pub struct History {
    done: Index,
    calls: usize,
    /// Calls before the user last spoke.
    turn_start: usize,
    entries: Vec<Entry>,
    /// By file name, since one call gives a whole path and the next a relative one.
    file_ids: FxHashMap<String, usize>,
    uses: Vec<Use>,
    /// By file, the settled results that another use of it unsettles.
    resting: Vec<BTreeSet<Index>>,
    /// Results whose files are being worked on, by the number of calls at which that ends.
    busy: BTreeSet<(usize, Index)>,
    /// Results whose share may not be what it was when they were last looked at.
    unsettled: BTreeSet<Index>,
    /// A flag, because one turn may bring thousands of reasons to look at every result.
    are_all_unsettled: bool,
    /// The latest entry of each read, by its call's digest and by its file.
    by_digest: FxHashMap<String, usize>,
    by_file: FxHashMap<usize, usize>,
    stubs: FxHashMap<Index, Index>,
    /// The calls named by pointers that came with the input, which the engine does not know of.
    pointed_at: FxHashSet<usize>,
}

fn file_name(path: &str) -> String {
    path.rsplit(['/', '\\']).next().unwrap_or(path).to_ascii_lowercase()
}

fn nature(conversation: &Conversation, output: ToolOutput) -> Option<Nature> {
    let names = || output.call.paths.iter().map(|path| file_name(path));
    // Without the prefix of its server or its namespace.
    let tool =
        output.call.tool.rsplit("__").next().and_then(|name| name.rsplit('.').next()).unwrap_or_default();
    let tool = tool.to_ascii_lowercase().replace('_', "");
    if !output.item.editable
        || KEPT_TOOLS.contains(&&*tool)
        || tool == "exec" && conversation.text(output.call_index).contains(SCRIPTED_QUESTION)
        || output.call.kind != ToolKind::Write && names().any(|name| INSTRUCTION_FILES.contains(&&*name))
    {
        return None;
    }
    let moves = names().any(|name| MOVING_FILES.iter().any(|ending| name.ends_with(ending)));
    Some(match output.call.kind {
        _ if output.status == Status::Error || moves => Nature::Observation,
        // A write's result is at most a view of the file.
        ToolKind::Read | ToolKind::Write => Nature::Read,
        ToolKind::Search => Nature::Search,
        ToolKind::Shell | ToolKind::Other => Nature::Observation,
    })
}

impl History {
    pub fn advance(&mut self, conversation: &Conversation) {
        if conversation.keep < self.done {
            *self = History::default();
        }
        for index in std::mem::replace(&mut self.done, conversation.len())..conversation.len() {
            if let Some(call) = conversation.call(index) {
                let number = Some(conversation.calls_before(index));
                for file in self.files(&call.paths) {
                    let used = self.touch(file);
                    *(if call.kind == ToolKind::Write { &mut used.written } else { &mut used.read }) = number;
                }
            } else if let Some(output) = conversation.output(index) {
                self.learn(conversation, output);
            } else if matches!(conversation.item(index).body, Body::User | Body::Prose) {
                self.listen(conversation, index);
            }
        }
        self.calls = conversation.calls_before(self.done);
        self.unsettled.extend(&conversation.remarked);
        let ended = self.busy.extract_if(..(self.calls + 1, 0), |_| true);
        self.unsettled.extend(ended.map(|(_, index)| index));
    }

    fn touch(&mut self, file: usize) -> &mut Use {
        self.unsettled.extend(std::mem::take(&mut self.resting[file]));
        &mut self.uses[file]
    }

    pub fn unsettle_all(&mut self) {
        self.are_all_unsettled = true;
    }

    fn listen(&mut self, conversation: &Conversation, index: Index) {
        let number = conversation.calls_before(index);
        if conversation.item(index).body == Body::User {
            self.turn_start = number;
            self.unsettle_all();
        }
        let text = conversation.text(index).to_ascii_lowercase();
        let words = text.split(|character: char| !character.is_alphanumeric() && !"_.-".contains(character));
        for name in words.map(|word| word.trim_end_matches('.')).filter(|word| word.contains('.')) {
            if let Some(&file) = self.file_ids.get(name) {
                self.touch(file).mentioned = Some(number);
            }
        }
    }

    fn files(&mut self, paths: &[String]) -> Vec<usize> {
        let id = |path: &String| {
            let next = self.file_ids.len();
            *self.file_ids.entry(file_name(path)).or_insert(next)
        };
        let files = paths.iter().map(id).collect();
        self.uses.resize(self.file_ids.len(), Use::default());
        self.resting.resize(self.file_ids.len(), BTreeSet::new());
        files
    }

    fn learn(&mut self, conversation: &Conversation, output: ToolOutput) {
        let (files, is_read) = (self.files(&output.call.paths), output.call.kind == ToolKind::Read);
        let earlier = self.by_digest.get(&output.call.digest).copied();
        let text = conversation.text(output.index);
        if holds_note(&text) {
            let number = conversation.calls_before(output.call_index);
            self.pointed_at.extend(text.lines().filter_map(|line| number.checked_sub(calls_back(line)?)));
            self.unsettle_all();
        }
        if is_read && output.item.size < STUB_BYTES && is_stub(&text) {
            if let Some(target) = earlier.or_else(|| self.by_file.get(files.first()?).copied()) {
                self.entries[target].is_stubbed = true;
                self.unsettled.insert(self.entries[target].index);
                self.stubs.insert(output.index, self.entries[target].index);
            }
            return;
        }
        let Some(nature) = nature(conversation, output) else { return };
        if is_read && nature == Nature::Read {
            if let Some(earlier) = earlier.map(|at| &mut self.entries[at]) {
                earlier.is_superseded = true;
                self.unsettled.insert(earlier.index);
            }
            self.by_digest.insert(output.call.digest.clone(), self.entries.len());
            self.by_file.extend(files.iter().map(|&file| (file, self.entries.len())));
        }
        self.unsettled.insert(output.index);
        self.entries.push(Entry {
            index: output.index,
            nature,
            files,
            is_superseded: false,
            is_stubbed: false,
        });
    }

    pub fn nature(&self, index: Index) -> Option<Nature> {
        self.position(index).map(|at| self.entries[at].nature)
    }

    fn position(&self, index: Index) -> Option<usize> {
        self.entries.binary_search_by_key(&index, |entry| entry.index).ok()
    }

    pub fn is_pointed_at(&self, conversation: &Conversation, index: Index) -> bool {
        let number = |output: ToolOutput| conversation.calls_before(output.call_index);
        conversation.output(index).is_some_and(|output| self.pointed_at.contains(&number(output)))
    }

    /// The result that this one, a harness's "unchanged" stub, stands for.
    pub fn stub_target(&self, index: Index) -> Option<Index> {
        self.stubs.get(&index).copied()
    }

    /// Each result before the recent stretch, with its share for fact lines unless it stays whole.
    pub fn stale<'a>(
        &'a self,
        conversation: &'a Conversation,
        limits: &'a Limits,
    ) -> impl Iterator<Item = (Index, Option<f32>)> {
        let recent = conversation.recent_from();
        let stale = self.entries.iter().take_while(move |entry| entry.index < recent);
        stale.map(|entry| (entry.index, self.share(conversation, limits, entry)))
    }

    /// The stale results that have to be looked at again.
    pub fn take_unsettled(&mut self, conversation: &Conversation) -> BTreeSet<Index> {
        if std::mem::take(&mut self.are_all_unsettled) {
            self.unsettled = self.entries.iter().map(|entry| entry.index).collect();
        }
        let recent = self.unsettled.split_off(&conversation.recent_from());
        std::mem::replace(&mut self.unsettled, recent)
    }

    /// A stale result's share. It comes up again when something happens that could change that.
    pub fn settle(&mut self, conversation: &Conversation, limits: &Limits, index: Index) -> Option<f32> {
        let entry = &self.entries[self.position(index)?];
        entry.files.iter().for_each(|&file| _ = self.resting[file].insert(index));
        self.busy.extend(self.work_ends(limits, entry).map(|end| (end, index)));
        self.share(conversation, limits, entry)
    }

    fn share(&self, conversation: &Conversation, limits: &Limits, entry: &Entry) -> Option<f32> {
        match entry.nature {
            _ if conversation.item(entry.index).size < limits.least_bytes => None,
            _ if self.is_pointed_at(conversation, entry.index) => None,
            Nature::Read if entry.is_superseded => Some(0.0),
            // The harness will not send the file again, so this copy is the only one.
            Nature::Read if entry.is_stubbed => None,
            Nature::Search => Some(limits.search_share),
            _ if self.work_ends(limits, entry).is_some() => None,
            Nature::Read => Some(limits.read_share),
            Nature::Observation => Some(limits.output_share),
        }
    }

    /// If the agent is working on one of its files, the number of calls at which that counts as over.
    fn work_ends(&self, limits: &Limits, entry: &Entry) -> Option<usize> {
        let windows = entry.files.iter().flat_map(|&file| {
            let Use { read, written, mentioned } = self.uses[file];
            let read_calls =
                if read >= Some(self.turn_start) { limits.turn_calls } else { limits.read_calls };
            [(read, read_calls), (written, limits.write_calls), (mentioned, limits.mention_calls)]
        });
        let ends = windows.filter_map(|(number, calls)| Some(number?.saturating_add(calls)));
        ends.max().filter(|&end| end > self.calls)
    }
}

fn is_stub(text: &str) -> bool {
    STUB_WORDS.iter().any(|words| text.contains(words))
}
