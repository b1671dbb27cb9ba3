//! Non-blocking sockets, and the epoll set that watches them.

use super::address::Address;
use crate::error::{Doing, Result};
use crate::group::Proc;
use crate::sys::descriptors;
use nix::poll::{PollFd, PollFlags};
use nix::sys::epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags, EpollTimeout};
use nix::sys::time::TimeSpec;
use nix::sys::timerfd::{ClockId, Expiration, TimerFd, TimerFlags, TimerSetTimeFlags};
use socket2::{Socket, TcpKeepalive, Type};
use std::io::{self, ErrorKind, Read};
use std::ops::Deref;
use std::os::fd::{AsFd, BorrowedFd};
use std::rc::Rc;
use std::time::Duration;

/// Deadlines are checked this often.
const TICK: Duration = Duration::from_millis(250);

/// What an epoll event is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    Tick,
    Listener,
    Peer(Proc),
}

impl Event {
    const TICK: u64 = 1 << 32;
    const LISTENER: u64 = 2 << 32;

    fn when(self, flags: EpollFlags) -> EpollEvent {
        let data = match self {
            Event::Tick => Event::TICK,
            Event::Listener => Event::LISTENER,
            Event::Peer(proc) => proc.0.into(),
        };
        EpollEvent::new(flags, data)
    }

    fn of(event: EpollEvent) -> Event {
        match event.data() {
            Event::TICK => Event::Tick,
            Event::LISTENER => Event::Listener,
            proc => Event::Peer(Proc(proc as u32)),
        }
    }
}

pub struct Poller {
    epoll: Epoll,
    ticker: TimerFd,
}

impl Poller {
    pub fn new() -> Result<Rc<Poller>> {
        let epoll = Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC).doing("making an epoll descriptor")?;
        let flags = TimerFlags::TFD_CLOEXEC | TimerFlags::TFD_NONBLOCK;
        let ticker = TimerFd::new(ClockId::CLOCK_MONOTONIC, flags).doing("making a timer descriptor")?;
        ticker
            .set(Expiration::Interval(TimeSpec::from_duration(TICK)), TimerSetTimeFlags::empty())
            .and_then(|()| epoll.add(&ticker, Event::Tick.when(EpollFlags::EPOLLIN)))
            .doing("starting a timer")?;
        Ok(Rc::new(Poller { epoll, ticker }))
    }

    pub fn descriptor(&self) -> BorrowedFd<'_> {
        self.epoll.0.as_fd()
    }

    pub fn events(&self) -> impl Iterator<Item = Event> + use<> {
        let mut events = [EpollEvent::empty(); 32];
        // The only possible failure is a signal, and the next poll makes up for that.
        let count = self.epoll.wait(&mut events, EpollTimeout::ZERO).unwrap_or(0);
        events.into_iter().take(count).map(Event::of)
    }

    pub fn take_tick(&self) {
        _ = nix::unistd::read(&self.ticker, &mut [0; 8]);
    }

    pub fn watch(self: &Rc<Self>, socket: Socket, event: Event) -> Result<Watched> {
        self.epoll.add(&socket, event.when(EpollFlags::EPOLLIN)).doing("watching a socket")?;
        Ok(Watched { socket, poller: self.clone(), event, flags: EpollFlags::EPOLLIN })
    }
}

/// A socket that raises an event when it is readable.
pub struct Watched {
    socket: Socket,
    poller: Rc<Poller>,
    event: Event,
    flags: EpollFlags,
}

impl Watched {
    /// Whether to raise the event also when the socket is writable.
    #[inline]
    pub fn want_room(&mut self, wanted: bool) {
        let flags = if wanted { EpollFlags::EPOLLIN | EpollFlags::EPOLLOUT } else { EpollFlags::EPOLLIN };
        if flags != self.flags {
            self.flags = flags;
            self.poller.epoll.modify(&self.socket, &mut self.event.when(flags)).expect("the socket is in the set");
        }
    }
}

impl Deref for Watched {
    type Target = Socket;

    #[inline]
    fn deref(&self) -> &Socket {
        &self.socket
    }
}

impl Drop for Watched {
    /// Closing alone would leave the socket in the set for as long as a forked child has it open.
    fn drop(&mut self) {
        _ = self.poller.epoll.delete(&self.socket);
    }
}

/// A socket to listen at `address` or to connect to it. Accepted sockets inherit the options.
pub fn open(address: Address, timeout: Duration) -> io::Result<Socket> {
    let socket =
        descriptors::open_with_room(|| Socket::new(address.to_kernel().domain(), Type::STREAM.nonblocking(), None))?;
    if address.crosses_a_network() {
        let pause = Duration::from_secs((timeout.as_secs() / 6).max(1));
        let probes = (timeout.as_secs() / pause.as_secs()) as u32;
        socket.set_tcp_keepalive(&TcpKeepalive::new().with_time(pause).with_interval(pause).with_retries(probes))?;
    }
    if let Address::Ip(ip) = address {
        socket.set_tcp_nodelay(true)?;
        if ip.ip().is_loopback() {
            // Loopback has no congestion, yet BBR as the default would pace it. Reno is always allowed.
            _ = socket.set_tcp_congestion(b"reno");
        }
    }
    Ok(socket)
}

/// A message of fixed size that may come in pieces.
pub struct Awaited<const N: usize> {
    bytes: [u8; N],
    arrived: usize,
}

impl<const N: usize> Awaited<N> {
    pub fn new() -> Self {
        Awaited { bytes: [0; N], arrived: 0 }
    }

    /// Reads no further than the message's end.
    pub fn read(&mut self, mut socket: &Socket) -> io::Result<Option<[u8; N]>> {
        match socket.read(&mut self.bytes[self.arrived..]) {
            Ok(0) if self.arrived == N => {}
            Ok(0) => return Err(io::Error::new(ErrorKind::UnexpectedEof, "closed without an answer")),
            Ok(len) => self.arrived += len,
            Err(cause) if is_transient(&cause) => {}
            Err(cause) => return Err(cause),
        }
        Ok((self.arrived == N).then_some(self.bytes))
    }
}

/// Sends a message of the handshake, for which there is always room.
pub fn send_first(socket: &Socket, message: &[u8]) -> io::Result<()> {
    socket.send_with_flags(message, libc::MSG_NOSIGNAL).map(drop)
}

#[inline]
pub fn is_transient(cause: &io::Error) -> bool {
    matches!(cause.raw_os_error(), Some(libc::EAGAIN | libc::EINTR))
}

/// Whether the other process ended the connection, as opposed to the network failing.
pub fn is_hang_up(cause: &io::Error) -> bool {
    matches!(cause.kind(), ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset | ErrorKind::BrokenPipe)
}

/// Whether this process lacks descriptors or memory, as opposed to something being wrong with the other end.
pub fn is_shortage(cause: &io::Error) -> bool {
    matches!(cause.raw_os_error(), Some(libc::EMFILE | libc::ENFILE | libc::ENOBUFS | libc::ENOMEM))
}

/// Waits up to `limit` for one of `events`, or for the socket to fail.
pub fn is_ready(socket: &Socket, events: PollFlags, limit: Duration) -> bool {
    let mut entry = [PollFd::new(socket.as_fd(), events)];
    nix::poll::ppoll(&mut entry, Some(limit.into()), None) == Ok(1)
}
