//! Keeps the memory of freed communicators for new ones. The C library would give that of a few thousand to the kernel,
//! and faulting it in again adds half to their cost.

use super::Comm;
use crate::group::Group;
use std::cell::RefCell;
use std::rc::Rc;

const MOST_KEPT: usize = (64 << 20) / size_of::<Comm>();

thread_local! {
    /// Each has one owner and no members. It is out of reach once the thread has begun to exit.
    static VACANT: RefCell<Vec<Rc<Comm>>> = const { RefCell::new(Vec::new()) };
}

impl Comm {
    #[inline(always)]
    pub(super) fn shared(self) -> Rc<Comm> {
        let Ok(Some(mut place)) = VACANT.try_with(|vacant| vacant.borrow_mut().pop()) else { return Rc::new(self) };
        *Rc::get_mut(&mut place).expect("it has one owner") = self;
        place
    }

    /// Drops a reference.
    pub fn release(mut self: Rc<Comm>) {
        let Some(comm) = Rc::get_mut(&mut self) else { return };
        *comm = Comm::of(comm.pml, 0, Group::EMPTY, None);
        let _ = VACANT.try_with(|vacant| {
            if vacant.borrow().len() < MOST_KEPT {
                vacant.borrow_mut().push(self);
            }
        });
    }
}
