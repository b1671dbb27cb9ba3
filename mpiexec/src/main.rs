//! `mpiexec`: starts the ranks of a job and watches over them.
//!
//! The [`head`] decides: where ranks go, what their requests mean, when the job has failed. A [`host`] does: it starts
//! the processes of one machine and reports on them. They exchange the messages of [`orders`].

mod head;
mod host;
mod options;
mod orders;
mod placement;
mod readiness;
mod signals;

use anyhow::Result;
use options::{Action, Options};
use std::io::Write;
use std::process::ExitCode;

fn main() -> ExitCode {
    match run() {
        Ok(status) => status.into(),
        Err(error) => {
            eprintln!("mpiexec: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run() -> Result<u8> {
    if let Some((apps, parent)) = head::hear_outsider()? {
        return head::run(Options { apps, ..Options::default() }, Some((head::Spawner::Outsider, parent)));
    }
    let options = options::parse(std::env::args_os().skip(1))?;
    let text = match options.action {
        Action::Run => return head::run(options, None),
        Action::Help => options::help(),
        Action::Version => format!("mpiexec (Starling MPI) {}\n", env!("CARGO_PKG_VERSION")),
    };
    std::io::stdout().write_all(text.as_bytes())?;
    Ok(0)
}
