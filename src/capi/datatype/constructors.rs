//! The constructors of derived datatypes.

use crate::abi;
use crate::capi::arg::*;
use starling::datatype::{Construction, Darray, Datatype, Distribution, Order, Recipe, Subarray, Unit};
use starling::error::Result;
use std::rc::Rc;

/// C: MPI_Aint | MPI_Count
pub(super) type Bytes = i64;

fn construct(recipe: Recipe, oldtype: Rc<Datatype>, newtype: Out<Rc<Datatype>>, form: Form) -> Result<()> {
    newtype.set(Datatype::new(Construction { recipe, old_types: vec![oldtype], large: form.is_large })?);
    Ok(())
}

pub fn type_dup(oldtype: Rc<Datatype>, newtype: Out<Handle<Rc<Datatype>>>) -> Result<()> {
    let duplicate =
        Datatype::new(Construction { recipe: Recipe::Dup, old_types: vec![oldtype.clone()], large: false })?;
    if oldtype.is_committed() {
        duplicate.commit();
    }
    let handle = Handle::new(duplicate.clone());
    if let Err(error) = oldtype.common.copy_attributes_to(&duplicate.common) {
        handle.take()?;
        newtype.set(Handle::null());
        return Err(error);
    }
    newtype.set(handle);
    Ok(())
}

pub fn type_contiguous(count: Stride, oldtype: Rc<Datatype>, newtype: Out<Rc<Datatype>>, form: Form) -> Result<()> {
    construct(Recipe::Contiguous { count }, oldtype, newtype, form)
}

pub fn type_vector(
    count: Stride,
    blocklength: Stride,
    stride: Stride,
    oldtype: Rc<Datatype>,
    newtype: Out<Rc<Datatype>>,
    form: Form,
) -> Result<()> {
    construct(Recipe::Vector { count, blocklength, stride, unit: Unit::Elements }, oldtype, newtype, form)
}

pub fn type_create_hvector(
    count: Stride,
    blocklength: Stride,
    stride: Bytes,
    oldtype: Rc<Datatype>,
    newtype: Out<Rc<Datatype>>,
    form: Form,
) -> Result<()> {
    construct(Recipe::Vector { count, blocklength, stride, unit: Unit::Bytes }, oldtype, newtype, form)
}

pub fn type_indexed(
    count: Count,
    array_of_blocklengths: Array<Stride>,
    array_of_displacements: Array<Stride>,
    oldtype: Rc<Datatype>,
    newtype: Out<Rc<Datatype>>,
    form: Form,
) -> Result<()> {
    let (blocklengths, displacements) = (array_of_blocklengths.read(count)?, array_of_displacements.read(count)?);
    construct(Recipe::Indexed { blocklengths, displacements, unit: Unit::Elements }, oldtype, newtype, form)
}

pub fn type_create_hindexed(
    count: Count,
    array_of_blocklengths: Array<Stride>,
    array_of_displacements: Array<Bytes>,
    oldtype: Rc<Datatype>,
    newtype: Out<Rc<Datatype>>,
    form: Form,
) -> Result<()> {
    let (blocklengths, displacements) = (array_of_blocklengths.read(count)?, array_of_displacements.read(count)?);
    construct(Recipe::Indexed { blocklengths, displacements, unit: Unit::Bytes }, oldtype, newtype, form)
}

pub fn type_create_indexed_block(
    count: Count,
    blocklength: Stride,
    array_of_displacements: Array<Stride>,
    oldtype: Rc<Datatype>,
    newtype: Out<Rc<Datatype>>,
    form: Form,
) -> Result<()> {
    let displacements = array_of_displacements.read(count)?;
    construct(Recipe::IndexedBlock { blocklength, displacements, unit: Unit::Elements }, oldtype, newtype, form)
}

pub fn type_create_hindexed_block(
    count: Count,
    blocklength: Stride,
    array_of_displacements: Array<Bytes>,
    oldtype: Rc<Datatype>,
    newtype: Out<Rc<Datatype>>,
    form: Form,
) -> Result<()> {
    let displacements = array_of_displacements.read(count)?;
    construct(Recipe::IndexedBlock { blocklength, displacements, unit: Unit::Bytes }, oldtype, newtype, form)
}

pub fn type_create_struct(
    count: Count,
    array_of_blocklengths: Array<Stride>,
    array_of_displacements: Array<Bytes>,
    array_of_types: Array<Rc<Datatype>>,
    newtype: Out<Rc<Datatype>>,
    form: Form,
) -> Result<()> {
    let (blocklengths, displacements) = (array_of_blocklengths.read(count)?, array_of_displacements.read(count)?);
    let (recipe, old_types) = (Recipe::Struct { blocklengths, displacements }, array_of_types.read(count)?);
    newtype.set(Datatype::new(Construction { recipe, old_types, large: form.is_large })?);
    Ok(())
}

pub fn type_create_subarray(
    ndims: u32,
    array_of_sizes: Array<Stride>,
    array_of_subsizes: Array<Stride>,
    array_of_starts: Array<Stride>,
    order: Order,
    oldtype: Rc<Datatype>,
    newtype: Out<Rc<Datatype>>,
    form: Form,
) -> Result<()> {
    let [sizes, subsizes, starts] =
        [array_of_sizes, array_of_subsizes, array_of_starts].map(|array| array.read(ndims as usize));
    let subarray = Subarray { sizes: sizes?, subsizes: subsizes?, starts: starts?, order };
    construct(Recipe::Subarray(subarray), oldtype, newtype, form)
}

pub fn type_create_darray(
    size: i32,
    rank: i32,
    ndims: u32,
    array_of_gsizes: Array<Stride>,
    array_of_distribs: Array<Distribution>,
    array_of_dargs: Array<i32>,
    array_of_psizes: Array<i32>,
    order: Order,
    oldtype: Rc<Datatype>,
    newtype: Out<Rc<Datatype>>,
    form: Form,
) -> Result<()> {
    let ndims = ndims as usize;
    let given = |darg: i32| (darg != abi::MPI_DISTRIBUTE_DFLT_DARG).then_some(darg.into());
    let darray = Darray {
        size: size.into(),
        rank: rank.into(),
        gsizes: array_of_gsizes.read(ndims)?,
        distributions: array_of_distribs.read(ndims)?,
        dargs: array_of_dargs.read(ndims)?.into_iter().map(given).collect(),
        psizes: array_of_psizes.read(ndims)?.into_iter().map(i64::from).collect(),
        order,
    };
    construct(Recipe::Darray(darray), oldtype, newtype, form)
}

pub fn type_create_resized(
    oldtype: Rc<Datatype>,
    lb: Bytes,
    extent: Bytes,
    newtype: Out<Rc<Datatype>>,
    form: Form,
) -> Result<()> {
    construct(Recipe::Resized { lb, extent }, oldtype, newtype, form)
}
