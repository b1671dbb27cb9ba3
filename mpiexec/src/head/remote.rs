//! Starting an agent on another host.

use crate::link::{AGENT_FLAG, Link};
use crate::login::Login;
use anyhow::{Context, Result};
use nix::sys::signal::Signal;
use starling::settings::Settings;
use starling::sys::descriptors;
use starling::wireup::protocol::App;
use std::env;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::time::Duration;

/// Starling must be installed at the same path there.
pub fn start_agent(host: &str, port: Option<u16>, login: &Login, settings: &Settings) -> Result<Link> {
    let timeout = settings.tcp_timeout.get();
    let agent = [env::current_exe()?.into_os_string(), AGENT_FLAG.into(), timeout.to_string().into()];
    let mut command = login.command(host, port, &agent, settings.ssh.as_deref())?;
    // Ctrl-C must reach the ranks through the connection, not cut it.
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).process_group(0);
    // SAFETY: `prctl` is safe to call between fork and exec.
    unsafe { command.pre_exec(|| Ok(nix::sys::prctl::set_pdeathsig(Signal::SIGTERM)?)) };
    let child = command.spawn().with_context(|| format!("cannot start {}", command.get_program().display()))?;
    let (reader, writer) = child.stdout.zip(child.stdin).expect("both are piped");
    descriptors::keep_room_above(&reader);
    Ok(Link::new(reader.into(), writer.into(), Duration::from_secs(timeout.into()))?)
}

/// The app with what a local rank would inherit from us: the directory, and the variables that do not describe a host.
pub fn for_export(app: &App) -> Result<App> {
    let is_about_this_host = |name: &OsStr| {
        ["HOSTNAME", "DISPLAY", "XAUTHORITY"].map(OsStr::new).contains(&name)
            || ["SSH_", "SLURM"].iter().any(|prefix| name.as_bytes().starts_with(prefix.as_bytes()))
    };
    let inherited = env::vars_os().filter(|(name, _)| app.inherits(name) && !is_about_this_host(name));
    let here = env::current_dir().context("finding the working directory")?;
    Ok(App {
        environment: inherited.chain(app.environment.iter().cloned()).collect(),
        directory: Some(here.join(app.directory.as_deref().unwrap_or(&here))),
        clears_environment: false,
        ..app.clone()
    })
}
