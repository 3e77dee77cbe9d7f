//! Between the engine's types and those that wasmtime generates from the WIT.

use jev_engine::contract as engine;

use crate::bindings::exports::jev::bus::review;
use crate::bindings::jev::bus::types as wit;

pub fn all<T: Into<U>, U>(values: Vec<T>) -> Vec<U> {
    values.into_iter().map(Into::into).collect()
}

/// A record whose fields have the same names on both sides. Those after `;` are lists to convert.
macro_rules! record {
    ($from:path => $to:path { $($field:ident),* $(; $($list:ident),*)? }) => {
        impl From<$from> for $to {
            fn from(value: $from) -> Self {
                Self { $($field: value.$field.into(),)* $($($list: all(value.$list),)*)? }
            }
        }
    };
}

macro_rules! cases {
    ($from:path => $to:path { $($case:ident),* }) => {
        impl From<$from> for $to {
            fn from(value: $from) -> Self {
                match value { $(<$from>::$case => Self::$case,)* }
            }
        }
    };
}

cases!(engine::ToolKind => wit::ToolKind { Read, Search, Shell, Write, Other });
cases!(engine::Status => wit::Status { Ok, Error, Unknown });
record!(engine::Span => wit::Span { item, start, end });
record!(engine::ToolCall => wit::ToolCall { tool, kind, paths, digest });
record!(engine::ToolResult => wit::ToolResult { call, status });
record!(engine::Item => wit::Item { message, key, id, body, size, joins, editable });
record!(engine::Need => wit::Need { span, by });
record!(engine::Marks => wit::Marks { item; hidden, needed });
record!(engine::Session => wit::Session { id, format, settings });
record!(engine::Turn => wit::Turn { keep, frontier, approvals, recall_tool, bound; items, marks });
record!(engine::Answer => review::Answer { name, probability });

cases!(wit::Claim => engine::Claim { ToolResultRead, ToolResultAny, AssistantProse, MessageRemove, SystemAppend });
cases!(wit::Timing => engine::Timing { OnArrival, WhenItPays, Now });
record!(wit::Span => engine::Span { item, start, end });
record!(wit::Manifest => engine::Manifest { name, version, priority, shares, redacts, reads; claims });
record!(wit::Edit => engine::Edit { timing; changes, needs });
record!(wit::Note => engine::Note { action, count, bytes, detail });
record!(wit::Proposal => engine::Proposal { withdraw, restore; edits, notes });
record!(review::Question => engine::Question { name, instructions });
record!(review::Inquiry => engine::Inquiry { state; questions });
record!(review::Preview => engine::Preview { plan; edits, notes, inquiries });

impl From<engine::Body> for wit::Body {
    fn from(body: engine::Body) -> Self {
        match body {
            engine::Body::System => Self::System,
            engine::Body::User => Self::User,
            engine::Body::Prose => Self::Prose,
            engine::Body::Call(call) => Self::Call(call.into()),
            engine::Body::Result(result) => Self::Result(result.into()),
            engine::Body::Opaque => Self::Opaque,
        }
    }
}

impl From<wit::Change> for engine::Change {
    fn from(change: wit::Change) -> Self {
        match change {
            wit::Change::Splice(wit::Splice { at, note }) => Self::Splice { at: at.into(), note },
            wit::Change::Replace(wit::Replacement { item, note }) => Self::Replace { item, note },
            wit::Change::RemoveMessage(message) => Self::RemoveMessage(message),
            wit::Change::AppendSystem(text) => Self::AppendSystem(text),
        }
    }
}

impl From<wit::Readable> for engine::Readable {
    fn from(reads: wit::Readable) -> Self {
        Self {
            system: reads.contains(wit::Readable::SYSTEM),
            user: reads.contains(wit::Readable::USER),
            prose: reads.contains(wit::Readable::PROSE),
            calls: reads.contains(wit::Readable::CALLS),
            results: reads.contains(wit::Readable::RESULTS),
            native: reads.contains(wit::Readable::NATIVE),
        }
    }
}
