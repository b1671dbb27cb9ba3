//! Asks a Python interpreter in this process which line it is running. All that it uses is in the stable ABI of 3.10.

use super::labels::PythonLine;
use crate::sys::loader::global_function;
use crate::sys::lock;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::null_mut;
use std::sync::LazyLock;

type Object = *mut c_void;

struct Api {
    is_initialized: unsafe extern "C" fn() -> c_int,
    thread_state: unsafe extern "C" fn() -> *mut c_void,
    take_gil: unsafe extern "C" fn() -> c_int,
    release_gil: unsafe extern "C" fn(c_int),
    fetch_error: unsafe extern "C" fn(*mut Object, *mut Object, *mut Object),
    restore_error: unsafe extern "C" fn(Object, Object, Object),
    current_frame: unsafe extern "C" fn() -> Object,
    line_number: unsafe extern "C" fn(Object) -> c_int,
    attribute: unsafe extern "C" fn(Object, *const c_char) -> Object,
    as_utf8: unsafe extern "C" fn(Object, *mut isize) -> *const c_char,
    release: unsafe extern "C" fn(Object),
}

// SAFETY: the types are those of `Python.h`.
static API: LazyLock<Option<Api>> = LazyLock::new(|| unsafe {
    Some(Api {
        is_initialized: global_function(c"Py_IsInitialized")?,
        thread_state: global_function(c"PyGILState_GetThisThreadState")?,
        take_gil: global_function(c"PyGILState_Ensure")?,
        release_gil: global_function(c"PyGILState_Release")?,
        fetch_error: global_function(c"PyErr_Fetch")?,
        restore_error: global_function(c"PyErr_Restore")?,
        current_frame: global_function(c"PyEval_GetFrame")?,
        line_number: global_function(c"PyFrame_GetLineNumber")?,
        attribute: global_function(c"PyObject_GetAttrString")?,
        as_utf8: global_function(c"PyUnicode_AsUTF8AndSize")?,
        release: global_function(c"Py_DecRef")?,
    })
});

/// This thread's line. It leaves the library lock meanwhile, since the holder of the GIL may be waiting for that.
pub fn current_line() -> Option<PythonLine> {
    // SAFETY: both may be called at any time, without the GIL.
    let api = API.as_ref().filter(|api| unsafe { (api.is_initialized)() != 0 && !(api.thread_state)().is_null() })?;
    // SAFETY: the interpreter is running, and its GIL is held around the rest.
    lock::released(|| unsafe {
        let gil = (api.take_gil)();
        // A destructor may call MPI while an exception is on its way.
        let (mut kind, mut value, mut traceback) = (null_mut(), null_mut(), null_mut());
        (api.fetch_error)(&mut kind, &mut value, &mut traceback);
        let line = api.line_of((api.current_frame)());
        (api.restore_error)(kind, value, traceback);
        (api.release_gil)(gil);
        line
    })
}

/// Each method needs the GIL, and an object that is alive or null.
impl Api {
    /// Frames in mpi4py's own modules count as part of the call.
    unsafe fn line_of(&self, frame: Object) -> Option<PythonLine> {
        // SAFETY: passed on from the caller. Only a frame has an `f_code`.
        unsafe {
            let names = |code| Some((self.text(code, c"co_filename")?, self.text(code, c"co_name")?));
            let (file, function) = self.with_attribute(frame, c"f_code", names)?;
            let caller = || self.with_attribute(frame, c"f_back", |caller| self.line_of(caller));
            let outer = file.contains("-packages/mpi4py/").then(caller).flatten();
            outer.or_else(|| Some(PythonLine { file, function, line: (self.line_number)(frame).try_into().ok()? }))
        }
    }

    unsafe fn text(&self, object: Object, name: &CStr) -> Option<String> {
        // SAFETY: passed on from the caller. The bytes last as long as their string.
        unsafe {
            self.with_attribute(object, name, |string| {
                let bytes = (self.as_utf8)(string, null_mut());
                (!bytes.is_null()).then(|| CStr::from_ptr(bytes).to_string_lossy().into())
            })
        }
    }

    unsafe fn with_attribute<T>(&self, object: Object, name: &CStr, read: impl Fn(Object) -> Option<T>) -> Option<T> {
        // SAFETY: passed on from the caller. The new reference is released once.
        unsafe {
            let value =
                (!object.is_null()).then(|| (self.attribute)(object, name.as_ptr())).filter(|it| !it.is_null())?;
            let result = read(value);
            (self.release)(value);
            result
        }
    }
}
