//! Strings. C ends them with a zero; Fortran passes their length and pads them with blanks.

use super::raw::keeps_raw;
use super::{Arg, Form, Later, Raw};
use starling::ensure;
use starling::error::Result;
use std::ffi::{CStr, OsStr, OsString, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// What the `Raw` of a Fortran string, or of an array of them, points to.
#[derive(Clone, Copy)]
pub struct FortranText {
    pub start: *mut u8,
    pub len: usize,
}

fn fortran_text(raw: Raw) -> FortranText {
    // SAFETY: the Fortran entry point has put one on its stack.
    unsafe { raw.pointer::<FortranText>().read() }
}

/// The string at an index of a Fortran array, without the blanks around it.
fn fortran_string(raw: Raw, index: usize) -> OsString {
    let text = without_trailing_blanks(padded_string(&raw, index)).as_bytes();
    OsStr::from_bytes(&text[text.iter().take_while(|&&byte| byte == b' ').count()..]).to_owned()
}

pub fn without_trailing_blanks(text: &OsStr) -> &OsStr {
    let text = text.as_bytes();
    OsStr::from_bytes(&text[..text.iter().rposition(|&byte| byte != b' ').map_or(0, |last| last + 1)])
}

fn padded_string(raw: &Raw, index: usize) -> &OsStr {
    let FortranText { start, len } = fortran_text(*raw);
    // SAFETY: by the contract of `Raw`. The compiler passes an address even for an empty string.
    OsStr::from_bytes(unsafe { std::slice::from_raw_parts(start.add(index * len), len) })
}

/// The string at an address that came through a `Raw` and is not null.
fn c_string(address: i64) -> OsString {
    // SAFETY: by the contract of `Raw`.
    OsStr::from_bytes(unsafe { CStr::from_ptr(address as *const c_char) }.to_bytes()).to_owned()
}

/// The strings at a `char **`, up to a null pointer.
fn c_strings(list: *const *const c_char) -> impl Iterator<Item = OsString> {
    // SAFETY: by the contract of `Raw`; nothing is read past the null pointer.
    let pointers = (0..).map_while(move |index| (!list.is_null()).then(|| unsafe { list.add(index).read() }));
    pointers.take_while(|pointer| !pointer.is_null()).map(|pointer| c_string(pointer as i64))
}

/// Every `step`th string of a Fortran array, up to a blank one.
fn fortran_strings(raw: Raw, first: usize, step: usize) -> Vec<OsString> {
    if fortran_text(raw).start.is_null() {
        return Vec::new();
    }
    (first..).step_by(step).map(|index| fortran_string(raw, index)).take_while(|text| !text.is_empty()).collect()
}

/// C: const char *
impl Arg for OsString {
    type Raw = Raw;

    fn accept(raw: Raw) -> Result<OsString> {
        Ok(if raw.is_fortran() { fortran_string(raw, 0) } else { c_string(raw.non_null()?.bits()) })
    }
}

/// One of the library's own names, which are all ASCII. Text that the program chooses is an `OsString`.
///
/// C: const char *
impl Arg for String {
    type Raw = Raw;

    fn accept(raw: Raw) -> Result<String> {
        Ok(OsString::accept(raw)?.to_string_lossy().into_owned())
    }
}

/// C: const char *
impl Arg for PathBuf {
    type Raw = Raw;

    fn accept(raw: Raw) -> Result<PathBuf> {
        OsString::accept(raw).map(PathBuf::from)
    }
}

/// A name or a message, in which leading blanks count in Fortran too.
///
/// C: const char *
pub struct Label(pub OsString);

impl Arg for Label {
    type Raw = Raw;

    fn accept(raw: Raw) -> Result<Label> {
        match raw.is_fortran() {
            true => Ok(Label(without_trailing_blanks(padded_string(&raw, 0)).into())),
            false => OsString::accept(raw).map(Label),
        }
    }
}

/// Where a string goes. As `Later<TextOut>` it may be null until it is used.
///
/// C: char *
pub struct TextOut(Raw);

/// The arguments of a command, or `MPI_ARGV_NULL`.
///
/// C: char **
pub struct Argv(Raw);

/// The arguments of several commands, or `MPI_ARGVS_NULL`.
///
/// C: char ***
pub struct Argvs(Raw);

/// C: char **
pub struct Commands(Raw);

/// The `argc` that `MPI_Init` is free to ignore.
///
/// C: int *
pub struct MainArgc(pub Raw);

/// The `argv` that `MPI_Init` is free to ignore.
///
/// C: char ***
pub struct MainArgv(pub Raw);

keeps_raw!(Raw::non_null => TextOut);
keeps_raw!(Ok => Argv, Argvs, Commands, MainArgc, MainArgv);

impl TextOut {
    /// Writes as much as fits in `capacity` bytes, C's closing zero included, and returns that length.
    pub fn set(&self, text: impl AsRef<OsStr>, capacity: usize) -> usize {
        let text = text.as_ref().as_bytes();
        let Some(room) = capacity.checked_sub(1) else { return 0 };
        let (start, room, padding, end) = if self.0.is_fortran() {
            let FortranText { start, len } = fortran_text(self.0);
            (start, room.min(len), b' ', len)
        } else {
            (self.0.pointer(), room, 0, text.len().min(room) + 1)
        };
        let len = text.len().min(room);
        // SAFETY: by the contract of `Raw`, `end` bytes may be written.
        unsafe {
            start.copy_from_nonoverlapping(text.as_ptr(), len);
            start.add(len).write_bytes(padding, end - len);
        }
        len
    }
}

impl Later<TextOut> {
    /// Writes as much as fits in `room`, which may be none, and returns the room that the whole text needs. Only C
    /// counts a closing zero in either.
    pub fn set_and_measure(&self, text: impl AsRef<OsStr>, room: u32, form: Form) -> Result<u32> {
        let text = text.as_ref();
        let closing_zero = usize::from(!form.is_fortran);
        if room > 0 {
            self.get()?.set(text, room as usize + 1 - closing_zero);
        }
        Ok((text.len() + closing_zero) as u32)
    }
}

impl Argv {
    pub fn read(&self) -> Vec<OsString> {
        if self.0.is_fortran() { fortran_strings(self.0, 0, 1) } else { c_strings(self.0.pointer()).collect() }
    }

    /// Of a C list that need not end in a null pointer.
    pub fn read_at_most(&self, argc: usize) -> Vec<OsString> {
        c_strings(self.0.pointer()).take(argc).collect()
    }
}

impl Argvs {
    /// Those of one command out of `count`.
    pub fn read(&self, command: usize, count: usize) -> Vec<OsString> {
        match self.0.bits() {
            0 => Vec::new(),
            _ if self.0.is_fortran() => fortran_strings(self.0, command, count),
            _ => c_strings(self.0.load_bits(command) as _).collect(),
        }
    }
}

impl Commands {
    pub fn read(&self, count: usize) -> Result<Vec<OsString>> {
        if self.0.is_fortran() {
            return Ok((0..count).map(|index| fortran_string(self.0, index)).collect());
        }
        let commands: Vec<_> = c_strings(self.0.non_null()?.pointer()).take(count).collect();
        ensure!(commands.len() == count, Arg, "{}[{}] is a null pointer", self.0.name(), commands.len());
        Ok(commands)
    }
}
