//! Keeps the memory of freed objects for new ones. The C library would give that of a few thousand to the kernel, and
//! faulting it in again adds half to the cost of a communicator.

use super::copy::LINE;
use super::prefetch;
use std::cell::RefCell;
use std::rc::Rc;
use std::thread::LocalKey;

const MOST_BYTES: usize = 64 << 20;
/// More than this of one kind of object does not stay in a core's own caches.
const CACHED_BYTES: usize = 256 << 10;
/// Memory takes about as long to answer as this many objects take to free.
const STEPS_AHEAD: usize = 4;

/// A thread's places that have no other owner. They are out of reach once it has begun to exit.
pub struct Vacancies<T>(RefCell<Vec<Rc<T>>>);

impl<T> Vacancies<T> {
    pub const fn none() -> Vacancies<T> {
        Vacancies(RefCell::new(Vec::new()))
    }

    fn take(&self) -> Option<Rc<T>> {
        let mut places = self.0.borrow_mut();
        let place = places.pop();
        places.last().map(Rc::as_ptr).into_iter().for_each(fetch);
        place
    }

    fn add(&self, place: Rc<T>) {
        let mut places = self.0.borrow_mut();
        if places.len() > CACHED_BYTES / size_of::<T>() {
            // So many are mostly freed in the order of their making, or against it, and so lie at even steps.
            let (previous, latest) = (Rc::as_ptr(&places[places.len() - 1]), Rc::as_ptr(&place));
            fetch(latest.wrapping_byte_add(latest.addr().wrapping_sub(previous.addr()).wrapping_mul(STEPS_AHEAD)));
        }
        if places.len() < MOST_BYTES / size_of::<T>() {
            places.push(place);
        }
    }
}

/// Among thousands of objects, the next one is in no near cache.
fn fetch<T>(place: *const T) {
    // The counts lie just before the value.
    prefetch::run(place.cast::<u8>().wrapping_sub(LINE), size_of::<T>() + 2 * LINE);
}

/// Like [`Rc::new`].
#[inline(always)]
pub fn share<T>(vacancies: &'static LocalKey<Vacancies<T>>, value: T) -> Rc<T> {
    let Ok(Some(mut place)) = vacancies.try_with(Vacancies::take) else { return Rc::new(value) };
    *Rc::get_mut(&mut place).expect("it has no other owner") = value;
    place
}

/// Drops a reference. If that is the last, `vacate` lets go of all that the value holds, and its place is kept.
#[inline(always)]
pub fn release<T>(vacancies: &'static LocalKey<Vacancies<T>>, mut place: Rc<T>, vacate: impl FnOnce(&mut T)) {
    fetch(Rc::as_ptr(&place));
    if Rc::get_mut(&mut place).map(vacate).is_some() {
        let _ = vacancies.try_with(|vacancies| vacancies.add(place));
    }
}
