//! The names under which programs import the routines of `src/capi/shell/fortran/mod.rs`.

use crate::c_type::HANDLES;
use crate::{Abi, Code};

pub fn define(code: &mut Code, abi: Abi) {
    let suffixes = ["", if abi == Abi::Mpich { "_f08ts" } else { "_f08" }];
    let names = suffixes.iter().flat_map(|suffix| ["mpi", "pmpi"].map(|prefix| format!("{prefix}_f_sync_reg{suffix}")));
    code.fortran_aliases(&names.collect::<Vec<_>>(), "nothing");
    if abi == Abi::Standard {
        code.alias_of_item("MPI_F_sync_reg_f08ts", "nothing");
    }
    callbacks(code, abi);
    // Our own modules have the rest in Fortran.
    match abi {
        Abi::Standard => {}
        Abi::OpenMpi => open_mpi_modules(code),
        Abi::Mpich => mpich_modules(code),
    }
}

fn callbacks(code: &mut Code, abi: Abi) {
    let mut callbacks = vec![("conversion_fn_null".to_owned(), "nothing"), ("conversion_fn_null_c".into(), "nothing")];
    for object in ["", "comm_", "type_", "win_"] {
        callbacks.extend([
            (format!("{object}dup_fn"), if object.is_empty() { "dup_integer" } else { "dup_address" }),
            (format!("{object}null_copy_fn"), "null_copy_fn"),
            (format!("{object}null_delete_fn"), "null_delete_fn"),
        ]);
    }
    for (name, function) in callbacks {
        code.fortran_aliases(&[format!("mpi_{name}")], function);
        // It is known by its address, which a stub would not share.
        if function == "nothing" {
            let bare = code.fortran_names.pop().expect("it has just been added");
            code.alias_of_item(&bare, function);
        }
        if abi != Abi::Standard {
            code.alias_of_item(&format!("__mpi_f08_callbacks_MOD_mpi_{name}"), function);
        }
    }
}

fn handle_names() -> [String; 11] {
    HANDLES.map(|handle| handle["MPI_".len()..].to_lowercase())
}

/// Both libraries name a complex type after the size of one part.
const SIZES: [(&str, usize); 12] = [
    ("character", 1),
    ("logical", 4),
    ("int8", 1),
    ("int16", 2),
    ("int32", 4),
    ("int64", 8),
    ("real32", 4),
    ("real64", 8),
    ("real128", 16),
    ("complex32", 8),
    ("complex64", 16),
    ("complex128", 32),
];

fn open_mpi_modules(code: &mut Code) {
    for module in ["mpi_f08_types", "mpi_types"] {
        for handle in handle_names() {
            code.alias_of_item(&format!("__{module}_MOD_ompi_{handle}_op_eq"), "equal");
            code.alias_of_item(&format!("__{module}_MOD_ompi_{handle}_op_ne"), "unequal");
        }
    }
    for (name, size) in SIZES {
        for rank in (1..=15).map(|rank| format!("r{rank}")).chain(["scalar".to_owned()]) {
            code.fortran_aliases(&[format!("mpi_sizeof_{name}_{rank}")], &format!("size_is_{size}"));
        }
    }
}

fn mpich_modules(code: &mut Code) {
    for handle in handle_names() {
        for (relation, function) in [("eq", "equal"), ("neq", "unequal")] {
            code.alias_of_item(&format!("__mpi_constants_MOD_{handle}{relation}"), function);
            for operands in [relation.to_owned(), format!("f08_{relation}_f"), format!("f_{relation}_f08")] {
                code.alias_of_item(&format!("__mpi_f08_types_MOD_mpi_{handle}_{operands}"), function);
            }
        }
    }
    for direction in ["f2f08", "f082f"] {
        code.alias_of_item(
            &format!("__mpi_f08_types_MOD_mpi_status_{direction}"),
            &format!("fortran_status_{direction}"),
        );
    }
    for (name, size) in SIZES {
        let mark = if name.ends_with(char::is_numeric) { "x" } else { "" };
        code.alias_of_item(&format!("__mpi_f08_types_MOD_mpi_sizeof_{mark}{name}"), &format!("size_is_{size}"));
    }
    // In `use mpi` the names end in the size, except those of MPICH 4.0 for the default kinds.
    for (names, size) in [("ch ch1 i1", 1), ("i2", 2), ("i i4 l l4 r r4", 4), ("i8 d r8 cx cx8", 8), ("cx16", 16)] {
        for name in names.split(' ').flat_map(|name| [name.to_owned(), format!("{name}v")]) {
            code.alias_of_item(&format!("__mpi_sizeofs_MOD_mpi_sizeof_{name}"), &format!("size_is_{size}"));
        }
    }
}
