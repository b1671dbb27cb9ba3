//! Parts of multidimensional arrays: `MPI_Type_create_subarray` and `MPI_Type_create_darray`.

use super::typemap::{TypeMap, fits};
use crate::ensure;
use crate::error::Result;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Order {
    /// The last dimension varies fastest.
    C,
    Fortran,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Subarray {
    pub sizes: Vec<i64>,
    pub subsizes: Vec<i64>,
    pub starts: Vec<i64>,
    pub order: Order,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Distribution {
    None,
    Block,
    Cyclic,
}

/// One process's share of an array that is dealt out over a grid of processes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Darray {
    pub size: i64,
    pub rank: i64,
    pub gsizes: Vec<i64>,
    pub distributions: Vec<Distribution>,
    /// `None` asks for the default block length.
    pub dargs: Vec<Option<i64>>,
    pub psizes: Vec<i64>,
    pub order: Order,
}

/// The indices taken from one dimension: `block` of them from `start`, and again every `period`, up to `length`.
struct Selection {
    length: i64,
    start: i64,
    block: i64,
    period: i64,
}

impl Selection {
    /// The map of this dimension, given that of one index.
    fn apply(&self, each: &TypeMap) -> Result<TypeMap> {
        let extent = each.extent()?;
        let bytes = |indices: i64| fits(extent.checked_mul(indices as isize));
        let start = self.start.min(self.length);
        let (periods, rest) = ((self.length - start) / self.period, (self.length - start) % self.period);
        let stride = if periods > 1 { bytes(self.period)? } else { 0 };
        let block = if periods > 0 { self.block } else { 0 };
        let whole = each.contiguous(block as usize)?.repeated(periods as usize, stride)?;
        let last = each.contiguous(rest.min(self.block) as usize)?;
        let parts = [Ok((bytes(start)?, whole)), Ok((bytes(self.length - rest)?, last))];
        TypeMap::concatenated(parts)?.resized(0, bytes(self.length)?)
    }
}

fn select(mut dimensions: Vec<Selection>, order: Order, old: &TypeMap) -> Result<TypeMap> {
    ensure!(!dimensions.is_empty(), Arg, "ndims is 0; an array has at least one dimension");
    if order == Order::C {
        dimensions.reverse();
    }
    dimensions.iter().try_fold(old.clone(), |inner, dimension| dimension.apply(&inner))
}

impl Subarray {
    pub(super) fn map(&self, old: &TypeMap) -> Result<TypeMap> {
        let dimension = |i: usize| {
            let (length, block, start) = (self.sizes[i], self.subsizes[i], self.starts[i]);
            ensure!(length > 0, Arg, "array_of_sizes[{i}] is {length}; it must be positive");
            ensure!((0..=length).contains(&block), Arg, "array_of_subsizes[{i}] is {block}; the size is {length}");
            ensure!(
                (0..=length - block).contains(&start),
                Arg,
                "array_of_starts[{i}] is {start}; {block} elements from there do not lie within {length}"
            );
            Ok(Selection { length, start, block, period: length })
        };
        select((0..self.sizes.len()).map(dimension).collect::<Result<_>>()?, self.order, old)
    }
}

impl Darray {
    pub(super) fn map(&self, old: &TypeMap) -> Result<TypeMap> {
        let Darray { size, rank, psizes, .. } = self;
        ensure!(*size > 0, Arg, "size is {size}; it must be positive");
        ensure!((0..*size).contains(rank), Rank, "rank is {rank}; size is {size}");
        let grid = psizes.iter().try_fold(1i64, |grid, &psize| grid.checked_mul(psize).filter(|_| psize > 0));
        ensure!(grid == Some(*size), Arg, "array_of_psizes is {psizes:?}, which is not a grid of {size} processes");
        // The grid is in row-major order whatever the order of the array.
        let coordinate = |i: usize| rank / psizes[i + 1..].iter().product::<i64>() % psizes[i];
        let dimensions = (0..psizes.len()).map(|i| self.dimension(i, coordinate(i)));
        select(dimensions.collect::<Result<_>>()?, self.order, old)
    }

    fn dimension(&self, i: usize, coordinate: i64) -> Result<Selection> {
        let (length, processes) = (self.gsizes[i], self.psizes[i]);
        ensure!(length > 0, Arg, "array_of_gsizes[{i}] is {length}; it must be positive");
        let block = match self.distributions[i] {
            Distribution::None => length,
            Distribution::Cyclic => self.dargs[i].unwrap_or(1),
            Distribution::Block => self.dargs[i].unwrap_or((length - 1) / processes + 1),
        };
        ensure!(block > 0, Arg, "array_of_dargs[{i}] is {block}; it must be positive");
        let period = block.saturating_mul(processes);
        ensure!(
            self.distributions[i] != Distribution::Block || period >= length,
            Arg,
            "array_of_dargs[{i}] is {block}; {processes} such blocks do not cover {length} elements"
        );
        Ok(Selection { length, start: block.saturating_mul(coordinate), block, period })
    }
}
