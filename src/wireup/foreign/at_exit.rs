//! Puts off PMI's finalize until the process exits: a finalized session may be followed by another, but PMI cannot be
//! joined again.

use std::sync::Mutex;

struct State {
    /// A forked child inherits exit handlers, but must not speak for its parent.
    process: u32,
    is_active: bool,
    is_due: bool,
    finalize: Option<Box<dyn FnOnce() + Send>>,
}

static STATE: Mutex<State> = Mutex::new(State { process: 0, is_active: true, is_due: false, finalize: None });

/// Runs `finalize` at exit, unless MPI is still in use then, which launchers must see as a failure.
pub fn set(finalize: impl FnOnce() + Send + 'static) {
    extern "C" fn exiting() {
        stop_waiting();
    }
    update(|state| {
        state.process = std::process::id();
        state.finalize = Some(Box::new(finalize));
    });
    // SAFETY: the handler may run at any time.
    unsafe { libc::atexit(exiting) };
}

/// Runs it as soon as MPI is not in use.
pub fn stop_waiting() {
    update(|state| state.is_due = true);
}

/// The program may finalize from an exit handler that runs after ours.
pub fn set_active(is_active: bool) {
    update(|state| state.is_active = is_active);
}

fn update(change: impl FnOnce(&mut State)) {
    let mut state = STATE.lock().unwrap();
    change(&mut state);
    if state.is_due
        && !state.is_active
        && state.process == std::process::id()
        && let Some(finalize) = state.finalize.take()
    {
        finalize();
    }
}
