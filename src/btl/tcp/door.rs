//! Listening: callers are strangers until they have greeted us with the right key.

use super::address::Address;
use super::handshake::{ANSWER, GREETING, Greeting};
use super::identity::Identity;
use super::socket::{self, Awaited, Event, Poller, Watched};
use crate::error::{Doing, Result};
use crate::group::ProcName;
use nix::poll::PollFlags;
use socket2::Socket;
use std::collections::VecDeque;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::ops::RangeInclusive;
use std::rc::Rc;
use std::time::{Duration, Instant};

/// A real caller that is dropped under either limit calls again.
const MOST_STRANGERS: usize = 32;
const TIME_TO_GREET: Duration = Duration::from_secs(3);
/// A flood of calls must not keep a poll from returning.
const ACCEPTS_PER_POLL: usize = 16;

pub struct Door {
    me: Identity,
    poller: Rc<Poller>,
    listeners: Vec<(Address, Watched)>,
    strangers: VecDeque<Stranger>,
}

struct Stranger {
    socket: Watched,
    dialled: Address,
    greeting: Awaited<GREETING>,
    since: Instant,
}

/// Someone who has proved to hold our key, and awaits the answer.
pub struct Caller {
    pub name: ProcName,
    pub socket: Watched,
    pub dialled: Address,
    pub answer: [u8; ANSWER],
}

impl Door {
    /// Listens for other jobs of this machine, and at each of `ips` on the first free one of `ports`.
    pub fn open(me: Identity, poller: &Rc<Poller>, ips: &[IpAddr], ports: RangeInclusive<u16>) -> Result<Door> {
        let local = Address::Local(me.name);
        let mut listeners = vec![(local, listen(local, &me).doing(format_args!("listening at {local}"))?)];
        for &ip in ips {
            let is_taken = |outcome: &io::Result<_>| matches!(outcome, Err(e) if e.kind() == io::ErrorKind::AddrInUse);
            let mut outcomes = ports.clone().map(|port| listen(Address::Ip((ip, port).into()), &me));
            let outcome = outcomes.find(|outcome| !is_taken(outcome)).unwrap_or_else(|| {
                Err(io::Error::other(format!("STARLING_TCP_PORTS={}-{} are all in use", ports.start(), ports.end())))
            });
            match outcome.and_then(|listener| Ok((listener.local_addr()?.as_socket(), listener))) {
                // An IPv6 address is listed while the kernel still checks that it is unique.
                Err(cause) if cause.kind() == io::ErrorKind::AddrNotAvailable && ip.is_ipv6() => {}
                outcome => {
                    let (bound, listener) = outcome.doing(format_args!("listening at {ip}"))?;
                    listeners.push((Address::Ip(bound.expect("an IP socket has an IP address")), listener));
                }
            }
        }
        let listeners = listeners.into_iter().map(|(at, listener)| Ok((at, poller.watch(listener, Event::Door)?)));
        Ok(Door { me, poller: poller.clone(), listeners: listeners.collect::<Result<_>>()?, strangers: [].into() })
    }

    pub fn addresses(&self) -> Vec<SocketAddr> {
        self.listeners.iter().filter_map(|(address, _)| address.to_kernel().as_socket()).collect()
    }

    /// Accepts calls and reads greetings. Drops without a word whoever is wrong or slow.
    pub fn attend(&mut self) -> Result<Vec<Caller>> {
        let mut callers = Vec::new();
        for stranger in std::mem::take(&mut self.strangers) {
            callers.extend(self.hear(stranger));
        }
        for listener in 0..self.listeners.len() {
            for _ in 0..ACCEPTS_PER_POLL {
                let Some(stranger) = self.accept(listener)? else { break };
                callers.extend(self.hear(stranger));
            }
        }
        Ok(callers)
    }

    pub fn has_strangers(&self) -> bool {
        !self.strangers.is_empty()
    }

    fn accept(&mut self, listener: usize) -> Result<Option<Stranger>> {
        let (dialled, listener) = &self.listeners[listener];
        match listener.accept4(libc::SOCK_CLOEXEC | libc::SOCK_NONBLOCK) {
            Ok((socket, _)) => {
                let socket = self.poller.watch(socket, Event::Door)?;
                Ok(Some(Stranger { socket, dialled: *dialled, greeting: Awaited::new(), since: Instant::now() }))
            }
            // The kernel looks for a descriptor before it looks for a call.
            Err(cause)
                if socket::is_shortage(&cause) && socket::is_ready(listener, PollFlags::POLLIN, Duration::ZERO) =>
            {
                self.strangers.pop_front().map(|_| None).ok_or(cause).doing("accepting a connection")
            }
            Err(_) => Ok(None),
        }
    }

    fn hear(&mut self, mut stranger: Stranger) -> Option<Caller> {
        let Some(greeting) = stranger.greeting.read(&stranger.socket).ok()?.map(Greeting) else {
            if stranger.since.elapsed() < TIME_TO_GREET {
                if self.strangers.len() == MOST_STRANGERS {
                    self.strangers.pop_front();
                }
                self.strangers.push_back(stranger);
            }
            return None;
        };
        let Stranger { socket, dialled, .. } = stranger;
        let name = greeting.caller();
        let key = self.me.key_for(name).filter(|&key| greeting.is_sealed_with(key, &dialled.to_string()))?;
        let answer = greeting.answer(self.me.build, key);
        if greeting.build() != self.me.build {
            // The answer tells the caller, who reports it.
            _ = socket::send_first(&socket, &answer);
            return None;
        }
        Some(Caller { name, socket, dialled, answer })
    }
}

fn listen(address: Address, me: &Identity) -> io::Result<Socket> {
    let listener = socket::open(address, me.timeout)?;
    // A port that the user has named must be free again as soon as the last job has ended.
    listener.set_reuse_address(matches!(address, Address::Ip(ip) if ip.port() != 0))?;
    listener.bind(&address.to_kernel())?;
    listener.listen(i32::MAX)?;
    Ok(listener)
}
