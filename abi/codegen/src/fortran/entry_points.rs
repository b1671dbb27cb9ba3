//! Writes the Fortran entry points. What they do at run time is in `src/capi/shell/fortran`.
//!
//! A handle of `mpi_f08` is an integer in a record, and an absent `ierror` is a null pointer, so one function serves
//! all three bindings under several names.

use super::{Passing, has_ierror, is_choice, is_detached_buffer, is_wide, passing, present, sentinels, symbols};
use crate::procedures::{Parameter, Procedure};
use crate::shells::{call, join};
use crate::{Abi, Code, Interface};

/// These give an address, which `use mpi` has a second specific procedure to take as a `C_PTR`.
const WITH_CPTR: [&str; 4] = ["alloc_mem", "win_allocate", "win_allocate_shared", "win_shared_query"];

pub fn generate(interface: &Interface) -> Code {
    let mut code = Code::default();
    sentinels::define(&mut code, interface);
    symbols::define(&mut code, interface.abi);
    for procedure in super::procedures(interface) {
        let stem = procedure.name["MPI_".len()..].to_lowercase();
        let is_only_in_f08 = stem.ends_with("_c");
        let mut function = format!("fortran_{stem}");
        define(&mut code, &function, procedure, is_only_in_f08);
        if !is_only_in_f08 {
            export(&mut code, &function, procedure, interface.abi, &stem, "");
        }
        if WITH_CPTR.contains(&stem.as_str()) {
            export(&mut code, &function, procedure, interface.abi, &stem, "_cptr");
        }

        let takes_descriptors = interface.abi == Abi::Mpich && procedure.parameters().any(is_choice);
        if takes_descriptors {
            define_with_descriptors(&mut code, &function, procedure);
            function += "_f08";
        } else if !is_only_in_f08 && procedure.parameters().any(is_detached_buffer) {
            function += "_f08";
            define(&mut code, &function, procedure, true);
        }
        let suffix = if takes_descriptors { "_f08ts" } else { "_f08" };
        export(&mut code, &function, procedure, interface.abi, &stem, suffix);
        // MPICH 4.0's name for a large-count form.
        if let (Abi::Mpich, Some(plain)) = (interface.abi, stem.strip_suffix("_c")) {
            export(&mut code, &function, procedure, interface.abi, plain, &format!("{suffix}_large"));
        }
    }
    code
}

fn export(code: &mut Code, function: &str, procedure: &Procedure, abi: Abi, stem: &str, suffix: &str) {
    let prefixes: &[&str] = match abi {
        Abi::Mpich if suffix.starts_with("_f08") => &["mpi", "pmpir"],
        Abi::OpenMpi if procedure.is_persistent_collective() => &["mpi", "pmpi", "mpix", "pmpix"],
        _ => &["mpi", "pmpi"],
    };
    for prefix in prefixes {
        code.alias_of_item(&format!("{prefix}_{stem}{suffix}_"), function);
    }
}

/// The names and types of the function's parameters.
fn signature(procedure: &Procedure) -> Vec<(String, &'static str)> {
    let lengths = present(procedure).filter(|parameter| passing(parameter, procedure) == Passing::Text);
    present(procedure)
        .map(|parameter| (format!("r#{}", parameter.name), "*mut u8"))
        .chain(has_ierror(procedure).then(|| ("ierror".to_owned(), "Ierror")))
        .chain(lengths.map(|parameter| (format!("length_of_{}", parameter.name), "usize")))
        .collect()
}

fn open(code: &mut Code, function: &str, procedure: &Procedure) {
    let parameters = join(signature(procedure).iter().map(|(name, rust_type)| format!("{name}: {rust_type}")));
    let result = match &procedure.returns {
        Some(result) if result.c_type.base == "double" => "f64",
        Some(_) => "i64",
        None => "()",
    };
    code.line(format!(r#"unsafe extern "C" fn {function}({parameters}) -> {result} {{"#));
}

fn define(code: &mut Code, function: &str, procedure: &Procedure, gives_detached_buffer: bool) {
    open(code, function, procedure);
    for parameter @ Parameter { name, .. } in procedure.parameters() {
        if is_detached_buffer(parameter) && !gives_detached_buffer {
            code.line(format!(
                "    let _ = {name}; let mut unwanted = 0usize; let {name} = (&raw mut unwanted).cast::<u8>();"
            ));
        }
        if let Some(list) = sentinels::list_for(parameter).filter(|_| passing(parameter, procedure) != Passing::Absent)
        {
            code.line(format!("    let r#{name} = translate(r#{name}, {list});"));
        }
        let param = format!("const {{ &Param::fortran({name:?}, {}) }}", is_wide(parameter, procedure));
        let raw = match passing(parameter, procedure) {
            Passing::Scalar => format!("Raw::new(Raw::new(r#{name} as i64, {param}).load_bits(0), {param})"),
            Passing::Pointer => format!("Raw::new(r#{name} as i64, {param})"),
            Passing::Text => {
                code.line(format!("    let r#{name} = FortranText {{ start: r#{name}, len: length_of_{name} }};"));
                format!("Raw::new(&raw const r#{name} as i64, {param})")
            }
            Passing::Absent => format!("Raw::new(0, const {{ &Param::c({name:?}, true) }})"),
        };
        code.line(format!("    let r#{name} = {raw};"));
    }
    let call = call(procedure, true);
    code.line(match procedure.returns {
        Some(_) => format!("    {call}\n}}"),
        None if has_ierror(procedure) => format!("    report({call}, ierror)\n}}"),
        None => format!("    {call};\n}}"),
    });
}

/// MPICH's `mpi_f08` passes a descriptor for each buffer, which may be a section with gaps.
fn define_with_descriptors(code: &mut Code, plain_function: &str, procedure: &Procedure) {
    open(code, &format!("{plain_function}_f08"), procedure);
    let is_done_on_return = !procedure.name.ends_with("_begin")
        && !procedure.name.ends_with("attach_buffer")
        && !procedure.name.ends_with("_attach")
        && !procedure.parameters().any(|it| ["MPI_Request", "MPI_Win"].contains(&it.c_type.base.as_str()));
    let takes_address_only = ["MPI_Get_address", "MPI_Address", "MPI_Free_mem"].contains(&procedure.name.as_str())
        || procedure.name.ends_with("_end");
    let counts_for_each_rank =
        procedure.parameters().any(|it| it.name == "recvbuf") && !procedure.name.contains("sendrecv");
    for argument in &procedure.arguments {
        let Some(buffer @ Parameter { name, .. }) = argument.first().filter(|it| is_choice(it)) else { continue };
        let section = match &argument[1..] {
            _ if takes_address_only => format!("Section::first_element(r#{name})"),
            _ if is_done_on_return => format!("Section::copied(r#{name}, {})", !buffer.c_type.is_const),
            [count, datatype] if !counts_for_each_rank => {
                let (wide, count, datatype) = (is_wide(count, procedure), &count.name, &datatype.name);
                code.line(format!(
                    "    let mut r#{name} = Section::described(r#{name}, {count}, {wide}, {datatype}, {:?});\n    \
                     let (r#{name}, {count}, {datatype}) = r#{name}.arguments({count}, {datatype});",
                    procedure.name
                ));
                continue;
            }
            _ => format!("Section::without_gaps(r#{name}, {:?})", procedure.name),
        };
        code.line(format!("    let mut r#{name} = {section};\n    let r#{name} = r#{name}.address();"));
    }
    code.line(format!("    {plain_function}({})\n}}", join(signature(procedure).into_iter().map(|(name, _)| name))));
}
