//! Calling a peer that has several addresses.
//!
//! A peer that computes answers as little as an address that leads elsewhere. So silence never ends an attempt; it
//! only starts the next one beside it.

use super::address::Address;
use super::handshake::{ANSWER, Greeting, Key};
use super::identity::Identity;
use super::socket::{self, Awaited, Event, Poller, Watched};
use crate::error::{Doing, Result};
use crate::group::Proc;
use nix::poll::PollFlags;
use std::collections::VecDeque;
use std::io;
use std::rc::Rc;
use std::time::{Duration, Instant};

const HEAD_START: Duration = Duration::from_millis(200);
/// The peer drops callers that are slow to greet, as we are if the program computes between polls.
const REDIALS: u8 = 3;
/// So a redial waits this long for the connection, to greet within the same poll.
const REDIAL_WAIT: Duration = Duration::from_millis(100);

pub struct Dial {
    me: Identity,
    poller: Rc<Poller>,
    peer: Proc,
    key: Key,
    untried: VecDeque<Target>,
    attempts: Vec<Attempt>,
    last_start: Instant,
    failures: Vec<String>,
}

#[derive(Clone, Copy)]
struct Target {
    address: Address,
    redials: u8,
}

struct Attempt {
    target: Target,
    socket: Watched,
    greeting: Greeting,
    has_greeted: bool,
    answer: Awaited<ANSWER>,
}

pub enum Progress {
    Waiting,
    Answered(Watched, Address),
    /// With what became of each address.
    Failed(String),
}

impl Dial {
    pub fn new(me: Identity, poller: &Rc<Poller>, peer: Proc, key: Key, addresses: Vec<Address>) -> Dial {
        let untried = addresses.into_iter().map(|address| Target { address, redials: 0 }).collect();
        let (poller, last_start) = (poller.clone(), Instant::now());
        Dial { me, poller, peer, key, untried, attempts: Vec::new(), last_start, failures: Vec::new() }
    }

    pub fn advance(&mut self) -> Result<Progress> {
        loop {
            for mut attempt in std::mem::take(&mut self.attempts) {
                match attempt.advance(&self.me, self.key) {
                    Ok(true) => return Ok(Progress::Answered(attempt.socket, attempt.target.address)),
                    Ok(false) => self.attempts.push(attempt),
                    Err(cause) => self.note_failure(attempt.target, cause)?,
                }
            }
            if !self.attempts.is_empty() && (self.untried.is_empty() || self.last_start.elapsed() < HEAD_START) {
                return Ok(Progress::Waiting);
            }
            match self.untried.pop_front() {
                Some(target) => self.start(target)?,
                None => return Ok(Progress::Failed(self.failures.join("; "))),
            }
        }
    }

    fn start(&mut self, target: Target) -> Result<()> {
        self.last_start = Instant::now();
        let socket = match connect(target, self.me.timeout) {
            Ok(socket) => self.poller.watch(socket, Event::Peer(self.peer))?,
            Err(cause) => return self.note_failure(target, cause),
        };
        let mut nonce = [0; 16];
        getrandom::fill(&mut nonce).doing("drawing a random number")?;
        let greeting = Greeting::new(self.me.name, self.me.build, nonce, self.key, &target.address.to_string());
        self.attempts.push(Attempt { target, socket, greeting, has_greeted: false, answer: Awaited::new() });
        Ok(())
    }

    fn note_failure(&mut self, Target { address, redials }: Target, cause: io::Error) -> Result<()> {
        if socket::is_shortage(&cause) {
            return Err(cause).doing(format_args!("connecting to {address}"));
        }
        if socket::is_hang_up(&cause) && redials < REDIALS {
            self.untried.push_back(Target { address, redials: redials + 1 });
        } else {
            self.failures.push(format!("{address}: {cause}"));
        }
        Ok(())
    }
}

impl Attempt {
    /// Says whether the peer has answered.
    fn advance(&mut self, me: &Identity, key: Key) -> io::Result<bool> {
        if !self.has_greeted {
            match socket::send_first(&self.socket, &self.greeting.0) {
                Err(cause) if !socket::is_transient(&cause) => return Err(cause),
                outcome => self.has_greeted = outcome.is_ok(),
            }
            self.socket.want_room(!self.has_greeted);
            return Ok(false);
        }
        let Some(answer) = self.answer.read(&self.socket)? else { return Ok(false) };
        match self.greeting.check_answer(&answer, key) {
            None => Err(io::Error::other("something else answered")),
            Some(build) if build != me.build => Err(io::Error::other("it runs an incompatible build of Starling MPI")),
            // The limit would also end a connection to a peer that merely takes long to receive.
            Some(_) if self.target.address.crosses_a_network() => self.socket.set_tcp_user_timeout(None).map(|()| true),
            Some(_) => Ok(true),
        }
    }
}

fn connect(Target { address, redials }: Target, timeout: Duration) -> io::Result<socket2::Socket> {
    let socket = socket::open(address, timeout)?;
    if address.crosses_a_network() {
        socket.set_tcp_user_timeout(Some(timeout))?;
    }
    match socket.connect(&address.to_kernel()) {
        Err(cause) if cause.raw_os_error() != Some(libc::EINPROGRESS) => return Err(cause),
        _ if redials > 0 => _ = socket::is_ready(&socket, PollFlags::POLLOUT, REDIAL_WAIT),
        _ => {}
    }
    Ok(socket)
}
