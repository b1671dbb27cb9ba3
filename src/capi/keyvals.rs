//! The keys of attributes.

use super::arg::*;
use crate::abi;
use starling::error::{Error, Result};
use starling::object::{Keyval, ObjectKind};
use starling::sys::lock::{self, Guarded};
use starling::{ensure, error};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::{Rc, Weak};

/// Clear of every ABI's predefined keys and of its `MPI_KEYVAL_INVALID`.
const NUMBERS: Range<i32> = 1024..0x2400_0000;

/// No number is used twice.
struct Keys {
    unused: Range<i32>,
    live: BTreeMap<i32, Key>,
}

/// A key lives until the program has freed it and its last attribute is gone.
struct Key {
    keyval: Weak<Keyval>,
    programs_reference: Option<Rc<Keyval>>,
}

/// Takes a key off the list as it dies.
struct Listing(i32);

impl Drop for Listing {
    fn drop(&mut self) {
        KEYS.get(lock::entered()).borrow_mut().live.remove(&self.0);
    }
}

static KEYS: Guarded<RefCell<Keys>> = Guarded::new(RefCell::new(Keys { unused: NUMBERS, live: BTreeMap::new() }));

pub(super) fn find(kind: ObjectKind, number: i32) -> Result<Rc<Keyval>> {
    let keyval = KEYS
        .get(lock::entered())
        .borrow()
        .live
        .get(&number)
        .and_then(|key| key.keyval.upgrade())
        .ok_or_else(|| unknown(number))?;
    ensure!(keyval.kind == kind, Keyval, "keyval is {number}, which is for a {} and not a {kind}", keyval.kind);
    Ok(keyval)
}

fn unknown(number: i32) -> Error {
    match super::handle::kind::KEYVAL.names_of(number.into()).next() {
        Some(name) => error!(Keyval, "keyval is {name}, which cannot be used here"),
        None => error!(Keyval, "keyval is {number}, which has been freed or was never made"),
    }
}

fn create(kind: ObjectKind, copy: CopyAttrFunction, delete: DeleteAttrFunction, extra: ExtraState) -> Result<i32> {
    let mut keys = KEYS.get(lock::entered()).borrow_mut();
    let number = keys.unused.next().ok_or_else(|| error!(Keyval, "all {} keys have been used", NUMBERS.len()))?;
    let copy = Box::new(move |object, key, value: &_| copy.call(object, key, extra, value));
    let listing = Listing(number);
    let delete = Box::new(move |object, key, value: &_| {
        let _kept_by_this_closure = &listing;
        delete.call(object, key, extra, value)
    });
    let keyval = Rc::new(Keyval { kind, number, copy, delete });
    keys.live.insert(number, Key { keyval: Rc::downgrade(&keyval), programs_reference: Some(keyval) });
    Ok(number)
}

fn free(kind: ObjectKind, keyval: InOut<i32>) -> Result<()> {
    let freed = find(kind, keyval.get()?)?;
    KEYS.get(lock::entered()).borrow_mut().live.entry(freed.number).and_modify(|key| key.programs_reference = None);
    keyval.set(abi::MPI_KEYVAL_INVALID);
    Ok(())
}

/// Also: MPI_Keyval_create
pub fn comm_create_keyval(
    comm_copy_attr_fn: CommCopyAttrFunction,
    comm_delete_attr_fn: CommDeleteAttrFunction,
    comm_keyval: Out<i32>,
    extra_state: ExtraState,
) -> Result<()> {
    comm_keyval.set(create(ObjectKind::Comm, comm_copy_attr_fn, comm_delete_attr_fn, extra_state)?);
    Ok(())
}

pub fn type_create_keyval(
    type_copy_attr_fn: TypeCopyAttrFunction,
    type_delete_attr_fn: TypeDeleteAttrFunction,
    type_keyval: Out<i32>,
    extra_state: ExtraState,
) -> Result<()> {
    type_keyval.set(create(ObjectKind::Datatype, type_copy_attr_fn, type_delete_attr_fn, extra_state)?);
    Ok(())
}

pub fn win_create_keyval(
    win_copy_attr_fn: WinCopyAttrFunction,
    win_delete_attr_fn: WinDeleteAttrFunction,
    win_keyval: Out<i32>,
    extra_state: ExtraState,
) -> Result<()> {
    win_keyval.set(create(ObjectKind::Window, win_copy_attr_fn, win_delete_attr_fn, extra_state)?);
    Ok(())
}

/// Also: MPI_Keyval_free
pub fn comm_free_keyval(comm_keyval: InOut<i32>) -> Result<()> {
    free(ObjectKind::Comm, comm_keyval)
}

pub fn type_free_keyval(type_keyval: InOut<i32>) -> Result<()> {
    free(ObjectKind::Datatype, type_keyval)
}

pub fn win_free_keyval(win_keyval: InOut<i32>) -> Result<()> {
    free(ObjectKind::Window, win_keyval)
}
