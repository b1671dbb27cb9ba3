//! Runs models, and keeps the state of the execution under way. Loom's threads all run on the caller's.

use loom::cell::UnsafeCell;
use loom::sync::atomic::AtomicU64;
use real_std::cell::RefCell;
use real_std::collections::{BTreeSet, HashMap};
use real_std::panic::{Location, catch_unwind};
use real_std::prelude::rust_2024::*;
use real_std::rc::Rc;
use real_std::sync::atomic::Ordering::{self, Relaxed};

type Site = &'static Location<'static>;

#[derive(Default)]
struct State {
    ordered_sites: BTreeSet<Site>,
    weakened: Option<Site>,
    /// The code under test keeps its atomics and data in plain memory; these stand for them, by address.
    atomics: HashMap<usize, Rc<AtomicU64>>,
    cells: HashMap<usize, Rc<UnsafeCell<()>>>,
    /// Loom counts making one as a write, so they are all made before any thread starts. Atomics are by first value.
    spare_atomics: [Vec<AtomicU64>; 4],
    spare_cells: Vec<UnsafeCell<()>>,
}

real_std::thread_local! {
    static STATE: RefCell<State> = RefCell::default();
}

/// Lets the model use this many more atomics, and as many places for data.
pub fn allow_words(count: usize) {
    STATE.with_borrow_mut(|state| {
        state.spare_atomics[0].extend((0..count).map(|_| AtomicU64::new(0)));
        state.spare_cells.extend((0..count).map(|_| UnsafeCell::new(())));
    });
}

pub fn atomic_at(address: usize, first_value: u64) -> Rc<AtomicU64> {
    STATE.with_borrow_mut(|State { atomics, spare_atomics, .. }| {
        atomics.entry(address).or_insert_with(|| Rc::new(spare_atomics[first_value as usize].pop().unwrap())).clone()
    })
}

fn cell_at<T>(address: *const T) -> Rc<UnsafeCell<()>> {
    STATE.with_borrow_mut(|State { cells, spare_cells, .. }| {
        cells.entry(address.addr()).or_insert_with(|| Rc::new(spare_cells.pop().unwrap())).clone()
    })
}

/// Fails unless the last write to this address happened before.
pub fn note_read<T>(address: *const T) {
    cell_at(address).with(|_| ());
}

/// Fails unless every earlier use of this address happened before.
pub fn note_write<T>(address: *const T) {
    cell_at(address).with_mut(|_| ());
}

/// The ordering that the caller gets, given the one that it asks for.
#[track_caller]
pub fn granted(asked: Ordering) -> Ordering {
    let site = Location::caller();
    STATE.with_borrow_mut(|state| {
        state.ordered_sites.extend((asked != Relaxed).then_some(site));
        if state.weakened == Some(site) { Relaxed } else { asked }
    })
}

fn explore(model: fn()) {
    let mut explorer = loom::model::Builder::new();
    explorer.preemption_bound = Some(3);
    explorer.max_branches = 5000;
    explorer.check(move || {
        STATE.with_borrow_mut(|state| {
            let ordered_sites = core::mem::take(&mut state.ordered_sites);
            *state = State { ordered_sites, weakened: state.weakened, ..State::default() };
            (1..).zip(&mut state.spare_atomics[1..]).for_each(|(value, spare)| spare.push(AtomicU64::new(value)));
        });
        allow_words(8);
        model();
    });
}

/// The models hold, and each ordering that they pass through is needed by one of them. Returns how many there are.
pub fn verify(models: &[fn()]) -> usize {
    models.iter().copied().for_each(explore);
    let sites = STATE.with_borrow(|state| state.ordered_sites.clone());
    for &site in &sites {
        STATE.with_borrow_mut(|state| state.weakened = Some(site));
        let is_noticed = models.iter().any(|&model| catch_unwind(|| explore(model)).is_err());
        assert!(is_noticed, "no model fails without the ordering at {site}");
    }
    sites.len()
}
