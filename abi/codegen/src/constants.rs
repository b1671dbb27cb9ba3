//! Writes the constants of an ABI crate's `abi` module.

use crate::tables::Constant;
use crate::{Abi, Code, Interface};

pub fn generate(interface: &Interface) -> Code {
    let mut code = Code::default();
    let keys = interface.handles.iter().filter(|section| section.c_type.base == "int");
    for section in interface.constants.iter().chain(keys) {
        let is_wide = section.c_type.pointers > 0 || interface.abi.is_wide(&section.c_type);
        for Constant { name, number, .. } in &section.rows {
            code.line(format!("pub const {name}: {} = {number};", if is_wide { "i64" } else { "i32" }));
        }
    }

    code.line("/// The predefined handles of each C type, the null handle first: name, value in C, value in Fortran.");
    code.line("#[allow(non_upper_case_globals)] pub mod handles {");
    for section in &interface.handles {
        let mut rows = String::new();
        for Constant { name, number, symbol } in &section.rows {
            let value = match symbol.as_ref().zip(section.object_size) {
                Some((symbol, size)) => {
                    code.object(symbol, size);
                    format!("&raw const {symbol}")
                }
                None => format!("std::ptr::without_provenance(isize::cast_unsigned({number}))"),
            };
            // MPICH's Fortran has keys of its own for the predefined attributes: the next numbers.
            let is_shifted = interface.abi == Abi::Mpich && section.c_type.base == "int" && !rows.is_empty();
            rows += &format!("({name:?}, {value}, {}),\n", number + i32::from(is_shifted));
        }
        code.line(format!("pub const {}: &[(&str, *const u8, i32)] = &[{rows}];", section.c_type.base));
    }
    code.line("}");
    code
}
