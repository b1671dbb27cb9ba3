//! The buffers of buffered sends.

use super::arg::*;
use crate::abi;
use starling::comm::{Comm, Session};
use starling::error::Result;
use starling::pml::{Attachment, Request, Space, Status};
use starling::{ensure, runtime};
use std::rc::Rc;

fn attach(place: &Attachment, buffer: RecvPtr, size: Later<Count>) -> Result<()> {
    let address = buffer.address().expose_provenance();
    if address as i64 == abi::MPI_BUFFER_AUTOMATIC {
        return place.attach(Space::Automatic);
    }
    let size = size.get()?;
    ensure!(address != 0 || size == 0, Buffer, "buffer is a null pointer, but size is {size}");
    place.attach(Space::Given { address, size })
}

/// With nothing attached it gives a null buffer, which libraries count on to borrow the place and put back what was there.
fn detach(place: &Attachment, buffer_addr: PointerOut, size: Out<Count>) -> Result<()> {
    let (address, len) = match runtime::running()?.pml.block_on(place.detach()) {
        Some(Space::Given { address, size }) => (address, size),
        Some(Space::Automatic) => (abi::MPI_BUFFER_AUTOMATIC as usize, 0),
        None => (0, 0),
    };
    buffer_addr.set(address as *mut u8);
    size.set(len);
    Ok(())
}

fn flush(place: &Attachment) -> Result<()> {
    runtime::running().map(|runtime| runtime.pml.block_on(place.flush()))
}

fn iflush(place: &Attachment, request: Out<Handle<Request>>) -> Result<()> {
    let flushed = place.flush();
    request.set(Handle::new(Request::spawn(runtime::running()?.pml, async {
        flushed.await;
        Ok(Status::EMPTY)
    })));
    Ok(())
}

pub fn buffer_attach(buffer: RecvPtr, size: Later<Count>) -> Result<()> {
    attach(&runtime::running()?.attachment, buffer, size)
}

pub fn buffer_detach(buffer_addr: PointerOut, size: Out<Count>) -> Result<()> {
    detach(&runtime::running()?.attachment, buffer_addr, size)
}

pub fn buffer_flush() -> Result<()> {
    flush(&runtime::running()?.attachment)
}

pub fn buffer_iflush(request: Out<Handle<Request>>) -> Result<()> {
    iflush(&runtime::running()?.attachment, request)
}

pub fn comm_attach_buffer(comm: Rc<Comm>, buffer: RecvPtr, size: Later<Count>) -> Result<()> {
    attach(&comm.attachment, buffer, size)
}

pub fn comm_detach_buffer(comm: Rc<Comm>, buffer_addr: PointerOut, size: Out<Count>) -> Result<()> {
    detach(&comm.attachment, buffer_addr, size)
}

pub fn comm_flush_buffer(comm: Rc<Comm>) -> Result<()> {
    flush(&comm.attachment)
}

pub fn comm_iflush_buffer(comm: Rc<Comm>, request: Out<Handle<Request>>) -> Result<()> {
    iflush(&comm.attachment, request)
}

pub fn session_attach_buffer(session: Rc<Session>, buffer: RecvPtr, size: Later<Count>) -> Result<()> {
    attach(&session.attachment, buffer, size)
}

pub fn session_detach_buffer(session: Rc<Session>, buffer_addr: PointerOut, size: Out<Count>) -> Result<()> {
    detach(&session.attachment, buffer_addr, size)
}

pub fn session_flush_buffer(session: Rc<Session>) -> Result<()> {
    flush(&session.attachment)
}

pub fn session_iflush_buffer(session: Rc<Session>, request: Out<Handle<Request>>) -> Result<()> {
    iflush(&session.attachment, request)
}
