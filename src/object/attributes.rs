//! Values that a program caches on an object, and the callbacks that follow the object's life.

use super::kind::ObjectKind;
use crate::error::Result;
use crate::sys::lock;
use crate::sys::rare::Rare;
use std::collections::BTreeMap;
use std::rc::Rc;

/// Remembers which interface set it, because each language reads the others' values in its own way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AttributeValue {
    /// A `void *` from C.
    Pointer(isize),
    /// A default `INTEGER` from Fortran's deprecated procedures.
    Integer(i32),
    /// An `INTEGER(KIND=MPI_ADDRESS_KIND)` from Fortran.
    Address(isize),
}

impl AttributeValue {
    /// C sees a Fortran value through a pointer, which is good for as long as `self` stays where it is.
    pub fn for_c(&self) -> isize {
        match self {
            AttributeValue::Pointer(pointer) => *pointer,
            AttributeValue::Integer(integer) => std::ptr::from_ref(integer) as isize,
            AttributeValue::Address(address) => std::ptr::from_ref(address) as isize,
        }
    }

    pub fn for_fortran(&self) -> isize {
        match *self {
            AttributeValue::Pointer(value) | AttributeValue::Address(value) => value,
            AttributeValue::Integer(integer) => integer as isize,
        }
    }
}

type CopyCallback = dyn Fn(i64, i32, &AttributeValue) -> Result<Option<AttributeValue>>;
type DeleteCallback = dyn Fn(i64, i32, &AttributeValue) -> Result<()>;

/// An attribute key. Its callbacks get the object's handle, the key's number and the value.
pub struct Keyval {
    pub kind: ObjectKind,
    pub number: i32,
    pub copy: Box<CopyCallback>,
    pub delete: Box<DeleteCallback>,
}

struct Attribute {
    keyval: Rc<Keyval>,
    value: AttributeValue,
    /// How many were set on the object before it.
    order: u64,
}

/// A callback may change them, so none runs while they are borrowed.
#[derive(Default)]
pub struct Attributes(Rare<Set>);

#[derive(Default)]
struct Set {
    by_key: BTreeMap<i32, Rc<Attribute>>,
    next_order: u64,
}

impl Attributes {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.read(|set| set.by_key.is_empty())
    }

    /// Reads a value in place: it does not move until it is deleted.
    pub fn get<T>(&self, key: i32, read: impl FnOnce(&AttributeValue) -> T) -> Option<T> {
        self.0.read(|set| set.by_key.get(&key).map(|held| read(&held.value)))
    }

    /// Deletes the old value first.
    pub fn set(&self, object: i64, keyval: Rc<Keyval>, value: AttributeValue) -> Result<()> {
        while self.delete(object, keyval.number)? {}
        self.insert(keyval, value);
        Ok(())
    }

    /// Tells whether there was a value. One whose callback fails stays.
    pub fn delete(&self, object: i64, key: i32) -> Result<bool> {
        // It is out of the set while its callback runs, so that the callback cannot delete it a second time.
        let Some(attribute) = self.0.borrow_mut().by_key.remove(&key) else { return Ok(false) };
        let Attribute { keyval, value, .. } = &*attribute;
        let deleted = lock::released(|| (keyval.delete)(object, key, value));
        deleted.map(|()| true).inspect_err(|_| _ = self.0.borrow_mut().by_key.entry(key).or_insert(attribute.clone()))
    }

    pub(super) fn delete_all(&self, object: i64) -> Result<()> {
        while !self.is_empty() {
            for key in self.oldest_first().into_iter().rev().map(|attribute| attribute.keyval.number) {
                self.delete(object, key)?;
            }
        }
        Ok(())
    }

    pub(super) fn copy_to(&self, object: i64, duplicate: &Attributes) -> Result<()> {
        for attribute in self.oldest_first() {
            let Attribute { keyval, value, .. } = &*attribute;
            if let Some(value) = lock::released(|| (keyval.copy)(object, keyval.number, value))? {
                duplicate.insert(keyval.clone(), value);
            }
        }
        Ok(())
    }

    fn insert(&self, keyval: Rc<Keyval>, value: AttributeValue) {
        let Set { by_key, next_order } = &mut *self.0.borrow_mut();
        by_key.insert(keyval.number, Rc::new(Attribute { keyval, value, order: *next_order }));
        *next_order += 1;
    }

    fn oldest_first(&self) -> Vec<Rc<Attribute>> {
        let mut all: Vec<_> = self.0.read(|set| set.by_key.values().cloned().collect());
        all.sort_by_cached_key(|attribute| attribute.order);
        all
    }
}
