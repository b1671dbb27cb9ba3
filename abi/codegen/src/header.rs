//! Writes the Rust declarations from which cbindgen makes `mpi.h`. The types are in `abi/standard/src/c_types.rs`.

use crate::Interface;
use crate::shells::join;
use crate::tables::Constant;

pub fn declarations(interface: &Interface) -> String {
    let mut text = String::new();
    for section in interface.constants.iter().chain(&interface.handles) {
        let c_type = section.c_type.in_rust();
        let cast = if c_type == "c_int" { String::new() } else { format!(" as {c_type}") };
        for Constant { name, number, .. } in &section.rows {
            text += &format!("pub const {name}: {c_type} = {number}{cast};\n");
        }
    }
    for (form, c_type) in [("F", "MPI_Fint"), ("F08", "MPI_F08_status")] {
        for what in ["STATUS", "STATUSES"] {
            text += &format!("#[no_mangle] pub static mut MPI_{form}_{what}_IGNORE: *mut {c_type} = 0;\n");
        }
    }
    for prefix in ["", "P"] {
        for procedure in &interface.procedures {
            let parameters = procedure.parameters().map(|it| format!("r#{}: {}", it.name, it.c_type.in_rust()));
            let parameters = join(parameters.chain(procedure.is_variadic.then(|| "_: ...".to_owned())));
            let result = procedure.returns.as_ref().map_or("c_int".to_owned(), |result| result.c_type.in_rust());
            let name = &procedure.name;
            text += &format!("#[no_mangle] pub unsafe extern \"C\" fn {prefix}{name}({parameters}) -> {result} {{}}\n");
        }
    }
    text
}

/// Does the two things that cbindgen cannot: it has no function types, only pointers to them, and it leaves a cast
/// or a negative number in a macro without parentheses.
pub fn finish(header: &str) -> String {
    let finish_line = |line: &str| match line.strip_prefix("#define ").and_then(|rest| rest.split_once(' ')) {
        Some((name, value)) if name.starts_with("MPI_") && value.starts_with(['(', '-']) => {
            format!("#define {name} ({value})")
        }
        _ if line.contains("errhandler_function)(") => line.replacen("(*", "(", 1).replace(");", ", ...);"),
        _ if line.starts_with("typedef ") => line.replacen("(*", "(", 1),
        _ => line.to_owned(),
    };
    let lines = header.lines().map(finish_line).collect::<Vec<_>>();
    let is_one_liner = |line: &String| line.starts_with("#define MPI") || line.ends_with(");");
    let mut text = String::new();
    for (number, line) in lines.iter().enumerate() {
        let separates_one_liners = || is_one_liner(&lines[number - 1]) && is_one_liner(&lines[number + 1]);
        if !(line.is_empty() && separates_one_liners()) {
            text += &format!("{line}\n");
        }
    }
    text
}
