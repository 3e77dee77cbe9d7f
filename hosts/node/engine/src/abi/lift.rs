//! Reads a stage's answer from its memory, and trusts none of it.

use std::ops::Range;

use jev_engine::stage::runtime::{Failure, OUTPUT_LIMIT};

use super::{Encoding, Layout, Type, place};

pub struct Reader<'a> {
    memory: &'a dyn Fn(Range<u32>) -> Vec<u8>,
    memory_size: u64,
    encoding: Encoding,
    /// Many strings or lists may share the same bytes, so the memory limit does not bound an answer.
    allowance: usize,
}

pub trait Lift: Type + Sized {
    /// `bytes` starts with the value, and holds all of its layout.
    fn lift(reader: &mut Reader, bytes: &[u8]) -> Result<Self, Failure>;
}

impl Reader<'_> {
    /// `memory` copies a part of the stage's memory, which has `size` bytes.
    pub fn answer<T: Lift>(
        memory: &dyn Fn(Range<u32>) -> Vec<u8>,
        size: u32,
        pointer: u32,
        encoding: Encoding,
    ) -> Result<T, Failure> {
        let mut reader = Reader { memory, memory_size: size.into(), encoding, allowance: OUTPUT_LIMIT };
        let bytes = reader.copy(pointer, 1, T::LAYOUT)?;
        T::lift(&mut reader, &bytes)
    }

    pub(super) fn field<T: Lift>(&mut self, bytes: &[u8], end: &mut usize) -> Result<T, Failure> {
        T::lift(self, &bytes[place::<T>(end)..])
    }

    pub(super) fn payload<T: Lift>(&mut self, bytes: &[u8], variant: Layout) -> Result<T, Failure> {
        T::lift(self, &bytes[variant.payload..])
    }

    fn copy(&mut self, pointer: u32, count: u32, element: Layout) -> Result<Vec<u8>, Failure> {
        let size = u64::from(count) * element.size as u64;
        if !pointer.is_multiple_of(element.align as u32) || u64::from(pointer) + size > self.memory_size {
            return Err(Failure::Trap);
        }
        self.allowance = self.allowance.checked_sub(size as usize).ok_or(Failure::Output)?;
        Ok(if size == 0 { Vec::new() } else { (self.memory)(pointer..pointer + size as u32) })
    }

    fn list(&mut self, bytes: &[u8], element: Layout) -> Result<Vec<u8>, Failure> {
        let (pointer, count) = Lift::lift(self, bytes)?;
        self.copy(pointer, count, element)
    }
}

impl Lift for () {
    fn lift(_: &mut Reader, _: &[u8]) -> Result<Self, Failure> {
        Ok(())
    }
}

impl Lift for bool {
    fn lift(_: &mut Reader, bytes: &[u8]) -> Result<Self, Failure> {
        Ok(bytes[0] != 0)
    }
}

impl Lift for u32 {
    fn lift(_: &mut Reader, bytes: &[u8]) -> Result<Self, Failure> {
        bytes.first_chunk().copied().map(u32::from_le_bytes).ok_or(Failure::Trap)
    }
}

impl Lift for i32 {
    fn lift(reader: &mut Reader, bytes: &[u8]) -> Result<Self, Failure> {
        u32::lift(reader, bytes).map(u32::cast_signed)
    }
}

impl Lift for String {
    fn lift(reader: &mut Reader, bytes: &[u8]) -> Result<Self, Failure> {
        let text = match reader.encoding {
            Encoding::Utf8 => String::from_utf8(reader.list(bytes, Layout::scalar(1))?).ok(),
            Encoding::Utf16 => {
                let units = reader.list(bytes, Layout::scalar(2))?;
                let units = units.as_chunks().0.iter().copied().map(u16::from_le_bytes);
                char::decode_utf16(units).collect::<Result<_, _>>().ok()
            }
        };
        text.ok_or(Failure::Trap)
    }
}

impl<T: Lift> Lift for Vec<T> {
    fn lift(reader: &mut Reader, bytes: &[u8]) -> Result<Self, Failure> {
        let elements = reader.list(bytes, T::LAYOUT)?;
        elements.chunks_exact(T::LAYOUT.size).map(|element| T::lift(reader, element)).collect()
    }
}

impl<T: Lift> Lift for Option<T> {
    fn lift(reader: &mut Reader, bytes: &[u8]) -> Result<Self, Failure> {
        match bytes[0] {
            0 => Ok(None),
            1 => reader.payload(bytes, Self::LAYOUT).map(Some),
            _ => Err(Failure::Trap),
        }
    }
}

impl<T: Lift> Lift for Result<T, String> {
    fn lift(reader: &mut Reader, bytes: &[u8]) -> Result<Self, Failure> {
        match bytes[0] {
            0 => reader.payload(bytes, Self::LAYOUT).map(Ok),
            1 => reader.payload(bytes, Self::LAYOUT).map(Err),
            _ => Err(Failure::Trap),
        }
    }
}

impl<A: Lift, B: Lift> Lift for (A, B) {
    fn lift(reader: &mut Reader, bytes: &[u8]) -> Result<Self, Failure> {
        let mut end = 0;
        Ok((reader.field(bytes, &mut end)?, reader.field(bytes, &mut end)?))
    }
}
