//! What a program asks of the dynamic loader. Each answer is `None` for a file that is no dynamic ELF program.

use elf::abi::{DT_NEEDED, DT_RPATH, DT_RUNPATH, STB_GLOBAL};
use elf::{ElfStream, endian::NativeEndian};
use std::ffi::OsStr;
use std::fs::File;
use std::path::{Path, PathBuf};

fn open(program: &Path) -> Option<ElfStream<NativeEndian, File>> {
    ElfStream::open_stream(File::open(program).ok()?).ok()
}

/// The strings of the dynamic section, each with its tag.
fn dynamic_strings(program: &Path) -> Option<Vec<(i64, String)>> {
    let mut file = open(program)?;
    let entries: Vec<_> = file.dynamic().ok()??.iter().collect();
    let section = *file.section_header_by_name(".dynstr").ok()??;
    let strings = file.section_data_as_strtab(&section).ok()?;
    let tagged = entries.into_iter().filter(|entry| [DT_NEEDED, DT_RPATH, DT_RUNPATH].contains(&entry.d_tag));
    Some(tagged.filter_map(|entry| Some((entry.d_tag, strings.get(entry.d_val() as usize).ok()?.into()))).collect())
}

pub fn needed(program: &Path) -> Option<Vec<String>> {
    Some(dynamic_strings(program)?.into_iter().filter(|&(tag, _)| tag == DT_NEEDED).map(|(_, name)| name).collect())
}

/// Where the loader looks for `library` before the system's directories, if the program needs it.
pub fn search_path(program: &Path, library: &str, library_path: Option<&OsStr>) -> Option<Vec<PathBuf>> {
    let strings = dynamic_strings(program)?;
    let texts = |wanted| strings.iter().filter(move |&&(tag, _)| tag == wanted).map(|(_, text)| OsStr::new(text));
    texts(DT_NEEDED).find(|&needed| needed == library)?;
    Some(texts(DT_RPATH).chain(library_path).chain(texts(DT_RUNPATH)).flat_map(std::env::split_paths).collect())
}

/// The wanted ones among the dynamic symbols that are not weak.
pub fn strong_symbols(program: &Path, is_wanted: impl Fn(&str) -> bool) -> Option<Vec<String>> {
    let mut file = open(program)?;
    let (symbols, strings) = file.dynamic_symbol_table().ok()??;
    let strong = symbols.iter().filter(|symbol| symbol.st_bind() == STB_GLOBAL);
    let names = strong.filter_map(|symbol| strings.get(symbol.st_name as usize).ok());
    Some(names.filter(|name| is_wanted(name)).map(String::from).collect())
}
