//! `mpiexec` on a remote host: it serves the head until that hangs up or falls silent. Its ranks die with it.

use crate::binding;
use crate::host::Host;
use crate::link::{BANNER, Link};
use crate::messages::{Directive, Event};
use crate::readiness::Interests;
use crate::signals::{self, Signals};
use anyhow::{Context, Result};
use starling::wireup::protocol::BUILD;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::time::Duration;

pub fn run(timeout: Duration) -> Result<()> {
    let mut signals = Signals::catch(signals::to_relay())?;
    let mut host = Host::new()?;
    writeln!(io::stdout(), "{BANNER}{BUILD} {}", binding::cpus_id()?)?;
    let mut link =
        Link::new(io::stdin().as_fd().try_clone_to_owned()?, io::stdout().as_fd().try_clone_to_owned()?, timeout)?;
    let mut is_suspended = false;
    while !link.is_closed() {
        let mut interests = Interests::default();
        interests.read(signals.as_fd());
        host.watch(&mut interests, link.has_room());
        let deadline = link.watch(&mut interests, true);
        let ready = interests.wait(Some(deadline))?;
        // Before the exits of ranks that the same signal has killed.
        if ready.has(signals.as_fd()) {
            signals.arrived().into_iter().for_each(|signal| link.send(&Event::Signalled(signal as i32)));
        }
        host.handle_ready(&ready)?;
        link.handle_ready(&ready, !is_suspended).context("lost the mpiexec that started this one")?;
        for directive in link.take_messages()? {
            // The head stops itself after it has passed this signal on.
            is_suspended = matches!(directive, Directive::Signal { signal: libc::SIGTSTP, .. });
            host.execute(directive);
        }
        host.take_events().iter().for_each(|event| link.send(event));
    }
    Ok(())
}
