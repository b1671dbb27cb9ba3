//! Writes each procedure's `Plan`: what it does with a buffer that is an array section with gaps.

use super::{is_choice, is_wide, present};
use crate::procedures::{Parameter, Procedure};
use crate::shells::{join, kind};

/// `None` if it wants only the address.
pub fn plan(procedure: &Procedure) -> Option<String> {
    let name = procedure.name.as_str();
    let name = name.strip_suffix("_c").unwrap_or(name);
    if ["MPI_Get_address", "MPI_Address", "MPI_Free_mem", "MPI_Win_detach"].contains(&name) || name.ends_with("_end") {
        return None;
    }
    let position = |name: &str| present(procedure).position(|parameter| parameter.name == name);
    let at = |name: &str| position(name).expect("the procedure has this parameter");
    // Their counts are for each rank, or one datatype serves two buffers.
    let is_collective = position("recvbuf").is_some() && position("dest").is_none();
    let use_of = |argument: &Vec<Parameter>| {
        let buffer = argument.first().filter(|parameter| is_choice(parameter))?;
        let how = match &argument[1..] {
            [count, _] if !is_collective => format!("Counted {{ is_wide: {} }}", is_wide(count, procedure)),
            _ if position("partitions").is_some() => "Partitioned".to_owned(),
            _ if position("target_rank").is_some() => format!("OneItem {{ datatype: {} }}", at("datatype")),
            _ if name.contains("attach") || name == "MPI_Win_create" => "Memory".to_owned(),
            _ => format!("Staged {{ is_written: {} }}", !buffer.c_type.is_const),
        };
        Some(format!("({}, {:?}, Use::{how})", at(&buffer.name), buffer.name))
    };
    let buffers = join(procedure.arguments.iter().filter_map(use_of));
    let owner =
        procedure.error_owner().map(|owner| format!("Some(({}, {}))", kind(&owner.c_type.base), at(&owner.name)));
    Some(format!(
        "Plan {{ call: Call {{ name: {:?}, takes_lock: false, makes_request: {} }}, \
         buffers: &[{buffers}], owner: {}, ierror: {} }}",
        procedure.name,
        position("request").is_some(),
        owner.as_deref().unwrap_or("None"),
        present(procedure).count()
    ))
}
