//! Turns the signals that `mpiexec` and its agents get into one delivery for each that was sent.
//!
//! A scheduler signals several of these processes, and often the ranks too. So a signal is held until its sender has
//! had time to reach all of them. Then each host passes it on, unless its [watchdog](crate::watchdog) got it as well.

use super::cluster::Machine;
use crate::signals::SAME_SIGNAL_WITHIN;
use nix::sys::signal::Signal;
use std::collections::BTreeSet;
use std::time::{Duration, Instant};

/// `timeout` signals its child and then its whole group, which is one request and not two.
const REPEATED_WITHIN: Duration = Duration::from_millis(50);
/// For a sender to go through the processes of one machine.
pub const LOCAL_HOLD: Duration = Duration::from_millis(100);
/// For a scheduler to reach every host.
pub const CLUSTER_HOLD: Duration = Duration::from_millis(750);

#[derive(Default)]
pub struct Relay(Vec<Sending>);

struct Sending {
    signal: Signal,
    time: Instant,
    seen_on: BTreeSet<Machine>,
    /// `None` once it has been passed on.
    due: Option<Instant>,
}

impl Relay {
    /// Says whether the signal is a new one, and not another sign of one that is known.
    pub fn arrived(&mut self, signal: Signal, machine: Machine, now: Instant, hold: Duration) -> bool {
        self.0.retain(|sending| sending.due.is_some() || now - sending.time < SAME_SIGNAL_WITHIN);
        let is_same = |sending: &&mut Sending| {
            sending.signal == signal && (!sending.seen_on.contains(&machine) || now - sending.time < REPEATED_WITHIN)
        };
        if let Some(known) = self.0.iter_mut().find(is_same) {
            known.seen_on.insert(machine);
            return false;
        }
        self.0.push(Sending { signal, time: now, seen_on: [machine].into(), due: Some(now + hold) });
        true
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.0.iter().filter_map(|sending| sending.due).min()
    }

    pub fn take_due(&mut self, now: Instant) -> Vec<Signal> {
        self.0
            .iter_mut()
            .filter_map(|sending| sending.due.take_if(|due| *due <= now).and(Some(sending.signal)))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How often the ranks get a signal that arrives on these machines after these milliseconds.
    fn deliveries(arrivals: &[(Machine, u64)]) -> usize {
        let (mut relay, start) = (Relay::default(), Instant::now());
        for &(machine, milliseconds) in arrivals {
            relay.arrived(Signal::SIGUSR1, machine, start + Duration::from_millis(milliseconds), LOCAL_HOLD);
        }
        relay.take_due(start + Duration::from_secs(60)).len()
    }

    #[test]
    fn a_signal_that_reaches_several_hosts_is_one() {
        assert_eq!(deliveries(&[(1, 0), (0, 5), (2, 900)]), 1);
        assert_eq!(deliveries(&[(0, 0), (0, 1)]), 1);
    }

    #[test]
    fn a_signal_that_is_sent_again_is_another() {
        assert_eq!(deliveries(&[(0, 0), (0, 200)]), 2);
        assert_eq!(deliveries(&[(1, 0), (1, 200), (2, 300), (2, 500)]), 2);
    }
}
