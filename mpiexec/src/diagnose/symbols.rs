//! From an address to a function and a line.

use elf::ElfStream;
use elf::endian::AnyEndian;
use std::cell::LazyCell;
use std::fs::File;
use std::ops::Range;
use std::path::Path;
use std::process::Command;

/// For each address, as much as the binary tells: `solve (grid.c:12)`, `solve (libgrid.so)` or `libgrid.so+0x1a2b`.
pub fn describe(object: &Path, addresses: &[u64]) -> Vec<String> {
    let (name, output) = (file_name(object), addr2line(object, addresses).unwrap_or_default());
    let (mut lines, symbols) = (output.lines(), LazyCell::new(|| symbol_ranges(object).unwrap_or_default()));
    let describe = |address: &u64| match lines.next().zip(lines.next().map(source_line)) {
        Some((function, Some(line))) => format!("{function} ({line})"),
        // Failing a better one, `addr2line` names whichever symbol comes before.
        Some((function, None)) if symbols.iter().any(|it| it.contains(address)) => format!("{function} ({name})"),
        _ => format!("{name}+{address:#x}"),
    };
    addresses.iter().map(describe).collect()
}

/// Two lines for each address: its function and its place.
fn addr2line(object: &Path, addresses: &[u64]) -> Option<String> {
    let mut command = Command::new("addr2line");
    command.args(["--functions", "--demangle", "-e"]).arg(object).args(addresses.iter().map(|it| format!("{it:#x}")));
    Some(String::from_utf8_lossy(&command.env_remove("DEBUGINFOD_URLS").output().ok()?.stdout).into())
}

fn source_line(place: &str) -> Option<String> {
    let (file, line) = place.rsplit_once(':')?;
    let line = line.split_whitespace().next()?.parse::<u32>().ok().filter(|&line| line > 0)?;
    Some(format!("{}:{line}", file_name(file.as_ref())))
}

fn symbol_ranges(object: &Path) -> Option<Vec<Range<u64>>> {
    let mut file = ElfStream::<AnyEndian, _>::open_stream(File::open(object).ok()?).ok()?;
    let range = |symbol: elf::symbol::Symbol| symbol.st_value..symbol.st_value.saturating_add(symbol.st_size);
    let mut ranges: Vec<_> = file.symbol_table().ok()?.into_iter().flat_map(|(table, _)| table).map(range).collect();
    ranges.extend(file.dynamic_symbol_table().ok()?.into_iter().flat_map(|(table, _)| table).map(range));
    Some(ranges)
}

pub fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
