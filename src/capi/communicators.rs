//! Making, asking about and freeing communicators.

use super::arg::*;
use super::groups::likeness_code;
use crate::abi;
use starling::bail;
use starling::comm::{self, Comm, Locality, Resource};
use starling::error::Result;
use starling::group::Group;
use starling::object::Info;
use starling::pml::{Request, Status};
use std::cell::RefCell;
use std::rc::Rc;

/// `OMPI_COMM_TYPE_HWTHREAD`, which is 1, to `OMPI_COMM_TYPE_HOST`.
const OPEN_MPI_SPLIT_TYPES: [Resource; 9] = {
    use Resource::*;
    [Thread, Core, Cache(1), Cache(2), Cache(3), Package, NumaNode, Machine, Machine]
};

pub fn comm_size(comm: Rc<Comm>, size: Out<u32>) -> Result<()> {
    size.set(comm.size());
    Ok(())
}

pub fn comm_rank(comm: Rc<Comm>, rank: Out<u32>) -> Result<()> {
    rank.set(comm.rank());
    Ok(())
}

pub fn comm_group(comm: Rc<Comm>, group: Out<Group>) -> Result<()> {
    group.set(comm.exported(comm.group()));
    Ok(())
}

pub fn comm_test_inter(comm: Rc<Comm>, flag: Out<bool>) -> Result<()> {
    flag.set(comm.is_inter());
    Ok(())
}

pub fn comm_remote_size(comm: Rc<Comm>, size: Out<u32>) -> Result<()> {
    size.set(comm.require_inter()?.size());
    Ok(())
}

pub fn comm_remote_group(comm: Rc<Comm>, group: Out<Group>) -> Result<()> {
    group.set(comm.exported(comm.require_inter()?));
    Ok(())
}

pub fn comm_compare(comm1: Rc<Comm>, comm2: Rc<Comm>, result: Out<i32>) -> Result<()> {
    result.set(likeness_code(comm1.compare(&comm2)));
    Ok(())
}

pub fn comm_set_info(comm: Rc<Comm>, info: Info) -> Result<()> {
    comm.set_hints(&info);
    Ok(())
}

pub fn comm_get_info(comm: Rc<Comm>, info_used: Out<Info>) -> Result<()> {
    info_used.set(comm.hints());
    Ok(())
}

pub fn comm_dup(comm: Rc<Comm>, newcomm: Out<Option<Rc<Comm>>>) -> Result<()> {
    comm_dup_with_info(comm, Info::new(), newcomm)
}

pub fn comm_dup_with_info(comm: Rc<Comm>, info: Info, newcomm: Out<Option<Rc<Comm>>>) -> Result<()> {
    let duplicate = comm.pml().block_on(comm.dup())?;
    hand_out_duplicate(&comm, duplicate, &info, newcomm)
}

pub fn comm_idup(comm: Rc<Comm>, newcomm: Out<Option<Rc<Comm>>>, request: Out<Handle<Request>>) -> Result<()> {
    comm_idup_with_info(comm, Info::new(), newcomm, request)
}

pub fn comm_idup_with_info(
    comm: Rc<Comm>,
    info: Info,
    newcomm: Out<Option<Rc<Comm>>>,
    request: Out<Handle<Request>>,
) -> Result<()> {
    let (duplicate, activation) = comm.begin_dup();
    let started = Request::spawn(comm.pml(), async { activation.await.and(Ok(Status::EMPTY)) });
    hand_out_duplicate(&comm, duplicate, &info, newcomm)?;
    request.set(Handle::new(started.owned_by(comm)));
    Ok(())
}

/// The duplicate has a handle during the copy callbacks, because after a failure its delete callbacks run.
fn hand_out_duplicate(comm: &Comm, duplicate: Rc<Comm>, info: &Info, newcomm: Out<Option<Rc<Comm>>>) -> Result<()> {
    duplicate.set_hints(info);
    if comm.common.attributes.is_empty() {
        newcomm.set(Some(duplicate));
        return Ok(());
    }
    let handle = Handle::new(duplicate.clone());
    let copied = comm.common.copy_attributes_to(&duplicate.common);
    newcomm.set(copied.is_ok().then_some(duplicate));
    handle.free().and(copied)
}

pub fn comm_create(comm: Rc<Comm>, group: Group, newcomm: Out<Option<Rc<Comm>>>) -> Result<()> {
    newcomm.set(comm.pml().block_on(comm.create(&group))?);
    Ok(())
}

pub fn comm_create_group(comm: Rc<Comm>, group: Group, tag: Tag, newcomm: Out<Option<Rc<Comm>>>) -> Result<()> {
    newcomm.set(comm.pml().block_on(comm.create_group(&group, tag.0))?);
    Ok(())
}

pub fn comm_split(comm: Rc<Comm>, color: Option<u32>, key: i32, newcomm: Out<Option<Rc<Comm>>>) -> Result<()> {
    newcomm.set(comm.pml().block_on(comm.split(color, key))?);
    Ok(())
}

pub fn comm_split_type(
    comm: Rc<Comm>,
    split_type: i32,
    key: i32,
    info: Option<Rc<RefCell<Info>>>,
    newcomm: Out<Option<Rc<Comm>>>,
) -> Result<()> {
    let info = info.unwrap_or_default();
    let locality = match split_type {
        abi::MPI_UNDEFINED => None,
        abi::MPI_COMM_TYPE_SHARED => Some(Locality::SharedMemory),
        abi::MPI_COMM_TYPE_HW_GUIDED => Locality::of_hardware(&info.borrow()),
        abi::MPI_COMM_TYPE_RESOURCE_GUIDED => Locality::of_resource(&info.borrow()),
        abi::MPI_COMM_TYPE_HW_UNGUIDED => Some(Locality::NextLevel),
        1.. if cfg!(abi = "openmpi") && split_type as usize <= OPEN_MPI_SPLIT_TYPES.len() => {
            Some(Locality::ResourceOrAlone(OPEN_MPI_SPLIT_TYPES[split_type as usize - 1]))
        }
        _ => bail!(Arg, "split_type is {split_type}, which is no MPI_COMM_TYPE_*"),
    };
    let part = comm.pml().block_on(comm.split_by(locality, key))?;
    if let Some(part) = &part {
        part.set_hints(&info.borrow());
        info.borrow_mut().update(&part.level_hint());
    }
    newcomm.set(part);
    Ok(())
}

pub fn get_hw_resource_info(hw_info: Out<Info>) -> Result<()> {
    hw_info.set(comm::resource_info());
    Ok(())
}

pub fn intercomm_create(
    local_comm: Rc<Comm>,
    local_leader: Rank,
    peer_comm: Later<Rc<Comm>>,
    remote_leader: Rank,
    tag: Later<Tag>,
    newintercomm: Out<Rc<Comm>>,
) -> Result<()> {
    let contact = || {
        let peer_comm = peer_comm.get()?;
        let rank = remote_leader.check(peer_comm.peers().size())?;
        Ok((peer_comm, rank, tag.get()?.0))
    };
    let leader = local_leader.check(local_comm.size())?;
    newintercomm.set(local_comm.pml().block_on(local_comm.intercomm(leader, contact))?);
    Ok(())
}

pub fn intercomm_merge(intercomm: Rc<Comm>, high: bool, newintracomm: Out<Rc<Comm>>) -> Result<()> {
    newintracomm.set(intercomm.pml().block_on(intercomm.merge(high))?);
    Ok(())
}

#[inline(always)]
pub fn comm_free(comm: InOut<Rc<Comm>>) -> Result<()> {
    let object = comm.get()?;
    if (!object.common.attributes.is_empty() || object.attachment.is_attached()) && comm.handle().is_last_reference() {
        delete_attributes_and_detach(&object)?;
    }
    // A further reference would pass for a pending operation.
    drop(object);
    comm.free()?;
    Ok(())
}

#[inline(never)]
fn delete_attributes_and_detach(comm: &Comm) -> Result<()> {
    comm.common.delete_attributes()?;
    if comm.attachment.is_attached() {
        comm.pml().block_on(comm.attachment.detach());
    }
    Ok(())
}
