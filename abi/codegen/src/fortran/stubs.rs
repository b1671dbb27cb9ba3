//! Writes the Fortran names that end in no underscore, as assembly that jumps to those with one.
//!
//! They stay out of the main libraries, where they would take the place of a C program's own `mpi_init`.

use crate::Code;

const MACROS: &str = r#"
#ifdef __aarch64__
#define JUMP(name) b name
#else
#define JUMP(name) jmp name@PLT
#endif
#define LABEL(name) .weak name; .type name, %function; name:
.section .note.GNU-stack, "", %progbits
.text
"#;

pub fn generate(entry_points: &Code) -> String {
    let mut text = MACROS.to_owned();
    for name in &entry_points.fortran_names {
        text += &format!("LABEL({name}) LABEL({}) JUMP({name}_)\n", name.to_uppercase());
    }
    text
}
