//! Where a datatype's bytes lie, normalised to runs and strides, and the walk over any range of them.

use std::ops::Range;
use std::rc::Rc;

/// Displacements count from the first byte in packed order. Only `Run(0)` is empty, and it is never nested.
#[derive(Clone, Debug)]
pub(super) enum Layout {
    Run(usize),
    Repeat(Rc<Repeat>),
    List(Rc<Vec<Part>>),
}

#[derive(Debug)]
pub(super) struct Repeat {
    pub count: usize,
    pub stride: isize,
    pub each: Layout,
    size: usize,
}

#[derive(Clone, Debug)]
pub(super) struct Part {
    pub at: isize,
    pub layout: Layout,
    /// Packed bytes up to the end of this part: what a seek searches.
    end: usize,
}

impl Part {
    #[inline]
    fn start(&self) -> usize {
        self.end - self.layout.size()
    }
}

/// `count` runs of `len` bytes: `stride` apart in memory, `pitch` apart in the packed stream.
#[derive(Clone, Copy)]
pub(super) struct Blocks {
    pub len: usize,
    pub count: usize,
    pub stride: isize,
    pub pitch: usize,
}

/// A byte's displacement, and its offset in the range being walked.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub at: isize,
    pub packed: usize,
}

impl Place {
    /// Wraps, because displacements from `MPI_BOTTOM` are addresses.
    #[inline]
    fn moved(self, by: isize, packed: usize) -> Place {
        Place { at: self.at.wrapping_add(by), packed: self.packed.wrapping_add(packed) }
    }
}

pub(super) trait Visitor {
    /// If not, an array of structs is walked one field at a time, which makes long loops of one block size.
    const NEEDS_ORDER: bool;

    fn run(&mut self, place: Place, len: usize);

    fn blocks(&mut self, mut place: Place, blocks: Blocks) {
        for _ in 0..blocks.count {
            self.run(place, blocks.len);
            place = place.moved(blocks.stride, blocks.pitch);
        }
    }
}

/// A list this short is merged into its parent, and an array of it is walked by fields.
const FEW_PARTS: usize = 16;
/// Walking by fields passes over this much memory at a time, so that it stays in the first-level cache.
const TILE: usize = 8 << 10;
/// The fewest items that make such a pass worth its start.
const LEAST_TILE: usize = 8;

impl Layout {
    pub const EMPTY: Layout = Layout::Run(0);

    #[inline]
    pub fn size(&self) -> usize {
        match self {
            Layout::Run(len) => *len,
            Layout::Repeat(repeat) => repeat.size,
            Layout::List(parts) => parts[parts.len() - 1].end,
        }
    }

    /// The caller has checked that the size and span of the result do not overflow.
    #[inline]
    pub fn repeated(&self, count: usize, stride: isize) -> Layout {
        let size = count * self.size();
        match self {
            _ if size == 0 => Layout::EMPTY,
            _ if count == 1 => self.clone(),
            Layout::Run(len) if *len as isize == stride => Layout::Run(size),
            Layout::Repeat(inner) if inner.stride.checked_mul(inner.count as isize) == Some(stride) => {
                inner.each.repeated(count * inner.count, inner.stride)
            }
            _ => Layout::Repeat(Rc::new(Repeat { count, stride, each: self.clone(), size })),
        }
    }

    /// How many runs the walk visits.
    pub fn runs(&self) -> usize {
        match self {
            Layout::Run(len) => usize::from(*len > 0),
            Layout::Repeat(repeat) => repeat.count * repeat.each.runs(),
            Layout::List(parts) => parts.iter().map(|part| part.layout.runs()).sum(),
        }
    }

    /// The displacement past the last byte, if every byte lies above the one before it.
    pub fn ascends_to(&self) -> Option<isize> {
        match self {
            Layout::Run(len) => Some(*len as isize),
            Layout::Repeat(repeat) => {
                let end = repeat.each.ascends_to().filter(|&end| end <= repeat.stride)?;
                Some((repeat.count as isize - 1) * repeat.stride + end)
            }
            Layout::List(parts) => parts
                .iter()
                .try_fold(0, |end, part| Some(part.at + part.layout.ascends_to().filter(|_| end <= part.at)?)),
        }
    }

    fn is_same(&self, other: &Layout) -> bool {
        match (self, other) {
            (Layout::Run(a), Layout::Run(b)) => a == b,
            (Layout::Repeat(a), Layout::Repeat(b)) => {
                (a.count, a.stride) == (b.count, b.stride) && a.each.is_same(&b.each)
            }
            (Layout::List(a), Layout::List(b)) => Rc::ptr_eq(a, b),
            _ => false,
        }
    }

    /// Visits a nonempty range of the packed bytes of an endless row of copies of this layout. `place` is that of
    /// the row's first byte, in or out of the range.
    pub fn walk_row<V: Visitor>(&self, stride: isize, place: Place, range: Range<usize>, visitor: &mut V) {
        let size = self.size();
        let copy = |index: usize| place.moved(stride.wrapping_mul(index as isize), index * size);
        let (mut first, skip) = (range.start / size, range.start % size);
        let (last, rest) = (range.end / size, range.end % size);
        if first == last {
            return self.walk_part(copy(first), skip..rest, visitor);
        }
        if skip > 0 {
            self.walk_part(copy(first), skip..size, visitor);
            first += 1;
        }
        self.walk_copies(last - first, stride, copy(first), visitor);
        if rest > 0 {
            self.walk_part(copy(last), 0..rest, visitor);
        }
    }

    /// Only the two ends of a range come here, to seek and to clip.
    fn walk_part<V: Visitor>(&self, place: Place, range: Range<usize>, visitor: &mut V) {
        match self {
            Layout::Run(_) => visitor.run(place.moved(range.start as isize, range.start), range.len()),
            Layout::Repeat(repeat) => repeat.each.walk_row(repeat.stride, place, range, visitor),
            Layout::List(parts) => {
                let holding = |offset| parts.partition_point(|part| part.end <= offset);
                let (first, last) = (holding(range.start), holding(range.end - 1));
                let clipped = |part: &Part, visitor: &mut V| {
                    let start = part.start();
                    let within = range.start.saturating_sub(start)..range.end.min(part.end) - start;
                    part.layout.walk_part(place.moved(part.at, start), within, visitor);
                };
                clipped(&parts[first], visitor);
                if first < last {
                    walk_parts(&parts[first + 1..last], place, visitor);
                    clipped(&parts[last], visitor);
                }
            }
        }
    }

    fn walk_copies<V: Visitor>(&self, count: usize, stride: isize, place: Place, visitor: &mut V) {
        let pitch = self.size();
        let copy = |index: usize| place.moved(stride.wrapping_mul(index as isize), index * pitch);
        let may_tile = !V::NEEDS_ORDER && count >= LEAST_TILE && pitch.max(stride.unsigned_abs()) <= TILE / LEAST_TILE;
        let tiles = || {
            let per_tile = TILE / pitch.max(stride.unsigned_abs());
            (0..count).step_by(per_tile).map(move |index| (copy(index), per_tile.min(count - index)))
        };
        match self {
            Layout::Run(len) => visitor.blocks(place, Blocks { len: *len, count, stride, pitch }),
            Layout::Repeat(inner)
                if let (Layout::Run(len), true) = (&inner.each, may_tile && inner.count < LEAST_TILE) =>
            {
                for (tile, count) in tiles() {
                    for field in 0..inner.count {
                        let field = tile.moved(field as isize * inner.stride, field * len);
                        visitor.blocks(field, Blocks { len: *len, count, stride, pitch });
                    }
                }
            }
            Layout::List(parts) if may_tile && are_fields(parts) => {
                for (tile, count) in tiles() {
                    for part in parts.iter() {
                        let len = part.layout.size();
                        visitor.blocks(tile.moved(part.at, part.start()), Blocks { len, count, stride, pitch });
                    }
                }
            }
            Layout::Repeat(inner) => {
                (0..count).for_each(|index| inner.each.walk_copies(inner.count, inner.stride, copy(index), visitor));
            }
            Layout::List(parts) => (0..count).for_each(|index| walk_parts(parts, copy(index), visitor)),
        }
    }
}

#[inline]
fn walk_parts<V: Visitor>(parts: &[Part], place: Place, visitor: &mut V) {
    for part in parts {
        match &part.layout {
            Layout::Run(len) => visitor.run(place.moved(part.at, part.end - len), *len),
            nested => nested.walk_copies(1, 0, place.moved(part.at, part.start()), visitor),
        }
    }
}

fn are_fields(parts: &[Part]) -> bool {
    parts.len() <= FEW_PARTS && parts.iter().all(|part| matches!(part.layout, Layout::Run(_)))
}

/// Builds the layout of a sequence, joining runs that touch and finding a constant stride.
#[derive(Default)]
pub(super) struct ListBuilder {
    parts: Vec<Part>,
}

impl ListBuilder {
    pub fn with_capacity(parts: usize) -> ListBuilder {
        ListBuilder { parts: Vec::with_capacity(parts) }
    }

    /// The first nonempty layout must be at 0.
    #[inline]
    pub fn push(&mut self, at: isize, layout: &Layout) {
        let is_short = self.parts.len() < FEW_PARTS;
        match (self.parts.last_mut(), layout) {
            (_, Layout::Run(0)) => {}
            (Some(Part { at: start, layout: Layout::Run(len), end }), Layout::Run(more))
                if *start + *len as isize == at =>
            {
                *len += more;
                *end += more;
            }
            (_, Layout::List(parts)) if is_short && are_fields(parts) => {
                parts.iter().for_each(|part| self.push(at + part.at, &part.layout));
            }
            (last, _) => {
                let end = last.map_or(0, |last| last.end) + layout.size();
                self.parts.push(Part { at, layout: layout.clone(), end });
            }
        }
    }

    pub fn finish(mut self) -> Layout {
        let Some(first) = self.parts.first() else { return Layout::EMPTY };
        let stride = self.parts.get(1).map_or(0, |second| second.at);
        let continues = |pair: &[Part]| pair[1].at - pair[0].at == stride && pair[1].layout.is_same(&first.layout);
        if self.parts.windows(2).all(continues) {
            first.layout.repeated(self.parts.len(), stride)
        } else {
            self.parts.shrink_to_fit();
            Layout::List(Rc::new(self.parts))
        }
    }
}
