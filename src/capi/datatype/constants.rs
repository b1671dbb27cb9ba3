//! The constants that describe arrays, as kinds of argument.

use crate::abi;
use crate::capi::arg::{Name, Value};
use starling::bail;
use starling::datatype::{Distribution, Order};
use starling::error::Result;

/// C: int
impl Value for Order {
    fn decode(bits: i64, name: Name) -> Result<Order> {
        match bits as i32 {
            abi::MPI_ORDER_C => Ok(Order::C),
            abi::MPI_ORDER_FORTRAN => Ok(Order::Fortran),
            _ => bail!(Arg, "{name} is {bits}, which is neither MPI_ORDER_C nor MPI_ORDER_FORTRAN"),
        }
    }

    fn encode(self) -> i64 {
        i64::from(match self {
            Order::C => abi::MPI_ORDER_C,
            Order::Fortran => abi::MPI_ORDER_FORTRAN,
        })
    }
}

/// C: int
impl Value for Distribution {
    fn decode(bits: i64, name: Name) -> Result<Distribution> {
        match bits as i32 {
            abi::MPI_DISTRIBUTE_NONE => Ok(Distribution::None),
            abi::MPI_DISTRIBUTE_BLOCK => Ok(Distribution::Block),
            abi::MPI_DISTRIBUTE_CYCLIC => Ok(Distribution::Cyclic),
            _ => bail!(Arg, "{name} is {bits}, which is none of the MPI_DISTRIBUTE_ constants"),
        }
    }

    fn encode(self) -> i64 {
        i64::from(match self {
            Distribution::None => abi::MPI_DISTRIBUTE_NONE,
            Distribution::Block => abi::MPI_DISTRIBUTE_BLOCK,
            Distribution::Cyclic => abi::MPI_DISTRIBUTE_CYCLIC,
        })
    }
}
