//! The life of the one connection to a peer.

use super::acceptor::Caller;
use super::address::{Address, Card};
use super::dial::{Dial, Progress};
use super::frame::Outbox;
use super::handshake::ACCEPTED;
use super::identity::Identity;
use super::socket::{self, Event, Poller, Watched};
use super::stream::Stream;
use crate::btl::Inbox;
use crate::error;
use crate::error::{Error, Result};
use crate::group::{Proc, ProcName};
use std::io;
use std::mem::MaybeUninit;
use std::rc::Rc;
use std::time::{Duration, Instant};

/// A lost peer has most often died. Its launcher knows why, and gets this long to say so and to end the job.
const LAUNCHER_FIRST: Duration = Duration::from_millis(1500);

pub struct Peer {
    pub proc: Proc,
    pub name: ProcName,
    pub card: Option<Card>,
    /// How many things here need it to stay.
    pub dependents: u32,
    has_been_told_farewell: bool,
    pub outbox: Outbox,
    link: Link,
}

enum Link {
    None,
    /// When both sides call at once, the call of the lower name wins. The other is kept in case that one fails.
    Dialling {
        dial: Box<Dial>,
        their_call: Option<Box<Caller>>,
    },
    Open(Stream),
    Unreachable {
        since: Instant,
        tried: String,
    },
    Lost {
        since: Instant,
        cause: io::Error,
        was_announced: bool,
    },
}

impl Peer {
    pub fn new(proc: Proc, name: ProcName, dependents: u32) -> Peer {
        Peer {
            proc,
            name,
            card: None,
            dependents,
            has_been_told_farewell: false,
            outbox: Outbox::default(),
            link: Link::None,
        }
    }

    /// A fresh card earns another try.
    pub fn introduce(&mut self, card: Card) {
        self.card = Some(card);
        if self.may_leave() && matches!(self.link, Link::Unreachable { .. }) {
            (self.link, self.outbox) = (Link::None, Outbox::default());
        }
    }

    #[inline]
    pub fn is_unlinked(&self) -> bool {
        matches!(self.link, Link::None)
    }

    pub fn may_leave(&self) -> bool {
        self.dependents == 0
            || self.stream().is_some_and(Stream::has_heard_farewell)
            || matches!(self.link, Link::Lost { was_announced: true, .. })
    }

    /// Whether bytes for this peer still wait for it to make room. The kernel keeps those of a process that has exited
    /// for only a few minutes, and drops them at once if the peer sends anything.
    pub fn has_unsent(&self) -> bool {
        self.stream().is_some_and(|stream| self.outbox.held() != 0 || stream.has_unsent())
    }

    /// Says whether this process may exit, as far as this peer of another job goes.
    pub fn take_leave(&mut self) -> bool {
        if self.stream().is_none() {
            return self.is_unlinked() || self.may_leave();
        }
        if !self.has_been_told_farewell && self.outbox.has_room() {
            self.has_been_told_farewell = true;
            self.outbox.push_farewell();
            self.write();
        }
        self.may_leave() && self.has_been_told_farewell && self.outbox.held() == 0
    }

    pub fn stream(&self) -> Option<&Stream> {
        if let Link::Open(stream) = &self.link { Some(stream) } else { None }
    }

    pub fn stream_mut(&mut self) -> Option<&mut Stream> {
        if let Link::Open(stream) = &mut self.link { Some(stream) } else { None }
    }

    pub fn call(&mut self, dial: Dial) -> Result<()> {
        self.link = Link::Dialling { dial: Box::new(dial), their_call: None };
        self.advance_dial().map(drop)
    }

    /// Says whether the call became the connection.
    pub fn take_call(&mut self, caller: Caller, me: ProcName, poller: &Rc<Poller>) -> Result<bool> {
        match &mut self.link {
            Link::Dialling { their_call, .. } if me < self.name => {
                *their_call = Some(Box::new(caller));
                Ok(false)
            }
            Link::None | Link::Dialling { .. } | Link::Unreachable { .. } => self.answer(caller, poller).map(|()| true),
            Link::Open(_) | Link::Lost { .. } => Ok(false),
        }
    }

    fn answer(&mut self, caller: Caller, poller: &Rc<Poller>) -> Result<()> {
        if !caller.is_accepted {
            // If this fails, so does the first read.
            _ = socket::send_first(&caller.socket, &ACCEPTED);
        }
        self.open(poller.watch(caller.socket, Event::Peer(self.proc))?, caller.dialled);
        Ok(())
    }

    fn open(&mut self, socket: Watched, address: Address) {
        self.link = Link::Open(Stream::new(socket, address));
        self.write();
    }

    fn advance_dial(&mut self) -> Result<bool> {
        let Link::Dialling { dial, their_call } = &mut self.link else { return Ok(false) };
        match dial.advance()? {
            Progress::Waiting => return Ok(false),
            Progress::Answered(socket, address) => self.open(socket, address),
            Progress::Failed(tried) => match their_call.take() {
                Some(caller) => {
                    let poller = dial.poller.clone();
                    self.answer(*caller, &poller)?;
                }
                None => self.link = Link::Unreachable { since: Instant::now(), tried },
            },
        }
        Ok(true)
    }

    /// Says whether anything was written.
    #[inline]
    pub fn write(&mut self) -> bool {
        match &mut self.link {
            _ if self.outbox.held() == 0 => false,
            Link::Open(stream) => stream.write(&mut self.outbox).unwrap_or_else(|cause| self.lose(cause)),
            Link::Lost { .. } => self.may_leave() && self.discard(),
            _ => false,
        }
    }

    fn discard(&mut self) -> bool {
        std::mem::take(&mut self.outbox).held() != 0
    }

    /// Does whatever the connection is ready for, and says whether anything moved.
    #[inline]
    pub fn serve(&mut self, scratch: &mut [MaybeUninit<u8>], inbox: &mut dyn Inbox) -> Result<bool> {
        let wrote = self.write();
        match &mut self.link {
            Link::Open(stream) => {
                Ok(stream.read(scratch, self.proc, inbox).unwrap_or_else(|cause| self.lose(cause)) | wrote)
            }
            _ => self.advance_dial(),
        }
    }

    #[cold]
    fn lose(&mut self, cause: io::Error) -> bool {
        let was_announced = self.stream().is_some_and(Stream::has_heard_farewell);
        self.link = Link::Lost { since: Instant::now(), cause, was_announced };
        self.write();
        true
    }

    pub fn loss(&self, me: &Identity) -> Option<Error> {
        match &self.link {
            Link::Lost { cause, .. } => {
                Some(error!(ProcAborted, "lost the connection to {}: {cause}", me.describe(self.name)))
            }
            Link::Unreachable { tried, .. } => {
                let is_local = self.card.as_ref().is_some_and(|card| card.addresses.is_empty());
                let hint = if is_local {
                    ". If it is on another machine, set STARLING_TCP_INTERFACES in both jobs"
                } else {
                    ""
                };
                Some(error!(Other, "cannot reach {}; tried {tried}{hint}", me.describe(self.name)))
            }
            _ => None,
        }
    }

    /// Checks the deadlines. This is where the loss of a peer becomes an error.
    pub fn tick(&mut self, me: &Identity) -> Result<bool> {
        self.outbox.trim();
        let (since, has_hung_up) = match &mut self.link {
            Link::None | Link::Dialling { .. } => return self.advance_dial(),
            Link::Open(stream) => return Ok(stream.check_pulse(me.timeout).is_err_and(|cause| self.lose(cause))),
            Link::Unreachable { since, .. } => (*since, false),
            Link::Lost { since, cause, .. } => (*since, socket::is_hang_up(cause)),
        };
        // Dismissed ranks of our own job still meet in a last barrier, which a dead network would hang.
        if self.may_leave() && (has_hung_up || self.name.job != me.name.job) {
            return Ok(self.discard());
        }
        self.loss(me).filter(|_| since.elapsed() >= LAUNCHER_FIRST).map_or(Ok(false), Err)
    }
}
