//! Process creation and management.

use super::arg::*;
use super::shell::codes::code_of_class;
use crate::abi;
use starling::comm::Comm;
use starling::dynamic::{self, Command, Dynamic, Spawned};
use starling::error::Result;
use starling::object::Info;
use starling::{ensure, runtime};
use std::ffi::OsString;
use std::rc::Rc;

fn dynamic() -> Result<&'static Dynamic> {
    Ok(&runtime::running()?.dynamic)
}

pub fn comm_spawn(
    command: Later<OsString>,
    argv: Argv,
    maxprocs: Later<u32>,
    info: Later<Info>,
    root: Root,
    comm: Rc<Comm>,
    intercomm: Out<Option<Rc<Comm>>>,
    array_of_errcodes: OutArray<i32>,
) -> Result<()> {
    spawn(&comm, root, intercomm, array_of_errcodes, || {
        Ok(vec![Command {
            program: command.get()?,
            arguments: argv.read(),
            processes: maxprocs.get()?,
            info: info.get()?,
        }])
    })
}

pub fn comm_spawn_multiple(
    count: Later<u32>,
    array_of_commands: Commands,
    array_of_argv: Argvs,
    array_of_maxprocs: Array<u32>,
    array_of_info: Array<Info>,
    root: Root,
    comm: Rc<Comm>,
    intercomm: Out<Option<Rc<Comm>>>,
    array_of_errcodes: OutArray<i32>,
) -> Result<()> {
    spawn(&comm, root, intercomm, array_of_errcodes, || {
        let count = count.get()? as usize;
        let command = |(i, program)| {
            let arguments = array_of_argv.read(i, count);
            Ok(Command { program, arguments, processes: array_of_maxprocs.get(i)?, info: array_of_info.get(i)? })
        };
        array_of_commands.read(count)?.into_iter().enumerate().map(command).collect()
    })
}

fn spawn(
    comm: &Comm,
    root: Root,
    intercomm: Out<Option<Rc<Comm>>>,
    errcodes: OutArray<i32>,
    commands: impl FnOnce() -> Result<Vec<Command>>,
) -> Result<()> {
    let Spawned { asked_for, children } =
        comm.pml().block_on(dynamic()?.spawn(comm, root.check(comm.size())?, commands))?;
    if !errcodes.is_null() {
        let code = children.as_ref().map_or_else(|failure| code_of_class(failure.class()), |_| abi::MPI_SUCCESS);
        errcodes.write(std::iter::repeat_n(code, asked_for))?;
    }
    intercomm.set(children.as_ref().ok().cloned());
    children.map(drop)
}

pub fn comm_get_parent(parent: Out<Handle<Rc<Comm>>>) -> Result<()> {
    // There is one reference however often the program asks, and freeing it makes the handle null.
    parent.set(dynamic()?.parent().map_or(Handle::null(), |comm| match comm.common.handle.get() {
        0 => Handle::new(comm.clone()),
        bits => Some(Handle::from_bits(bits)).filter(|known| known.get().is_ok()).unwrap_or(Handle::null()),
    }));
    Ok(())
}

pub fn open_port(_info: Info, port_name: TextOut) -> Result<()> {
    port_name.set(&dynamic()?.open_port()?, abi::MPI_MAX_PORT_NAME as usize);
    Ok(())
}

pub fn close_port(port_name: String) -> Result<()> {
    dynamic()?.close_port(&port_name)
}

pub fn comm_accept(
    port_name: Later<String>,
    info: Later<Info>,
    root: Root,
    comm: Rc<Comm>,
    newcomm: Out<Rc<Comm>>,
) -> Result<()> {
    let port = || Ok((port_name.get()?, info.get()?));
    newcomm.set(comm.pml().block_on(dynamic()?.accept(&comm, root.check(comm.size())?, port))?);
    Ok(())
}

pub fn comm_connect(
    port_name: Later<String>,
    info: Later<Info>,
    root: Root,
    comm: Rc<Comm>,
    newcomm: Out<Rc<Comm>>,
) -> Result<()> {
    let port = || Ok((port_name.get()?, info.get()?));
    newcomm.set(comm.pml().block_on(dynamic()?.connect(&comm, root.check(comm.size())?, port))?);
    Ok(())
}

pub fn comm_join(fd: i32, intercomm: Out<Rc<Comm>>) -> Result<()> {
    intercomm.set(dynamic()?.join(&*runtime::only_self()?, fd)?);
    Ok(())
}

pub fn comm_disconnect(comm: InOut<Rc<Comm>>) -> Result<()> {
    let parting = comm.get()?;
    // First, since the callbacks of its attributes may still communicate.
    super::communicators::comm_free(comm)?;
    parting.pml().block_on(dynamic::disconnect(&parting)).map_err(|error| error.raised_on(parting.clone()))
}

pub fn publish_name(service_name: OsString, _info: Info, port_name: OsString) -> Result<()> {
    let (len, most) = (port_name.len(), abi::MPI_MAX_PORT_NAME - 1);
    ensure!(len <= most as usize, Port, "port_name has {len} characters, and the limit is {most}");
    dynamic()?.names.publish(&service_name, &port_name)
}

pub fn unpublish_name(service_name: OsString, _info: Info, port_name: OsString) -> Result<()> {
    dynamic()?.names.unpublish(&service_name, &port_name)
}

pub fn lookup_name(service_name: OsString, _info: Info, port_name: TextOut) -> Result<()> {
    port_name.set(&dynamic()?.names.lookup(&service_name)?, abi::MPI_MAX_PORT_NAME as usize);
    Ok(())
}
