//! What C holds in one integer, and the name that it goes by in messages. Handles and arguments both build on this.

use crate::abi;
use starling::error::Result;
use std::fmt;

/// What the signature says about a parameter. Where a procedure is inlined, all of this folds away.
pub struct Param {
    pub(super) name: &'static str,
    /// Whether the integers behind the pointer have 64 bits and not 32.
    pub(super) is_wide: bool,
    pub(super) is_fortran: bool,
}

impl Param {
    pub const fn c(name: &'static str, is_wide: bool) -> Param {
        Param { name, is_wide, is_fortran: false }
    }

    pub const fn fortran(name: &'static str, is_wide: bool) -> Param {
        Param { name, is_wide, is_fortran: true }
    }
}

/// `count` or `counts[3]`, for messages.
#[derive(Clone, Copy)]
pub struct Name {
    param: &'static Param,
    index: usize,
}

impl Name {
    const WHOLE: usize = usize::MAX;

    pub const fn of(param: &'static Param) -> Name {
        Name { param, index: Name::WHOLE }
    }

    #[inline(always)]
    pub(super) const fn of_element(param: &'static Param, index: usize) -> Name {
        Name { param, index }
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.index {
            Name::WHOLE => f.write_str(self.param.name),
            index => write!(f, "{}[{}]", self.param.name, index + usize::from(self.param.is_fortran)),
        }
    }
}

/// A kind that C holds in one integer, so that it can also lie behind a pointer or in an array.
pub trait Value: Sized {
    fn decode(bits: i64, name: Name) -> Result<Self>;

    fn encode(self) -> i64;

    /// What stands for `None`.
    #[inline]
    fn none() -> i64 {
        abi::MPI_UNDEFINED.into()
    }

    /// What goes into an `int`.
    #[inline]
    fn narrow(bits: i64, _is_fortran: bool) -> i32 {
        bits.try_into().unwrap_or(abi::MPI_UNDEFINED)
    }

    /// Turns Fortran's integer into C's.
    #[inline]
    fn from_fortran(bits: i64) -> i64 {
        bits
    }

    #[inline]
    fn to_fortran(bits: i64) -> i64 {
        bits
    }
}

impl<T: Value> Value for Option<T> {
    #[inline]
    fn decode(bits: i64, name: Name) -> Result<Option<T>> {
        if bits == T::none() { Ok(None) } else { T::decode(bits, name).map(Some) }
    }

    #[inline]
    fn encode(self) -> i64 {
        self.map_or_else(T::none, T::encode)
    }

    #[inline]
    fn from_fortran(bits: i64) -> i64 {
        T::from_fortran(bits)
    }

    #[inline]
    fn to_fortran(bits: i64) -> i64 {
        T::to_fortran(bits)
    }
}
