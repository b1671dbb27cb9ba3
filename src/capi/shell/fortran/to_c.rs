//! Turns the arguments of a Fortran call into those of the same call in C, and its results back.

use crate::abi;
use crate::capi::arg::*;
use crate::capi::handle::kind::Kind;
use starling::comm::Comm;
use starling::sys::lock;
use std::ffi::{CStr, CString, OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::rc::Rc;

/// What one argument needs. Scalars have been loaded and sentinels translated already.
#[derive(Clone, Copy)]
pub enum ToC {
    Same,
    Handle(&'static Kind),
    /// One integer or an array of them, which C has as other numbers or in another width.
    Behind {
        mapping: Mapping,
        is_wide: bool,
        is_input: bool,
    },
    /// A callback or its state.
    PassedOn,
    Text,
    Label,
    TextOut,
    Argv,
    Argvs,
    Commands,
}

#[derive(Clone, Copy)]
pub enum Mapping {
    #[cfg_attr(abi = "standard", expect(dead_code, reason = "only procedures that MPI 3.0 removed have it"))]
    Same,
    Handle(&'static Kind),
    Index,
    /// The room for a string, in which C counts a closing zero.
    Room,
}

impl Mapping {
    fn to_c(self, bits: i64) -> i64 {
        match self {
            Mapping::Same => bits,
            Mapping::Handle(kind) => kind.fortran_to_c(bits),
            Mapping::Index => Index::from_fortran(bits),
            Mapping::Room => bits + i64::from(bits > 0 && bits < i32::MAX.into()),
        }
    }

    fn to_fortran(self, bits: i64) -> i64 {
        match self {
            Mapping::Same => bits,
            Mapping::Handle(kind) => kind.c_to_fortran(bits),
            Mapping::Index => Index::to_fortran(bits),
            Mapping::Room => bits - 1,
        }
    }
}

/// C's copy of something that the call may change.
enum Copied {
    Integers { fortran: Raw, in_c: Raw, before: Vec<i64>, mapping: Mapping, _memory: Vec<i64> },
    Text { fortran: Raw, bytes: Vec<u8> },
}

/// Fills the place of a result. It is no handle and no index.
const NO_RESULT: i64 = i32::MAX as i64;

/// Fills a string's room, so that one which the call has not written has no closing zero.
const UNWRITTEN: u8 = 0xff;

/// The longest string that any procedure gives, with its closing zero.
const ROOM_FOR_TEXT: usize = 8192 + 1;

#[derive(Default)]
pub struct Arguments {
    pub words: Vec<usize>,
    pub passed_on: Vec<Raw>,
    copies: Vec<Copied>,
    strings: Vec<CString>,
    lists: Vec<Vec<usize>>,
}

impl Arguments {
    pub fn new(procedure: &CStr, parameters: &[ToC], arguments: &[Raw]) -> Arguments {
        let (mut in_c, call) = (Arguments::default(), FortranCall { procedure, arguments });
        for (&to_c, &raw) in parameters.iter().zip(arguments) {
            let word = in_c.convert(to_c, raw, call);
            in_c.words.push(word);
        }
        in_c
    }

    fn convert(&mut self, to_c: ToC, raw: Raw, call: FortranCall) -> usize {
        match to_c {
            ToC::Same => raw.bits() as usize,
            ToC::Handle(kind) => kind.fortran_to_c(raw.bits()) as usize,
            ToC::Behind { mapping, is_wide, is_input } => {
                let given = |index| if is_input { mapping.to_c(raw.load_bits(index)) } else { NO_RESULT };
                self.integers(raw, (0..call.length_of(raw)).map(given).collect(), mapping, is_wide)
            }
            ToC::PassedOn => {
                self.passed_on.push(raw);
                raw.bits() as usize
            }
            ToC::Text => self.string(kind_of(raw)),
            ToC::Label => self.string(kind_of::<Label>(raw).0),
            ToC::TextOut => {
                let mut bytes = vec![UNWRITTEN; ROOM_FOR_TEXT];
                let word = bytes.as_mut_ptr() as usize;
                self.copies.push(Copied::Text { fortran: raw, bytes });
                word
            }
            ToC::Argv | ToC::Argvs | ToC::Commands if !call.is_root() || is_null_text(raw) => 0,
            ToC::Argv => self.strings(kind_of::<Argv>(raw).read()),
            ToC::Commands => self.strings(kind_of::<Commands>(raw).read(call.count("count")).unwrap_or_default()),
            ToC::Argvs => {
                let (argvs, count) = (kind_of::<Argvs>(raw), call.count("count"));
                let lists = (0..count).map(|command| self.strings(argvs.read(command, count))).collect();
                self.list(lists)
            }
        }
    }

    fn integers(&mut self, fortran: Raw, before: Vec<i64>, mapping: Mapping, is_wide: bool) -> usize {
        let mut memory = vec![0i64; before.len()];
        let param = if is_wide { const { &Param::c("", true) } } else { const { &Param::c("", false) } };
        // SAFETY: the memory has room for the integers in either width, and is kept beside the pointer.
        let in_c = unsafe { Raw::new(memory.as_mut_ptr() as i64, param) };
        before.iter().enumerate().for_each(|(index, &bits)| in_c.store_bits(index, bits));
        self.copies.push(Copied::Integers { fortran, in_c, before, mapping, _memory: memory });
        in_c.bits() as usize
    }

    fn string(&mut self, text: OsString) -> usize {
        let mut bytes = text.into_vec();
        bytes.truncate(bytes.iter().position(|&byte| byte == 0).unwrap_or(bytes.len()));
        self.strings.push(CString::new(bytes).expect("it has no zero"));
        self.strings[self.strings.len() - 1].as_ptr() as usize
    }

    fn strings(&mut self, texts: Vec<OsString>) -> usize {
        let strings = texts.into_iter().map(|text| self.string(text)).collect();
        self.list(strings)
    }

    fn list(&mut self, mut pointers: Vec<usize>) -> usize {
        pointers.push(0);
        self.lists.push(pointers);
        self.lists[self.lists.len() - 1].as_ptr() as usize
    }

    /// Writes only what has changed, since an input may be a constant in read-only memory.
    pub fn write_back(self) {
        for copy in self.copies {
            match copy {
                Copied::Integers { fortran, in_c, before, mapping, _memory } => {
                    for index in (0..before.len()).filter(|&index| in_c.load_bits(index) != before[index]) {
                        fortran.store_bits(index, mapping.to_fortran(in_c.load_bits(index)));
                    }
                }
                Copied::Text { fortran, bytes } => {
                    if let Ok(text) = CStr::from_bytes_until_nul(&bytes) {
                        kind_of::<TextOut>(fortran).set(OsStr::from_bytes(text.to_bytes()), ROOM_FOR_TEXT);
                    }
                }
            }
        }
    }
}

fn kind_of<T: Arg<Raw = Raw>>(text: Raw) -> T {
    T::accept(text).expect("Fortran's strings pass every check")
}

fn is_null_text(text: Raw) -> bool {
    // SAFETY: the Fortran entry point has put one on its stack.
    unsafe { (*(text.bits() as *const FortranText)).start.is_null() }
}

/// Tells the lengths of arrays from the other arguments. Where those are bad, the procedure is about to say so.
#[derive(Clone, Copy)]
struct FortranCall<'a> {
    procedure: &'a CStr,
    arguments: &'a [Raw],
}

impl FortranCall<'_> {
    fn argument(self, name: &str) -> Option<Raw> {
        self.arguments.iter().copied().find(|raw| raw.parameter() == name)
    }

    fn count(self, name: &str) -> usize {
        self.argument(name).and_then(|raw| raw.bits().try_into().ok()).unwrap_or(0)
    }

    fn with_comm<R>(self, look: impl FnOnce(&Comm) -> Option<R>) -> Option<R> {
        let _entered = lock::enter();
        look(&*Rc::<Comm>::accept(self.argument("comm")?).ok()?)
    }

    fn is_root(self) -> bool {
        self.with_comm(|comm| Some(comm.rank().into())) == self.argument("root").map(Raw::bits)
    }

    fn length_of(self, array: Raw) -> usize {
        let is_among_neighbours = self.procedure.to_bytes().windows(8).any(|part| part == b"eighbor_");
        match array.parameter() {
            "sendtypes" if self.argument("sendbuf").is_some_and(|raw| raw.bits() == abi::MPI_IN_PLACE) => 0,
            "sendtypes" if is_among_neighbours => {
                self.with_comm(|comm| Some(comm.neighbours().ok()?.destinations.len())).unwrap_or(0)
            }
            "recvtypes" if is_among_neighbours => {
                self.with_comm(|comm| Some(comm.neighbours().ok()?.sources.len())).unwrap_or(0)
            }
            "sendtypes" | "recvtypes" => self.with_comm(|comm| Some(comm.peers().size() as usize)).unwrap_or(0),
            "array_of_info" if !self.is_root() => 0,
            "array_of_datatypes" => self.count("max_datatypes"),
            name if name.starts_with("array_of_") => self.count("count").max(self.count("incount")),
            _ => 1,
        }
    }
}
