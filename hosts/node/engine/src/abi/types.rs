//! The fields and cases of `wit/bus.wit`, in its order. The transpiler has refused any stage with others.

use jev_engine::contract::{
    Answer, Body, Change, Claim, Edit, Inquiry, Item, Manifest, Marks, Need, Note, Preview, Proposal,
    Question, Readable, Session, Span, Status, Timing, ToolCall, ToolKind, ToolResult, Turn,
};
use jev_engine::stage::runtime::Failure;

use super::{Image, Layout, Lift, Lower, Reader, Type};

/// The layout of the field that `select` picks.
const fn layout_of<Record, Field: Type>(_select: fn(&Record) -> &Field) -> Layout {
    Field::LAYOUT
}

macro_rules! record {
    ($($way:ident),+: $name:ident $fields:tt) => {
        record!(@Type $name $fields);
        $(record!(@$way $name $fields);)+
    };
    (@Type $name:ident { $($field:ident),+ }) => {
        impl Type for $name {
            const LAYOUT: Layout = Layout::record(&[$(layout_of(|record: &$name| &record.$field)),+]);
        }
    };
    (@Lower $name:ident { $($field:ident),+ }) => {
        impl Lower for $name {
            fn lower(&self, image: &mut Image, mut at: usize) {
                let $name { $($field),+ } = self;
                $(image.field(&mut at, $field);)+
            }
        }
    };
    (@Lift $name:ident { $($field:ident),+ }) => {
        impl Lift for $name {
            fn lift(reader: &mut Reader, bytes: &[u8]) -> Result<Self, Failure> {
                let mut end = 0;
                Ok($name { $($field: reader.field(bytes, &mut end)?),+ })
            }
        }
    };
}

macro_rules! cases {
    ($name:ident { $($case:ident),+ }) => {
        impl Type for $name {
            const LAYOUT: Layout = Layout::variant(&[]);
        }

        impl Lower for $name {
            fn lower(&self, image: &mut Image, at: usize) {
                let earlier = [$($name::$case),+].into_iter().take_while(|case| case != self);
                image.case(at, Self::LAYOUT, earlier.count() as u8, &());
            }
        }

        impl Lift for $name {
            fn lift(_: &mut Reader, bytes: &[u8]) -> Result<Self, Failure> {
                [$($name::$case),+].get(usize::from(bytes[0])).copied().ok_or(Failure::Trap)
            }
        }
    };
}

cases!(ToolKind { Read, Search, Shell, Write, Other });
cases!(Status { Ok, Error, Unknown });
cases!(Claim { ToolResultRead, ToolResultAny, AssistantProse, MessageRemove, SystemAppend });
cases!(Timing { OnArrival, WhenItPays, Now });

record!(Lower, Lift: Span { item, start, end });
record!(Lower: ToolCall { tool, kind, paths, digest });
record!(Lower: ToolResult { call, status });
record!(Lower: Item { message, key, id, body, size, joins, editable });
record!(Lower: Need { span, by });
record!(Lower: Marks { item, hidden, needed });
record!(Lower: Session { id, format, settings });
record!(Lower: Turn { keep, items, frontier, marks, approvals, recall_tool, bound });
record!(Lower: Answer { name, probability });
record!(Lift: Manifest { name, version, priority, claims, shares, redacts, reads });
record!(Lift: Edit { changes, needs, timing });
record!(Lift: Note { action, count, bytes, detail });
record!(Lift: Proposal { withdraw, restore, edits, notes });
record!(Lift: Question { name, instructions });
record!(Lift: Inquiry { state, questions });
record!(Lift: Preview { plan, edits, notes, inquiries });

impl Type for Body {
    const LAYOUT: Layout = Layout::variant(&[ToolCall::LAYOUT, ToolResult::LAYOUT]);
}

impl Lower for Body {
    fn lower(&self, image: &mut Image, at: usize) {
        match self {
            Body::System => image.case(at, Self::LAYOUT, 0, &()),
            Body::User => image.case(at, Self::LAYOUT, 1, &()),
            Body::Prose => image.case(at, Self::LAYOUT, 2, &()),
            Body::Call(call) => image.case(at, Self::LAYOUT, 3, call),
            Body::Result(result) => image.case(at, Self::LAYOUT, 4, result),
            Body::Opaque => image.case(at, Self::LAYOUT, 5, &()),
        }
    }
}

impl Type for Change {
    /// A splice is the largest.
    const LAYOUT: Layout = Layout::variant(&[<(Span, String)>::LAYOUT]);
}

impl Lift for Change {
    fn lift(reader: &mut Reader, bytes: &[u8]) -> Result<Self, Failure> {
        match bytes[0] {
            0 => reader.payload(bytes, Self::LAYOUT).map(|(at, note)| Change::Splice { at, note }),
            1 => reader.payload(bytes, Self::LAYOUT).map(|(item, note)| Change::Replace { item, note }),
            2 => reader.payload(bytes, Self::LAYOUT).map(Change::RemoveMessage),
            3 => reader.payload(bytes, Self::LAYOUT).map(Change::AppendSystem),
            _ => Err(Failure::Trap),
        }
    }
}

impl Type for Readable {
    const LAYOUT: Layout = Layout::scalar(1);
}

impl Lift for Readable {
    fn lift(_: &mut Reader, bytes: &[u8]) -> Result<Self, Failure> {
        let [system, user, prose, calls, results, native] =
            std::array::from_fn(|bit| bytes[0] >> bit & 1 == 1);
        Ok(Readable { system, user, prose, calls, results, native })
    }
}
