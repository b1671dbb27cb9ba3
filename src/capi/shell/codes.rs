//! Error codes. The library's own are plain classes, because programs compare the two; what more is known of an error
//! is kept for `MPI_Error_string` until the next one of its class.

use crate::abi;
use starling::error::{Class, Error};
use starling::sys::lock::{self, Guarded};
use std::cell::RefCell;
use std::collections::BTreeMap;

macro_rules! number {
    ($($variant:ident $name:ident $meaning:literal,)*) => {
        pub fn code_of_class(class: Class) -> i32 {
            match class {
                $(Class::$variant => abi::$name,)*
            }
        }
    };
}

starling::with_error_classes!(number);

pub fn class_of_code(code: i32) -> Option<Class> {
    Class::ALL.iter().copied().find(|class| code_of_class(*class) == code)
}

static LAST_MESSAGES: Guarded<RefCell<BTreeMap<i32, String>>> = Guarded::new(RefCell::new(BTreeMap::new()));

/// The code under which the program gets an error, as a result or in a status.
pub fn code_of(error: &Error) -> i32 {
    error.user_code().unwrap_or_else(|| {
        let code = code_of_class(error.class());
        LAST_MESSAGES.get(lock::entered()).borrow_mut().insert(code, error.to_string());
        code
    })
}

/// What went wrong the last time that the program was given this code.
pub fn last_message(code: i32) -> Option<String> {
    LAST_MESSAGES.get(lock::entered()).borrow().get(&code).cloned()
}

/// One of `abi::MPI_T_ERR_*`.
pub struct ToolError(pub i32);

pub type ToolResult<T = ()> = Result<T, ToolError>;

impl From<Error> for ToolError {
    fn from(error: Error) -> ToolError {
        ToolError(match error.class() {
            Class::Request => abi::MPI_T_ERR_INVALID_HANDLE,
            Class::Session => abi::MPI_T_ERR_INVALID_SESSION,
            Class::NoMem => abi::MPI_T_ERR_MEMORY,
            _ => abi::MPI_T_ERR_INVALID,
        })
    }
}
