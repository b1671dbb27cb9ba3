//! From an address to a function and a line.

use elf::ElfBytes;
use elf::endian::AnyEndian;
use starling::diagnose::labels::Site;
use std::path::Path;
use std::process::Command;

/// As much as the binary tells: `solve (grid.c:12)`, `solve (libgrid.so)` or `libgrid.so+0x1a2b`.
pub fn describe(site: &Site) -> String {
    let object = file_name(site.object.as_ref());
    let text = match look_up(site) {
        Some((function, Some(line))) => format!("{function} ({line})"),
        // Failing a better one, `addr2line` names whichever symbol comes before.
        Some((function, None)) if has_symbol(site) == Some(true) => format!("{function} ({object})"),
        _ => format!("{object}+{:#x}", site.address),
    };
    text.replace(char::is_control, "?")
}

fn look_up(site: &Site) -> Option<(String, Option<String>)> {
    let mut command = Command::new("addr2line");
    command.args(["--functions", "--demangle", &format!("{:#x}", site.address), "-e"]).arg(&site.object);
    let output = command.env_remove("DEBUGINFOD_URLS").output().ok()?;
    let output = String::from_utf8_lossy(&output.stdout);
    let (function, place) = output.split_once('\n')?;
    let (file, line) = place.rsplit_once(':')?;
    let line = line.split_whitespace().next()?.parse::<u32>().ok().filter(|&line| line > 0);
    Some((function.into(), line.map(|line| format!("{}:{line}", file_name(file.as_ref())))))
}

fn has_symbol(site: &Site) -> Option<bool> {
    let bytes = std::fs::read(&site.object).ok()?;
    let tables = ElfBytes::<AnyEndian>::minimal_parse(&bytes).ok()?.find_common_data().ok()?;
    let mut symbols = [tables.symtab, tables.dynsyms].into_iter().flatten().flatten();
    Some(symbols.any(|symbol| site.address.wrapping_sub(symbol.st_value) < symbol.st_size))
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
