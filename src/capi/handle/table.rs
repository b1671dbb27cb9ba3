//! The objects of one kind, by handle.
//!
//! A handle that the library gives out is the same negative 32-bit number in every ABI and both languages: the sign,
//! four bits of kind, four of generation and 23 of index. So a freed handle is detected (until its slot has been used
//! 16 more times), and so is one of another kind. Predefined handles are whatever the ABI says, addresses even, and
//! are found by hashing. No handle is ever dereferenced.
//!
//! A pending operation may show a handle to a callback after the program has freed it. So the slot of an object that is
//! still in use is *retired*: the handle is invalid, but goes to no other object, and can be made valid again.

use super::Object;
use super::kind::Kind;
use std::collections::BTreeMap;

const INDEX_BITS: u32 = 23;
const INDEX_MASK: u32 = (1 << INDEX_BITS) - 1;
const GENERATION_MASK: u32 = 0xf << INDEX_BITS;
const KIND_SHIFT: u32 = INDEX_BITS + 4;
const SIGN: u32 = 1 << 31;

/// More than twice the predefined handles of any kind.
const BUCKETS: usize = 256;

/// So that a small table is not swept at each retirement.
const LEAST_SWEEP: usize = 64;

/// Gives an object for as long as anything holds it.
pub type Upgrade<T> = Box<dyn Fn() -> Option<T>>;

pub struct Table<T> {
    slots: Vec<Slot<T>>,
    /// Past the end of `slots` if none is vacant.
    first_vacant: u32,
    /// The predefined objects that the program has used so far. Open addressing.
    predefined: [Option<(i64, T)>; BUCKETS],
    retired: BTreeMap<i64, Upgrade<T>>,
    /// With so many retired slots, those of dead objects are made vacant.
    sweep_at: usize,
    /// The handles that running callbacks have been given. They stay valid even with no reference.
    pinned: Vec<i64>,
}

struct Slot<T> {
    handle: i32,
    /// How many times the program has been given the handle, and not freed it. In a vacant slot, the next such.
    references: u32,
    object: Option<T>,
}

/// The last index, which no object gets.
pub(super) const fn reserved(kind: &Kind) -> i64 {
    (SIGN | kind.tag << KIND_SHIFT | INDEX_MASK).cast_signed() as i64
}

/// Whether it looks like one that was given out for this kind.
pub(super) fn is_of_kind(bits: i64, kind: &Kind) -> bool {
    bits >> KIND_SHIFT == reserved(kind) >> KIND_SHIFT
}

fn index_of(bits: i64) -> usize {
    (bits as u32 & INDEX_MASK) as usize
}

fn first_bucket(bits: i64) -> usize {
    ((bits as u32).wrapping_mul(0x9e37_79b1) >> 24) as usize
}

impl<T> Table<T> {
    pub const EMPTY: Table<T> = Table {
        slots: Vec::new(),
        first_vacant: u32::MAX,
        predefined: [const { None }; BUCKETS],
        retired: BTreeMap::new(),
        sweep_at: LEAST_SWEEP,
        pinned: Vec::new(),
    };

    #[inline(always)]
    fn slot(&mut self, bits: i64) -> Option<&mut Slot<T>> {
        self.slots.get_mut(index_of(bits)).filter(|slot| i64::from(slot.handle) == bits)
    }

    /// The bucket that holds a predefined handle, or would.
    #[inline(always)]
    fn bucket(&mut self, bits: i64) -> &mut Option<(i64, T)> {
        let mut position = first_bucket(bits);
        while self.predefined[position].as_ref().is_some_and(|(held, _)| *held != bits) {
            position = (position + 1) % BUCKETS;
        }
        &mut self.predefined[position]
    }

    #[inline(always)]
    pub(super) fn get(&mut self, bits: i64, kind: &Kind) -> Option<&mut T> {
        if is_of_kind(bits, kind) {
            self.slot(bits)?.object.as_mut()
        } else {
            self.bucket(bits).as_mut().map(|(_, object)| object)
        }
    }

    /// Like [`get`](Self::get), but quickest for a predefined handle.
    #[inline(always)]
    pub(super) fn find(&self, bits: i64) -> Option<&T> {
        match &self.predefined[first_bucket(bits)] {
            Some((held, object)) if *held == bits => Some(object),
            _ => match self.slots.get(index_of(bits)) {
                Some(slot) if i64::from(slot.handle) == bits => slot.object.as_ref(),
                _ => {
                    starling::sys::unlikely();
                    let later =
                        (1..BUCKETS).map_while(|step| self.predefined[(first_bucket(bits) + step) % BUCKETS].as_ref());
                    later.into_iter().find(|(held, _)| *held == bits).map(|(_, object)| object)
                }
            },
        }
    }

    pub(super) fn remember_predefined(&mut self, bits: i64, object: T) {
        *self.bucket(bits) = Some((bits, object));
    }

    pub(super) fn take_predefined(&mut self) -> Vec<T> {
        self.predefined.iter_mut().filter_map(Option::take).map(|(_, object)| object).collect()
    }

    #[inline(always)]
    pub(super) fn insert(&mut self, kind: &Kind, make: impl FnOnce(i64) -> T) -> i64 {
        if self.first_vacant as usize >= self.slots.len() {
            self.grow(kind);
        }
        let slot = &mut self.slots[self.first_vacant as usize];
        self.first_vacant = std::mem::replace(&mut slot.references, 1);
        // It holds nothing, so there is nothing to drop.
        std::mem::forget(slot.object.replace(make(slot.handle.into())));
        slot.handle.into()
    }

    #[cold]
    fn grow(&mut self, kind: &Kind) {
        let index = self.slots.len() as u32;
        assert!(index < INDEX_MASK, "cannot make {}: the program already holds {index} of them", kind.noun);
        let handle = (SIGN | kind.tag << KIND_SHIFT | index).cast_signed();
        self.slots.push(Slot { handle, references: std::mem::replace(&mut self.first_vacant, index), object: None });
    }

    pub(super) fn objects(&self) -> impl Iterator<Item = &T> {
        self.slots.iter().filter_map(|slot| slot.object.as_ref())
    }

    /// None if the handle is not a live one.
    pub(super) fn references(&mut self, bits: i64) -> Option<&mut u32> {
        self.slot(bits).filter(|slot| slot.object.is_some()).map(|slot| &mut slot.references)
    }

    #[inline]
    pub(super) fn remove(&mut self, bits: i64) -> Option<T> {
        self.vacate(bits, Option::take)
    }

    /// Frees a slot, unless `empty` gives `None` and so has left the object in it.
    #[inline(always)]
    pub(super) fn vacate<R>(&mut self, bits: i64, empty: impl FnOnce(&mut Option<T>) -> Option<R>) -> Option<R> {
        let next_vacant = self.first_vacant;
        let slot = self.slot(bits)?;
        let object = empty(&mut slot.object)?;
        let handle = slot.handle.cast_unsigned();
        slot.handle = (handle & !GENERATION_MASK | (handle + (1 << INDEX_BITS)) & GENERATION_MASK).cast_signed();
        slot.references = next_vacant;
        self.first_vacant = handle & INDEX_MASK;
        Some(object)
    }
}

impl<T: Object> Table<T> {
    /// Makes a retired handle valid again, with no references.
    #[inline]
    pub(super) fn restore(&mut self, bits: i64) {
        if let Some(object) = self.retired.get(&bits).and_then(|upgrade| upgrade()) {
            self.retired.remove(&bits);
            self.slots[index_of(bits)].object = Some(object);
        }
    }

    pub(super) fn pin(&mut self, bits: i64) {
        self.restore(bits);
        self.pinned.push(bits);
    }

    /// Gives the object if its handle is now invalid.
    pub(super) fn unpin(&mut self, bits: i64) -> Option<T> {
        self.pinned.swap_remove(self.pinned.iter().rposition(|pinned| *pinned == bits)?);
        self.references(bits).filter(|references| **references == 0)?;
        self.invalidate(bits)
    }

    /// For a handle whose last reference is gone. Gives the object, unless the handle is pinned.
    #[inline]
    pub(super) fn invalidate(&mut self, bits: i64) -> Option<T> {
        self.slot(bits)?.references = 0;
        if self.pinned.contains(&bits) {
            return None;
        }
        match self.slot(bits)?.object.as_ref()?.downgrade_if_in_use() {
            Some(upgrade) => self.retire(bits, upgrade),
            None => self.remove(bits).map(|object| super::remembering(object, T::KIND.null())),
        }
    }

    #[inline(never)]
    fn retire(&mut self, bits: i64, upgrade: Upgrade<T>) -> Option<T> {
        if self.retired.len() >= self.sweep_at {
            let dead: Vec<_> = self.retired.extract_if(.., |_, upgrade| upgrade().is_none()).collect();
            dead.into_iter().for_each(|(bits, _)| _ = self.vacate(bits, |_| Some(())));
            self.sweep_at = LEAST_SWEEP.max(2 * self.retired.len());
        }
        self.retired.insert(bits, upgrade);
        self.slot(bits)?.object.take()
    }
}
