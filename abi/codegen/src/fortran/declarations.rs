//! Writes the constants, handles and sentinels, in lines that suit fixed form too.

use super::Module;
use crate::tables::Constant;
use crate::{Abi, Interface};
use std::collections::BTreeMap;

pub fn constants(interface: &Interface) -> String {
    let keys = interface.handles.iter().filter(|section| section.c_type.base == "int");
    let predefined_keys: Vec<_> = keys.flat_map(|section| &section.rows[1..]).map(|row| &row.name).collect();
    let mut text = String::new();
    for section in interface.declared_constants().iter().filter(|it| it.c_type.pointers == 0) {
        let kind = match section.c_type.base.as_str() {
            "int" => "(4)",
            "MPI_Offset" => "(8)",
            _ => continue,
        };
        for Constant { name, number, .. } in section.rows.iter().filter(|row| !row.name.starts_with("MPI_T_")) {
            let (name, number) = match name.strip_prefix("MPI_F_") {
                Some("STATUS_SIZE") => ("MPI_STATUS_SIZE".to_owned(), *number),
                Some(field) => (format!("MPI_{field}"), number + 1),
                // MPICH's Fortran has keys of its own: the next numbers.
                None if interface.abi == Abi::Mpich && predefined_keys.contains(&name) => (name.clone(), number + 1),
                // No room is needed for a closing zero.
                None => (name.clone(), number - i32::from(name.starts_with("MPI_MAX_"))),
            };
            text += &format!("      integer{kind}, parameter :: {name} = {number}\n");
        }
    }
    text
}

pub fn handles(interface: &Interface, module: Module) -> String {
    let mut text = String::new();
    for section in interface.handles.iter().filter(|section| section.c_type.is_handle()) {
        let handle = &section.c_type.base;
        for Constant { name, number, .. } in &section.rows {
            text += &match module {
                Module::Mpi => format!("      integer(4), parameter :: {name} = {number}\n"),
                Module::F08 => format!("type({handle}), parameter :: {name} = {handle}({number})\n"),
            };
        }
    }
    text
}

/// Those that all bindings share, those of `mpif.h` and `use mpi`, and those of `use mpi_f08`.
pub fn sentinels(interface: &Interface) -> [String; 3] {
    let mut places = BTreeMap::<_, Vec<_>>::new();
    for row in interface.sentinels.iter().flat_map(|section| &section.rows).filter(|row| row.number > 0) {
        places.entry(row.name.as_str()).or_default().extend(row.symbol.as_deref());
    }
    let (shared, own): (Vec<_>, Vec<_>) =
        places.iter().partition(|(name, places)| places.len() == 1 && !name.starts_with("MPI_STATUS"));
    [
        variables(shared.iter().map(|(name, places)| (**name, places[0])), Module::Mpi),
        variables(own.iter().map(|(name, places)| (**name, places[0])), Module::Mpi),
        variables(own.iter().map(|(name, places)| (**name, places[places.len() - 1])), Module::F08),
    ]
}

/// Takes names with their `SYMBOL[+OFFSET]`. A symbol that ends in an underscore is a common block.
fn variables<'a>(sentinels: impl Iterator<Item = (&'a str, &'a str)>, module: Module) -> String {
    let (mut text, mut members) = (String::new(), Vec::new());
    for (name, place) in sentinels {
        let (fortran_type, dimensions) = match (name, module) {
            ("MPI_STATUS_IGNORE", Module::Mpi) => ("integer(4)", "(MPI_STATUS_SIZE)"),
            ("MPI_STATUSES_IGNORE", Module::Mpi) => ("integer(4)", "(MPI_STATUS_SIZE, 1)"),
            ("MPI_STATUS_IGNORE", Module::F08) => ("type(MPI_Status)", ""),
            ("MPI_STATUSES_IGNORE", Module::F08) => ("type(MPI_Status)", "(1)"),
            ("MPI_ARGV_NULL", _) => ("character", "(1)"),
            ("MPI_ARGVS_NULL", _) => ("character", "(1, 1)"),
            ("MPI_ERRCODES_IGNORE" | "MPI_UNWEIGHTED" | "MPI_WEIGHTS_EMPTY", _) => ("integer(4)", "(1)"),
            _ => ("integer(4)", ""),
        };
        text += &format!("      {fortran_type} {name}{dimensions}\n");
        let (symbol, offset) = place.split_once('+').unwrap_or((place, "0"));
        match symbol.strip_suffix('_') {
            Some(block) => members.push((block, offset.parse::<usize>().expect("an offset is a number"), name)),
            None => text += &format!("bind(C, name=\"{symbol}\") :: {name}\n"),
        }
    }
    members.sort_unstable();
    members.iter().fold(text, |text, (block, _, name)| text + &format!("      common /{block}/ {name}\n"))
}
