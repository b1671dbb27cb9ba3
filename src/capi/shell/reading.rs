//! Reads what a call asks for from its arguments, which go by the standard's names. So no procedure knows of tools.

use crate::capi::arg::*;
use starling::coll;
use starling::comm::Comm;
use starling::datatype::Datatype;
use starling::diagnose::call_record::{Action, CallRecord, Collective, Data, Flow, Message, RequestOp, Timing};
use starling::diagnose::usage::Traffic;
use starling::op::{Builtin, Op};
use starling::pml::Request;
use starling::rma::Window;
use std::rc::Rc;

/// Each method gives `None` if an argument that it needs is missing or bad.
#[derive(Clone, Copy)]
pub struct Arguments<'a>(pub &'a [Raw]);

/// The names that a buffer, its count and its datatype may go by.
type Names = [&'static [&'static str]; 3];

const SENT: Names = [&["sendbuf", "buf"], &["sendcount", "count"], &["sendtype", "datatype"]];
const RECEIVED: Names = [&["recvbuf", "buf"], &["recvcount", "count"], &["recvtype", "datatype"]];

impl Arguments<'_> {
    fn raw(self, names: &[&str]) -> Option<Raw> {
        self.0.iter().copied().find(|raw| names.contains(&raw.parameter()))
    }

    fn get<T: Arg<Raw = Raw>>(self, names: &[&str]) -> Option<T> {
        T::accept(self.raw(names)?).ok()
    }

    pub fn call_record(self, name: &str, makes_request: bool) -> Option<CallRecord> {
        let name = name["MPI_".len()..].to_ascii_lowercase();
        let name = name.strip_suffix("_c").unwrap_or(&name);
        if let Some(request_op) = request_op_of(name) {
            return Some(CallRecord {
                action: Action::Requests(request_op, self.requests(name)?),
                ..CallRecord::default()
            });
        }
        let (timing, stem) = match (makes_request, name.strip_suffix("_init")) {
            (false, _) => (Timing::Blocking, name),
            (true, Some(stem)) => (Timing::Persistent, stem),
            (true, None) => (Timing::Nonblocking, name.strip_prefix('i').unwrap_or(name)),
        };
        let comm = match self.raw(&["target_rank"]) {
            Some(_) => self.get::<Rc<Window>>(&["win"]).map(|window| window.comm().clone()),
            None => self.get::<Rc<Comm>>(&["comm", "comm_old", "intercomm"]),
        };
        let action = comm.as_ref().and_then(|comm| self.action(stem, comm)).unwrap_or_default();
        Some(CallRecord { comm, timing, action })
    }

    fn requests(self, name: &str) -> Option<Vec<i64>> {
        let handles = match (self.raw(&["request"]), self.get(&["count", "incount"])) {
            (Some(raw), _) if name == "request_get_status" => vec![Handle::<Request>::accept(raw).ok()?],
            (Some(raw), _) => Array::accept(raw).ok()?.read(1).ok()?,
            (None, count) => self.get::<Array<Handle<Request>>>(&["array_of_requests"])?.read(count?).ok()?,
        };
        Some(handles.into_iter().filter(|handle| !handle.is_null()).map(Handle::bits).collect())
    }

    fn action(self, stem: &str, comm: &Comm) -> Option<Action> {
        let size = comm.peers().size();
        let send = || {
            let dest = self.get::<Dest>(&["dest"])?.check(size).ok()?;
            let message = self.message(SENT, self.get::<Tag>(&["sendtag", "tag"])?.0)?;
            Some(dest.map(|peer| Message { peer, is_buffered: stem == "bsend", ..message }))
        };
        let receive = || {
            let source = self.get::<Source>(&["source"])?.check(size).ok()?;
            let message = self.message(RECEIVED, self.get::<RecvTag>(&["recvtag", "tag"])?.0)?;
            Some(source.map(|peer| Message { peer, ..message }))
        };
        let unmatched = |kind, peer: &str, bytes, is_inbound| {
            let peer = self.get::<Dest>(&[peer])?.check(size).ok()??;
            Some(Action::Unmatched { kind, peer, bytes, is_inbound })
        };
        Some(match stem {
            "send" | "ssend" | "rsend" | "bsend" => Action::Exchange { send: send()?, receive: None },
            "recv" | "mprobe" | "improbe" => Action::Exchange { send: None, receive: receive()? },
            "sendrecv" => Action::Exchange { send: send()?, receive: receive()? },
            "sendrecv_replace" => {
                Action::Exchange { send: send()?.map(|send| Message { buffer: None, ..send }), receive: receive()? }
            }
            "psend" => {
                let bytes = self.data(SENT)?.bytes().checked_mul(self.get(&["partitions"])?)?;
                unmatched(Traffic::PointToPoint, "dest", bytes, false)?
            }
            _ if self.raw(&["target_rank"]).is_some() => {
                let count = self.get(&["target_count"]).unwrap_or(1);
                let data = Data { count, datatype: self.get(&["target_datatype", "datatype"])? };
                unmatched(Traffic::OneSided, "target_rank", data.bytes(), matches!(stem, "get" | "rget"))?
            }
            _ => Action::Collective(self.collective(stem, comm)?),
        })
    }

    /// Its peer is yet to be filled in.
    fn message(self, names: Names, tag: i32) -> Option<Message> {
        let mut message = Message { peer: 0, tag, data: None, buffer: None, is_buffered: false };
        if let Some(start) = self.get::<Choice>(names[0]) {
            let data = message.data.insert(self.data(names)?);
            message.buffer = Some(start.buffer(data.count, &data.datatype).ok()?);
        }
        Some(message)
    }

    fn data(self, [_, count, datatype]: Names) -> Option<Data> {
        Some(Data { count: self.get(count)?, datatype: self.get(datatype)? })
    }

    /// `peers` are those of its blocks, in order.
    fn blocks(self, names: Names, peers: impl Iterator<Item = Option<u32>>) -> Option<Vec<(u32, Data)>> {
        let (counts, datatypes) = if names == SENT { ("sendcounts", "sendtypes") } else { ("recvcounts", "recvtypes") };
        let (counts, datatypes) = (self.get::<Array<Count>>(&[counts]), self.get::<Array<Rc<Datatype>>>(&[datatypes]));
        let mut blocks = Vec::new();
        for (index, peer) in peers.enumerate() {
            let count = counts.as_ref().map_or_else(|| self.get(names[1]), |counts| counts.get(index).ok())?;
            if let (Some(peer), 1..) = (peer, count) {
                let datatype = datatypes.as_ref().map_or_else(|| self.get(names[2]), |types| types.get(index).ok())?;
                blocks.push((peer, Data { count, datatype }));
            }
        }
        Some(blocks)
    }

    /// For all peers, whether or not the counts vary.
    fn flow(self, names: Names, comm: &Comm) -> Option<Flow> {
        match self.raw(names[1]) {
            Some(_) => self.data(names).map(Flow::Same),
            None => self.blocks(names, (0..comm.peers().size()).map(Some)).map(Flow::Blocks),
        }
    }

    fn collective(self, stem: &str, comm: &Comm) -> Option<Collective> {
        let root = match self.get::<Root>(&["root"]) {
            Some(root) => Some(root.check_collective(comm.peers().size(), comm.is_inter()).ok()?),
            None => None,
        };
        let is_root = root == Some(if comm.is_inter() { coll::Root::Here } else { comm.rank().into() });
        let root = if let Some(coll::Root::Rank(rank)) = root { Some(rank) } else { None };
        let is_in_place = |names: Names| self.get::<Choice>(names[0]).is_some_and(Choice::is_in_place);
        let flow_if = |condition: bool, names| if condition { self.flow(names, comm) } else { Some(Flow::Nothing) };
        let own_block = || match self.flow(RECEIVED, comm)? {
            Flow::Blocks(blocks) => {
                let own = blocks.into_iter().find(|(peer, _)| *peer == comm.rank());
                Some(own.map_or(Flow::Blocks(Vec::new()), |(_, data)| Flow::Same(data)))
            }
            flow => Some(flow),
        };
        let (sends, receives) = match stem {
            "bcast" => (flow_if(is_root, SENT)?, flow_if(root.is_some() && !is_root, RECEIVED)?),
            "reduce" => (flow_if(root.is_some(), SENT)?, flow_if(is_root, RECEIVED)?),
            "gather" | "gatherv" => match root.filter(|_| !is_in_place(SENT)) {
                Some(root) => (Flow::Blocks(self.blocks(SENT, [Some(root)].into_iter())?), flow_if(is_root, RECEIVED)?),
                None => (Flow::Nothing, flow_if(is_root, RECEIVED)?),
            },
            "scatter" | "scatterv" => {
                (flow_if(is_root, SENT)?, flow_if(root.is_some() && !is_in_place(RECEIVED), RECEIVED)?)
            }
            "allgather" | "allgatherv" if is_in_place(SENT) => (own_block()?, self.flow(RECEIVED, comm)?),
            "alltoall" | "alltoallv" | "alltoallw" if is_in_place(SENT) => {
                (self.flow(RECEIVED, comm)?, self.flow(RECEIVED, comm)?)
            }
            "allgather" | "allgatherv" | "alltoall" | "alltoallv" | "alltoallw" | "allreduce" | "scan" | "exscan" => {
                (self.flow(SENT, comm)?, self.flow(RECEIVED, comm)?)
            }
            "reduce_scatter" | "reduce_scatter_block" if comm.is_inter() => (Flow::Nothing, Flow::Nothing),
            "reduce_scatter" | "reduce_scatter_block" => {
                (Flow::Blocks(self.blocks(RECEIVED, (0..comm.size()).map(Some))?), own_block()?)
            }
            _ if stem.starts_with("neighbor_") => {
                let neighbours = comm.neighbours().ok()?;
                let blocks = |names, peers: &[Option<u32>]| self.blocks(names, peers.iter().copied()).map(Flow::Blocks);
                (blocks(SENT, &neighbours.destinations)?, blocks(RECEIVED, &neighbours.sources)?)
            }
            _ if WITHOUT_DATA.contains(&stem) => (Flow::Nothing, Flow::Nothing),
            _ => return None,
        };
        let op = self.get::<Rc<Op>>(&["op"]).filter(|_| stem != "reduce" || is_root || root.is_some());
        let op = op.map(|op| op.as_builtin().map_or("a user-defined operation", Builtin::name));
        let is_personalized = ["gather", "scatter", "alltoall", "neighbor"].iter().any(|start| stem.starts_with(start));
        Some(Collective { root, op, sends, receives, is_personalized })
    }
}

/// The collectives that have only their place in a communicator's order.
const WITHOUT_DATA: &[&str] = &[
    "barrier",
    "comm_dup",
    "comm_dup_with_info",
    "comm_idup",
    "comm_idup_with_info",
    "comm_create",
    "comm_split",
    "comm_split_type",
    "intercomm_merge",
    "cart_create",
    "cart_sub",
    "graph_create",
    "dist_graph_create",
    "dist_graph_create_adjacent",
    "win_create",
    "win_create_dynamic",
    "win_allocate",
    "win_allocate_shared",
    "file_open",
];

fn request_op_of(name: &str) -> Option<RequestOp> {
    Some(match name {
        "start" | "startall" => RequestOp::Start,
        "wait" | "waitall" => RequestOp::Wait,
        "waitany" | "waitsome" | "test" | "testall" | "testany" | "testsome" => RequestOp::Test,
        _ if name.starts_with("request_get_status") => RequestOp::Test,
        "cancel" => RequestOp::Cancel,
        "request_free" => RequestOp::Free,
        _ => return None,
    })
}
