//! The constructors: a datatype's arguments as the program gave them, and the type map that they mean.

use super::array::{Darray, Subarray};
use super::predefined::Predefined;
use super::typemap::{TypeMap, fits};
use crate::error::Result;
use crate::{ensure, error};
use serde::{Deserialize, Serialize};

/// What a stride or displacement is measured in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Unit {
    /// Extents of the old type.
    Elements,
    Bytes,
}

/// A constructor's arguments, apart from the old types. `Struct` has one for each block; the named types and the
/// Fortran kinds have none; the others have one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Recipe {
    Named(Predefined),
    Dup,
    Contiguous { count: i64 },
    Vector { count: i64, blocklength: i64, stride: i64, unit: Unit },
    Indexed { blocklengths: Vec<i64>, displacements: Vec<i64>, unit: Unit },
    IndexedBlock { blocklength: i64, displacements: Vec<i64>, unit: Unit },
    Struct { blocklengths: Vec<i64>, displacements: Vec<i64> },
    Subarray(Subarray),
    Darray(Darray),
    Resized { lb: i64, extent: i64 },
    Kind(Kind),
}

/// The arguments of Fortran's `selected_int_kind` or `selected_real_kind`. `None` is `MPI_UNDEFINED`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Kind {
    Integer { range: i32 },
    Real { precision: Option<i32>, range: Option<i32> },
    Complex { precision: Option<i32>, range: Option<i32> },
}

impl Unit {
    fn bytes(self, amount: i64, old: &TypeMap) -> Result<isize> {
        match self {
            Unit::Elements => fits(old.extent()?.checked_mul(amount as isize)),
            Unit::Bytes => Ok(amount as isize),
        }
    }
}

fn checked_count(count: i64) -> Result<usize> {
    usize::try_from(count).map_err(|_| error!(Count, "count is {count}; it must not be negative"))
}

fn block(blocklength: i64, old: &TypeMap) -> Result<TypeMap> {
    ensure!(blocklength >= 0, Arg, "blocklength is {blocklength}; it must not be negative");
    old.contiguous(blocklength as usize)
}

fn blocks<'a>(lengths: &[i64], at: &[i64], unit: Unit, old: impl Fn(usize) -> &'a TypeMap) -> Result<TypeMap> {
    TypeMap::concatenated(lengths.iter().zip(at).enumerate().map(|(i, (&length, &at))| {
        ensure!(length >= 0, Arg, "array_of_blocklengths[{i}] is {length}; it must not be negative");
        Ok((unit.bytes(at, old(i))?, old(i).contiguous(length as usize)?))
    }))
}

fn real_kind(precision: Option<i32>, range: Option<i32>) -> Result<(Predefined, Predefined)> {
    ensure!(precision.or(range).is_some(), Arg, "p and r are both MPI_UNDEFINED");
    let (precision, range) = (precision.unwrap_or(0), range.unwrap_or(0));
    Predefined::real_kind(precision, range)
        .ok_or_else(|| error!(Arg, "no real kind has a precision of {precision} digits and a range of {range}"))
}

impl Recipe {
    /// `old(i)` is the map of the i-th old type.
    pub(super) fn map<'a>(&self, old: impl Fn(usize) -> &'a TypeMap) -> Result<TypeMap> {
        match *self {
            Recipe::Named(predefined) => TypeMap::of(predefined),
            Recipe::Dup => Ok(old(0).clone()),
            Recipe::Contiguous { count } => old(0).contiguous(checked_count(count)?),
            Recipe::Vector { count, blocklength, stride, unit } => {
                let count = checked_count(count)?;
                block(blocklength, old(0))?.repeated(count, unit.bytes(stride, old(0))?)
            }
            Recipe::Indexed { ref blocklengths, ref displacements, unit } => {
                blocks(blocklengths, displacements, unit, |_| old(0))
            }
            Recipe::IndexedBlock { blocklength, ref displacements, unit } => {
                let block = block(blocklength, old(0))?;
                TypeMap::concatenated(displacements.iter().map(|&at| Ok((unit.bytes(at, old(0))?, block.clone()))))
            }
            Recipe::Struct { ref blocklengths, ref displacements } => {
                blocks(blocklengths, displacements, Unit::Bytes, old)
            }
            Recipe::Subarray(ref subarray) => subarray.map(old(0)),
            Recipe::Darray(ref darray) => darray.map(old(0)),
            Recipe::Resized { lb, extent } => old(0).resized(lb as isize, extent as isize),
            Recipe::Kind(Kind::Real { precision, range }) => TypeMap::of(real_kind(precision, range)?.0),
            Recipe::Kind(Kind::Complex { precision, range }) => TypeMap::of(real_kind(precision, range)?.1),
            Recipe::Kind(Kind::Integer { range }) => TypeMap::of(
                Predefined::integer_kind(range).ok_or_else(|| error!(Arg, "no integer kind has a range of {range}"))?,
            ),
        }
    }
}
