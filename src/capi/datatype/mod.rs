//! Datatypes: their life, sizes and bounds, and addresses.

pub mod constructors;
pub mod contents;
pub mod fortran_kinds;
pub mod pack;
#[cfg(not(abi = "standard"))]
pub mod removed;

mod constants;

use super::arg::*;
use starling::datatype::{Datatype, Predefined};
use starling::ensure;
use starling::error::Result;
use std::rc::Rc;

pub fn type_commit(datatype: InOut<Rc<Datatype>>) -> Result<()> {
    datatype.get()?.commit();
    Ok(())
}

/// Operations and types that use it keep it alive.
pub fn type_free(datatype: InOut<Rc<Datatype>>) -> Result<()> {
    let freed = datatype.get()?;
    let is_kind = freed.construction().is_predefined() && freed.as_predefined().is_none();
    ensure!(!is_kind, Type, "datatype is a Fortran kind, which is predefined and cannot be freed");
    if datatype.handle().is_last_reference() {
        freed.common.delete_attributes()?;
    }
    // A further reference would pass for a pending operation.
    drop(freed);
    datatype.free().map(drop)
}

/// Large also: MPI_Type_size_x
pub fn type_size(datatype: Rc<Datatype>, size: Out<Count>) -> Result<()> {
    size.set(datatype.size());
    Ok(())
}

/// Large also: MPI_Type_get_extent_x
pub fn type_get_extent(datatype: Rc<Datatype>, lb: Out<Extent>, extent: Out<Extent>) -> Result<()> {
    lb.set(datatype.lb());
    extent.set(datatype.extent());
    Ok(())
}

/// Large also: MPI_Type_get_true_extent_x
pub fn type_get_true_extent(datatype: Rc<Datatype>, true_lb: Out<Extent>, true_extent: Out<Extent>) -> Result<()> {
    let bounds = datatype.true_bounds();
    true_lb.set(bounds.start);
    true_extent.set(bounds.end - bounds.start);
    Ok(())
}

/// Gives `MPI_DATATYPE_NULL` where there is no named pair: the standard does not require unnamed ones.
pub fn type_get_value_index(
    value_type: Rc<Datatype>,
    index_type: Rc<Datatype>,
    pair_type: Out<Option<Rc<Datatype>>>,
) -> Result<()> {
    let named = value_type.as_predefined().zip(index_type.as_predefined());
    pair_type.set(named.and_then(|(value, index)| Predefined::pair_of(value, index)).map(Datatype::predefined));
    Ok(())
}

/// Shell: unlocked
pub fn get_address(location: SendPtr, address: Out<Aint>) -> Result<()> {
    address.set(location.address() as isize);
    Ok(())
}

/// Shell: unlocked
pub fn aint_add(base: Aint, disp: Aint) -> Aint {
    base.wrapping_add(disp)
}

/// Shell: unlocked
pub fn aint_diff(addr1: Aint, addr2: Aint) -> Aint {
    addr1.wrapping_sub(addr2)
}
