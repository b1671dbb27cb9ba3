//! Partitioned communication.

use super::arg::*;
use starling::comm::Comm;
use starling::datatype::Datatype;
use starling::error::Result;
use starling::object::Info;
use starling::pml::{PROC_NULL, Partitioned, PartitionedRecv, PartitionedSend, Request};
use starling::{ensure, error, runtime};
use std::any::Any;
use std::rc::Rc;

fn describe(
    buf: Choice,
    partitions: u32,
    count: usize,
    datatype: &Rc<Datatype>,
    peer: Dest,
    tag: Tag,
    comm: &Comm,
) -> Result<Partitioned> {
    let partitions = partitions as usize;
    let buffer = match passed_on::named(passed_on::SECTION) {
        Some(section) => buf.buffer(1, &Arg::accept(section)?)?,
        None => buf.buffer(count.saturating_mul(partitions), datatype)?,
    };
    let peer = peer.check(comm.peers().size())?.unwrap_or(PROC_NULL);
    Ok(Partitioned { channel: comm.channel().clone(), peer, tag: tag.0, buffer, partitions })
}

pub fn psend_init(
    buf: SendPtr,
    partitions: u32,
    count: LargeCount,
    datatype: Rc<Datatype>,
    dest: Dest,
    tag: Tag,
    comm: Rc<Comm>,
    _info: Info,
    request: Out<Handle<Request>>,
) -> Result<()> {
    let send = PartitionedSend::new(describe(buf, partitions, count, &datatype, dest, tag, &comm)?);
    request.set(Handle::new(Request::persistent(send).owned_by(comm)));
    Ok(())
}

pub fn precv_init(
    buf: RecvPtr,
    partitions: u32,
    count: LargeCount,
    datatype: Rc<Datatype>,
    source: Dest,
    tag: Tag,
    comm: Rc<Comm>,
    _info: Info,
    request: Out<Handle<Request>>,
) -> Result<()> {
    let recv = PartitionedRecv::new(describe(buf, partitions, count, &datatype, source, tag, &comm)?)?;
    request.set(Handle::new(Request::persistent(recv).owned_by(comm)));
    Ok(())
}

/// Runs `act` on the operation behind a request, and on whether that is active.
fn with_operation<T: 'static, R>(
    handle: Handle<Request>,
    what: &str,
    act: impl FnOnce(&T, bool) -> Result<R>,
) -> Result<R> {
    let (restart, is_active) = handle.with(|request| (request.restart().cloned(), request.is_active()))?;
    let operation = restart.as_deref().and_then(|restart| (restart as &dyn Any).downcast_ref());
    let result = operation.ok_or_else(|| error!(Request, "request is not a partitioned {what}"));
    result
        .and_then(|operation| act(operation, is_active))
        .or_else(|error| Err(handle.with(|request| request.blame(error))?))
}

fn mark_ready(request: Handle<Request>, partitions: impl Iterator<Item = Result<i32>>) -> Result<()> {
    with_operation(request, "send", |send: &PartitionedSend, is_active| {
        ensure!(is_active, Request, "request has not been started");
        partitions.into_iter().try_for_each(|partition| send.ready(partition?.into()))
    })
}

pub fn pready(partition: i32, request: Handle<Request>) -> Result<()> {
    pready_range(partition, partition, request)
}

pub fn pready_range(partition_low: i32, partition_high: i32, request: Handle<Request>) -> Result<()> {
    mark_ready(request, (partition_low..=partition_high).map(Ok))
}

pub fn pready_list(length: Length, array_of_partitions: Array<i32>, request: Handle<Request>) -> Result<()> {
    mark_ready(request, (0..length).map(|index| array_of_partitions.get(index)))
}

pub fn parrived(request: Handle<Request>, partition: i32, flag: Out<bool>) -> Result<()> {
    let pml = runtime::running()?.pml;
    let has_arrived = |recv: &PartitionedRecv, is_active: bool| {
        let look = || recv.has_arrived(partition.into()).map(|has| has.then_some(())).transpose();
        Ok(!is_active || pml.test(look).transpose()?.is_some())
    };
    flag.set(request.is_null() || with_operation(request, "receive", has_arrived)?);
    Ok(())
}
