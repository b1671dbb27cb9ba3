//! Derives everything that is written once: entry points, constants and the input of the headers.
//!
//! `build.rs` runs this for each crate under `abi/`. It reads the signatures in `src/capi`, whose `mod.rs` describes
//! the notation, and the tables `abi/constants.txt` and `abi/handles.txt`.

pub mod constants;
pub mod header;
pub mod shells;

mod abi;
mod c_type;
mod kinds;
mod procedures;
mod source;
mod tables;

pub use abi::Abi;

use std::path::Path;

/// One ABI, as the sources describe it.
pub struct Interface {
    abi: Abi,
    constants: Vec<tables::Section>,
    handles: Vec<tables::Section>,
    procedures: Vec<procedures::Procedure>,
}

impl Interface {
    /// The files and folders that [`Interface::read`] reads, from the top of the repository.
    pub const SOURCES: [&str; 3] = ["abi/constants.txt", "abi/handles.txt", "src/capi"];

    pub fn read(repository: &Path, abi: Abi) -> Interface {
        let [constants, handles, capi] = Interface::SOURCES.map(|source| repository.join(source));
        let modules = source::modules(&capi, abi);
        Interface {
            abi,
            constants: tables::read(&constants, abi),
            handles: tables::read(&handles, abi),
            procedures: procedures::find(&modules, &kinds::Kinds::find(&modules)),
        }
    }
}

/// Generated source, and the symbols that its assembly defines, which the compiler does not know to export.
#[derive(Default)]
pub struct Code {
    pub text: String,
    pub symbols: Vec<String>,
}

impl Code {
    fn line(&mut self, line: impl AsRef<str>) {
        self.text += line.as_ref();
        self.text.push('\n');
    }

    /// A weak name for a function of the same module, which a profiling library can take over.
    fn alias(&mut self, alias: &str, function: &str) {
        self.line(format!(r#"std::arch::global_asm!(".weak {alias}", ".set {alias}, {function}");"#));
        self.symbols.push(alias.to_owned());
    }

    /// Zeroed memory that only its address matters of. Rust sees it as foreign, and so finds the program's copy if
    /// there is one.
    fn object(&mut self, symbol: &str, size: usize) {
        let directives = format!(
            ".pushsection .bss; .balign 16; .globl {symbol}; .type {symbol}, %object; .size {symbol}, {size}; \
             {symbol}: .zero {size}; .popsection"
        );
        self.line(format!("std::arch::global_asm!({directives:?});"));
        self.line(format!(r#"unsafe extern "C" {{ pub static mut {symbol}: u8; }}"#));
        self.symbols.push(symbol.to_owned());
    }
}
