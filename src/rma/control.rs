//! The lock of one rank's window. Local peers take it directly, and the rank's target handler takes it for others.
//!
//! The ranks of a window on one host map one block:
//!
//! ```text
//! +-----------+-----------+-----+-----------+-----------+-----+----------+----------+-----+
//! | Control 0 | Control 1 | ... | Updates 0 | Updates 1 | ... | memory 0 | memory 1 | ... |
//! +-----------+-----------+-----+-----------+-----------+-----+----------+----------+-----+
//!  \______ MPI_Win_lock ______/ \______ `atomicity` _______/ ^ a page boundary, if the library allocates
//! ```

use super::aging::{Aging, Time, Waiter};
use crate::group::Proc;
use crate::pml::Pml;
use crate::progress::until;
use crate::sys::Shared;
use serde::{Deserialize, Serialize};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

/// Marks a lock word as held by one rank, which the other bits give.
const EXCLUSIVE: u32 = 1 << 31;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum LockKind {
    Shared,
    Exclusive,
}

#[derive(Default)]
#[repr(C, align(128))]
pub struct Control {
    /// The number of shared locks, or `EXCLUSIVE` and the origin's rank.
    holders: AtomicU32,
    waiters: AtomicU32,
    aging: Aging,
}

// SAFETY: only atomics, and zero is a window that nobody has locked.
unsafe impl Shared for Control {}

/// Takes and releases locks for one origin.
#[derive(Clone, Copy)]
pub struct Locker<'a> {
    pub origin: u32,
    pub pml: &'a Pml,
    /// Whoever waits is among them.
    pub local_peers: &'a [Proc],
}

impl Locker<'_> {
    /// Takes all the locks, and holds none while it waits for one, whose holder may want another.
    #[inline]
    pub async fn lock<'c>(self, controls: impl Iterator<Item = &'c Control> + Clone, kind: LockKind) {
        if controls.clone().any(|control| control.aging.is_anybody_starving()) || !self.try_lock(controls.clone(), kind)
        {
            self.contend(controls, kind).await;
        }
    }

    async fn contend<'c>(self, controls: impl Iterator<Item = &'c Control> + Clone, kind: LockKind) {
        let waiter = Waiter::new(Time::now(), kind == LockKind::Shared);
        controls.clone().for_each(|control| _ = control.waiters.fetch_add(1, SeqCst));
        until(|| {
            let now = Time::now();
            let gives_way = controls.clone().filter(|control| !control.aging.admits(waiter, now)).count() > 0;
            let is_free =
                controls.clone().all(|control| self.holders_with(control.holders.load(SeqCst), kind).is_some());
            if is_free && gives_way {
                self.pml.progress.activity.note();
            }
            is_free && !gives_way && self.try_lock(controls.clone(), kind)
        })
        .await;
        let mut was_oldest = false;
        for control in controls {
            was_oldest |= control.aging.withdraw(waiter);
            control.waiters.fetch_sub(1, Relaxed);
        }
        if was_oldest {
            self.wake_local_peers();
        }
    }

    /// The lock word once this origin has joined the holders, if it can.
    #[inline]
    fn holders_with(self, holders: u32, kind: LockKind) -> Option<u32> {
        match kind {
            LockKind::Exclusive => (holders == 0).then_some(EXCLUSIVE | self.origin),
            LockKind::Shared => (holders & EXCLUSIVE == 0).then(|| holders + 1),
        }
    }

    /// All or none. Pairs with the subtraction in `unlock`.
    #[inline]
    fn try_lock<'c>(self, controls: impl Iterator<Item = &'c Control> + Clone, kind: LockKind) -> bool {
        let is_busy = |control: &Control| {
            control.holders.fetch_update(SeqCst, SeqCst, |old| self.holders_with(old, kind)).is_err()
        };
        let Some(taken) = controls.clone().position(is_busy) else { return true };
        controls.take(taken).for_each(|control| self.unlock(control, kind));
        false
    }

    /// Either this sees the waiter, or the waiter sees the lock free.
    #[inline]
    pub fn unlock(self, control: &Control, kind: LockKind) {
        control.holders.fetch_sub(if kind == LockKind::Exclusive { EXCLUSIVE | self.origin } else { 1 }, SeqCst);
        if control.waiters.load(SeqCst) != 0 {
            self.wake_local_peers();
        }
    }

    fn wake_local_peers(self) {
        self.local_peers.iter().for_each(|&peer| self.pml.wake(peer));
    }
}
