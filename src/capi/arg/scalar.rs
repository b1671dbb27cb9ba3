//! Numbers and truth values.

use super::{Name, Value};
use crate::abi;
use crate::capi::handle::kind::KEYVAL;
use starling::error;
use starling::error::Result;

/// C: int | MPI_Count
pub type Count = usize;

/// C: MPI_Count
pub type LargeCount = usize;

/// The length of an array, which has no large-count form.
///
/// C: int
pub type Length = usize;

/// A number of elements that may be negative.
///
/// C: int | MPI_Count
pub type Stride = i64;

/// C: MPI_Count
pub type SignedCount = i64;

/// C: int | MPI_Aint
pub type Displacement = isize;

/// C: MPI_Aint
pub type Aint = isize;

/// C: MPI_Aint | MPI_Count
pub type Extent = isize;

/// C: MPI_Offset
pub type Offset = i64;

/// C: MPI_Fint
pub type Fint = i32;

/// C: MPI_T_cb_safety
pub type CallbackSafety = i32;

/// C: MPI_T_source_order
pub type SourceOrder = i32;

/// C: int
impl Value for i32 {
    #[inline]
    fn decode(bits: i64, _: Name) -> Result<i32> {
        Ok(bits as i32)
    }

    #[inline]
    fn encode(self) -> i64 {
        self.into()
    }
}

impl Value for i64 {
    #[inline]
    fn decode(bits: i64, _: Name) -> Result<i64> {
        Ok(bits)
    }

    #[inline]
    fn encode(self) -> i64 {
        self
    }
}

impl Value for isize {
    #[inline]
    fn decode(bits: i64, _: Name) -> Result<isize> {
        Ok(bits as isize)
    }

    #[inline]
    fn encode(self) -> i64 {
        self as i64
    }

    /// Fortran programs of MPI-1 keep addresses in default integers, and subtract them.
    #[inline]
    fn narrow(bits: i64, is_fortran: bool) -> i32 {
        if is_fortran { bits as i32 } else { i32::narrow(bits, false) }
    }
}

/// C: int
impl Value for u32 {
    #[inline]
    fn decode(bits: i64, name: Name) -> Result<u32> {
        bits.try_into().map_err(move |_| error!(Arg, "{name} is {bits}; it cannot be negative"))
    }

    #[inline]
    fn encode(self) -> i64 {
        self.into()
    }
}

impl Value for usize {
    #[inline]
    fn decode(bits: i64, name: Name) -> Result<usize> {
        bits.try_into().map_err(move |_| error!(Count, "{name} is {bits}; it cannot be negative"))
    }

    #[inline]
    fn encode(self) -> i64 {
        self.try_into().unwrap_or(abi::MPI_UNDEFINED.into())
    }
}

/// C: int
impl Value for bool {
    #[inline]
    fn decode(bits: i64, _: Name) -> Result<bool> {
        Ok(bits != 0)
    }

    #[inline]
    fn encode(self) -> i64 {
        self.into()
    }
}

/// A position in an array of the program's.
///
/// C: int
#[derive(Clone, Copy)]
pub struct Index(pub usize);

impl Value for Index {
    fn decode(bits: i64, name: Name) -> Result<Index> {
        u32::decode(bits, name).map(|index| Index(index as usize))
    }

    #[inline]
    fn encode(self) -> i64 {
        self.0.encode()
    }

    fn from_fortran(bits: i64) -> i64 {
        if bits == Index::none() { bits } else { bits - 1 }
    }

    fn to_fortran(bits: i64) -> i64 {
        if bits == Index::none() { bits } else { bits + 1 }
    }
}

/// An attribute key that may be a predefined one.
///
/// C: int
pub struct Key(pub i32);

impl Value for Key {
    fn decode(bits: i64, name: Name) -> Result<Key> {
        i32::decode(bits, name).map(Key)
    }

    fn encode(self) -> i64 {
        self.0.into()
    }

    fn from_fortran(bits: i64) -> i64 {
        KEYVAL.predefined_in_fortran(bits).unwrap_or(bits)
    }
}
