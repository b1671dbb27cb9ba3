//! The kinds of object that have attributes or an error handler.

use std::fmt;

/// The kind of object that an attribute key or an error handler was made for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ObjectKind {
    Comm,
    Datatype,
    Window,
    File,
    Session,
}

impl fmt::Display for ObjectKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            ObjectKind::Comm => "communicator",
            ObjectKind::Datatype => "datatype",
            ObjectKind::Window => "window",
            ObjectKind::File => "file",
            ObjectKind::Session => "session",
        })
    }
}
