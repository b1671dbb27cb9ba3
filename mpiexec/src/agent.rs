//! `mpiexec` on a remote host: it obeys the head until that hangs up or falls silent. Its ranks die with it.

use crate::host::Host;
use crate::link::{GREETING, Link};
use crate::orders::{Event, Order};
use crate::readiness::Interests;
use crate::signals::{self, Signals};
use anyhow::{Context, Result};
use starling::sys::cpus;
use starling::wireup::protocol::BUILD;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::time::Duration;

pub fn run(patience: Duration) -> Result<()> {
    let mut signals = Signals::catch(signals::to_relay())?;
    let mut host = Host::new()?;
    writeln!(io::stdout(), "{GREETING}{BUILD} {}", cpus::kernel_id()?)?;
    let mut link =
        Link::new(io::stdin().as_fd().try_clone_to_owned()?, io::stdout().as_fd().try_clone_to_owned()?, patience)?;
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
        host.attend(&ready)?;
        link.attend(&ready, !is_suspended).context("lost the mpiexec that started this one")?;
        for order in link.take_messages()? {
            // The head stops itself after it has passed this signal on.
            is_suspended = matches!(order, Order::Signal { signal: libc::SIGTSTP, .. });
            host.obey(order);
        }
        host.take_events().iter().for_each(|event| link.send(event));
    }
    Ok(())
}
