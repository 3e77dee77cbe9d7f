//! Lays out a call's arguments, ready for `sandbox.ts` to copy into a stage.

use super::{Encoding, Layout, Type, place};

pub struct Image {
    /// The arguments, then every list and string in them.
    pub bytes: Vec<u8>,
    /// Four numbers for each list and string: its start, size and alignment, and the place of its
    /// pointer. Each comes before the list that points to it.
    pub blocks: Vec<u32>,
    /// Each of the contract's parameters is made of whole words, so its words are its flat form too.
    pub words: usize,
    encoding: Encoding,
}

pub trait Lower: Type {
    fn lower(&self, image: &mut Image, at: usize);
}

impl Image {
    pub fn of<T: Lower>(arguments: &T, encoding: Encoding) -> Image {
        let size = T::LAYOUT.size;
        let mut image = Image { bytes: vec![0; size], blocks: Vec::new(), words: size / 4, encoding };
        arguments.lower(&mut image, 0);
        image
    }

    pub(super) fn field<T: Lower>(&mut self, end: &mut usize, value: &T) {
        value.lower(self, place::<T>(end));
    }

    pub(super) fn case<T: Lower>(&mut self, at: usize, variant: Layout, number: u8, payload: &T) {
        self.bytes[at] = number;
        payload.lower(self, at + variant.payload);
    }

    fn write(&mut self, at: usize, bytes: &[u8]) {
        self.bytes[at..at + bytes.len()].copy_from_slice(bytes);
    }

    /// `fill` is given the start of room for `count` elements.
    fn list(&mut self, at: usize, element: Layout, count: usize, fill: impl FnOnce(&mut Image, usize)) {
        let (start, size) = (self.bytes.len().next_multiple_of(element.align), count * element.size);
        self.bytes.resize(start + size, 0);
        fill(self, start);
        (count as u32).lower(self, at + 4);
        self.blocks.extend([start, size, element.align, at].map(|number| number as u32));
    }
}

impl Lower for () {
    fn lower(&self, _: &mut Image, _: usize) {}
}

impl Lower for bool {
    fn lower(&self, image: &mut Image, at: usize) {
        image.write(at, &[u8::from(*self)]);
    }
}

impl Lower for u32 {
    fn lower(&self, image: &mut Image, at: usize) {
        image.write(at, &self.to_le_bytes());
    }
}

impl Lower for f64 {
    fn lower(&self, image: &mut Image, at: usize) {
        image.write(at, &self.to_le_bytes());
    }
}

impl Lower for String {
    fn lower(&self, image: &mut Image, at: usize) {
        let (bytes, unit) = match image.encoding {
            Encoding::Utf8 => (self.as_bytes(), 1),
            Encoding::Utf16 => (&*Vec::from_iter(self.encode_utf16().flat_map(u16::to_le_bytes)), 2),
        };
        image.list(at, Layout::scalar(unit), bytes.len() / unit, |image, start| image.write(start, bytes));
    }
}

impl<T: Lower> Lower for Vec<T> {
    fn lower(&self, image: &mut Image, at: usize) {
        image.list(at, T::LAYOUT, self.len(), |image, mut end| {
            self.iter().for_each(|element| image.field(&mut end, element));
        });
    }
}

impl<T: Lower> Lower for Option<T> {
    fn lower(&self, image: &mut Image, at: usize) {
        if let Some(value) = self {
            image.case(at, Self::LAYOUT, 1, value);
        }
    }
}

impl<A: Lower, B: Lower> Lower for (A, B) {
    fn lower(&self, image: &mut Image, mut at: usize) {
        image.field(&mut at, &self.0);
        image.field(&mut at, &self.1);
    }
}
