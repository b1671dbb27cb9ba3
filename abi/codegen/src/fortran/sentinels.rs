//! The variables of `abi/sentinels.txt`.

use crate::procedures::Parameter;
use crate::shells::join;
use crate::tables::Constant;
use crate::{Code, Interface};
use std::collections::BTreeSet;

/// Defines them, a list of them for each C type, a list of their symbols, and the variables through which C knows those
/// for statuses.
pub fn define(code: &mut Code, interface: &Interface) {
    let mut symbols = BTreeSet::new();
    for section in &interface.sentinels {
        let mut rows = String::new();
        for Constant { name, number: size, symbol } in &section.rows {
            let place = symbol.as_deref().expect("a sentinel has a symbol");
            let (symbol, offset) = place.split_once('+').unwrap_or((place, "0"));
            match *size {
                0 => code.line(format!(r#"unsafe extern "C" {{ static {symbol}: u8; }}"#)),
                size => code.object(symbol, size as usize),
            }
            let address = format!("(&raw const {symbol}).wrapping_add({offset})");
            rows += &format!(
                "Sentinel {{ address: {address}, symbol: c{symbol:?}, offset: {offset}, in_c: abi::{name} }}, "
            );
            // Compilers can be told to end the name of a common block in no underscore, or in two.
            let block = symbol.strip_suffix('_').filter(|_| *size > 0);
            let others = block.into_iter().flat_map(|block| [block.to_owned(), format!("{block}__")]);
            for spelling in others.inspect(|other| code.alias_of_object(other, symbol)).chain([symbol.to_owned()]) {
                symbols
                    .insert(format!("Spelling {{ name: c{spelling:?}, of: c{symbol:?}, bound: &raw const {symbol} }}"));
            }
        }
        code.line(format!("const {}: &[Sentinel] = &[{rows}];", list_name(&section.c_type.base)));
    }
    code.line(format!("const SPELLINGS: &[Spelling] = &[{}];", join(symbols.into_iter())));
    for what in ["STATUS_IGNORE", "STATUSES_IGNORE"] {
        let rows = interface.sentinels.iter().flat_map(|section| &section.rows);
        let places: Vec<_> = rows.filter(|row| row.name.ends_with(what)).flat_map(|row| &row.symbol).collect();
        code.pointer(&format!("MPI_F_{what}"), places[0]);
        code.pointer(&format!("MPI_F08_{what}"), places[places.len() - 1]);
    }
}

fn list_name(base: &str) -> String {
    format!("{}_SENTINELS", base.trim_end_matches("_c").to_uppercase())
}

/// The list of those that a parameter may be.
pub fn list_for(parameter: &Parameter) -> Option<String> {
    let kinds = ["SendPtr", "RecvPtr", "Weights", "WeightsOut", "Argv", "Argvs", "ConversionFunction"];
    let may_be_one = kinds.iter().any(|kind| parameter.is(kind))
        || parameter.c_type.base == "MPI_Status"
        || parameter.name == "array_of_errcodes";
    may_be_one.then(|| list_name(&parameter.c_type.base))
}
