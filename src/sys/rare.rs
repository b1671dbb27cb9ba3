//! A part that few objects ever have. Until it is written, it takes one word and nothing to make or drop.

use std::cell::{OnceCell, RefCell, RefMut};

#[derive(Default)]
pub struct Rare<T>(OnceCell<Box<RefCell<T>>>);

impl<T: Default> Rare<T> {
    #[inline]
    pub fn read<R>(&self, look: impl FnOnce(&T) -> R) -> R {
        match self.0.get() {
            Some(part) => look(&part.borrow()),
            None => look(&T::default()),
        }
    }

    pub fn borrow_mut(&self) -> RefMut<'_, T> {
        self.0.get_or_init(Box::default).borrow_mut()
    }
}
