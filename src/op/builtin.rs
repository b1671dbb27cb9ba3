//! The predefined operations, and the types to which each applies.

use crate::datatype::Family;

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[repr(u8)]
pub enum Builtin {
    Max,
    Min,
    Sum,
    Prod,
    Land,
    Band,
    Lor,
    Bor,
    Lxor,
    Bxor,
    Minloc,
    Maxloc,
    Replace,
    NoOp,
}

use Builtin::*;

impl Builtin {
    /// In the order of their discriminants.
    pub const ALL: &[Builtin] = &[Max, Min, Sum, Prod, Land, Band, Lor, Bor, Lxor, Bxor, Minloc, Maxloc, Replace, NoOp];

    pub const fn name(self) -> &'static str {
        match self {
            Max => "MPI_MAX",
            Min => "MPI_MIN",
            Sum => "MPI_SUM",
            Prod => "MPI_PROD",
            Land => "MPI_LAND",
            Band => "MPI_BAND",
            Lor => "MPI_LOR",
            Bor => "MPI_BOR",
            Lxor => "MPI_LXOR",
            Bxor => "MPI_BXOR",
            Minloc => "MPI_MINLOC",
            Maxloc => "MPI_MAXLOC",
            Replace => "MPI_REPLACE",
            NoOp => "MPI_NO_OP",
        }
    }

    #[inline]
    pub fn is_one_sided_only(self) -> bool {
        matches!(self, Replace | NoOp)
    }

    pub fn applies_to(self, family: Family) -> bool {
        match self {
            Max | Min => matches!(family, Family::Integer | Family::Real),
            Sum | Prod => matches!(family, Family::Integer | Family::Real | Family::Complex),
            Land | Lor | Lxor => matches!(family, Family::Integer | Family::Logical),
            Band | Bor | Bxor => family == Family::Integer,
            Minloc | Maxloc => family == Family::Pair,
            Replace | NoOp => true,
        }
    }
}
