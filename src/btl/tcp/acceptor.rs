//! The thread that accepts connections and answers their greetings, whatever the program is doing.
//!
//! The kernel drops connection requests once a listener's backlog is full. Without this thread, a rank that computes
//! while many peers connect could not be told from a host that is down.

use super::address::Address;
use super::handshake::{ACCEPTED, GREETING, Greeting};
use super::identity::Identity;
use super::socket::{self, Awaited};
use crate::group::ProcName;
use crate::sys::{descriptors, tsan};
use nix::poll::{PollFd, PollFlags, PollTimeout};
use socket2::Socket;
use std::collections::{HashSet, VecDeque};
use std::io;
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// How many connections may wait to authenticate, beyond one for each rank of the job. Then the oldest is closed.
const SPARE_PENDING: usize = 32;
/// A real peer whose connection is closed for being late connects again.
const TIME_TO_GREET: Duration = Duration::from_secs(3);
/// A flood of connections must not keep greetings from being read.
const ACCEPTS_AT_ONCE: usize = 16;
/// A listener stays readable while there is no descriptor to accept with, so the thread sleeps between tries.
const SHORTAGE_PAUSE: Duration = Duration::from_millis(50);

/// A connection whose peer has proved to hold our key, and has had our proof.
pub struct Incoming {
    pub name: ProcName,
    pub socket: Socket,
    pub address: Address,
    /// Whether the peer has been sent [`ACCEPTED`]. If not, it waits for that or for the connection to close.
    pub is_accepted: bool,
}

/// What the acceptor thread shares with the transport.
#[derive(Default)]
pub struct Handover {
    pub incoming: Vec<Incoming>,
    /// The peers that have a connection, or that this process is connecting to.
    pub claimed: HashSet<ProcName>,
    pub new_listeners: Vec<(Address, Socket)>,
    /// Why a waiting connection could not be accepted.
    pub shortage: Option<io::Error>,
}

pub struct Acceptor {
    pub me: Identity,
    pub listeners: Vec<(Address, Socket)>,
    pub pending: VecDeque<Pending>,
    pub handover: Arc<Mutex<Handover>>,
    /// Either side wakes the other with a byte. The thread ends when the transport closes its end.
    pub wake_up: Socket,
}

/// A connection that has not yet sent its whole greeting.
pub struct Pending {
    socket: Socket,
    address: Address,
    greeting: Awaited<GREETING>,
    since: Instant,
}

impl Acceptor {
    pub fn run(mut self) {
        loop {
            let mut readable = self.wait().into_iter();
            if readable.next() == Some(true) && !self.is_wanted() {
                return;
            }
            for (connection, is_readable) in std::mem::take(&mut self.pending).into_iter().zip(&mut readable) {
                if is_readable { self.read_greeting(connection) } else { self.keep(connection) }
            }
            for (listener, _) in readable.enumerate().filter(|&(_, is_readable)| is_readable) {
                for _ in 0..ACCEPTS_AT_ONCE {
                    let Some(connection) = self.accept(listener) else { break };
                    self.read_greeting(connection);
                }
            }
            self.listeners.append(&mut self.handover.lock().unwrap().new_listeners);
        }
    }

    /// Says which may be readable of the wake-up socket, the pending connections and the listeners, in that order.
    fn wait(&self) -> Vec<bool> {
        let pending = self.pending.iter().map(|connection| &connection.socket);
        let sockets = [&self.wake_up].into_iter().chain(pending).chain(self.listeners.iter().map(|(_, it)| it));
        let mut entries: Vec<_> = sockets.map(|socket| PollFd::new(socket.as_fd(), PollFlags::POLLIN)).collect();
        let left = self.pending.front().map(|oldest| TIME_TO_GREET.saturating_sub(oldest.since.elapsed()));
        let limit = PollTimeout::from(left.map(|left| left.as_millis() as u16 + 1));
        // This fails with more entries than the limit on open files, which the program may have lowered.
        let has_failed = nix::poll::poll(&mut entries, limit).is_err();
        if has_failed {
            std::thread::sleep(SHORTAGE_PAUSE);
        }
        entries.iter().map(|entry| has_failed || entry.any() != Some(false)).collect()
    }

    fn is_wanted(&self) -> bool {
        Awaited::<1>::new().read(&self.wake_up).is_ok()
    }

    fn accept(&mut self, listener: usize) -> Option<Pending> {
        let (address, listener) = &self.listeners[listener];
        // `accept` looks for a free descriptor before it looks for a connection.
        if !socket::is_ready(listener, PollFlags::POLLIN, Duration::ZERO) {
            return None;
        }
        match descriptors::open_with_room(|| Ok(listener.accept4(libc::SOCK_CLOEXEC | libc::SOCK_NONBLOCK)?.0)) {
            Ok(socket) => {
                // The sanitizer follows descriptors even in a thread that it ignores.
                tsan::release(&*self.handover);
                Some(Pending { socket, address: *address, greeting: Awaited::new(), since: Instant::now() })
            }
            Err(cause) => {
                if socket::is_shortage(&cause) && self.pending.pop_front().is_none() {
                    self.handover.lock().unwrap().shortage = Some(cause);
                    std::thread::sleep(SHORTAGE_PAUSE);
                }
                None
            }
        }
    }

    fn keep(&mut self, connection: Pending) {
        if connection.since.elapsed() < TIME_TO_GREET {
            if self.pending.len() == SPARE_PENDING + self.me.job_size as usize {
                self.pending.pop_front();
            }
            self.pending.push_back(connection);
        }
    }

    fn read_greeting(&mut self, mut connection: Pending) {
        match connection.greeting.read(&connection.socket) {
            Ok(Some(greeting)) => self.answer(connection, &Greeting(greeting)),
            Ok(None) => self.keep(connection),
            Err(_) => {}
        }
    }

    /// Closes the connection without a reply if the greeting is wrong.
    fn answer(&self, Pending { socket, address, .. }: Pending, greeting: &Greeting) {
        let name = greeting.sender();
        let is_right = |key: &_| greeting.is_signed_with(*key, &address.to_string());
        let Some(key) = self.me.key_for(name).filter(is_right) else { return };
        // The answer tells a peer of another build so, and that peer reports it.
        if socket::send_first(&socket, &greeting.answer(self.me.build, key)).is_err()
            || greeting.build() != self.me.build
        {
            return;
        }
        let mut handover = self.handover.lock().unwrap();
        if handover.incoming.iter().any(|other| other.name == name && other.is_accepted) {
            return;
        }
        let is_accepted = handover.claimed.insert(name);
        if is_accepted {
            // If this fails, so does the first read.
            _ = socket::send_first(&socket, &ACCEPTED);
        }
        handover.incoming.push(Incoming { name, socket, address, is_accepted });
        // A full socket holds a wake-up already.
        _ = socket::send_first(&self.wake_up, &[0]);
    }
}
