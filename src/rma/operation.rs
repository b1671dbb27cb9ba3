//! Operations on window memory that this process can reach.

use super::control::Control;
use crate::datatype::{Buffer, Datatype, Plain, Predefined};
use crate::ensure;
use crate::error::{Doing, Result};
use crate::op::{Builtin, Reducer};
use crate::sys::cross_memory;
use nix::sys::uio::{RemoteIoVec, process_vm_readv, process_vm_writev};
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};
use std::io::{IoSlice, IoSliceMut};

/// The kernel takes so many runs in a call, and moves less than 2 GiB.
const RUNS_PER_CALL: usize = 1024;
const LONGEST_RUN: usize = 1 << 20;

/// Where a target's window starts.
#[derive(Clone, Copy)]
pub enum Memory {
    Mapped(*mut u8),
    Attached { pid: Pid, base: usize },
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Action {
    Put,
    Get,
    /// Atomically: fetches the old value if there is a result, then combines the operand into it.
    Accumulate(Builtin, Predefined),
    /// The operand is the new value, followed by the one to compare with.
    CompareAndSwap,
}

/// An action with its data. A buffer that the action does not use is empty.
pub struct Operation {
    pub action: Action,
    pub operand: Buffer,
    pub result: Buffer,
}

/// The bytes of a window that one operation works on.
pub trait TargetBuffer {
    /// The bytes themselves, if they are one run in this process.
    fn as_packed(&self) -> Option<&Buffer>;
    fn size(&self) -> usize;
    fn load(&self, into: &Buffer) -> Result<()>;
    fn store(&self, from: &Buffer) -> Result<()>;
}

impl Operation {
    /// `rank` is this process's.
    #[inline(always)]
    pub fn perform(&self, target_buffer: &impl TargetBuffer, control: &Control, rank: u32) -> Result<()> {
        match self.action {
            Action::Put => target_buffer.store(&self.operand),
            Action::Get => target_buffer.load(&self.result),
            Action::Accumulate(op, element) => control.atomically(rank, || self.accumulate(target_buffer, op, element)),
            Action::CompareAndSwap => control.atomically(rank, || self.compare_and_swap(target_buffer)),
        }
    }

    #[inline]
    fn accumulate(&self, target_buffer: &impl TargetBuffer, op: Builtin, element: Predefined) -> Result<()> {
        let Operation { operand, result, .. } = self;
        // Programs do pass one buffer as both, though the standard forbids it.
        if result.overlaps(operand) {
            let apart = Operation { action: self.action, operand: operand.to_scratch()?, result: result.clone() };
            return apart.accumulate(target_buffer, op, element);
        }
        let reducer = (!op.is_one_sided_only()).then(|| Reducer::builtin(op, element)).transpose()?;
        match (reducer, target_buffer.as_packed()) {
            (None, _) => {
                target_buffer.load(result)?;
                if op == Builtin::Replace { target_buffer.store(operand) } else { Ok(()) }
            }
            (Some(reducer), Some(value)) if operand.contiguous().is_some() && operand.len() == value.len() => {
                if !result.is_empty() {
                    result.copy_from(value);
                }
                reducer.apply(value, operand, value);
                Ok(())
            }
            (Some(reducer), _) => {
                let value = Buffer::scratch(target_buffer.size().min(operand.len().max(result.len())))?;
                target_buffer.load(&value)?;
                result.copy_from(&value);
                let changed = value.slice(0, operand.len());
                reducer.apply(&changed, &packed(operand)?, &changed);
                target_buffer.store(&changed)
            }
        }
    }

    fn compare_and_swap(&self, target_buffer: &impl TargetBuffer) -> Result<()> {
        let len = target_buffer.size();
        let (mut found, mut expected) = ([0; size_of::<u128>()], [0; size_of::<u128>()]);
        self.operand.read(len, &mut expected[..len]);
        target_buffer.load(&self.result)?;
        self.result.read(0, &mut found[..len]);
        if found == expected { target_buffer.store(&self.operand.slice(0, len)) } else { Ok(()) }
    }
}

fn packed(data: &Buffer) -> Result<Buffer> {
    if data.contiguous().is_some() { Ok(data.clone()) } else { data.to_scratch() }
}

impl TargetBuffer for Buffer {
    #[inline]
    fn as_packed(&self) -> Option<&Buffer> {
        self.contiguous().and(Some(self))
    }

    fn size(&self) -> usize {
        self.len()
    }

    #[inline]
    fn load(&self, into: &Buffer) -> Result<()> {
        into.copy_from(self);
        Ok(())
    }

    #[inline]
    fn store(&self, from: &Buffer) -> Result<()> {
        self.copy_from(from);
        Ok(())
    }
}

/// Bytes in a local peer's private memory, which the kernel copies.
pub struct Attached<'a> {
    pub pid: Pid,
    pub address: usize,
    pub datatype: &'a Datatype,
    pub len: usize,
}

impl Attached<'_> {
    /// The address of the first `len` bytes, if they are one run. Should copying that fail, the batches say why.
    fn as_run(&self, len: usize) -> Option<u64> {
        let count = len.div_ceil(self.datatype.size().max(1));
        // SAFETY: only its address is used.
        let run = unsafe { Plain::new(std::ptr::without_provenance_mut(self.address), count, self.datatype) };
        run.map(|run| run.start().addr() as u64)
    }

    /// Hands `copy` the first `len` bytes in batches: each part of `local` with the runs that it corresponds to.
    fn in_batches(
        &self,
        local: *mut u8,
        len: usize,
        copy: impl Fn(*mut u8, usize, &[RemoteIoVec]) -> nix::Result<usize>,
    ) -> Result<()> {
        let mut runs = Vec::new();
        self.datatype.for_each_run(0..len, |at, len| {
            let start = self.address.wrapping_add_signed(at);
            let piece = |done| RemoteIoVec { base: start + done, len: LONGEST_RUN.min(len - done) };
            runs.extend((0..len).step_by(LONGEST_RUN).map(piece));
        });
        let mut done = 0;
        for batch in runs.chunks(RUNS_PER_CALL) {
            let len = batch.iter().map(|run| run.len).sum();
            let copied = copy(local.wrapping_add(done), len, batch).doing("reaching the target's window")?;
            ensure!(copied == len, RmaRange, "part of the target's window is not memory that it may use");
            done += len;
        }
        Ok(())
    }
}

impl TargetBuffer for Attached<'_> {
    fn as_packed(&self) -> Option<&Buffer> {
        None
    }

    fn size(&self) -> usize {
        self.len
    }

    fn load(&self, into: &Buffer) -> Result<()> {
        let len = self.len.min(into.len());
        let Some(start) = into.contiguous() else {
            let stage = Buffer::scratch(len)?;
            return self.load(&stage).map(|()| into.copy_from(&stage));
        };
        // SAFETY: `into` has room.
        if self.as_run(len).is_some_and(|run| unsafe { cross_memory::read(self.pid.as_raw(), run, start, len) }) {
            return Ok(());
        }
        self.in_batches(start, len, |local, len, runs| {
            // SAFETY: a part of `into`, which only the kernel touches through this slice.
            let local = unsafe { std::slice::from_raw_parts_mut(local, len) };
            process_vm_readv(self.pid, &mut [IoSliceMut::new(local)], runs)
        })
    }

    fn store(&self, from: &Buffer) -> Result<()> {
        let Some(start) = from.contiguous() else { return self.store(&from.to_scratch()?) };
        let len = from.len();
        // SAFETY: the run lies in the target's window.
        if self.as_run(len).is_some_and(|run| unsafe { cross_memory::write(self.pid.as_raw(), run, start, len) }) {
            return Ok(());
        }
        self.in_batches(start, len, |local, len, runs| {
            // SAFETY: a part of `from`, which only the kernel touches through this slice.
            let local = unsafe { std::slice::from_raw_parts(local, len) };
            process_vm_writev(self.pid, &[IoSlice::new(local)], runs)
        })
    }
}
