//! Files: opening and closing, sizes, hints, views, pointers and consistency.
//!
//! The arguments of a collective call are `Later`, since a rank must take part even if they are bad.

pub mod access;
pub mod datarep;

mod constants;

use super::arg::*;
use super::shell::null_file;
use crate::abi;
use starling::comm::Comm;
use starling::datatype::Datatype;
use starling::ensure;
use starling::error::Result;
use starling::group::Group;
use starling::io::{self, Amode, File, OpenArguments, ViewArguments, Whence};
use starling::object::Info;
use std::ffi::OsString;
use std::path::PathBuf;
use std::rc::Rc;

fn wait<T>(file: &File, operation: impl Future<Output = T>) -> T {
    file.comm().pml().block_on(operation)
}

pub fn file_open(
    comm: Rc<Comm>,
    filename: Later<PathBuf>,
    amode: Later<Amode>,
    info: Later<Info>,
    fh: Later<Out<Option<Rc<File>>>>,
) -> Result<()> {
    let arguments = || {
        fh.get()?.set(None);
        Ok(OpenArguments { name: filename.get()?, amode: amode.get()?, hints: info.get()? })
    };
    let file = comm.pml().block_on(File::open(&comm, arguments(), null_file().errhandler()))?;
    fh.get()?.set(Some(file));
    Ok(())
}

/// The handle is freed even if closing fails.
pub fn file_close(fh: InOut<Rc<File>>) -> Result<()> {
    // Refuses a null pointer and a freed handle.
    fh.get()?;
    // Pinned, so that the handle goes with the last reference, or stays for the handler of an error.
    fh.handle().pinned_for(|| {
        let file = fh.free()?;
        wait(&file, file.close()).map_err(|error| error.raised_on(file.clone()))
    })
}

pub fn file_delete(filename: PathBuf, _info: Info) -> Result<()> {
    io::delete(&filename)
}

pub fn file_set_size(fh: Rc<File>, size: Offset) -> Result<()> {
    wait(&fh, fh.set_size(size))
}

pub fn file_preallocate(fh: Rc<File>, size: Offset) -> Result<()> {
    wait(&fh, fh.preallocate(size))
}

pub fn file_get_size(fh: Rc<File>, size: Out<Offset>) -> Result<()> {
    size.set(fh.size()? as i64);
    Ok(())
}

pub fn file_get_group(fh: Rc<File>, group: Out<Group>) -> Result<()> {
    group.set(fh.comm().exported(fh.comm().group()));
    Ok(())
}

pub fn file_get_amode(fh: Rc<File>, amode: Out<Amode>) -> Result<()> {
    amode.set(fh.amode());
    Ok(())
}

pub fn file_set_info(fh: Rc<File>, info: Info) -> Result<()> {
    fh.set_hints(&info);
    Ok(())
}

pub fn file_get_info(fh: Rc<File>, info_used: Out<Info>) -> Result<()> {
    info_used.set(fh.hints());
    Ok(())
}

pub fn file_set_view(
    fh: Rc<File>,
    disp: Offset,
    etype: Later<Rc<Datatype>>,
    filetype: Later<Rc<Datatype>>,
    datarep: Later<OsString>,
    info: Later<Info>,
) -> Result<()> {
    let arguments = || {
        let (etype, filetype) = (etype.get()?, filetype.get()?);
        ensure!(etype.is_committed(), Type, "etype is not committed");
        ensure!(filetype.is_committed(), Type, "filetype is not committed");
        let displacement = match disp {
            abi::MPI_DISPLACEMENT_CURRENT => io::Displacement::Current,
            bytes => io::Displacement::Bytes(bytes),
        };
        let representation = datarep::REPRESENTATIONS.get(starling::sys::lock::entered()).find(&datarep.get()?)?;
        Ok(ViewArguments { displacement, etype, filetype, representation, hints: info.get()? })
    };
    wait(&fh, fh.set_view(arguments()))
}

pub fn file_get_view(
    fh: Rc<File>,
    disp: Out<Offset>,
    etype: Out<Rc<Datatype>>,
    filetype: Out<Rc<Datatype>>,
    datarep: TextOut,
) -> Result<()> {
    let view = fh.view();
    disp.set(view.displacement() as i64);
    etype.set(view.etype.clone());
    filetype.set(view.filetype.clone());
    datarep.set(view.representation.name(), abi::MPI_MAX_DATAREP_STRING as usize);
    Ok(())
}

pub fn file_get_type_extent(fh: Rc<File>, datatype: Rc<Datatype>, extent: Out<Extent>) -> Result<()> {
    extent.set(fh.view().representation.of(&datatype)?.extent());
    Ok(())
}

pub fn file_get_byte_offset(fh: Rc<File>, offset: Offset, disp: Out<Offset>) -> Result<()> {
    ensure!(offset >= 0, Arg, "offset is {offset}; it must not be negative");
    disp.set(fh.view().byte_offset(offset as u64)? as i64);
    Ok(())
}

pub fn file_seek(fh: Rc<File>, offset: Offset, whence: Whence) -> Result<()> {
    fh.seek(offset, whence)
}

pub fn file_get_position(fh: Rc<File>, offset: Out<Offset>) -> Result<()> {
    offset.set(fh.position()? as i64);
    Ok(())
}

pub fn file_seek_shared(fh: Rc<File>, offset: Offset, whence: Later<Whence>) -> Result<()> {
    wait(&fh, fh.seek_shared(offset, whence.get()))
}

pub fn file_get_position_shared(fh: Rc<File>, offset: Out<Offset>) -> Result<()> {
    offset.set(wait(&fh, fh.shared_position())? as i64);
    Ok(())
}

pub fn file_set_atomicity(fh: Rc<File>, flag: bool) -> Result<()> {
    wait(&fh, fh.set_atomic(flag))
}

pub fn file_get_atomicity(fh: Rc<File>, flag: Out<bool>) -> Result<()> {
    flag.set(fh.is_atomic());
    Ok(())
}

pub fn file_sync(fh: Rc<File>) -> Result<()> {
    wait(&fh, fh.sync())
}
