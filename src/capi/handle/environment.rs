//! The contents of `MPI_INFO_ENV`.

use nix::unistd::gethostname;
use starling::object::Info;
use starling::runtime;
use std::env;
use std::ffi::OsString;

/// How this process was started. An empty command line stands for its own.
pub fn describe(mut command_line: Vec<OsString>) -> Info {
    if command_line.is_empty() {
        command_line.extend(env::args_os());
    }
    let mut info = Info::new();
    if let Some((command, arguments)) = command_line.split_first() {
        info.set("command", command.display());
        if !arguments.is_empty() {
            info.set("argv", arguments.join(" ".as_ref()).display());
        }
    }
    if let Some(runtime) = runtime::get() {
        info.set("maxprocs", runtime.job.size());
    }
    if let Ok(host) = gethostname() {
        info.set("host", host.display());
    }
    info.set("arch", env::consts::ARCH);
    if let Ok(folder) = env::current_dir() {
        info.set("wdir", folder.display());
    }
    info
}
