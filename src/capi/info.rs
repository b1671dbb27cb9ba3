//! Info objects. They work before `MPI_Init` and after `MPI_Finalize`.

use super::arg::*;
use super::handle::environment;
use crate::abi;
use starling::ensure;
use starling::error;
use starling::error::Result;
use starling::object::Info;
use std::cell::RefCell;
use std::ffi::{OsStr, OsString};
use std::rc::Rc;

/// MPICH's limit does not count the closing zero.
const LONGEST_KEY: usize = abi::MPI_MAX_INFO_KEY as usize - if cfg!(abi = "mpich") { 0 } else { 1 };
const LONGEST_VALUE: usize = abi::MPI_MAX_INFO_VAL as usize;

fn checked(key: &OsStr) -> Result<&OsStr> {
    let len = key.len();
    ensure!((1..=LONGEST_KEY).contains(&len), InfoKey, "key has {len} characters; it must have 1 to {LONGEST_KEY}");
    Ok(key)
}

fn look_up(info: &RefCell<Info>, key: &OsStr, flag: Out<bool>) -> Result<Option<OsString>> {
    let value = info.borrow().get_bytes(checked(key)?).map(OsString::from);
    flag.set(value.is_some());
    Ok(value)
}

pub fn info_create(info: Out<Info>) -> Result<()> {
    info.set(Info::new());
    Ok(())
}

pub fn info_create_env(argc: u32, argv: Argv, info: Out<Info>) -> Result<()> {
    info.set(environment::describe(argv.read_at_most(argc as usize)));
    Ok(())
}

pub fn info_dup(info: Rc<RefCell<Info>>, newinfo: Out<Info>) -> Result<()> {
    newinfo.set(info.borrow().clone());
    Ok(())
}

pub fn info_free(info: InOut<Rc<RefCell<Info>>>) -> Result<()> {
    info.free().map(drop)
}

pub fn info_set(info: Rc<RefCell<Info>>, key: OsString, value: OsString) -> Result<()> {
    let len = value.len();
    ensure!(len <= LONGEST_VALUE, InfoValue, "value has {len} characters; the limit is {LONGEST_VALUE}");
    info.borrow_mut().set_bytes(checked(&key)?, value);
    Ok(())
}

pub fn info_delete(info: Rc<RefCell<Info>>, key: OsString) -> Result<()> {
    ensure!(info.borrow_mut().remove(checked(&key)?), InfoNokey, "key is {key:?}, which is not set");
    Ok(())
}

pub fn info_get_string(
    info: Rc<RefCell<Info>>,
    key: OsString,
    buflen: InOut<u32>,
    value: Later<TextOut>,
    flag: Out<bool>,
    form: Form,
) -> Result<()> {
    let room = buflen.get()?;
    if let Some(found) = look_up(&info, &key, flag)? {
        buflen.set(value.set_and_measure(&found, room, form)?);
    }
    Ok(())
}

pub fn info_get(info: Rc<RefCell<Info>>, key: OsString, valuelen: u32, value: TextOut, flag: Out<bool>) -> Result<()> {
    if let Some(found) = look_up(&info, &key, flag)? {
        value.set(&found, valuelen as usize + 1);
    }
    Ok(())
}

pub fn info_get_valuelen(info: Rc<RefCell<Info>>, key: OsString, valuelen: Out<u32>, flag: Out<bool>) -> Result<()> {
    if let Some(found) = look_up(&info, &key, flag)? {
        valuelen.set(found.len() as u32);
    }
    Ok(())
}

pub fn info_get_nkeys(info: Rc<RefCell<Info>>, nkeys: Out<u32>) -> Result<()> {
    nkeys.set(info.borrow().len() as u32);
    Ok(())
}

pub fn info_get_nthkey(info: Rc<RefCell<Info>>, n: u32, key: TextOut) -> Result<()> {
    let info = info.borrow();
    let found = info.nth_key(n as usize).ok_or_else(|| error!(Arg, "n is {n}; info has {} keys", info.len()))?;
    key.set(found, LONGEST_KEY + 1);
    Ok(())
}
