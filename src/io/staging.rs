//! Staging buffers: copies in memory of a range of the file, so that many small runs cost one system call.

use super::storage::Storage;
use super::view::Tiling;
use crate::datatype::Buffer;
use crate::error::Result;
use std::ops::Range;

pub(super) struct StagingBuffer {
    range: Range<u64>,
    memory: Buffer,
}

impl StagingBuffer {
    fn new(range: Range<u64>) -> Result<StagingBuffer> {
        Ok(StagingBuffer { memory: Buffer::scratch((range.end - range.start) as usize)?, range })
    }

    /// It stops at the end of the file.
    pub fn read(storage: &Storage, range: Range<u64>) -> Result<StagingBuffer> {
        let mut staged = StagingBuffer::new(range)?;
        staged.range.end = staged.range.start + storage.read(staged.range.start, &staged.memory)? as u64;
        Ok(staged)
    }

    /// An ascending stream, of which the given part must lie in this buffer.
    fn stream(&self, tiling: &Tiling, part: &Range<usize>) -> Buffer {
        let span = tiling.span(part).expect("a checked range");
        assert!(tiling.is_ascending && self.range.start <= span.start && span.end <= self.range.end);
        // SAFETY: only `part` is moved, and it lies in the buffer's memory, as just checked.
        unsafe { tiling.over(self.memory.address().wrapping_sub(self.range.start as usize), part.end) }
    }

    /// The bytes of a part of a stream, or as many as the file had.
    pub fn extract(&self, tiling: &Tiling, part: Range<usize>) -> Result<Buffer> {
        match part.start..tiling.seek(self.range.end, part) {
            found if found.is_empty() => Ok(Buffer::empty()),
            found => self.stream(tiling, &found).packed_part(found),
        }
    }
}

/// A staging buffer for writing. It remembers which bytes were filled, since the others belong to someone else.
pub(super) struct WriteBuffer {
    data: StagingBuffer,
    filled: StagingBuffer,
}

impl WriteBuffer {
    pub fn new(range: Range<u64>) -> Result<WriteBuffer> {
        let (data, filled) = (StagingBuffer::new(range.clone())?, StagingBuffer::new(range)?);
        filled.memory.fill(0);
        Ok(WriteBuffer { data, filled })
    }

    /// Takes a contiguous part of a stream, and uses up its memory.
    pub fn insert(&self, tiling: &Tiling, part: Range<usize>, bytes: Buffer) {
        self.data.stream(tiling, &part).store_part(part.start, &bytes);
        bytes.fill(1);
        self.filled.stream(tiling, &part).store_part(part.start, &bytes);
    }

    pub fn write(&self, storage: &Storage) -> Result<()> {
        // SAFETY: the memory is ours alone, and was initialised in `new`.
        let filled: &[u8] = unsafe { self.filled.memory.as_bytes() };
        let mut end = 0;
        while let Some(gap) = memchr::memchr(1, &filled[end..]) {
            let start = end + gap;
            end = memchr::memchr(0, &filled[start..]).map_or(filled.len(), |len| start + len);
            storage.write(self.data.range.start + start as u64, &self.data.memory.slice(start, end - start))?;
        }
        Ok(())
    }
}
