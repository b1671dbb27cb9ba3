//! Reading and setting statuses.

use super::arg::*;
use starling::datatype::Datatype;
use starling::error::Result;
use std::rc::Rc;

pub fn get_count(status: StatusIn, datatype: Rc<Datatype>, count: Out<Option<Count>>) -> Result<()> {
    count.set(datatype.count_in(status.get().bytes as u64).map(|count| count as usize));
    Ok(())
}

/// Large also: MPI_Get_elements_x
pub fn get_elements(status: StatusIn, datatype: Rc<Datatype>, count: Out<Option<Count>>) -> Result<()> {
    count.set(datatype.elements_in(status.get().bytes as u64).map(|count| count as usize));
    Ok(())
}

pub fn test_cancelled(status: StatusIn, flag: Out<bool>) -> Result<()> {
    flag.set(status.get().cancelled);
    Ok(())
}

/// Large also: MPI_Status_set_elements_x
pub fn status_set_elements(status: StatusInOut, datatype: Rc<Datatype>, count: Count) -> Result<()> {
    let bytes = datatype.bytes_of_elements(count as u64) as usize;
    status.update(|status| status.bytes = bytes);
    Ok(())
}

pub fn status_set_cancelled(status: StatusInOut, flag: bool) -> Result<()> {
    status.update(|status| status.cancelled = flag);
    Ok(())
}

pub fn status_get_source(status: StatusIn, source: Out<i32>) -> Result<()> {
    source.set(status.fields().source);
    Ok(())
}

pub fn status_set_source(mut status: StatusInOut, source: i32) -> Result<()> {
    status.fields().source = source;
    Ok(())
}

pub fn status_get_tag(status: StatusIn, tag: Out<i32>) -> Result<()> {
    tag.set(status.fields().tag);
    Ok(())
}

pub fn status_set_tag(mut status: StatusInOut, tag: i32) -> Result<()> {
    status.fields().tag = tag;
    Ok(())
}

pub fn status_get_error(status: StatusIn, err: Out<i32>) -> Result<()> {
    err.set(status.fields().error);
    Ok(())
}

pub fn status_set_error(mut status: StatusInOut, err: i32) -> Result<()> {
    status.fields().error = err;
    Ok(())
}
