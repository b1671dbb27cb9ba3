//! Statuses. Fortran's have the same layout as C's in every ABI.

use super::Raw;
use super::raw::keeps_raw;
use crate::abi;
use starling::ensure;
use starling::error::Result;
use starling::pml::{ANY_SOURCE, ANY_TAG, PROC_NULL, Status};

/// A status or `MPI_STATUS_IGNORE`.
///
/// C: MPI_Status *
#[derive(Clone, Copy)]
pub struct StatusOut(*mut abi::Status);

/// An array of statuses, or `MPI_STATUSES_IGNORE`.
///
/// C: MPI_Status *
#[derive(Clone, Copy)]
pub struct StatusesOut(Raw);

/// C: const MPI_Status *
pub struct StatusIn(Raw);

/// C: MPI_Status *
pub struct StatusInOut(Raw);

/// C: const MPI_Fint *
pub type FortranStatusIn = StatusIn;

/// C: MPI_Fint *
pub type FortranStatusOut = StatusInOut;

/// C: const MPI_F08_status *
pub type F08StatusIn = StatusIn;

/// C: MPI_F08_status *
pub type F08StatusOut = StatusInOut;

keeps_raw!(Ok => StatusesOut);
keeps_raw!(real_status => StatusIn, StatusInOut);

fn real_status(raw: Raw) -> Result<Raw> {
    ensure!(raw.bits() != abi::MPI_STATUS_IGNORE, Arg, "{} is MPI_STATUS_IGNORE", raw.name());
    raw.non_null()
}

impl super::Arg for StatusOut {
    type Raw = Raw;

    #[inline(always)]
    fn accept(raw: Raw) -> Result<StatusOut> {
        match raw.bits() {
            abi::MPI_STATUS_IGNORE => Ok(StatusOut::IGNORE),
            _ => Ok(StatusOut(raw.non_null()?.pointer())),
        }
    }
}

impl StatusOut {
    pub const IGNORE: StatusOut = StatusOut(std::ptr::null_mut());

    #[inline]
    pub fn is_ignored(self) -> bool {
        self.0.is_null()
    }

    /// Leaves `MPI_ERROR` alone.
    #[inline]
    pub fn set(self, status: Status) {
        if self.is_ignored() {
            return;
        }
        let source = match status.source {
            ANY_SOURCE => abi::MPI_ANY_SOURCE,
            PROC_NULL => abi::MPI_PROC_NULL,
            rank => rank.cast_signed(),
        };
        // SAFETY: by the contract of `Raw`.
        unsafe {
            (*self.0).source = source;
            (*self.0).tag = if status.tag == ANY_TAG { abi::MPI_ANY_TAG } else { status.tag };
            (*self.0).received = abi::Received::new(status.bytes, status.cancelled);
        }
    }

    /// For the calls that complete several requests, and for an empty status.
    pub fn set_error(self, code: i32) {
        if !self.is_ignored() {
            // SAFETY: by the contract of `Raw`.
            unsafe { (*self.0).error = code };
        }
    }
}

impl StatusesOut {
    /// A null pointer counts as ignored: it is the sentinel in two ABIs, and the array may be empty in the third.
    #[inline]
    pub fn is_ignored(self) -> bool {
        [abi::MPI_STATUSES_IGNORE, 0].contains(&self.0.bits())
    }

    #[inline]
    pub fn at(self, index: usize) -> StatusOut {
        if self.is_ignored() {
            StatusOut::IGNORE
        } else {
            StatusOut(self.0.pointer::<abi::Status>().wrapping_add(index))
        }
    }
}

fn decode(status: &abi::Status) -> Status {
    let source = match status.source {
        abi::MPI_ANY_SOURCE => ANY_SOURCE,
        abi::MPI_PROC_NULL => PROC_NULL,
        rank => rank.cast_unsigned(),
    };
    let (bytes, cancelled) = status.received.bytes_and_cancelled();
    Status { source, tag: if status.tag == abi::MPI_ANY_TAG { ANY_TAG } else { status.tag }, bytes, cancelled }
}

/// Lets a callback fill a status that starts empty. Gives its result and the status.
pub(super) fn fill_status<T>(fill: impl FnOnce(*mut abi::Status) -> T) -> (T, Status) {
    // SAFETY: a status is made of integers.
    let mut status: abi::Status = unsafe { std::mem::zeroed() };
    StatusOut(&raw mut status).set(Status::EMPTY);
    (fill(&raw mut status), decode(&status))
}

impl StatusIn {
    /// As the program sees it, with the ABI's sentinels.
    pub fn fields(&self) -> &abi::Status {
        // SAFETY: by the contract of `Raw`.
        unsafe { &*self.0.pointer() }
    }

    pub fn get(&self) -> Status {
        decode(self.fields())
    }
}

impl StatusInOut {
    /// As the program sees it, with the ABI's sentinels.
    pub fn fields(&mut self) -> &mut abi::Status {
        // SAFETY: by the contract of `Raw`.
        unsafe { &mut *self.0.pointer() }
    }

    /// Changes the part that the program cannot see: `bytes` and `cancelled`.
    pub fn update(mut self, change: impl FnOnce(&mut Status)) {
        let mut status = decode(self.fields());
        change(&mut status);
        self.fields().received = abi::Received::new(status.bytes, status.cancelled);
    }
}
