//! The transport between hosts, and between jobs: one authenticated stream socket for each pair, made on first use.

mod acceptor;
mod address;
mod dial;
mod door;
mod frame;
mod handshake;
mod identity;
mod peer;
mod selection;
mod setup;
mod socket;
mod stream;
#[cfg(test)]
mod tests;

use super::{Header, Inbox, Payload, Sent, Transport, Urgency};
use crate::error;
use crate::error::Result;
use crate::group::{Proc, ProcName};
use crate::wireup::Job;
use acceptor::Caller;
use address::{Address, Card};
use dial::Dial;
use door::Door;
use handshake::Key;
use identity::Identity;
use ipnet::IpNet;
use peer::Peer;
use setup::Setup;
use socket::{Event, Poller};
use std::mem::MaybeUninit;
use std::os::fd::BorrowedFd;
use std::rc::Rc;
use std::time::{Duration, Instant};

/// Up to this many connections are read without asking epoll first, which saves a system call a message.
const READ_DIRECTLY_UP_TO: usize = 2;
/// Calls and deadlines are then looked for this often.
const EPOLL_PERIOD: Duration = Duration::from_micros(100);
/// Frames that may wait are written once they add up to this.
const GATHER_UP_TO: usize = 16 << 10;
/// The most that one read takes of frames that are not yet known. Of a large payload, this much is copied twice.
const SCRATCH: usize = 16 << 10;
/// A card must fit into the shortest port name of any ABI, encoded and beside what else that holds.
const LONGEST_CARD: usize = 150;
/// No event tells of an acknowledgement, so a process that is exiting looks for them this often.
const LINGER_PAUSE: Duration = Duration::from_millis(1);

pub struct Tcp {
    setup: Setup,
    /// Absent until someone may want to call.
    node: Option<Node>,
}

/// A process that is on the network.
struct Node {
    me: Identity,
    networks: Vec<IpNet>,
    poller: Rc<Poller>,
    door: Door,
    peers: Peers,
    /// Those with a stream, as of the last event.
    open: Vec<Proc>,
    /// Those with frames that wait for the next poll.
    gathering: Vec<Proc>,
    last_epoll: Instant,
    scratch: Box<[MaybeUninit<u8>]>,
}

#[derive(Default)]
struct Peers(Vec<Option<Box<Peer>>>);

impl Peers {
    #[inline]
    fn get(&self, proc: Proc) -> Option<&Peer> {
        self.0.get(proc.index())?.as_deref()
    }

    #[inline]
    fn get_mut(&mut self, proc: Proc) -> Option<&mut Peer> {
        self.0.get_mut(proc.index())?.as_deref_mut()
    }

    /// A process of another job may come and go until something depends on it.
    fn meet(&mut self, proc: Proc, name: ProcName, me: &Identity) -> &mut Peer {
        if self.0.len() <= proc.index() {
            self.0.resize_with(proc.index() + 1, || None);
        }
        self.0[proc.index()].get_or_insert_with(|| Box::new(Peer::new(proc, name, (name.job == me.name.job).into())))
    }

    fn iter_mut(&mut self) -> impl Iterator<Item = &mut Peer> {
        self.0.iter_mut().filter_map(Option::as_deref_mut)
    }
}

impl Tcp {
    /// With `reach_own_job`, all ranks call this together. Without, nothing is opened until another job is met.
    pub fn new(job: &'static Job, reach_own_job: bool) -> Result<Tcp> {
        let mut tcp = Tcp { setup: Setup::new(job, reach_own_job), node: None };
        if reach_own_job {
            setup::announce(job, tcp.node()?.door.addresses())?;
        }
        Ok(tcp)
    }

    fn node(&mut self) -> Result<&mut Node> {
        if self.node.is_none() {
            self.node = Some(Node::new(&self.setup)?);
        }
        Ok(self.node.as_mut().expect("just made"))
    }

    /// Starts to call `proc`, unless there is a link already.
    #[cold]
    fn link(&mut self, proc: Proc) -> Result<&mut Node> {
        let me = self.setup.me;
        let known = self.node()?.peers.get(proc).map(|peer| peer.name);
        let name = known.unwrap_or(ProcName { job: me.name.job, rank: proc.0 });
        let node = self.node()?;
        if let Some(caller) = node.door.claim(name) {
            node.take_call(proc, caller)?;
            return self.node();
        }
        let mut card = self.card_of(proc)?;
        let node = self.node()?;
        address::choose_routes(&mut card.addresses, &node.networks);
        let mut addresses: Vec<Address> = card.addresses.into_iter().map(Address::Ip).collect();
        if name.job == me.name.job {
            card.key = Key::for_members(&me.secret, name.rank);
        } else {
            addresses.insert(0, Address::Local(name));
        }
        let peer = node.peers.meet(proc, name, &me);
        peer.call(Dial::new(me, &node.poller, proc, card.key, addresses))?;
        node.open.extend(peer.stream().map(|_| proc));
        Ok(node)
    }

    fn card_of(&mut self, proc: Proc) -> Result<Card> {
        let me = self.setup.me;
        if proc.0 == me.name.rank {
            return Ok(Card { key: Key::for_guests(&me.secret, proc.0), addresses: self.node()?.door.addresses() });
        }
        if proc.0 < me.job_size {
            return Ok(Card { key: Key::for_guests(&me.secret, proc.0), addresses: (self.setup.directory)(proc.0)? });
        }
        let card = self.node()?.peers.get(proc).and_then(|peer| peer.card.clone());
        card.ok_or_else(|| error!(Intern, "process {} has not been introduced", proc.0))
    }
}

impl Node {
    fn new(setup: &Setup) -> Result<Node> {
        let poller = Poller::new()?;
        let mut node = Node {
            me: setup.me,
            door: Door::open(setup.me, &poller)?,
            networks: Vec::new(),
            poller,
            peers: Peers::default(),
            open: Vec::new(),
            gathering: Vec::new(),
            last_epoll: Instant::now(),
            scratch: Box::new_uninit_slice(SCRATCH),
        };
        node.listen(setup).map(|()| node)
    }

    /// Listens at those of the chosen addresses that are new.
    fn listen(&mut self, setup: &Setup) -> Result<()> {
        for network in (setup.networks)()? {
            if !self.networks.contains(&network) {
                self.door.listen_at(network.addr(), &setup.ports, &self.me)?;
                self.networks.push(network);
            }
        }
        Ok(())
    }

    #[inline]
    fn poll(&mut self, inbox: &mut dyn Inbox) -> Result<bool> {
        let mut moved = false;
        for proc in self.gathering.drain(..) {
            moved |= self.peers.get_mut(proc).is_some_and(Peer::write);
        }
        if (1..=READ_DIRECTLY_UP_TO).contains(&self.open.len()) {
            let now = Instant::now();
            if now - self.last_epoll < EPOLL_PERIOD {
                for i in 0..self.open.len() {
                    moved |= self.serve(self.open[i], inbox)?;
                }
                return Ok(moved);
            }
            self.last_epoll = now;
        }
        for event in self.poller.events() {
            moved |= match event {
                Event::Peer(proc) => self.serve(proc, inbox)?,
                Event::Door => self.attend_door(inbox)?,
                Event::Tick => self.tick()?,
            };
        }
        Ok(moved)
    }

    #[inline]
    fn serve(&mut self, proc: Proc, inbox: &mut dyn Inbox) -> Result<bool> {
        let peer = self.peers.get_mut(proc).expect("only peers have sockets");
        let was_open = peer.stream().is_some();
        let moved = peer.serve(&mut self.scratch, inbox)?;
        if !was_open && peer.stream().is_some() {
            self.open.push(proc);
        }
        Ok(moved)
    }

    #[cold]
    fn attend_door(&mut self, inbox: &mut dyn Inbox) -> Result<bool> {
        let mut moved = false;
        for caller in self.door.attend() {
            let name = caller.name;
            let proc = if name.job == self.me.name.job { Proc(name.rank) } else { inbox.identify(name) };
            moved |= self.take_call(proc, caller)?;
        }
        Ok(moved)
    }

    fn take_call(&mut self, proc: Proc, caller: Caller) -> Result<bool> {
        let is_taken = self.peers.meet(proc, caller.name, &self.me).take_call(caller, self.me.name, &self.poller)?;
        self.open.extend(is_taken.then_some(proc));
        Ok(is_taken)
    }

    #[cold]
    fn tick(&mut self) -> Result<bool> {
        self.poller.take_tick();
        self.door.check_shortage()?;
        let mut moved = false;
        self.open.clear();
        for peer in self.peers.iter_mut() {
            moved |= peer.tick(&self.me)?;
            self.open.extend(peer.stream().map(|_| peer.proc));
        }
        Ok(moved)
    }
}

impl Transport for Tcp {
    fn max_payload(&self, _: Proc) -> usize {
        frame::MAX_PAYLOAD
    }

    fn send(&mut self, to: Proc, header: &Header, payload: Payload<'_>, urgency: Urgency) -> Result<Sent> {
        let node = match &mut self.node {
            Some(node) if node.peers.get(to).is_some_and(|peer| !peer.is_unlinked()) => node,
            _ => self.link(to)?,
        };
        let peer = node.peers.get_mut(to).expect("it is linked");
        if !peer.outbox.has_room() {
            return Ok(Sent::NoRoom);
        }
        let was_empty = peer.outbox.held() == 0;
        peer.outbox.push(header, payload);
        if urgency == Urgency::Now || peer.outbox.held() >= GATHER_UP_TO || !peer.outbox.has_room() {
            peer.write();
        } else if was_empty {
            node.gathering.push(to);
        }
        Ok(if peer.outbox.held() == 0 { Sent::Done } else { Sent::Held })
    }

    fn poll(&mut self, inbox: &mut dyn Inbox) -> Result<bool> {
        self.node.as_mut().map_or(Ok(false), |node| node.poll(inbox))
    }

    fn is_flushed(&self, to: Proc) -> bool {
        self.node.as_ref().and_then(|node| node.peers.get(to)).is_none_or(|peer| peer.outbox.held() == 0)
    }

    fn readiness(&self) -> Option<BorrowedFd<'_>> {
        self.node.as_ref().map(|node| node.poller.descriptor())
    }

    fn card(&mut self, proc: Proc) -> Result<Vec<u8>> {
        if let Some(node) = &mut self.node {
            node.listen(&self.setup)?;
        }
        Ok(self.card_of(proc)?.to_bytes(LONGEST_CARD))
    }

    fn introduce(&mut self, proc: Proc, name: ProcName, card: &[u8]) -> Result<()> {
        let card = Card::parse(card)?;
        let node = self.node()?;
        node.peers.meet(proc, name, &node.me).introduce(card);
        Ok(())
    }

    fn dismiss(&mut self, proc: Proc) {
        let Some(node) = &mut self.node else { return };
        if proc.0 < node.me.job_size {
            node.peers.meet(proc, ProcName { job: node.me.name.job, rank: proc.0 }, &node.me);
        }
        if let Some(peer) = node.peers.get_mut(proc) {
            peer.dependents = peer.dependents.saturating_sub(1);
        }
    }

    fn depend_on(&mut self, proc: Proc) {
        if let Some(peer) = self.node.as_mut().and_then(|node| node.peers.get_mut(proc)) {
            peer.dependents += 1;
        }
    }

    fn check_on(&self, proc: Proc) -> Result<()> {
        let loss = |node: &Node| node.peers.get(proc).filter(|peer| peer.may_leave())?.loss(&node.me);
        self.node.as_ref().and_then(loss).map_or(Ok(()), Err)
    }

    fn take_leave(&mut self) -> bool {
        let Some(Node { peers, me, .. }) = &mut self.node else { return true };
        let guests = peers.iter_mut().filter(|peer| peer.name.job != me.name.job);
        guests.map(Peer::take_leave).filter(|&is_done| !is_done).count() == 0
            && !peers.iter_mut().any(|peer| peer.has_unsent())
    }

    fn close(&mut self) {
        let Some(Node { peers, scratch, me, .. }) = &mut self.node else { return };
        let mut streams: Vec<_> = peers.iter_mut().filter_map(Peer::stream_mut).collect();
        streams.iter().for_each(|stream| stream.finish_writing());
        loop {
            streams.retain_mut(|stream| stream.linger(scratch, me.timeout));
            if streams.is_empty() {
                return;
            }
            std::thread::sleep(LINGER_PAUSE);
        }
    }
}
