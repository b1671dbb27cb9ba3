//! Pointers to one value.

use super::raw::keeps_raw;
use super::{Handle, Raw, Value};
use crate::capi::handle::Object;
use starling::error::Result;
use std::marker::PhantomData;

/// C: T *
pub struct Out<T>(Raw, PhantomData<T>);

/// A result that the program may decline with a null pointer.
///
/// C: T *
pub struct OptionalOut<T>(Raw, PhantomData<T>);

/// C: T *
pub struct InOut<T>(Raw, PhantomData<T>);

/// Where an address goes: a `void **` that the standard declares with one star.
///
/// C: void *
pub struct PointerOut(Raw);

keeps_raw!(Raw::non_null => Out<T>, InOut<T>, PointerOut);
keeps_raw!(Ok => OptionalOut<T>);

impl<T: Value> Out<T> {
    #[inline(always)]
    pub fn set(&self, value: T) {
        self.0.store(0, value);
    }
}

impl<T: Value> OptionalOut<T> {
    fn is_wanted(&self) -> bool {
        self.0.bits() != 0
    }

    /// What the program has put there.
    pub fn get(&self) -> Result<Option<T>> {
        self.is_wanted().then(|| self.0.load()).transpose()
    }

    pub fn set(&self, value: T) {
        if self.is_wanted() {
            self.0.store(0, value);
        }
    }
}

impl<T: Value> InOut<T> {
    #[inline(always)]
    pub fn get(&self) -> Result<T> {
        self.0.load()
    }

    #[inline(always)]
    pub fn set(&self, value: T) {
        self.0.store(0, value);
    }
}

impl<T: Object + Clone> InOut<T> {
    pub fn handle(&self) -> Handle<T> {
        self.0.load().unwrap_or(Handle::null())
    }

    /// Gives up the program's reference, and leaves it the null handle.
    pub fn free(&self) -> Result<T> {
        let object = self.handle().free()?;
        self.0.store(0, Handle::<T>::null());
        Ok(object)
    }
}

impl PointerOut {
    pub fn set(&self, address: *mut u8) {
        self.0.store(0, address as isize);
    }
}
