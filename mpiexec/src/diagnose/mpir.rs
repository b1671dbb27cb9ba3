//! The MPIR Process Acquisition Interface: the symbols through which a debugger of `mpiexec` finds the ranks.

#![allow(non_upper_case_globals, reason = "the interface fixes the names")]

use starling::diagnose::notes::ProcessInfo;
use std::collections::BTreeMap;
use std::ffi::{CString, OsString, c_char, c_int};
use std::hint::black_box;
use std::os::unix::ffi::OsStringExt;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI32, AtomicPtr};

const MPIR_DEBUG_SPAWNED: c_int = 1;

/// `MPIR_PROCDESC`.
#[repr(C)]
struct ProcessDescriptor {
    host_name: *const c_char,
    executable_name: *const c_char,
    pid: c_int,
}

#[unsafe(no_mangle)]
static MPIR_proctable: AtomicPtr<ProcessDescriptor> = AtomicPtr::new(std::ptr::null_mut());
#[unsafe(no_mangle)]
static MPIR_proctable_size: AtomicI32 = AtomicI32::new(0);
#[unsafe(no_mangle)]
static MPIR_debug_state: AtomicI32 = AtomicI32::new(0);
/// The debugger writes it.
#[unsafe(no_mangle)]
static MPIR_being_debugged: AtomicI32 = AtomicI32::new(0);
/// By being there, it says that this process is no rank.
#[unsafe(no_mangle)]
static MPIR_i_am_starter: AtomicI32 = AtomicI32::new(0);
/// By being there, it says that we release the ranks, so that the debugger need not attach to all.
#[unsafe(no_mangle)]
static MPIR_partial_attach_ok: AtomicI32 = AtomicI32::new(0);

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn MPIR_Breakpoint() {
    // The linker would drop what nothing refers to.
    black_box([&MPIR_i_am_starter, &MPIR_partial_attach_ok, &MPIR_proctable_size, &MPIR_debug_state]);
    black_box(&MPIR_proctable);
}

pub fn is_being_debugged() -> bool {
    black_box(&MPIR_being_debugged).load(SeqCst) != 0
}

/// The ranks that have started MPI, until all have.
#[derive(Default)]
pub struct ProcessTable(BTreeMap<u32, ProcessInfo>);

impl ProcessTable {
    /// The last rank completes the table. It is never freed, as a debugger may attach at any time.
    pub fn take_in(&mut self, rank: u32, process: ProcessInfo) {
        let size = process.job_size;
        self.0.insert(rank, process);
        if self.0.len() < size as usize {
            return;
        }
        let leak = |text: OsString| CString::new(text.into_vec()).unwrap_or_default().into_raw().cast_const();
        let table = std::mem::take(&mut self.0).into_values().map(|process| ProcessDescriptor {
            host_name: leak(process.host),
            executable_name: leak(process.executable),
            pid: process.pid,
        });
        MPIR_proctable.store(Vec::from_iter(table).leak().as_mut_ptr(), SeqCst);
        MPIR_proctable_size.store(size as c_int, SeqCst);
        MPIR_debug_state.store(MPIR_DEBUG_SPAWNED, SeqCst);
        MPIR_Breakpoint();
    }
}
