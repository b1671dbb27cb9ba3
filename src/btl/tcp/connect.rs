//! Connecting to a peer that has several addresses.
//!
//! A peer that is stopped answers as little as an address that leads elsewhere. So silence never ends an attempt that
//! has a connection; it only starts the next one beside it.

use super::address::Address;
use super::handshake::{ACCEPTED, ANSWER, Greeting, Key};
use super::identity::Identity;
use super::socket::{self, Awaited, Event, Poller, Watched};
use crate::error::{Doing, Result};
use crate::group::Proc;
use nix::poll::PollFlags;
use std::collections::VecDeque;
use std::io;
use std::rc::Rc;
use std::time::{Duration, Instant};

/// How long an address has to take the connection before the next is tried beside it, as in RFC 8305.
const HEAD_START: Duration = Duration::from_millis(200);
/// How long an address has to answer the greeting. One that has taken the connection is most likely the peer.
const TIME_TO_ANSWER: Duration = Duration::from_secs(3);
/// Tries after a refusal. The peer closes a connection that is slow to greet, perhaps while the greeting is on its way.
const RETRIES: u8 = 3;
/// A second attempt waits this long for the connection, to greet before the program goes back to computing.
const RETRY_WAIT: Duration = Duration::from_millis(100);

pub struct Connector {
    me: Identity,
    pub poller: Rc<Poller>,
    peer: Proc,
    key: Key,
    untried: VecDeque<Target>,
    attempts: Vec<Attempt>,
    failures: Vec<String>,
}

#[derive(Clone, Copy)]
struct Target {
    address: Address,
    is_retry: bool,
    /// How often the other side has closed the connection after our greeting.
    refusals: u8,
}

struct Attempt {
    target: Target,
    socket: Watched,
    greeting: Greeting,
    step: Step,
    /// When this step began.
    since: Instant,
}

enum Step {
    Connecting,
    Greeted(Awaited<ANSWER>),
    /// The peer has proved who it is. If it is connecting to us too, it has yet to choose between the two.
    Answered(Awaited<{ ACCEPTED.len() }>),
}

pub enum Progress {
    Waiting,
    Connected(Watched, Address),
    /// Says why each address failed.
    Failed(String),
}

impl Connector {
    pub fn new(me: Identity, poller: &Rc<Poller>, peer: Proc, key: Key, addresses: Vec<Address>) -> Connector {
        let untried = addresses.into_iter().map(|address| Target { address, is_retry: false, refusals: 0 }).collect();
        Connector { me, poller: poller.clone(), peer, key, untried, attempts: Vec::new(), failures: Vec::new() }
    }

    pub fn advance(&mut self) -> Result<Progress> {
        loop {
            for mut attempt in std::mem::take(&mut self.attempts) {
                match attempt.advance(&self.me, self.key) {
                    Ok(true) => return Ok(Progress::Connected(attempt.socket, attempt.target.address)),
                    Ok(false) => self.attempts.push(attempt),
                    Err(cause) => {
                        self.note_failure(attempt.target, !matches!(attempt.step, Step::Connecting), cause)?
                    }
                }
            }
            if self.attempts.iter().any(Attempt::has_head_start) {
                return Ok(Progress::Waiting);
            }
            let Some(target) = self.untried.pop_front() else {
                let has_failed = self.attempts.is_empty();
                return Ok(if has_failed { Progress::Failed(self.failures.join("; ")) } else { Progress::Waiting });
            };
            match connect(target, self.me.timeout) {
                Ok(socket) => self.start(target, socket)?,
                // A Unix socket's backlog is full. The next tick tries again.
                Err(cause) if socket::is_transient(&cause) => {
                    self.untried.push_front(target);
                    return Ok(Progress::Waiting);
                }
                Err(cause) => self.note_failure(target, true, cause)?,
            }
        }
    }

    fn start(&mut self, target: Target, socket: socket2::Socket) -> Result<()> {
        let socket = self.poller.watch(socket, Event::Peer(self.peer))?;
        let mut nonce = [0; 16];
        getrandom::fill(&mut nonce).doing("drawing a random number")?;
        let greeting = Greeting::new(self.me.name, self.me.build, nonce, self.key, &target.address.to_string());
        self.attempts.push(Attempt { target, socket, greeting, step: Step::Connecting, since: Instant::now() });
        Ok(())
    }

    /// Retries a connection that the other side has closed. Only a close after our greeting counts as a refusal.
    fn note_failure(
        &mut self,
        Target { address, refusals, .. }: Target,
        has_greeted: bool,
        cause: io::Error,
    ) -> Result<()> {
        if socket::is_shortage(&cause) {
            return Err(cause).doing(format_args!("connecting to {address}"));
        }
        let refusals = refusals + u8::from(has_greeted);
        if socket::is_hang_up(&cause) && refusals <= RETRIES {
            self.untried.push_front(Target { address, is_retry: true, refusals });
        } else {
            self.failures.push(format!("{address}: {cause}"));
        }
        Ok(())
    }
}

impl Attempt {
    /// Whether it is too early to try another address beside this one.
    fn has_head_start(&self) -> bool {
        match self.step {
            Step::Connecting => self.since.elapsed() < HEAD_START,
            Step::Greeted(_) => self.since.elapsed() < TIME_TO_ANSWER,
            Step::Answered(_) => true,
        }
    }

    /// Says whether the peer has accepted the connection.
    fn advance(&mut self, me: &Identity, key: Key) -> io::Result<bool> {
        loop {
            self.step = match &mut self.step {
                Step::Connecting => {
                    // This fails if the connection could not be made, or has been closed.
                    let mut answer = Awaited::new();
                    answer.read(&self.socket)?;
                    let sent = socket::send_first(&self.socket, &self.greeting.0);
                    self.socket.want_room(sent.is_err());
                    match sent {
                        Err(cause) if socket::is_transient(&cause) => return Ok(false),
                        sent => sent.map(|()| Step::Greeted(answer))?,
                    }
                }
                Step::Greeted(answer) => {
                    let Some(answer) = answer.read(&self.socket)? else { return Ok(false) };
                    match self.greeting.check_answer(&answer, key) {
                        None => return Err(io::Error::other("something else answered")),
                        Some(build) if build == me.build => Step::Answered(Awaited::new()),
                        Some(_) => return Err(io::Error::other("it runs an incompatible build of Starling MPI")),
                    }
                }
                Step::Answered(verdict) => {
                    let is_accepted = verdict.read(&self.socket)?.is_some();
                    if is_accepted && self.target.address.crosses_a_network() {
                        // The limit would also end a connection to a peer that merely takes long to receive.
                        self.socket.set_tcp_user_timeout(None)?;
                    }
                    return Ok(is_accepted);
                }
            };
            self.since = Instant::now();
        }
    }
}

fn connect(Target { address, is_retry, .. }: Target, timeout: Duration) -> io::Result<socket2::Socket> {
    let socket = socket::open(address, timeout)?;
    if address.crosses_a_network() {
        socket.set_tcp_user_timeout(Some(timeout))?;
    }
    match socket.connect(&address.to_kernel()) {
        Err(cause) if cause.raw_os_error() != Some(libc::EINPROGRESS) => return Err(cause),
        _ if is_retry => _ = socket::is_ready(&socket, PollFlags::POLLOUT, RETRY_WAIT),
        _ => {}
    }
    Ok(socket)
}
