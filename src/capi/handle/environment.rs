//! The contents of `MPI_INFO_ENV`.

use nix::unistd::gethostname;
use starling::object::{Errhandler, Info};
use starling::runtime;
use starling::wireup::foreign::announced_size;
use std::env;
use std::ffi::OsString;
use std::sync::LazyLock;

/// Found once, so that the answer is the same before, during and after MPI.
static CIRCUMSTANCES: LazyLock<[(&str, Option<OsString>); 5]> = LazyLock::new(|| {
    let size = runtime::get().map_or_else(announced_size, |runtime| runtime.job.size());
    [
        ("maxprocs", Some(size.to_string().into())),
        ("host", gethostname().ok()),
        ("mpi_initial_errhandler", env::var_os(Errhandler::INITIAL_VARIABLE)),
        ("arch", Some(env::consts::ARCH.into())),
        ("wdir", env::current_dir().ok().map(OsString::from)),
    ]
});

/// How this process was started. An empty command line stands for its own.
pub fn describe(mut command_line: Vec<OsString>) -> Info {
    if command_line.is_empty() {
        command_line.extend(env::args_os());
    }
    let mut info = Info::new();
    if let Some((command, arguments)) = command_line.split_first() {
        info.set_bytes("command", command);
        if !arguments.is_empty() {
            info.set_bytes("argv", arguments.join(" ".as_ref()));
        }
    }
    for (key, value) in &*CIRCUMSTANCES {
        value.iter().for_each(|value| info.set_bytes(key, value));
    }
    info
}
