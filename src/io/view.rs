//! What a rank sees of a file: a stream of bytes, laid out by an endless row of its filetype.

use super::representation::Representation;
use crate::datatype::{Buffer, Datatype, Predefined, Recipe, Unit};
use crate::error::Result;
use crate::{ensure, error};
use std::cell::OnceCell;
use std::ops::Range;
use std::rc::Rc;

/// About what a run adds to an encoded datatype.
const BYTES_PER_RUN: usize = 4;

pub struct View {
    pub etype: Rc<Datatype>,
    pub filetype: Rc<Datatype>,
    pub representation: Representation,
    /// In the file.
    pub(super) etype_size: usize,
    pub(super) tiling: Tiling,
}

/// The places of a stream's bytes in the file.
pub(super) struct Tiling {
    pub displacement: u64,
    /// The filetype, in the file's representation.
    tile: Rc<Datatype>,
    /// Every byte lies above the one before it, so that a range of the file is a range of the stream.
    pub is_ascending: bool,
    runs_per_tile: usize,
    encoded_tile: OnceCell<Vec<u8>>,
}

impl View {
    pub(super) fn bytes() -> Result<View> {
        let byte = Datatype::predefined(Predefined::Byte);
        View::new(0, byte.clone(), byte, Representation::Native)
    }

    pub(super) fn new(
        disp: u64,
        etype: Rc<Datatype>,
        filetype: Rc<Datatype>,
        representation: Representation,
    ) -> Result<View> {
        let (unit, size) = (etype.size(), filetype.size());
        ensure!(unit > 0, Type, "etype holds no data");
        ensure!(
            size.is_multiple_of(unit),
            Type,
            "filetype has {size} bytes, which is not a whole number of etypes of {unit}"
        );
        let lowest = filetype.true_bounds().start;
        ensure!(lowest >= 0, Type, "filetype has a negative displacement, {lowest}");
        let tiling = Tiling::new(disp, representation.of(&filetype)?);
        Ok(View { etype_size: representation.of(&etype)?.size(), tiling, etype, filetype, representation })
    }

    pub fn displacement(&self) -> u64 {
        self.tiling.displacement
    }

    /// The range of the stream that starts `offset` etypes in, if all of it lies at valid places in the file.
    pub(super) fn range(&self, offset: u64, len: usize) -> Result<Range<usize>> {
        let start = (offset as usize).checked_mul(self.etype_size);
        let len = if self.tiling.tile.size() == 0 { 0 } else { len };
        let range = start.and_then(|start| Some(start..start.checked_add(len)?));
        let range = range.filter(|range| range.is_empty() || self.tiling.span(range).is_some());
        range.ok_or_else(|| error!(Arg, "{len} bytes at offset {offset} lie outside any file"))
    }

    pub fn byte_offset(&self, offset: u64) -> Result<u64> {
        Ok(self.tiling.position(self.range(offset, 1)?.start))
    }

    /// The offset of the first etype that starts at or past a place in the file.
    pub(super) fn offset_at(&self, position: u64) -> u64 {
        let Tiling { displacement, tile, .. } = &self.tiling;
        let tiles = position.saturating_sub(*displacement) as usize / tile.extent().max(1) as usize + 1;
        self.tiling.seek(position, 0..tiles.saturating_mul(tile.size())).div_ceil(self.etype_size) as u64
    }
}

impl Tiling {
    fn new(displacement: u64, tile: Rc<Datatype>) -> Tiling {
        let (is_ascending, runs_per_tile) = (tile.is_ascending(), tile.runs());
        Tiling { displacement, is_ascending, runs_per_tile, tile, encoded_tile: OnceCell::new() }
    }

    /// The place of a byte of the stream.
    pub fn position(&self, offset: usize) -> u64 {
        let within = if self.tile.size() == 0 { 0 } else { self.tile.displacement_of(offset) };
        self.displacement.wrapping_add_signed(within as i64)
    }

    /// A range of the file that covers a nonempty range of the stream; `None` if no file has such places.
    pub fn span(&self, range: &Range<usize>) -> Option<Range<u64>> {
        let tiles = self.tile.span(range.end.div_ceil(self.tile.size()))?;
        let place = |at: isize| u64::try_from((self.displacement as i64).checked_add(at as i64)?).ok();
        let tiles = place(tiles.start)?..place(tiles.end)?;
        Some(if self.is_ascending { self.position(range.start)..self.position(range.end - 1) + 1 } else { tiles })
    }

    /// The first byte in a range of the stream that lies at or past `position`, or else the end of the range.
    pub fn seek(&self, position: u64, mut within: Range<usize>) -> usize {
        while !within.is_empty() {
            let middle = within.start.midpoint(within.end);
            if self.position(middle) < position {
                within.start = middle + 1;
            } else {
                within.end = middle;
            }
        }
        within.start
    }

    /// The part of a range of an ascending stream that lies in a range of the file.
    pub fn clip(&self, range: &Range<usize>, to: &Range<u64>) -> Range<usize> {
        let start = self.seek(to.start, range.clone());
        start..self.seek(to.end, start..range.end)
    }

    /// About how many runs hold so many bytes.
    pub fn runs_in(&self, len: usize) -> usize {
        match len {
            0 => 0,
            _ if self.tile.is_contiguous(usize::MAX) => 1,
            _ => len.div_ceil(self.tile.size() / self.runs_per_tile),
        }
    }

    pub fn for_each_run(&self, range: Range<usize>, mut visit: impl FnMut(u64, usize)) {
        self.tile.for_each_run(range, |at, len| visit(self.displacement.wrapping_add_signed(at as i64), len));
    }

    /// The stream up to `end`, as if the file began at address `image`.
    ///
    /// # Safety
    /// Only those bytes may be moved whose places are valid memory.
    pub unsafe fn over(&self, image: *mut u8, end: usize) -> Buffer {
        // SAFETY: the caller's promise.
        unsafe {
            Buffer::new(image.wrapping_add(self.displacement as usize), end.div_ceil(self.tile.size()), &self.tile)
        }
    }

    /// Describes where a nonempty range of the stream lies: by the filetype, or by its own runs if that is shorter.
    pub fn encode(&self, range: &Range<usize>) -> Result<Buffer> {
        let whole = self.encoded_tile.get_or_init(|| self.tile.encode());
        let (start, tile) = match self.runs_in(range.len()) * BYTES_PER_RUN < whole.len() {
            true => (0, &self.runs_as_tile(range)?.encode()),
            false => (range.start as u64, whole),
        };
        let header = [self.displacement, start].map(u64::to_le_bytes);
        let bytes = Buffer::scratch(size_of_val(&header) + tile.len())?;
        bytes.write(0, header.as_flattened());
        bytes.write(size_of_val(&header), tile);
        Ok(bytes)
    }

    fn runs_as_tile(&self, range: &Range<usize>) -> Result<Rc<Datatype>> {
        let (mut displacements, mut blocklengths) = (Vec::new(), Vec::new());
        self.tile.for_each_run(range.clone(), |at, len| {
            displacements.push(at as i64);
            blocklengths.push(len as i64);
        });
        Datatype::predefined(Predefined::Byte).derive(Recipe::Indexed {
            blocklengths,
            displacements,
            unit: Unit::Bytes,
        })
    }

    /// Also gives where the encoded range starts in the new stream.
    pub fn decode(bytes: &[u8]) -> Result<(Tiling, usize)> {
        let (displacement, rest) = bytes.split_first_chunk().expect("an encoded tiling");
        let (start, tile) = rest.split_first_chunk().expect("an encoded tiling");
        let tiling = Tiling::new(u64::from_le_bytes(*displacement), Datatype::decode(tile)?);
        Ok((tiling, u64::from_le_bytes(*start) as usize))
    }
}
