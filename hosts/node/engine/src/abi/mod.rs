//! The contract's types in the component model's canonical ABI.
//!
//! Generated JavaScript would do this too, but it runs once a turn, which is too seldom for a runtime
//! to optimise it, and then takes longer than the stages do.

mod lift;
mod lower;
mod types;

pub use lift::{Lift, Reader};
pub use lower::{Image, Lower};

/// A stage's choice for its strings.
#[derive(Clone, Copy, PartialEq)]
pub enum Encoding {
    Utf8,
    Utf16,
}

#[derive(Clone, Copy)]
pub struct Layout {
    size: usize,
    align: usize,
    /// Where a variant's payload starts.
    payload: usize,
}

pub trait Type {
    const LAYOUT: Layout;
}

impl Layout {
    const EMPTY: Layout = Layout { size: 0, align: 1, payload: 0 };
    /// A pointer and a length.
    const LIST: Layout = Layout::record(&[Layout::scalar(4); 2]);

    const fn scalar(size: usize) -> Layout {
        Layout { size, align: size, payload: 0 }
    }

    const fn record(mut fields: &[Layout]) -> Layout {
        let mut whole = Layout::EMPTY;
        while let [field, rest @ ..] = fields {
            whole.size = whole.size.next_multiple_of(field.align) + field.size;
            whole.align = larger(whole.align, field.align);
            fields = rest;
        }
        Layout { size: whole.size.next_multiple_of(whole.align), ..whole }
    }

    /// A byte for the case, then room for any of these.
    const fn variant(mut payloads: &[Layout]) -> Layout {
        let mut room = Layout::EMPTY;
        while let [payload, rest @ ..] = payloads {
            (room.size, room.align) = (larger(room.size, payload.size), larger(room.align, payload.align));
            payloads = rest;
        }
        Layout { payload: room.align, ..Layout::record(&[Layout::scalar(1), room]) }
    }
}

const fn larger(first: usize, second: usize) -> usize {
    if first > second { first } else { second }
}

/// Where a record's next field lies. `end` moves past it.
fn place<T: Type>(end: &mut usize) -> usize {
    let at = end.next_multiple_of(T::LAYOUT.align);
    *end = at + T::LAYOUT.size;
    at
}

macro_rules! layouts {
    ($($kind:ty = $layout:expr;)*) => {
        $(impl Type for $kind {
            const LAYOUT: Layout = $layout;
        })*
    };
}

layouts! {
    () = Layout::EMPTY;
    bool = Layout::scalar(1);
    u32 = Layout::scalar(4);
    i32 = Layout::scalar(4);
    f64 = Layout::scalar(8);
    String = Layout::LIST;
}

impl<T> Type for Vec<T> {
    const LAYOUT: Layout = Layout::LIST;
}

impl<T: Type> Type for Option<T> {
    const LAYOUT: Layout = Layout::variant(&[T::LAYOUT]);
}

impl<T: Type> Type for Result<T, String> {
    const LAYOUT: Layout = Layout::variant(&[T::LAYOUT, Layout::LIST]);
}

impl<A: Type, B: Type> Type for (A, B) {
    const LAYOUT: Layout = Layout::record(&[A::LAYOUT, B::LAYOUT]);
}
