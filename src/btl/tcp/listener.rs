//! The listening sockets, and the connections that the acceptor thread has taken from them.

use super::acceptor::{Acceptor, Handover, Incoming};
use super::address::Address;
use super::identity::Identity;
use super::socket::{self, Event, Poller, Watched};
use crate::error::{Doing, Result};
use crate::group::ProcName;
use crate::sys::thread::spawn_quiet;
use crate::sys::tsan;
use socket2::{Domain, Socket, Type};
use std::io::{self, Read};
use std::net::{IpAddr, SocketAddr};
use std::ops::RangeInclusive;
use std::rc::Rc;
use std::sync::{Arc, Mutex};

pub struct Listener {
    addresses: Vec<SocketAddr>,
    handover: Arc<Mutex<Handover>>,
    wake_up: Watched,
    was_short: bool,
}

impl Listener {
    /// Listens for other jobs of this machine.
    pub fn open(me: Identity, poller: &Rc<Poller>) -> Result<Listener> {
        let local = Address::Local(me.name);
        let listeners = vec![(local, listen(local, &me).doing(format_args!("listening at {local}"))?)];
        let (ours, theirs) =
            Socket::pair(Domain::UNIX, Type::STREAM.nonblocking(), None).doing("making a socket pair")?;
        let (wake_up, handover) = (poller.watch(ours, Event::Listener)?, Arc::default());
        let acceptor = Acceptor { me, listeners, pending: [].into(), handover: Arc::clone(&handover), wake_up: theirs };
        spawn_quiet("starling-accept", || acceptor.run())?;
        Ok(Listener { addresses: Vec::new(), handover, wake_up, was_short: false })
    }

    /// Also listens at `ip`, on the first free one of `ports`.
    pub fn listen_at(&mut self, ip: IpAddr, ports: &RangeInclusive<u16>, me: &Identity) -> Result<()> {
        let is_taken = |outcome: &io::Result<_>| matches!(outcome, Err(e) if e.kind() == io::ErrorKind::AddrInUse);
        let mut outcomes = ports.clone().map(|port| listen(Address::Ip((ip, port).into()), me));
        let outcome = outcomes.find(|outcome| !is_taken(outcome)).unwrap_or_else(|| {
            Err(io::Error::other(format!("STARLING_TCP_PORTS={}-{} are all in use", ports.start(), ports.end())))
        });
        match outcome.and_then(|listener| Ok((listener.local_addr()?.as_socket(), listener))) {
            // An IPv6 address is listed while the kernel still checks that it is unique.
            Err(cause) if cause.kind() == io::ErrorKind::AddrNotAvailable && ip.is_ipv6() => {}
            outcome => {
                let (bound, listener) = outcome.doing(format_args!("listening at {ip}"))?;
                let bound = bound.expect("an IP socket has an IP address");
                self.addresses.push(bound);
                self.handover.lock().unwrap().new_listeners.push((Address::Ip(bound), listener));
                _ = socket::send_first(&self.wake_up, &[0]);
            }
        }
        Ok(())
    }

    pub fn addresses(&self) -> Vec<SocketAddr> {
        self.addresses.clone()
    }

    /// The connections that have authenticated since the last call.
    pub fn take_incoming(&self) -> Vec<Incoming> {
        _ = (&*self.wake_up).read(&mut [0; 256]);
        let mut handover = self.handover.lock().unwrap();
        tsan::acquire(&*self.handover);
        std::mem::take(&mut handover.incoming)
    }

    /// Gives the connection that the thread has accepted from `name`. Without one, the thread will accept none: this
    /// process is about to connect, and the transport chooses between the two.
    pub fn claim(&self, name: ProcName) -> Option<Incoming> {
        let Handover { incoming, claimed, .. } = &mut *self.handover.lock().unwrap();
        tsan::acquire(&*self.handover);
        claimed.insert(name);
        incoming.extract_if(.., |incoming| incoming.name == name && incoming.is_accepted).next()
    }

    /// Fails if connections could not be accepted at two checks in a row. One failure may stem from a time when the
    /// program held all descriptors itself.
    pub fn check_shortage(&mut self) -> Result<()> {
        let shortage = self.handover.lock().unwrap().shortage.take();
        let was_short = std::mem::replace(&mut self.was_short, shortage.is_some());
        shortage.filter(|_| was_short).map_or(Ok(()), Err).doing("accepting a connection")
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
