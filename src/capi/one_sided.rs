//! Put, get and the accumulate operations.

use super::arg::*;
use starling::datatype::Datatype;
use starling::error::Result;
use starling::op::{Builtin, Op};
use starling::pml::{Request, Status};
use starling::rma::{Data, Location, Window};
use starling::{ensure, error};
use std::rc::Rc;

/// Does nothing for `MPI_PROC_NULL`.
#[inline(always)]
fn at(
    win: &Window,
    rank: Dest,
    disp: isize,
    count: usize,
    datatype: &Rc<Datatype>,
    act: impl FnOnce(&Location) -> Result<()>,
) -> Result<()> {
    ensure!(datatype.is_committed(), Type, "target_datatype is not committed");
    rank.check(win.comm().size())?.map_or(Ok(()), |rank| act(&Location { rank, disp, count, datatype }))
}

#[inline(always)]
fn builtin(op: &Op) -> Result<Builtin> {
    op.as_builtin().ok_or_else(|| error!(Op, "op is user-defined; one-sided calls take only predefined operations"))
}

#[inline(always)]
fn data(buffer: Typed) -> Result<Data> {
    Ok(Data { buffer: buffer.buffer()?, element: buffer.datatype()?.element() })
}

fn request_for(win: Rc<Window>, rank: Dest, request: Out<Handle<Request>>) -> Result<()> {
    let started = rank.check(win.comm().size())?.map_or(Request::finished(Ok(Status::EMPTY)), |rank| win.request(rank));
    request.set(Handle::new(started.owned_by(win)));
    Ok(())
}

pub fn put(
    origin_addr: SendBuf,
    target_rank: Dest,
    target_disp: Aint,
    target_count: Count,
    target_datatype: Rc<Datatype>,
    win: Rc<Window>,
) -> Result<()> {
    let data = origin_addr.buffer()?;
    at(&win, target_rank, target_disp, target_count, &target_datatype, |at| win.put(data, at))
}

pub fn get(
    origin_addr: RecvBuf,
    target_rank: Dest,
    target_disp: Aint,
    target_count: Count,
    target_datatype: Rc<Datatype>,
    win: Rc<Window>,
) -> Result<()> {
    let into = origin_addr.buffer()?;
    at(&win, target_rank, target_disp, target_count, &target_datatype, |at| win.get(into, at))
}

pub fn accumulate(
    origin_addr: SendBuf,
    target_rank: Dest,
    target_disp: Aint,
    target_count: Count,
    target_datatype: Rc<Datatype>,
    op: Rc<Op>,
    win: Rc<Window>,
) -> Result<()> {
    let (operand, op) = (data(origin_addr)?, builtin(&op)?);
    ensure!(op != Builtin::NoOp, Op, "op is MPI_NO_OP, which is only for calls that fetch");
    at(&win, target_rank, target_disp, target_count, &target_datatype, |at| win.accumulate(Some(operand), None, at, op))
}

pub fn get_accumulate(
    origin_addr: SendBuf,
    result_addr: RecvBuf,
    target_rank: Dest,
    target_disp: Aint,
    target_count: Count,
    target_datatype: Rc<Datatype>,
    op: Rc<Op>,
    win: Rc<Window>,
) -> Result<()> {
    let op = builtin(&op)?;
    let (operand, result) = ((op != Builtin::NoOp).then(|| data(origin_addr)).transpose()?, data(result_addr)?);
    at(&win, target_rank, target_disp, target_count, &target_datatype, |at| {
        win.accumulate(operand, Some(result), at, op)
    })
}

pub fn fetch_and_op(
    origin_addr: SendPtr,
    result_addr: RecvPtr,
    datatype: Rc<Datatype>,
    target_rank: Dest,
    target_disp: Aint,
    op: Rc<Op>,
    win: Rc<Window>,
) -> Result<()> {
    ensure!(datatype.construction().is_predefined(), Type, "datatype is not predefined");
    let one = |item: Choice| item.buffer(1, &datatype).map(|buffer| Data { buffer, element: datatype.element() });
    let op = builtin(&op)?;
    at(&win, target_rank, target_disp, 1, &datatype, |at| {
        win.accumulate((op != Builtin::NoOp).then(|| one(origin_addr)).transpose()?, Some(one(result_addr)?), at, op)
    })
}

pub fn compare_and_swap(
    origin_addr: SendPtr,
    compare_addr: SendPtr,
    result_addr: RecvPtr,
    datatype: Rc<Datatype>,
    target_rank: Dest,
    target_disp: Aint,
    win: Rc<Window>,
) -> Result<()> {
    let one = |item: Choice| item.buffer(1, &datatype);
    at(&win, target_rank, target_disp, 1, &datatype, |at| {
        win.compare_and_swap(one(origin_addr)?, one(compare_addr)?, one(result_addr)?, at)
    })
}

pub fn rput(
    origin_addr: SendBuf,
    target_rank: Dest,
    target_disp: Aint,
    target_count: Count,
    target_datatype: Rc<Datatype>,
    win: Rc<Window>,
    request: Out<Handle<Request>>,
) -> Result<()> {
    put(origin_addr, target_rank, target_disp, target_count, target_datatype, win.clone())?;
    request_for(win, target_rank, request)
}

pub fn rget(
    origin_addr: RecvBuf,
    target_rank: Dest,
    target_disp: Aint,
    target_count: Count,
    target_datatype: Rc<Datatype>,
    win: Rc<Window>,
    request: Out<Handle<Request>>,
) -> Result<()> {
    get(origin_addr, target_rank, target_disp, target_count, target_datatype, win.clone())?;
    request_for(win, target_rank, request)
}

pub fn raccumulate(
    origin_addr: SendBuf,
    target_rank: Dest,
    target_disp: Aint,
    target_count: Count,
    target_datatype: Rc<Datatype>,
    op: Rc<Op>,
    win: Rc<Window>,
    request: Out<Handle<Request>>,
) -> Result<()> {
    accumulate(origin_addr, target_rank, target_disp, target_count, target_datatype, op, win.clone())?;
    request_for(win, target_rank, request)
}

pub fn rget_accumulate(
    origin_addr: SendBuf,
    result_addr: RecvBuf,
    target_rank: Dest,
    target_disp: Aint,
    target_count: Count,
    target_datatype: Rc<Datatype>,
    op: Rc<Op>,
    win: Rc<Window>,
    request: Out<Handle<Request>>,
) -> Result<()> {
    get_accumulate(origin_addr, result_addr, target_rank, target_disp, target_count, target_datatype, op, win.clone())?;
    request_for(win, target_rank, request)
}
