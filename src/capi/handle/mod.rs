//! Handles: what the program calls the library's objects.

pub mod environment;
pub mod kind;
pub mod objects;
mod table;

pub use table::{Table, Upgrade};

use super::value::{Name, Param, Value};
use kind::Kind;
use starling::error::{Class, Error, Result};
use starling::sys::cold_path;
use std::cell::{Cell, RefCell};
use std::marker::PhantomData;

/// A type whose values have handles. `objects.rs` binds the core's types.
pub trait Object: Sized + 'static {
    const KIND: &'static Kind;

    fn table() -> &'static RefCell<Table<Self>>;

    /// The object that a name in `abi/handles.txt` stands for. Asked once, when the program first uses it.
    fn predefined(_name: &str) -> Result<Option<Self>> {
        Ok(None)
    }

    /// The inverse of `predefined`.
    fn predefined_name(&self) -> Option<&str> {
        None
    }

    /// Where the object remembers its handle. One that does is given out under the same handle each time.
    fn handle_cell(&self) -> Option<&Cell<i64>> {
        None
    }

    /// For an object that callbacks are given, if anything but its table holds it.
    fn downgrade_if_in_use(&self) -> Option<Upgrade<Self>> {
        None
    }
}

/// Fills in `KIND` and `table` in an `impl Object`.
macro_rules! table_of {
    ($kind:ident, $object:ty) => {
        const KIND: &'static $crate::capi::handle::kind::Kind = &$crate::capi::handle::kind::$kind;

        #[inline(always)]
        fn table() -> &'static std::cell::RefCell<$crate::capi::handle::Table<Self>> {
            use {
                starling::sys::lock::{self, Guarded},
                std::cell::RefCell,
                $crate::capi::handle::Table,
            };
            static TABLE: Guarded<RefCell<Table<$object>>> = Guarded::new(RefCell::new(Table::EMPTY));
            TABLE.get(lock::entered())
        }
    };
}

pub(crate) use table_of;

/// A handle as C has it, which may or may not be good.
///
/// C: T
pub struct Handle<T> {
    bits: i64,
    name: Name,
    object: PhantomData<T>,
}

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Handle<T> {
        *self
    }
}

impl<T> Copy for Handle<T> {}

impl<T: Object> Handle<T> {
    #[inline(always)]
    pub fn from_bits(bits: i64) -> Handle<T> {
        Handle { bits, name: Name::of(const { &Param::c("the handle", true) }), object: PhantomData }
    }

    #[inline(always)]
    pub fn bits(self) -> i64 {
        self.bits
    }

    #[inline(always)]
    pub fn null() -> Handle<T> {
        Handle::from_bits(T::KIND.null())
    }

    #[inline(always)]
    pub fn is_null(self) -> bool {
        self.bits == T::KIND.null()
    }

    /// Neither null nor any object's. Among requests, it is a send that is already complete.
    #[inline(always)]
    pub fn reserved() -> Handle<T> {
        Handle::from_bits(table::reserved(T::KIND))
    }

    #[inline(always)]
    pub fn is_reserved(self) -> bool {
        self.bits == table::reserved(T::KIND)
    }

    /// A predefined handle, by its name in `abi/handles.txt`. Null if this ABI has none such.
    pub fn named(name: &str) -> Handle<T> {
        T::KIND.named(name).map_or_else(Handle::null, Handle::from_bits)
    }

    pub fn predefined_name(self) -> Option<&'static str> {
        T::KIND.names_of(self.bits).next()
    }

    /// Gives the program one more reference to an object, which it will free.
    #[inline(always)]
    pub fn new(object: T) -> Handle<T> {
        if let Some(name) = object.predefined_name() {
            return Handle::named(name);
        }
        if let Some(known) = object.handle_cell().map(Cell::get).filter(|&known| table::is_of_kind(known, T::KIND)) {
            let mut table = T::table().borrow_mut();
            table.restore(known);
            if let Some(references) = table.references(known) {
                *references = references.saturating_add(1);
                return Handle::from_bits(known);
            }
        }
        Handle::new_cyclic(|_| object)
    }

    /// For an object that is made with its own handle. `make` must not use handles of this kind.
    #[inline(always)]
    fn new_cyclic(make: impl FnOnce(i64) -> T) -> Handle<T> {
        Handle::from_bits(T::table().borrow_mut().insert(T::KIND, |bits| remembering(make(bits), bits)))
    }

    /// Looks at the object in its table. `visit` must not wait, run a callback or use handles of this kind.
    #[inline(always)]
    pub fn with<R>(self, visit: impl FnOnce(&mut T) -> R) -> Result<R> {
        loop {
            if let Some(object) = T::table().borrow_mut().get(self.bits, T::KIND) {
                return Ok(visit(object));
            }
            Handle::<T>::load_predefined(self.bits, self.name)?;
        }
    }

    /// Like [`with`](Self::with), but gives `None` where that would have more to do, and stores nothing.
    ///
    /// # Safety
    /// `visit` must keep the rules of `with`, which nothing checks here.
    #[inline(always)]
    pub unsafe fn if_loaded<R>(self, visit: impl FnOnce(&T) -> Option<R>) -> Option<R> {
        // SAFETY: passed on from the caller.
        unsafe { T::table().try_borrow_unguarded() }.ok()?.find(self.bits).and_then(visit)
    }

    /// Frees the handle if `empty` takes its object and gives something. The rules of [`with`](Self::with) hold.
    #[inline(always)]
    pub fn vacate<R>(self, empty: impl FnOnce(&mut Option<T>) -> Option<R>) -> Option<R> {
        T::table().borrow_mut().vacate(self.bits, empty)
    }

    #[cold]
    #[inline(never)]
    fn load_predefined(bits: i64, name: Name) -> Result<()> {
        for predefined in T::KIND.names_of(bits).filter(|_| bits != T::KIND.null()) {
            if let Some(object) = T::predefined(predefined)? {
                T::table().borrow_mut().remember_predefined(bits, remembering(object, bits));
                return Ok(());
            }
        }
        Err(invalid(T::KIND, bits, name))
    }

    /// Makes the next use of a predefined handle ask [`Object::predefined`] again.
    pub fn forget_predefined() {
        drop(T::table().borrow_mut().take_predefined());
    }

    /// Takes the object out of its table, however many references the program has.
    #[inline]
    pub fn take(self) -> Result<T> {
        let object = T::table().borrow_mut().remove(self.bits);
        object
            .map(|object| remembering(object, T::KIND.null()))
            .ok_or_else(move || invalid(T::KIND, self.bits, self.name))
    }

    /// Runs a callback that is given this handle, which is valid meanwhile even if the program has freed it. The caller
    /// must hold the object.
    pub fn pinned_for<R>(self, callback: impl FnOnce() -> R) -> R {
        T::table().borrow_mut().pin(self.bits);
        let result = callback();
        let _dropped_after_the_borrow = T::table().borrow_mut().unpin(self.bits);
        result
    }

    /// Whether [`Handle::free`] would make it invalid.
    #[inline]
    pub fn is_last_reference(self) -> bool {
        T::table().borrow_mut().references(self.bits).is_some_and(|references| *references == 1)
    }
}

impl<T: Object + Clone> Handle<T> {
    #[inline(always)]
    pub fn get(self) -> Result<T> {
        // SAFETY: a clone uses no handle.
        match unsafe { self.if_loaded(|object| Some(object.clone())) } {
            Some(object) => Ok(object),
            None => cold_path(move || self.with(|object| object.clone())),
        }
    }

    /// The objects that the program has been given, and not freed.
    pub fn all() -> Vec<T> {
        T::table().borrow().objects().cloned().collect()
    }

    /// Gives up one reference. Predefined groups and error handlers are given out like any others, so they may be
    /// freed too; other predefined objects may not.
    #[inline]
    pub fn free(self) -> Result<T> {
        if !self.is_last_reference() {
            return self.free_shared();
        }
        let object = T::table().borrow_mut().invalidate(self.bits);
        object.map_or_else(|| self.get(), Ok)
    }

    #[inline(never)]
    fn free_shared(self) -> Result<T> {
        let object = self.get()?;
        match T::table().borrow_mut().references(self.bits) {
            Some(0) => return Err(invalid(T::KIND, self.bits, self.name)),
            Some(references) => *references -= 1,
            None if matches!(T::KIND.class, Class::Group | Class::Errhandler) => {}
            None => {
                let (name, predefined) = (self.name, self.predefined_name().unwrap_or_default());
                return Err(Error::new(T::KIND.class, format_args!("{name} is {predefined}, which cannot be freed")));
            }
        }
        Ok(object)
    }
}

#[inline]
fn remembering<T: Object>(object: T, bits: i64) -> T {
    if let Some(cell) = object.handle_cell() {
        cell.set(bits);
    }
    object
}

#[cold]
fn invalid(kind: &Kind, bits: i64, name: Name) -> Error {
    let noun = kind.noun;
    let shown = i32::try_from(bits).map_or(bits, |narrow| narrow.cast_unsigned().into());
    let message = match kind.names_of(bits).next() {
        Some(null) if bits == kind.null() => format!("{name} is {null}"),
        Some(predefined) => format!("{name} is {predefined}, which is not supported here"),
        None if table::is_of_kind(bits, kind) => format!("{name} is {shown:#x}, {noun} that has been freed"),
        None => format!("{name} is {shown:#x}, which is not {noun}"),
    };
    Error::new(kind.class, format_args!("{message}"))
}

impl<T: Object> Value for Handle<T> {
    #[inline(always)]
    fn decode(bits: i64, name: Name) -> Result<Handle<T>> {
        Ok(Handle { bits, name, object: PhantomData })
    }

    #[inline(always)]
    fn encode(self) -> i64 {
        self.bits
    }

    #[inline(always)]
    fn none() -> i64 {
        T::KIND.null()
    }

    #[inline]
    fn from_fortran(bits: i64) -> i64 {
        T::KIND.fortran_to_c(bits)
    }

    #[inline]
    fn to_fortran(bits: i64) -> i64 {
        T::KIND.c_to_fortran(bits)
    }
}

impl<T: Object + Clone> Value for T {
    #[inline(always)]
    fn decode(bits: i64, name: Name) -> Result<T> {
        Handle::decode(bits, name)?.get()
    }

    fn encode(self) -> i64 {
        Handle::new(self).bits
    }

    #[inline(always)]
    fn none() -> i64 {
        T::KIND.null()
    }

    #[inline]
    fn from_fortran(bits: i64) -> i64 {
        T::KIND.fortran_to_c(bits)
    }

    #[inline]
    fn to_fortran(bits: i64) -> i64 {
        T::KIND.c_to_fortran(bits)
    }
}
