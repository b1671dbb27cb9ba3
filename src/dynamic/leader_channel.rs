//! A private channel between two leaders, who share no communicator yet.

use crate::comm::Comm;
use crate::datatype::Buffer;
use crate::error;
use crate::error::Result;
use crate::group::{Group, Proc};
use crate::pml::{Channel, Context, Pml};
use std::future::poll_fn;
use std::pin::pin;
use std::rc::Rc;
use std::task::Poll;

/// The tag of what a side sends. Both may be threads of one process.
#[derive(Clone, Copy)]
pub enum Side {
    Server,
    Client,
}

pub struct LeaderChannel {
    channel: Channel,
    side: Side,
}

impl LeaderChannel {
    pub fn new(pml: &'static Pml, context: Context, other: Proc, side: Side) -> LeaderChannel {
        LeaderChannel { channel: Channel { pml, context, rank: 0, peers: Group::from_procs([other]) }, side }
    }

    pub fn send(&self, message: &[u8]) {
        drop(self.channel.isend(0, self.side as i32, Buffer::from_slice(message)));
    }

    /// Gives up when the other side is gone, or when `keep_waiting` fails.
    pub async fn receive(&self, mut keep_waiting: impl FnMut() -> Result<()>) -> Result<Vec<u8>> {
        let Channel { pml, peers, .. } = &self.channel;
        let is_there = || {
            pml.links(|links| links.check_reachable(peers.proc(0)))
                .map_err(|loss| error!(Port, "the other job is gone: {loss}"))
        };
        let received = self.channel.recv_vec(0, 1 - self.side as i32);
        Ok(unless(received, || is_there().and_then(|()| keep_waiting())).await??.0)
    }
}

/// The future's value, or the first failure of `check` before that.
pub async fn unless<T>(future: impl Future<Output = T>, mut check: impl FnMut() -> Result<()>) -> Result<T> {
    let mut future = pin!(future);
    poll_fn(|context| match future.as_mut().poll(context) {
        Poll::Ready(value) => Poll::Ready(Ok(value)),
        Poll::Pending => check().map_or_else(|failure| Poll::Ready(Err(failure)), |()| Poll::Pending),
    })
    .await
}

/// Collective: the intercommunicator with the group at the other end of the channel that `root` opens.
pub async fn meet(comm: &Comm, root: u32, mut open: impl AsyncFnMut() -> Result<LeaderChannel>) -> Result<Rc<Comm>> {
    let mut opened = None;
    comm.meet(root, async |mine| {
        let channel = match &opened {
            Some(channel) => channel,
            None => opened.insert(open().await?),
        };
        channel.send(&mine);
        channel.receive(|| Ok(())).await
    })
    .await
}
