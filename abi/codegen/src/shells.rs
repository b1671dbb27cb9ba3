//! Writes the C entry points. What they do at run time is in `src/capi/shell`.

use crate::c_type::CType;
use crate::procedures::{Parameter, Procedure};
use crate::{Abi, Code, Interface};

pub fn generate(interface: &Interface) -> Code {
    let mut code = Code::default();
    for procedure in &interface.procedures {
        let (abi, name) = (interface.abi, &procedure.name);
        // A variadic procedure ignores its further arguments, which the C calling convention allows.
        let parameters = procedure.parameters().map(|it| format!("r#{}: {}", it.name, register(&it.c_type, abi)));
        let result = procedure.returns.as_ref().map_or("i32", |result| register(&result.c_type, abi));
        code.line("#[unsafe(no_mangle)]");
        code.line(format!(r#"pub(super) unsafe extern "C" fn P{name}({}) -> {result} {{"#, join(parameters)));
        for Parameter { name, c_type, .. } in procedure.parameters() {
            let is_wide = abi.is_wide(c_type);
            code.line(format!(
                "    let r#{name} = Raw::new(r#{name} as i64, const {{ &Param::c({name:?}, {is_wide}) }});"
            ));
        }
        code.line(format!("    {} as _\n}}", call(procedure, false)));
        code.alias(name, &format!("P{name}"));
        // Open MPI had the persistent collectives before the standard did.
        if abi == Abi::OpenMpi && procedure.is_persistent_collective() {
            for prefix in ["MPIX_", "PMPIX_"] {
                code.alias(&name.replace("MPI_", prefix), &format!("P{name}"));
            }
        }
    }
    code
}

fn register(c_type: &CType, abi: Abi) -> &'static str {
    match c_type.pointers {
        0 if c_type.base == "double" => "f64",
        0 if abi.is_wide(c_type) => "i64",
        0 => "i32",
        _ => "*mut u8",
    }
}

/// An expression that runs the procedure, given a `Raw` under the name of each parameter.
pub(crate) fn call(procedure: &Procedure, is_fortran: bool) -> String {
    let Procedure { name, function, is_large, is_unlocked, .. } = procedure;
    let arguments = join(procedure.arguments.iter().map(|parameters| match &parameters[..] {
        [] => procedure.handle_type.map_or(format!("Form {{ is_large: {is_large}, is_fortran: {is_fortran} }}"), kind),
        [only] => format!("Arg::accept(r#{})?", only.name),
        several => format!("Arg::accept(({}))?", join(several.iter().map(|it| format!("r#{}", it.name)))),
    }));
    let owner = match procedure.error_owner() {
        Some(Parameter { name, c_type, .. }) => {
            let how = if c_type.pointers == 0 { "Given" } else { "Behind" };
            format!("Owner::{how}({}, r#{name})", kind(&c_type.base))
        }
        None if procedure.is_about_files() => "Owner::NoFile".to_owned(),
        None => "Owner::Nobody".to_owned(),
    };
    let makes_request = procedure.parameters().last().is_some_and(|last| last.name == "request" && last.is("Out"));
    let fields = format!("name: {name:?}, takes_lock: {}, makes_request: {makes_request}", !is_unlocked);
    let call = format!("const {{ &Call {{ {fields} }} }}");
    let raw = join(procedure.parameters().map(|parameter| format!("r#{}", parameter.name)));
    match &procedure.returns {
        Some(_) => format!("evaluate({call}, || Ok({function}({arguments})))"),
        None if procedure.is_tool() => format!("run_tool({call}, || {function}({arguments}))"),
        None if *is_unlocked => format!("run_unlocked({call}, || {owner}, || {function}({arguments}))"),
        None => format!("run({call}, || [{raw}], || {owner}, #[inline(always)] || {function}({arguments}))"),
    }
}

pub(crate) fn kind(handle_type: &str) -> String {
    format!("&kind::{}", handle_type["MPI_".len()..].to_uppercase())
}

pub(crate) fn join(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}
