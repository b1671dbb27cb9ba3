//! Sessions, process sets, and communicators that are made from groups alone.

use super::arg::*;
use crate::abi;
use starling::comm::{Comm, MemoryKinds, Origin, Pset, Session};
use starling::error::Result;
use starling::group::Group;
use starling::object::{Common, Errhandler, Info, ObjectKind};
use starling::runtime::{self, ThreadLevel};
use starling::{ensure, error};
use std::ffi::{OsStr, OsString};
use std::rc::Rc;

const THREAD_LEVELS: [(&str, ThreadLevel); 4] = [
    ("MPI_THREAD_SINGLE", ThreadLevel::Single),
    ("MPI_THREAD_FUNNELED", ThreadLevel::Funneled),
    ("MPI_THREAD_SERIALIZED", ThreadLevel::Serialized),
    ("MPI_THREAD_MULTIPLE", ThreadLevel::Multiple),
];

pub fn session_init(info: Info, errhandler: Option<Errhandler>, session: Out<Rc<Session>>) -> Result<()> {
    let common = Common::with_errhandler(errhandler.unwrap_or_default().for_kind(ObjectKind::Session)?);
    let asked = info.get_bytes("thread_level").unwrap_or("MPI_THREAD_MULTIPLE".as_ref());
    let known = THREAD_LEVELS.into_iter().find(|&(name, _)| name == asked);
    let (thread_level, level) =
        known.ok_or_else(|| error!(InfoValue, "thread_level is {asked:?}, which is no MPI_THREAD_*"))?;
    let (pml, memory_kinds) = (runtime::start(level)?.pml, MemoryKinds::requested(&info));
    session.set(Rc::new(Session { common, attachment: Default::default(), pml, memory_kinds, thread_level }));
    Ok(())
}

pub fn session_finalize(session: InOut<Rc<Session>>) -> Result<()> {
    let ending = session.get()?;
    session.free()?;
    ending.pml.block_on(ending.attachment.detach());
    runtime::running()?.stop().map(|()| starling::diagnose::report_finalized()).map_err(|error| error.raised_on(ending))
}

pub fn session_get_info(session: Rc<Session>, info_used: Out<Info>) -> Result<()> {
    info_used.set(session.hints());
    Ok(())
}

/// In no standard. The hints of a session are all fixed when it starts, and a library may ignore others.
#[cfg(abi = "openmpi")]
pub fn session_set_info(_session: Rc<Session>, _info: Info) -> Result<()> {
    Ok(())
}

pub fn session_get_num_psets(_session: Rc<Session>, _info: Info, npset_names: Out<u32>) -> Result<()> {
    npset_names.set(Pset::ALL.len() as u32);
    Ok(())
}

pub fn session_get_nth_pset(
    _session: Rc<Session>,
    _info: Info,
    n: u32,
    pset_len: InOut<u32>,
    pset_name: Later<TextOut>,
    form: Form,
) -> Result<()> {
    let count = Pset::ALL.len();
    let name = Pset::ALL.get(n as usize).ok_or_else(|| error!(Arg, "n is {n}; there are {count} process sets"))?.name();
    pset_len.set(pset_name.set_and_measure(name, pset_len.get()?, form)?);
    Ok(())
}

pub fn session_get_pset_info(session: Rc<Session>, pset_name: String, info: Out<Info>) -> Result<()> {
    info.set([("mpi_size", Pset::named(&pset_name)?.group(session.pml).size())].into_iter().collect());
    Ok(())
}

pub fn group_from_session_pset(session: Rc<Session>, pset_name: String, newgroup: Out<Group>) -> Result<()> {
    newgroup.set(session.claim(Pset::named(&pset_name)?.group(session.pml)));
    Ok(())
}

fn comm_of(group: &Group, stringtag: &OsStr, errhandler: Option<Errhandler>) -> Result<Rc<Comm>> {
    let (len, most) = (stringtag.len(), abi::MPI_MAX_STRINGTAG_LEN as usize);
    ensure!(len <= most, Arg, "stringtag has {len} characters; the most is {most}");
    let errhandler = errhandler.unwrap_or_default().for_kind(ObjectKind::Comm)?;
    let session = group.session().map(|bits| Handle::<Rc<Session>>::from_bits(bits).get()).transpose()?;
    let pml = runtime::running()?.pml;
    pml.block_on(Comm::from_group(pml, group, stringtag, Origin { session, errhandler }))
}

pub fn comm_create_from_group(
    group: Group,
    stringtag: OsString,
    info: Info,
    errhandler: Option<Errhandler>,
    newcomm: Out<Option<Rc<Comm>>>,
) -> Result<()> {
    let comm = (!group.is_empty()).then(|| comm_of(&group, &stringtag, errhandler)).transpose()?;
    newcomm.set(comm.inspect(|comm| comm.set_hints(&info)));
    Ok(())
}

pub fn intercomm_create_from_groups(
    local_group: Group,
    local_leader: Rank,
    remote_group: Later<Group>,
    remote_leader: Rank,
    stringtag: OsString,
    info: Info,
    errhandler: Option<Errhandler>,
    newintercomm: Out<Option<Rc<Comm>>>,
) -> Result<()> {
    if local_group.is_empty() || remote_group.get().is_ok_and(|group| group.is_empty()) {
        newintercomm.set(None);
        return Ok(());
    }
    let leader = local_leader.check(local_group.size())?;
    let other_leader = || remote_group.get().and_then(|group| Ok(group.proc(remote_leader.check(group.size())?)));
    let local = comm_of(&local_group, &stringtag, errhandler)?;
    let inter = local.pml().block_on(local.intercomm_with(leader, other_leader, &stringtag))?;
    inter.set_hints(&info);
    newintercomm.set(Some(inter));
    Ok(())
}
