//! MPICH's calls that queue an operation on a communicator's stream.
//!
//! No communicator here has a device's stream. Its queue is the calling thread, which runs each operation as it comes.

use crate::capi::arg::*;
use crate::capi::{coll, completion, receive, send};
use starling::comm::Comm;
use starling::datatype::Datatype;
use starling::error::Result;
use starling::op::Op;
use starling::pml::Request;
use std::rc::Rc;

pub fn send_enqueue(buf: SendBuf, dest: Dest, tag: Tag, comm: Rc<Comm>) -> Result<()> {
    send::send(buf, dest, tag, comm)
}

pub fn recv_enqueue(buf: RecvBuf, source: Source, tag: RecvTag, comm: Rc<Comm>, status: StatusOut) -> Result<()> {
    receive::recv(buf, source, tag, comm, status)
}

pub fn isend_enqueue(buf: SendBuf, dest: Dest, tag: Tag, comm: Rc<Comm>, request: Out<Handle<Request>>) -> Result<()> {
    send::isend(buf, dest, tag, comm, request)
}

pub fn irecv_enqueue(
    buf: RecvBuf,
    source: Source,
    tag: RecvTag,
    comm: Rc<Comm>,
    request: Out<Handle<Request>>,
) -> Result<()> {
    receive::irecv(buf, source, tag, comm, request)
}

pub fn wait_enqueue(request: InOut<Handle<Request>>, status: StatusOut) -> Result<()> {
    completion::wait(request, status)
}

pub fn waitall_enqueue(
    count: Length,
    array_of_requests: InOutArray<Handle<Request>>,
    array_of_statuses: StatusesOut,
) -> Result<()> {
    completion::waitall(count, array_of_requests, array_of_statuses)
}

pub fn allreduce_enqueue(
    sendbuf: SendPtr,
    recvbuf: RecvPtr,
    count: Count,
    datatype: Rc<Datatype>,
    op: Rc<Op>,
    comm: Rc<Comm>,
    form: Form,
) -> Result<()> {
    coll::reduction::allreduce(sendbuf, recvbuf, count, datatype, op, comm, form)
}
