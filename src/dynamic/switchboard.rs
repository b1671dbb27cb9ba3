//! A process's open ports, and the calls that wait at them.
//!
//! A client knocks, the server invites it when it accepts, and the client confirms. One that has given up has
//! declined beforehand, so a timeout never leaves a server with half a connection.

use super::line::{Line, Side, unless};
use super::port::{Contact, Port};
use crate::comm::wire::{decode, digest, encode};
use crate::error::Result;
use crate::group::Group;
use crate::pml::{Channel, Context, Pml, until};
use crate::{bail, ensure};
use serde::{Deserialize, Serialize};
use std::cell::{Cell, RefCell};
use std::collections::{HashMap, VecDeque};
use std::rc::Rc;

const YES: &[u8] = &[1];
const NO: &[u8] = &[0];

pub struct Switchboard {
    pml: &'static Pml,
    waiting: RefCell<HashMap<u32, VecDeque<Line>>>,
    ports_opened: Cell<u32>,
}

#[derive(Serialize, Deserialize)]
struct Knock {
    port: u32,
    client: Contact,
    line: u64,
}

fn knocks() -> Context {
    Context::derived(digest("knocks"))
}

impl Switchboard {
    pub fn start(pml: &'static Pml) -> Rc<Switchboard> {
        let board = Rc::new(Switchboard { pml, waiting: RefCell::default(), ports_opened: Cell::new(0) });
        pml.serve(board.clone().take_knocks());
        board
    }

    async fn take_knocks(self: Rc<Self>) -> Result<()> {
        let pml = self.pml;
        let door = Channel { pml, context: knocks(), rank: 0, peers: Group::from_procs([pml.me()]) };
        loop {
            // A caller that cannot be answered must not shut out those after it.
            let Ok(knock) = decode::<Knock>(&door.recv_vec(0, Side::Client as i32).await?.0) else { continue };
            let Ok(client) = knock.client.introduce(pml) else { continue };
            let line = Line::new(pml, Context(knock.line), client, Side::Server);
            match self.waiting.borrow_mut().get_mut(&knock.port) {
                Some(calls) => calls.push_back(line),
                None => line.say(NO),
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
        self.waiting.borrow_mut().remove(&port.number).iter().flatten().for_each(|line| line.say(NO));
        self.pml.wake_threads();
        Ok(())
    }

    fn require_open(&self, port: &Port) -> Result<()> {
        let is_ours = port.owner.name == self.pml.name_of(self.pml.me());
        ensure!(is_ours, Port, "port_name names a port that another process opened");
        ensure!(self.waiting.borrow().contains_key(&port.number), Port, "port_name names a port that is closed");
        Ok(())
    }

    /// Waits for a client, as long as `keep_waiting` succeeds.
    pub async fn accept(&self, port: &Port, mut keep_waiting: impl FnMut() -> Result<()>) -> Result<Line> {
        loop {
            self.require_open(port)?;
            let mut call = None;
            let next = until(|| {
                call = self.waiting.borrow_mut().get_mut(&port.number).and_then(VecDeque::pop_front);
                call.is_some()
            });
            unless(next, || self.require_open(port).and_then(|()| keep_waiting())).await?;
            let line = call.expect("just awaited");
            line.say(YES);
            if line.hear(|| Ok(())).await.is_ok_and(|answer| answer == YES) {
                return Ok(line);
            }
        }
    }
}

/// Waits for the server to accept, as long as `keep_waiting` succeeds.
pub async fn connect(pml: &'static Pml, port: &Port, keep_waiting: impl FnMut() -> Result<()>) -> Result<Line> {
    let line = knock(pml, port)?;
    if line.hear(keep_waiting).await.inspect_err(|_| line.say(NO))? != YES {
        bail!(Port, "port_name names a port that is closed");
    }
    line.say(YES);
    Ok(line)
}

fn knock(pml: &'static Pml, port: &Port) -> Result<Line> {
    let (server, context) = (port.owner.introduce(pml)?, pml.reserve_contexts(1));
    let knock = Knock { port: port.number, client: Contact::own(pml)?, line: context.0 };
    Line::new(pml, knocks(), server, Side::Client).say(&encode(&knock));
    Ok(Line::new(pml, context, server, Side::Client))
}
