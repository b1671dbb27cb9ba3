//! A process's open ports, and the clients that wait at them.
//!
//! A client sends a request, the server answers when it accepts, and the client confirms. One that has given up has
//! declined beforehand, so a timeout never leaves a server with half a connection.

use super::leader_channel::{LeaderChannel, Side, unless};
use super::port::{Contact, Port};
use crate::comm::wire::{decode, digest, encode};
use crate::error::Result;
use crate::group::Group;
use crate::pml::{Channel, Context, Pml};
use crate::progress::until;
use crate::{bail, ensure};
use serde::{Deserialize, Serialize};
use std::cell::{Cell, RefCell};
use std::collections::{HashMap, VecDeque};
use std::rc::Rc;

const YES: &[u8] = &[1];
const NO: &[u8] = &[0];

pub struct PortTable {
    pml: &'static Pml,
    waiting: RefCell<HashMap<u32, VecDeque<LeaderChannel>>>,
    ports_opened: Cell<u32>,
}

#[derive(Serialize, Deserialize)]
struct ConnectRequest {
    port: u32,
    client: Contact,
    context: u64,
}

fn request_context() -> Context {
    Context::derived(digest("connect requests"))
}

impl PortTable {
    pub fn start(pml: &'static Pml) -> Rc<PortTable> {
        let table = Rc::new(PortTable { pml, waiting: RefCell::default(), ports_opened: Cell::new(0) });
        pml.serve(table.clone().receive_requests());
        table
    }

    async fn receive_requests(self: Rc<Self>) -> Result<()> {
        let pml = self.pml;
        let requests =
            Channel { pml, context: request_context(), rank: 0, peers: Group::from_procs([pml.process.me()]) };
        loop {
            // A client that cannot be answered must not shut out those after it.
            let Ok(request) = decode::<ConnectRequest>(&requests.recv_vec(0, Side::Client as i32).await?.0) else {
                continue;
            };
            let Ok(client) = request.client.add_peer(pml) else { continue };
            let channel = LeaderChannel::new(pml, Context(request.context), client, Side::Server);
            match self.waiting.borrow_mut().get_mut(&request.port) {
                Some(clients) => clients.push_back(channel),
                None => channel.send(NO),
            }
        }
    }

    pub fn open(&self) -> Result<Port> {
        let port = Port { owner: Contact::own(self.pml)?, number: self.ports_opened.get() };
        self.ports_opened.set(port.number.wrapping_add(1));
        self.waiting.borrow_mut().insert(port.number, VecDeque::new());
        Ok(port)
    }

    pub fn close(&self, port: &Port) -> Result<()> {
        self.require_open(port)?;
        self.waiting.borrow_mut().remove(&port.number).iter().flatten().for_each(|channel| channel.send(NO));
        self.pml.progress.wake_threads();
        Ok(())
    }

    fn require_open(&self, port: &Port) -> Result<()> {
        let is_ours = port.owner.name == self.pml.process.name_of(self.pml.process.me());
        ensure!(is_ours, Port, "port_name names a port that another process opened");
        ensure!(self.waiting.borrow().contains_key(&port.number), Port, "port_name names a port that is closed");
        Ok(())
    }

    /// Waits for a client, as long as `keep_waiting` succeeds.
    pub async fn accept(&self, port: &Port, mut keep_waiting: impl FnMut() -> Result<()>) -> Result<LeaderChannel> {
        loop {
            self.require_open(port)?;
            let mut client = None;
            let next = until(|| {
                client = self.waiting.borrow_mut().get_mut(&port.number).and_then(VecDeque::pop_front);
                client.is_some()
            });
            unless(next, || self.require_open(port).and_then(|()| keep_waiting())).await?;
            let channel = client.expect("just awaited");
            channel.send(YES);
            if channel.receive(|| Ok(())).await.is_ok_and(|answer| answer == YES) {
                return Ok(channel);
            }
        }
    }
}

/// Waits for the server to accept, as long as `keep_waiting` succeeds.
pub async fn connect(
    pml: &'static Pml,
    port: &Port,
    keep_waiting: impl FnMut() -> Result<()>,
) -> Result<LeaderChannel> {
    let channel = send_request(pml, port)?;
    if channel.receive(keep_waiting).await.inspect_err(|_| channel.send(NO))? != YES {
        bail!(Port, "port_name names a port that is closed");
    }
    channel.send(YES);
    Ok(channel)
}

fn send_request(pml: &'static Pml, port: &Port) -> Result<LeaderChannel> {
    let (server, context) = (port.owner.add_peer(pml)?, pml.process.reserve_contexts(1));
    let request = ConnectRequest { port: port.number, client: Contact::own(pml)?, context: context.0 };
    LeaderChannel::new(pml, request_context(), server, Side::Client).send(&encode(&request));
    Ok(LeaderChannel::new(pml, context, server, Side::Client))
}
