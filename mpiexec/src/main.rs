//! `mpiexec`: starts the ranks of a job and watches over them.
//!
//! The [`head`] decides: where ranks go, what their requests mean, when the job has failed. A [`host`] does: it starts
//! the processes of one machine and reports on them. They exchange [`messages`]: directly on this machine,
//! and over a [`link`] with an [`agent`] on any other.

mod agent;
mod binary;
mod binding;
mod diagnose;
#[cfg(test)]
#[path = "../../tests/fuzz.rs"]
mod fuzz;
mod head;
mod host;
mod info;
mod link;
mod loader;
mod login;
mod messages;
mod options;
mod placement;
mod readiness;
mod signals;
mod text_file;
mod values;
mod watchdog;

use anyhow::Result;
use options::{Action, Options};
use std::io::Write;
use std::process::ExitCode;
use std::time::Duration;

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
    if std::env::args_os().next().is_some_and(|name| name == watchdog::NAME) {
        return watchdog::run().map(|()| 0);
    }
    if let Some((apps, parent)) = head::read_external_request()? {
        return head::run(Options { apps, ..options::from_environment()? }, Some(parent));
    }
    let words: Vec<_> = std::env::args_os().skip(1).collect();
    if let [flag, seconds] = &words[..]
        && flag == link::AGENT_FLAG
    {
        return agent::run(Duration::from_secs(seconds.to_string_lossy().parse()?)).map(|()| 0);
    }
    let options = options::parse(&words)?;
    let text = match options.action {
        Action::Run => return head::run(options, None),
        Action::Help => options::help(),
        Action::Manual => options::manual(),
        Action::Version => info::version(),
        Action::Info => info::report()?,
    };
    std::io::stdout().write_all(text.as_bytes())?;
    Ok(0)
}
