//! Frames between the ranks of one job. All peers share one set of bounce buffers.

use super::endpoint::{Completion, Endpoint, Local};
use super::fallback::Refused;
use super::gets::{Gets, MOST_GETS};
use super::memory::{Budget, Slots};
use super::peer::{Kind, PREFIX, Peer, Prefix};
use super::provider::Provider;
use crate::btl::{Header, Inbox, LAUNCHER_FIRST, Payload, Sent, Token};
use crate::error::{Error, Result};
use crate::group::Proc;
use crate::tuning::OFI_FRAME;
use crate::wireup::Job;
use crate::{ensure, error};
use rustc_hash::FxHashMap;
use slab::Slab;
use smallvec::SmallVec;
use std::mem::MaybeUninit;
use std::time::Instant;

const RECEIVE_BUFFERS: usize = 64;
const SEND_BUFFERS: usize = 128;
/// So that a peer that is not receiving leaves buffers for the others.
const SEND_BUFFERS_PER_PEER: usize = 16;
/// A frame is put together on the stack to be injected.
const LONGEST_INJECTED: usize = 512;

/// The endpoint address of a rank.
pub type Directory = Box<dyn Fn(Proc) -> Result<Vec<u8>>>;

/// The endpoint closes first, which ends the provider's use of the memory below.
pub struct Fabric {
    pub(super) endpoint: Endpoint,
    receive_buffers: Slots,
    send_buffers: Slots,
    pub(super) gets: Gets,
    pub(super) budget: Budget,
    pub(super) refused: Vec<Refused>,
    /// Whether TCP may carry what the provider refuses. It may not carry a greeting, which is to prove the provider.
    pub(super) has_fallback: bool,
    job: &'static Job,
    directory: Directory,
    peers: FxHashMap<Proc, Peer>,
    /// The receive buffers that the provider does not have.
    unposted: Vec<usize>,
    /// By their buffers. The transport's own frames have no token.
    sends: Slab<(Proc, Option<Token>)>,
    /// The transport's own frames that wait for room.
    notices: Vec<(Proc, Kind)>,
    /// Whether the provider has refused a frame since the last poll, as it does while it connects.
    is_stalled: bool,
    loss: Option<(Instant, Error)>,
}

impl Fabric {
    pub fn open(provider: Provider<'_>, job: &'static Job, directory: Directory) -> Result<Fabric> {
        let endpoint = Endpoint::open(provider, job.size() as usize, RECEIVE_BUFFERS + SEND_BUFFERS + MOST_GETS)?;
        let (budget, limits) = (Budget::new(&endpoint)?, endpoint.limits);
        ensure!(limits.max_message >= OFI_FRAME, Other, "its messages hold only {} bytes", limits.max_message);
        let mut fabric = Fabric {
            receive_buffers: Slots::new(&endpoint, RECEIVE_BUFFERS, OFI_FRAME)?,
            send_buffers: Slots::new(&endpoint, SEND_BUFFERS, OFI_FRAME)?,
            gets: Gets::new(&endpoint)?,
            endpoint,
            budget,
            job,
            directory,
            peers: FxHashMap::default(),
            unposted: (0..RECEIVE_BUFFERS.min(limits.posted_receives)).collect(),
            sends: Slab::new(),
            notices: Vec::new(),
            refused: Vec::new(),
            has_fallback: false,
            is_stalled: false,
            loss: None,
        };
        fabric.post_receives().map(|()| fabric)
    }

    pub fn reaches(&self, proc: Proc) -> bool {
        proc.0 < self.job.size()
    }

    pub(super) fn peer(&mut self, proc: Proc) -> &mut Peer {
        self.peers.entry(proc).or_default()
    }

    pub(super) fn handle_of(&mut self, proc: Proc) -> Result<u64> {
        if let Some(handle) = self.peer(proc).handle {
            return Ok(handle);
        }
        let handle = self.endpoint.insert(&(self.directory)(proc)?);
        let handle = handle.map_err(|cause| error!(Other, "cannot reach rank {}: {cause}", proc.0))?;
        Ok(*self.peer(proc).handle.insert(handle))
    }

    /// # Safety
    /// `frame` must have room for a prefix and the payload.
    unsafe fn compose(&mut self, frame: *mut u8, to: Proc, kind: Kind, header: Header, payload: Payload<'_>) {
        let (job, source, peer) = (self.job.id() as u16, self.job.rank(), self.peer(to));
        let prefix =
            Prefix { job, kind: kind as u16, source, sequence: peer.sent, acknowledged: peer.received, header };
        // SAFETY: the caller vouches for the room, and whoever made the payload for that.
        unsafe {
            frame.cast::<Prefix>().write_unaligned(prefix);
            payload.write(frame.add(PREFIX));
        }
    }

    /// A failure is left for [`send`](Self::send) to find.
    pub fn inject(&mut self, to: Proc, header: &Header, payload: Payload<'_>) -> bool {
        let (len, longest) = (PREFIX + payload.size(), self.endpoint.limits.inject_size.min(LONGEST_INJECTED));
        let peer = self.peer(to);
        let Some(handle) = peer.handle.filter(|_| len <= longest && peer.may_inject()) else { return false };
        let mut frame = MaybeUninit::<[u8; LONGEST_INJECTED]>::uninit();
        // SAFETY: the frame fits, and is read only as far as it has been written.
        let frame = unsafe {
            self.compose(frame.as_mut_ptr().cast(), to, Kind::Data, *header, payload);
            std::slice::from_raw_parts(frame.as_ptr().cast(), len)
        };
        let is_taken = self.endpoint.inject(handle, frame).unwrap_or(false);
        is_taken.then(|| self.peer(to).note_sent(Kind::Data, true)).is_some()
    }

    pub fn send(&mut self, to: Proc, header: &Header, payload: Payload<'_>, token: Token) -> Result<Sent> {
        if self.inject(to, header, payload) {
            return Ok(Sent::Done);
        }
        self.send_buffered(to, Kind::Data, *header, payload, Some(token))
    }

    fn send_buffered(
        &mut self,
        to: Proc,
        kind: Kind,
        header: Header,
        payload: Payload<'_>,
        token: Option<Token>,
    ) -> Result<Sent> {
        let (handle, slot, len) = (self.handle_of(to)?, self.sends.vacant_key(), PREFIX + payload.size());
        if slot == SEND_BUFFERS || self.peer(to).in_flight == SEND_BUFFERS_PER_PEER {
            return Ok(Sent::NoRoom);
        }
        assert!(len <= OFI_FRAME);
        // SAFETY: the frame fits the slot, which is left alone until its completion.
        let outcome = unsafe {
            self.compose(self.send_buffers.get(slot).start, to, kind, header, payload);
            self.endpoint.send(handle, Local { len, ..self.send_buffers.get(slot) })
        };
        let is_overdue = self.has_fallback && self.peer(to).is_overdue(matches!(outcome, Ok(true)));
        match outcome {
            Ok(true) => {
                self.sends.insert((to, token));
                let peer = self.peer(to);
                peer.in_flight += 1;
                peer.note_sent(kind, false);
                return Ok(Sent::Pending);
            }
            // It has exited, and needs no notice any more.
            Ok(false) if is_overdue && self.peer(to).is_closing => {
                return Ok(if kind == Kind::Data { Sent::NoRoom } else { Sent::Done });
            }
            Ok(false) if is_overdue && !self.refused.iter().any(|refused| refused.to == to) => {
                // SAFETY: the frame has just been written there.
                let frame = unsafe { std::slice::from_raw_parts(self.send_buffers.get(slot).start, len) }.into();
                self.refused.push(Refused { to, frame, token });
                self.peer(to).note_sent(kind, false);
                self.peer(to).owes_answer = false;
                return Ok(Sent::Pending);
            }
            Ok(false) => self.is_stalled = true,
            Err(_) if kind != Kind::Data && self.peer(to).is_closing => return Ok(Sent::Done),
            Err(cause) => self.lose(to, cause),
        }
        Ok(Sent::NoRoom)
    }

    /// A later poll ends the job, unless the peer has said that it is closing.
    #[cold]
    pub(super) fn lose(&mut self, proc: Proc, cause: Error) {
        if !self.peer(proc).is_closing {
            let error = error!(ProcAborted, "lost the connection to rank {}: {cause}", proc.0);
            self.loss.get_or_insert((Instant::now(), error));
        }
    }

    pub fn poll(&mut self, inbox: &mut dyn Inbox) -> Result<bool> {
        self.is_stalled = false;
        let mut completions = SmallVec::new();
        self.endpoint.completions(&mut completions)?;
        let mut moved = !completions.is_empty();
        for completion in completions.drain(..) {
            self.complete(completion, inbox);
        }
        self.post_receives()?;
        moved |= self.advance_gets(inbox);
        if !self.notices.is_empty() {
            self.send_notices()?;
        }
        match &self.loss {
            Some((since, error)) if since.elapsed() >= LAUNCHER_FIRST => Err(error.clone()),
            _ => Ok(moved),
        }
    }

    fn complete(&mut self, Completion { context, result }: Completion, inbox: &mut dyn Inbox) {
        if let Some(slot) = self.receive_buffers.find(context) {
            // A receive fails when its connection breaks, which the sender or the launcher reports.
            if let Ok(len) = result {
                // SAFETY: the provider has written so many bytes, and has the buffer again only once it is posted.
                self.arrive(unsafe { std::slice::from_raw_parts(self.receive_buffers.get(slot).start, len) }, inbox);
            }
            self.unposted.push(slot);
        } else if let Some(slot) = self.send_buffers.find(context) {
            let (to, token) = self.sends.remove(slot);
            self.peer(to).in_flight -= 1;
            match (result, token) {
                (Err(cause), Some(_)) if !self.peer(to).is_closing => self.lose(to, cause),
                (_, Some(token)) => inbox.complete(token, Ok(())),
                (_, None) => {}
            }
        } else if let Some(slot) = self.gets.contexts.find(context) {
            self.complete_read(slot, result.map(drop), inbox);
        } else if let (Err(cause), false) = (result, self.peers.values().any(|peer| peer.is_closing)) {
            self.loss.get_or_insert((Instant::now(), error!(ProcAborted, "lost the connection to a rank: {cause}")));
        }
    }

    fn post_receives(&mut self) -> Result<()> {
        while let Some(&slot) = self.unposted.last() {
            // SAFETY: the slot is left alone until its completion.
            if !unsafe { self.endpoint.receive(self.receive_buffers.get(slot)) }? {
                break;
            }
            self.unposted.pop();
        }
        Ok(())
    }

    pub(super) fn arrive(&mut self, frame: &[u8], inbox: &mut dyn Inbox) {
        let is_ours = |prefix: &Prefix| prefix.job == self.job.id() as u16 && self.reaches(Proc(prefix.source));
        let Some((prefix, payload)) = Prefix::split(frame).filter(|(prefix, _)| is_ours(prefix)) else { return };
        let from = Proc(prefix.source);
        let peer = self.peers.entry(from).or_default();
        if prefix.sequence != peer.received {
            peer.early.insert(prefix.sequence, frame.into());
            return;
        }
        let mut take = |peer: &mut Peer, prefix: Prefix, payload: &[u8]| {
            peer.note_received(&prefix);
            if prefix.kind == Kind::Data as u16 {
                inbox.deliver(from, &prefix.header, payload);
            } else if prefix.kind == Kind::Closing as u16 && std::mem::take(&mut peer.is_active) {
                self.notices.push((from, Kind::Ack));
            }
        };
        take(peer, prefix, payload);
        while let Some(frame) = peer.early.remove(&peer.received) {
            let (prefix, payload) = Prefix::split(&frame).expect("it was split before");
            take(peer, prefix, payload);
        }
    }

    /// Has later polls send a frame of the transport's own.
    pub fn notify(&mut self, to: Proc, kind: Kind) {
        self.notices.push((to, kind));
    }

    #[cold]
    fn send_notices(&mut self) -> Result<()> {
        for (to, kind) in std::mem::take(&mut self.notices) {
            let nothing = Payload::Filled { len: 0, fill: &|_| {} };
            let sent = self.send_buffered(to, kind, Header::default(), nothing, None)?;
            if sent == Sent::NoRoom {
                self.notify(to, kind);
            }
        }
        Ok(())
    }

    pub fn has_heard_from(&self, proc: Proc) -> bool {
        self.peers.get(&proc).is_some_and(|peer| peer.received > 0)
    }

    /// Whether the provider is done with all frames.
    pub fn is_flushed(&self) -> bool {
        self.notices.is_empty() && self.sends.is_empty() && self.refused.is_empty()
    }

    /// Whether something is under way that no count of frames shows.
    pub fn is_busy(&self) -> bool {
        self.is_stalled || self.loss.is_some() || !self.gets.is_empty()
    }

    /// Tells the peers in use that this process is closing. True once each has its frames, or is closing too.
    /// A completion does not prove that: a provider may drop what it has buffered when the process exits.
    pub fn announce_closing(&mut self) -> bool {
        for (&proc, peer) in &mut self.peers {
            self.notices.extend(std::mem::take(&mut peer.is_active).then_some((proc, Kind::Closing)));
        }
        self.is_flushed() && self.peers.values().all(Peer::needs_nothing)
    }

    /// Whether each peer that was told of the closing has read that, or is closing too.
    pub fn is_all_read(&self) -> bool {
        self.peers.values().all(|peer| peer.is_closing || !peer.owes_answer)
    }
}
