//! What MPI 3.0 removed, which programs for the older ABIs may still call.

use super::constructors::{Bytes, type_create_hindexed, type_create_hvector, type_create_struct};
use crate::capi::arg::*;
use starling::datatype::Datatype;
use starling::error::Result;
use std::rc::Rc;

/// Shell: unlocked
pub fn address(location: RecvPtr, address: Out<Aint>) -> Result<()> {
    super::get_address(location, address)
}

/// Shell: no large form
pub fn type_hvector(
    count: Stride,
    blocklength: Stride,
    stride: Bytes,
    oldtype: Rc<Datatype>,
    newtype: Out<Rc<Datatype>>,
    form: Form,
) -> Result<()> {
    type_create_hvector(count, blocklength, stride, oldtype, newtype, form)
}

/// Shell: no large form
pub fn type_hindexed(
    count: Count,
    array_of_blocklengths: InOutArray<Stride>,
    array_of_displacements: InOutArray<Bytes>,
    oldtype: Rc<Datatype>,
    newtype: Out<Rc<Datatype>>,
    form: Form,
) -> Result<()> {
    let (blocklengths, displacements) = (array_of_blocklengths.as_input(), array_of_displacements.as_input());
    type_create_hindexed(count, blocklengths, displacements, oldtype, newtype, form)
}

/// Shell: no large form
pub fn type_struct(
    count: Count,
    array_of_blocklengths: InOutArray<Stride>,
    array_of_displacements: InOutArray<Bytes>,
    array_of_types: InOutArray<Rc<Datatype>>,
    newtype: Out<Rc<Datatype>>,
    form: Form,
) -> Result<()> {
    let (blocklengths, displacements) = (array_of_blocklengths.as_input(), array_of_displacements.as_input());
    type_create_struct(count, blocklengths, displacements, array_of_types.as_input(), newtype, form)
}

pub fn type_extent(datatype: Rc<Datatype>, extent: Out<Aint>) -> Result<()> {
    extent.set(datatype.extent());
    Ok(())
}

pub fn type_lb(datatype: Rc<Datatype>, displacement: Out<Aint>) -> Result<()> {
    displacement.set(datatype.lb());
    Ok(())
}

pub fn type_ub(datatype: Rc<Datatype>, displacement: Out<Aint>) -> Result<()> {
    displacement.set(datatype.lb() + datatype.extent());
    Ok(())
}
