//! Reads one ABI's column of a table in `abi/`.

use crate::Abi;
use crate::c_type::CType;
use std::path::Path;

/// The constants of one C type.
#[derive(Clone)]
pub struct Section {
    pub c_type: CType,
    /// Of the objects whose addresses the constants are.
    pub object_size: Option<usize>,
    pub rows: Vec<Constant>,
}

#[derive(Clone)]
pub struct Constant {
    pub name: String,
    /// The value, or with a `symbol` what the table says it is.
    pub number: i32,
    pub symbol: Option<String>,
}

pub fn read(file: &Path, abi: Abi) -> Vec<Section> {
    let text = std::fs::read_to_string(file).unwrap_or_else(|cause| panic!("{}: {cause}", file.display()));
    let mut sections = Vec::new();
    for line in text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#')) {
        add(&mut sections, line, abi).unwrap_or_else(|| panic!("{}: cannot read `{line}`", file.display()));
    }
    sections
}

fn add(sections: &mut Vec<Section>, line: &str, abi: Abi) -> Option<()> {
    if let Some(heading) = line.strip_prefix('[') {
        let (c_type, size) = heading.split_once(']')?;
        sections.push(Section { c_type: CType::parse(c_type), object_size: size.trim().parse().ok(), rows: vec![] });
        return Some(());
    }
    let mut cells = line.split_whitespace();
    let (name, cell) = (cells.next()?.to_owned(), cells.nth(abi as usize)?);
    if cell != "-" {
        let (symbol, number) = cell.split_once('=').map_or((None, cell), |(symbol, number)| (Some(symbol), number));
        let number = match number.strip_prefix("0x") {
            Some(digits) => u32::from_str_radix(digits, 16).ok()?.cast_signed(),
            None => number.parse().ok()?,
        };
        sections.last_mut()?.rows.push(Constant { name, number, symbol: symbol.map(str::to_owned) });
    }
    Some(())
}
