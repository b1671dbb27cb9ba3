//! Taking leave of a foreign launcher is put off until the process exits: a finalized session may be followed by
//! another, but a launcher that has been left cannot be joined again.

use std::sync::Mutex;

struct State {
    /// A forked child inherits exit handlers, but must not speak for its parent.
    process: u32,
    is_active: bool,
    is_exiting: bool,
    farewell: Option<Box<dyn FnOnce() + Send>>,
}

static STATE: Mutex<State> = Mutex::new(State { process: 0, is_active: true, is_exiting: false, farewell: None });

/// Runs `farewell` at exit, unless MPI is still in use then, which launchers must see as a failure.
pub fn set(farewell: impl FnOnce() + Send + 'static) {
    extern "C" fn exiting() {
        update(|state| state.is_exiting = true);
    }
    update(|state| {
        state.process = std::process::id();
        state.farewell = Some(Box::new(farewell));
    });
    // SAFETY: the handler may run at any time.
    unsafe { libc::atexit(exiting) };
}

/// The program may finalize from an exit handler that runs after ours.
pub fn set_active(is_active: bool) {
    update(|state| state.is_active = is_active);
}

fn update(change: impl FnOnce(&mut State)) {
    let mut state = STATE.lock().unwrap();
    change(&mut state);
    if state.is_exiting
        && !state.is_active
        && state.process == std::process::id()
        && let Some(farewell) = state.farewell.take()
    {
        farewell();
    }
}
