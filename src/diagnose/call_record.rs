//! What a call asks for, as a tool sees it. The C boundary reads this from the arguments.

use super::usage::Traffic;
use crate::comm::Comm;
use crate::datatype::{Buffer, Datatype};
use std::rc::Rc;

#[derive(Clone, Default)]
pub struct CallRecord {
    pub comm: Option<Rc<Comm>>,
    pub timing: Timing,
    pub action: Action,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Timing {
    #[default]
    Blocking,
    Nonblocking,
    Persistent,
}

#[derive(Clone, Default)]
pub enum Action {
    #[default]
    Other,
    Exchange {
        send: Option<Message>,
        receive: Option<Message>,
    },
    Collective(Collective),
    /// Data that meets no ordinary receive: one-sided and partitioned.
    Unmatched {
        kind: Traffic,
        peer: u32,
        bytes: usize,
        is_inbound: bool,
    },
    /// With their handles.
    Requests(RequestOp, Vec<i64>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RequestOp {
    Start,
    /// Returns only when all are complete.
    Wait,
    /// May find some complete.
    Test,
    Cancel,
    Free,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RequestState {
    Pending,
    Complete,
    Cancelled,
    /// Freed or inactive.
    Retired,
}

#[derive(Clone)]
pub struct Message {
    pub peer: u32,
    pub tag: i32,
    /// A matched probe has none.
    pub data: Option<Data>,
    /// Unless the library works on a copy.
    pub buffer: Option<Buffer>,
    /// Whether the standard promises that it does not wait for its receive.
    pub is_buffered: bool,
}

#[derive(Clone)]
pub struct Data {
    pub count: usize,
    pub datatype: Rc<Datatype>,
}

impl Data {
    pub fn bytes(&self) -> usize {
        self.count.saturating_mul(self.datatype.size())
    }
}

#[derive(Clone, Default)]
pub struct Collective {
    pub root: Option<u32>,
    pub op: Option<&'static str>,
    pub sends: Flow,
    pub receives: Flow,
    /// Whether each block has one sender and one receiver.
    pub is_personalized: bool,
}

impl Collective {
    /// Whether it is of a kind that moves data, and has none on this rank.
    pub fn is_empty(&self) -> bool {
        let sizes = [&self.sends, &self.receives].map(|flow| match flow {
            Flow::Nothing => None,
            Flow::Same(data) => Some(data.bytes()),
            Flow::Blocks(blocks) => Some(blocks.len()),
        });
        sizes.into_iter().flatten().max() == Some(0)
    }
}

/// What a rank sends to its peers in a collective, or expects of them.
#[derive(Clone, Default)]
pub enum Flow {
    #[default]
    Nothing,
    Same(Data),
    /// The blocks that are not empty, with their peers.
    Blocks(Vec<(u32, Data)>),
}
