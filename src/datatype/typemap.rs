//! The standard's type map, in summary, and the operations from which every constructor is built:
//! repeating, scattering, concatenating and resizing. All overflow checks are here.

use super::layout::{Layout, List};
use super::predefined::{Format, Predefined};
use super::signature::{Sequence, Signature};
use crate::error;
use crate::error::Result;

#[derive(Clone, Debug)]
pub(super) struct TypeMap {
    pub layout: Layout,
    /// The displacement of the first byte in packed order.
    pub origin: isize,
    pub bounds: Bounds,
    pub signature: Signature,
    /// The predefined type that all the data has, if there is one. A pair counts as one type.
    pub element: Option<Predefined>,
}

/// The lowest and highest of some displacements, if there are any.
type Reach = Option<(isize, isize)>;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Bounds {
    /// From the lowest byte of data to past the highest.
    pub data: Reach,
    lower_markers: Reach,
    upper_markers: Reach,
    /// Where the padding of the types inside ends. As in Open MPI, a type holds the whole of each: mpi4py counts on it.
    padding: Reach,
    /// The strictest alignment of any element, less one.
    alignment_mask: isize,
}

pub(super) fn fits<T>(value: Option<T>) -> Result<T> {
    value.ok_or_else(|| error!(Arg, "the datatype's size or one of its displacements does not fit in 63 bits"))
}

fn widest(a: Reach, b: Reach) -> Reach {
    a.zip(b).map(|(a, b)| (a.0.min(b.0), a.1.max(b.1))).or(a).or(b)
}

impl Bounds {
    fn shifted(self, by: isize) -> Result<Bounds> {
        let shift = |reach: Reach| reach.map(|(low, high)| fits(low.checked_add(by).zip(high.checked_add(by))));
        Ok(Bounds {
            data: shift(self.data).transpose()?,
            lower_markers: shift(self.lower_markers).transpose()?,
            upper_markers: shift(self.upper_markers).transpose()?,
            padding: shift(self.padding).transpose()?,
            ..self
        })
    }

    fn union(self, other: Bounds) -> Result<Bounds> {
        let data = widest(self.data, other.data);
        data.map(|(low, high)| fits(high.checked_sub(low))).transpose()?;
        Ok(Bounds {
            data,
            lower_markers: widest(self.lower_markers, other.lower_markers),
            upper_markers: widest(self.upper_markers, other.upper_markers),
            padding: widest(self.padding, other.padding),
            alignment_mask: self.alignment_mask | other.alignment_mask,
        })
    }

    /// These bounds as a part of a larger type.
    fn padded(self) -> Result<Bounds> {
        let (lb, extent) = self.lb_and_extent()?;
        let is_padded = self.data.is_some() && self.upper_markers.is_none();
        Ok(Bounds { padding: is_padded.then_some((lb + extent, lb + extent)), ..self })
    }

    pub fn alignment(&self) -> usize {
        self.alignment_mask as usize + 1
    }

    /// Markers win over data. Without an upper marker the extent is rounded up to the alignment.
    pub fn lb_and_extent(&self) -> Result<(isize, isize)> {
        let everything = [self.lower_markers, self.upper_markers, self.padding]
            .into_iter()
            .fold(self.data, widest)
            .unwrap_or_default();
        let (lb, ub) = (self.lower_markers.unwrap_or(everything).0, self.upper_markers.unwrap_or(everything).1);
        let mask = if self.upper_markers.is_some() { 0 } else { self.alignment_mask };
        let extent = fits(ub.checked_sub(lb).and_then(|extent| extent.checked_add(mask)))? & !mask;
        fits(lb.checked_add(extent))?;
        Ok((lb, extent))
    }
}

impl TypeMap {
    fn empty() -> TypeMap {
        let signature = Signature::Basic(Predefined::Byte);
        TypeMap { layout: Layout::EMPTY, origin: 0, bounds: Bounds::default(), signature, element: None }
    }

    fn basic(basic: Predefined) -> TypeMap {
        let (size, alignment) = (basic.size(), basic.alignment());
        let bounds =
            Bounds { data: Some((0, size as isize)), alignment_mask: alignment as isize - 1, ..Bounds::default() };
        TypeMap {
            layout: Layout::Run(size),
            origin: 0,
            bounds,
            signature: Signature::Basic(basic),
            element: Some(basic),
        }
    }

    pub fn of(predefined: Predefined) -> Result<TypeMap> {
        Ok(match predefined.format() {
            Format::Marker => {
                let marker = |which| (predefined == which).then_some((0, 0));
                let (lower_markers, upper_markers) = (marker(Predefined::Lb), marker(Predefined::Ub));
                TypeMap { bounds: Bounds { lower_markers, upper_markers, ..Bounds::default() }, ..TypeMap::empty() }
            }
            Format::Pair(value, index) => {
                let index_at = value.size().next_multiple_of(index.alignment()) as isize;
                let fields = [Ok((0, TypeMap::of(value)?)), Ok((index_at, TypeMap::of(index)?))];
                TypeMap { element: Some(predefined), ..TypeMap::concatenated(fields)? }
            }
            _ => TypeMap::basic(predefined),
        })
    }

    pub fn repeated(&self, count: usize, stride: isize) -> Result<TypeMap> {
        if count == 0 {
            return Ok(TypeMap::empty());
        }
        fits(self.layout.size().checked_mul(count).and_then(|size| isize::try_from(size).ok()))?;
        let first = self.bounds.padded()?;
        let bounds = first.union(first.shifted(fits(stride.checked_mul(count as isize - 1))?)?)?;
        Ok(TypeMap { bounds, layout: self.layout.repeated(count, stride), signature: self.signature.clone(), ..*self })
    }

    /// Rows of these, each given by its displacement in units of `unit` bytes and its count.
    pub fn scattered(
        &self,
        unit: isize,
        rows: impl ExactSizeIterator<Item = (isize, usize)> + Clone,
    ) -> Result<TypeMap> {
        let (extent, mut list) = (self.extent()?, List::with_capacity(rows.len()));
        let rows = rows.filter(|&(_, count)| count > 0);
        let (mut lowest, mut highest, mut size) = (isize::MAX, isize::MIN, 0isize);
        for (at, count) in rows.clone() {
            let first = fits(at.checked_mul(unit))?;
            let last = fits(extent.checked_mul(count as isize - 1).and_then(|span| span.checked_add(first)))?;
            (lowest, highest) = (lowest.min(first).min(last), highest.max(first).max(last));
            size = fits(self.layout.size().checked_mul(count).and_then(|more| size.checked_add_unsigned(more)))?;
        }
        let Some((start, _)) = rows.clone().next() else { return Ok(TypeMap::empty()) };
        let one = self.bounds.padded()?;
        let bounds = one.shifted(lowest)?.union(one.shifted(highest)?)?;
        if size == 0 {
            return Ok(TypeMap { bounds, ..TypeMap::empty() });
        }
        // The bounds fit, so every distance between two bytes does.
        rows.for_each(|(at, count)| list.push_row(at * unit - start * unit, &self.layout, count, extent));
        let origin = start * unit + self.origin;
        Ok(TypeMap { bounds, origin, layout: list.finish(), signature: self.signature.clone(), ..*self })
    }

    /// Each map at its displacement, in order.
    pub fn concatenated(parts: impl IntoIterator<Item = Result<(isize, TypeMap)>>) -> Result<TypeMap> {
        let (mut list, mut sequence) = (List::default(), Sequence::default());
        let (mut whole, mut size) = (TypeMap::empty(), 0isize);
        for part in parts {
            let (at, part) = part?;
            whole.bounds = whole.bounds.union(part.bounds.padded()?.shifted(at)?)?;
            if part.layout.size() == 0 {
                continue;
            }
            if size == 0 {
                (whole.origin, whole.element) = (at + part.origin, part.element);
            }
            size = fits(size.checked_add_unsigned(part.layout.size()))?;
            whole.element = whole.element.filter(|&element| part.element == Some(element));
            list.push(at + part.origin - whole.origin, &part.layout);
            sequence.push(&part.signature, part.layout.size());
        }
        Ok(TypeMap { layout: list.finish(), signature: sequence.finish(), ..whole })
    }

    pub fn resized(&self, lb: isize, extent: isize) -> Result<TypeMap> {
        let ub = fits(lb.checked_add(extent))?;
        let bounds = Bounds { lower_markers: Some((lb, lb)), upper_markers: Some((ub, ub)), ..self.bounds };
        Ok(TypeMap { bounds, ..self.clone() })
    }

    pub fn extent(&self) -> Result<isize> {
        Ok(self.bounds.lb_and_extent()?.1)
    }

    /// `count` of these in a row.
    pub fn contiguous(&self, count: usize) -> Result<TypeMap> {
        self.repeated(count, self.extent()?)
    }
}
