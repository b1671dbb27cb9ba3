//! The types of handle, and their predefined values in this ABI.

use crate::abi::handles;
use starling::error::Class;

pub struct Kind {
    /// With its article.
    pub noun: &'static str,
    /// Of the error that a bad handle is.
    pub class: Class,
    /// Four bits of each handle that the program is given. Not 1, which MPICH's pair types have, nor 15.
    pub(super) tag: u32,
    predefined: &'static [(&'static str, *const u8, i32)],
}

pub const COMM: Kind = Kind::new("a communicator", Class::Comm, 0, handles::MPI_Comm);
pub const DATATYPE: Kind = Kind::new("a datatype", Class::Type, 2, handles::MPI_Datatype);
pub const ERRHANDLER: Kind = Kind::new("an error handler", Class::Errhandler, 3, handles::MPI_Errhandler);
pub const FILE: Kind = Kind::new("a file", Class::File, 4, handles::MPI_File);
pub const GROUP: Kind = Kind::new("a group", Class::Group, 5, handles::MPI_Group);
pub const INFO: Kind = Kind::new("an info object", Class::Info, 6, handles::MPI_Info);
pub const MESSAGE: Kind = Kind::new("a message", Class::Request, 7, handles::MPI_Message);
pub const OP: Kind = Kind::new("an operation", Class::Op, 8, handles::MPI_Op);
pub const REQUEST: Kind = Kind::new("a request", Class::Request, 9, handles::MPI_Request);
pub const SESSION: Kind = Kind::new("a session", Class::Session, 10, handles::MPI_Session);
pub const WIN: Kind = Kind::new("a window", Class::Win, 11, handles::MPI_Win);
pub const KEYVAL: Kind = Kind::new("an attribute key", Class::Keyval, 12, handles::int);

// `ToolError` turns these classes into the tool interface's own codes.
pub const T_CVAR: Kind = Kind::new("a control variable", Class::Request, 14, handles::MPI_T_cvar_handle);
pub const T_PVAR: Kind = Kind::new("a performance variable", Class::Request, 13, handles::MPI_T_pvar_handle);
pub const T_PVAR_SESSION: Kind = Kind::new("a tool's session", Class::Session, 14, handles::MPI_T_pvar_session);

/// Only Open MPI has predefined objects whose handles differ between the languages: addresses in C.
const LANGUAGES_DIFFER: bool = cfg!(abi = "openmpi");

/// Stands for a handle that has no counterpart in the other language. It is no kind's.
const INVALID: i64 = -2;

impl Kind {
    const fn new(
        noun: &'static str,
        class: Class,
        tag: u32,
        predefined: &'static [(&'static str, *const u8, i32)],
    ) -> Kind {
        Kind { noun, class, tag, predefined }
    }

    #[inline(always)]
    pub fn null(&self) -> i64 {
        self.predefined.first().map_or(0, |(_, null, _)| *null as i64)
    }

    /// Some predefined handles have two.
    pub fn names_of(&self, bits: i64) -> impl Iterator<Item = &'static str> {
        self.predefined.iter().filter(move |(_, value, _)| *value as i64 == bits).map(|(name, ..)| *name)
    }

    pub fn named(&self, wanted: &str) -> Option<i64> {
        self.predefined.iter().find(|(name, ..)| *name == wanted).map(|(_, value, _)| *value as i64)
    }

    #[inline]
    pub fn c_to_fortran(&self, bits: i64) -> i64 {
        if !LANGUAGES_DIFFER || bits < 0 {
            return bits;
        }
        self.predefined.iter().find(|(_, c, _)| *c as i64 == bits).map_or(INVALID, |(.., fortran)| (*fortran).into())
    }

    #[inline]
    pub fn fortran_to_c(&self, bits: i64) -> i64 {
        if !LANGUAGES_DIFFER || bits < 0 {
            return bits;
        }
        self.predefined_in_fortran(bits).unwrap_or(INVALID)
    }

    /// C's value of it.
    pub fn predefined_in_fortran(&self, bits: i64) -> Option<i64> {
        self.predefined.iter().find(|(.., fortran)| i64::from(*fortran) == bits).map(|(_, c, _)| *c as i64)
    }
}

/// For the handles that callbacks are given.
pub fn any_to_fortran(bits: i64) -> i64 {
    let mut candidates = [DATATYPE, COMM, WIN, FILE, SESSION].into_iter().map(|kind| kind.c_to_fortran(bits));
    candidates.find(|fortran| *fortran != INVALID).unwrap_or(INVALID)
}
