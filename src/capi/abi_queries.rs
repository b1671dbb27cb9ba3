//! What a program can ask about the binary interface.

use super::arg::*;
use super::handle::kind;
use crate::abi;
use starling::datatype::{Buffer, Datatype, Predefined};
use starling::error::Result;
use starling::object::Info;
use starling::{bail, ensure};
use std::cell::RefCell;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::Relaxed};

/// Shell: unlocked
pub fn abi_get_version(abi_major: Out<i32>, abi_minor: Out<i32>) -> Result<()> {
    abi_major.set(abi::MPI_ABI_VERSION);
    abi_minor.set(abi::MPI_ABI_SUBVERSION);
    Ok(())
}

pub fn abi_get_info(info: Out<Info>) -> Result<()> {
    let mut sizes = Info::new();
    sizes.set("mpi_aint_size", size_of::<Aint>());
    sizes.set("mpi_count_size", size_of::<LargeCount>());
    sizes.set("mpi_offset_size", size_of::<Offset>());
    info.set(sizes);
    Ok(())
}

/// A `LOGICAL` of the size that another argument gives.
///
/// C: void *
pub type Logical = Choice;

/// The bindings are built in, with these properties. A program can confirm them once, but not change them.
fn fortran_properties() -> Info {
    let mut properties = Info::new();
    for (name, size) in [("logical", 4), ("integer", 4), ("real", 4), ("double_precision", 8)] {
        properties.set(&format!("mpi_{name}_size"), size);
    }
    let sized = [
        ("logical", &LOGICAL_SIZES[..]),
        ("integer", &LOGICAL_SIZES),
        ("real", &[2, 4, 8, 16]),
        ("complex", &[4, 8, 16, 32]),
    ];
    let optional = sized.into_iter().flat_map(|(name, sizes)| sizes.iter().map(move |size| format!("{name}{size}")));
    for name in optional.chain(["double_complex".to_owned()]) {
        let is_supported = kind::DATATYPE.named(&format!("MPI_{}", name.to_uppercase())).is_some();
        properties.set(&format!("mpi_{name}_supported"), is_supported);
    }
    properties
}

/// In the older ABIs it is the program's own header that decides which of the optional types it can name.
pub fn abi_get_fortran_info(info: Out<Option<Info>>) -> Result<()> {
    info.set(cfg!(abi = "standard").then(fortran_properties));
    Ok(())
}

pub fn abi_set_fortran_info(info: Rc<RefCell<Info>>) -> Result<()> {
    static IS_SET: AtomicBool = AtomicBool::new(false);
    for (key, ours) in fortran_properties().iter().filter(|(key, _)| key.as_encoded_bytes().ends_with(b"_size")) {
        if let Some(theirs) = info.borrow().get_bytes(key).filter(|theirs| *theirs != ours) {
            bail!(Abi, "{} is {}, but the library is built for {}", key.display(), theirs.display(), ours.display());
        }
    }
    ensure!(!IS_SET.swap(true, Relaxed), Abi, "the Fortran properties have been set already");
    Ok(())
}

const LOGICAL_SIZES: [i32; 5] = [1, 2, 4, 8, 16];

/// The program's variable, and the bytes that it has when it holds this truth value.
fn logical(variable: Logical, size: i32, truth: bool) -> Result<(Buffer, Vec<u8>)> {
    ensure!(LOGICAL_SIZES.contains(&size), Arg, "logical_size is {size}; a LOGICAL has 1, 2, 4, 8 or 16 bytes");
    let variable = variable.buffer(size as usize, &Datatype::predefined(Predefined::Byte))?;
    Ok((variable, u128::from(truth).to_le_bytes()[..size as usize].to_vec()))
}

pub fn abi_get_fortran_booleans(
    logical_size: i32,
    logical_true: Logical,
    logical_false: Logical,
    is_set: Out<bool>,
) -> Result<()> {
    for (variable, truth) in [(logical_true, true), (logical_false, false)] {
        let (variable, bytes) = logical(variable, logical_size, truth)?;
        variable.write(0, &bytes);
    }
    is_set.set(true);
    Ok(())
}

pub fn abi_set_fortran_booleans(logical_size: i32, logical_true: Logical, logical_false: Logical) -> Result<()> {
    static SIZES_SET: AtomicI32 = AtomicI32::new(0);
    for (variable, truth) in [(logical_true, true), (logical_false, false)] {
        let (given, ours) = logical(variable, logical_size, truth)?;
        ensure!(given.to_vec() == ours, Abi, "{} is not {}, as the library has it", variable.name(), u8::from(truth));
    }
    let is_first = SIZES_SET.fetch_or(logical_size, Relaxed) & logical_size == 0;
    ensure!(is_first, Abi, "the truth values of {logical_size} bytes have been set already");
    Ok(())
}
