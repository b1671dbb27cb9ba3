//! Values that a program caches on an object, and the callbacks that follow the object's life.

use super::kind::ObjectKind;
use crate::error::Result;
use crate::sys::lock;
use crate::sys::rare::Rare;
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
}

/// In the order of setting. A callback may change the list, so none runs while it is borrowed.
#[derive(Default)]
pub struct Attributes(Rare<Vec<Rc<Attribute>>>);

impl Attributes {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.read(Vec::is_empty)
    }

    /// Reads a value in place: it does not move until it is deleted.
    pub fn get<T>(&self, key: i32, read: impl FnOnce(&AttributeValue) -> T) -> Option<T> {
        self.0.read(|all| all.iter().find(|held| held.keyval.number == key).map(|held| read(&held.value)))
    }

    /// Deletes the old value first.
    pub fn set(&self, object: i64, keyval: Rc<Keyval>, value: AttributeValue) -> Result<()> {
        while self.delete(object, keyval.number)? {}
        self.0.borrow_mut().push(Rc::new(Attribute { keyval, value }));
        Ok(())
    }

    /// Tells whether there was a value. One whose callback fails stays.
    pub fn delete(&self, object: i64, key: i32) -> Result<bool> {
        let Some(position) = self.0.read(|all| all.iter().position(|held| held.keyval.number == key)) else {
            return Ok(false);
        };
        self.delete_at(object, position).map(|()| true)
    }

    pub(super) fn delete_all(&self, object: i64) -> Result<()> {
        loop {
            let Some(newest) = self.0.read(Vec::len).checked_sub(1) else { return Ok(()) };
            self.delete_at(object, newest)?;
        }
    }

    pub(super) fn copy_to(&self, object: i64, duplicate: &Attributes) -> Result<()> {
        for attribute in self.0.read(Vec::clone) {
            let Attribute { keyval, value } = &*attribute;
            if let Some(value) = lock::released(|| (keyval.copy)(object, keyval.number, value))? {
                duplicate.0.borrow_mut().push(Rc::new(Attribute { keyval: keyval.clone(), value }));
            }
        }
        Ok(())
    }

    /// The attribute is off the list while its callback runs, so that the callback cannot delete it a second time.
    fn delete_at(&self, object: i64, position: usize) -> Result<()> {
        let attribute = self.0.borrow_mut().remove(position);
        let Attribute { keyval, value } = &*attribute;
        lock::released(|| (keyval.delete)(object, keyval.number, value)).inspect_err(|_| {
            let mut attributes = self.0.borrow_mut();
            let position = position.min(attributes.len());
            attributes.insert(position, attribute.clone());
        })
    }
}
