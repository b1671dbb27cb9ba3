//! Checking the arguments that collectives have in common.

use crate::capi::arg::*;
use starling::coll::{self, EqualBlocks};
use starling::comm::Comm;
use starling::datatype::{Buffer, BufferList, Datatype, Plain};
use starling::error::Result;
use starling::{ensure, error};
use std::rc::Rc;

/// This rank's part in a collective with a root.
#[derive(Clone, Copy)]
pub(super) struct Role {
    pub root: coll::Root,
    pub is_root: bool,
    /// Whether it has data for the root, or gets some from it. On an intracommunicator, the root does too.
    pub is_member: bool,
}

impl Role {
    #[inline]
    pub fn of(root: Root, comm: &Comm) -> Result<Role> {
        let root = root.check_collective(comm.peers().size(), comm.is_inter())?;
        let is_root = root == if comm.is_inter() { coll::Root::Here } else { comm.rank().into() };
        Ok(Role { root, is_root, is_member: matches!(root, coll::Root::Rank(_)) })
    }

    /// A member's buffer, which at the root may be `MPI_IN_PLACE`.
    #[inline]
    pub fn buffer(self, start: Choice, buffer: impl FnOnce() -> Result<Buffer>) -> Result<Option<Buffer>> {
        (self.is_member && !(self.is_root && start.is_in_place())).then(buffer).transpose()
    }
}

/// None for `MPI_IN_PLACE`, which only an intracommunicator takes.
#[inline(always)]
pub(super) fn unless_in_place<T>(start: Choice, comm: &Comm, read: impl FnOnce() -> Result<T>) -> Result<Option<T>> {
    (comm.is_inter() || !start.is_in_place()).then(read).transpose()
}

#[inline]
pub(super) fn equal_blocks(buffer: Typed, count: u32) -> Result<EqualBlocks> {
    Ok(EqualBlocks::new(buffer.times(count as usize)?, count))
}

/// The blocks of a call whose name ends in `v`. An empty one needs no datatype.
#[inline(always)]
pub(super) fn varying_blocks(
    start: Choice,
    counts: &Array<Count>,
    displs: &Array<Displacement>,
    datatype: &Later<Rc<Datatype>>,
    count: u32,
) -> Result<BufferList> {
    let datatype = datatype.get();
    BufferList::new(
        count,
        #[inline(always)]
        |index| {
            let (count, displ) = (counts.get(index)?, displs.get(index)?);
            let datatype = match &datatype {
                Ok(datatype) => datatype,
                Err(_) if count == 0 => return Ok(Buffer::empty()),
                Err(fault) => return Err(fault.clone()),
            };
            let offset = displ.checked_mul(datatype.extent()).or((count == 0).then_some(0));
            let offset = offset
                .ok_or_else(|| error!(Arg, "{}[{index}] is {displ}, which no address can hold", displs.name()))?;
            start.buffer_at(offset, count, datatype)
        },
    )
}

/// A reduction's term and result, if both are contiguous and plainly valid.
#[inline(always)]
pub(super) fn plain_operands([send, recv]: [Choice; 2], count: usize, datatype: &Datatype) -> Option<(Plain, Plain)> {
    (send.address() != recv.address()).then_some(())?;
    let out = recv.plain_at(0, count, datatype)?;
    Some((if send.is_in_place() { out } else { send.plain_at(0, count, datatype)? }, out))
}

/// The blocks of a call whose name ends in `w`. An empty one needs no datatype.
pub(super) fn typed_blocks(
    start: Choice,
    counts: &Array<Count>,
    offsets: &Array<isize>,
    datatypes: &Array<Rc<Datatype>>,
    count: u32,
) -> Result<BufferList> {
    BufferList::new(count, |index| match counts.get(index)? {
        0 => Ok(Buffer::empty()),
        count => start.buffer_at(offsets.get(index)?, count, &datatypes.get(index)?),
    })
}

/// Refuses one buffer for both sending and receiving. Open MPI mostly lets it pass, so its programs may rely on that.
#[inline]
pub(super) fn ensure_apart(send: Option<&Buffer>, recv: &Buffer) -> Result<()> {
    let is_same = send.is_some_and(|send| send.overlaps(recv) && send.span() == recv.span());
    ensure!(!is_same || cfg!(abi = "openmpi"), Buffer, "sendbuf and recvbuf are the same memory; use MPI_IN_PLACE");
    Ok(())
}
