//! Turns an app into a running process.

use crate::loader::{self, Abi};
use crate::messages::{Failure, Input, Launch};
use anyhow::Result;
use nix::fcntl::{FcntlArg, FdFlag, OFlag, fcntl};
use nix::pty::{Winsize, openpty};
use nix::sys::socket::{UnixAddr, bind};
use nix::sys::termios::{SetArg, cfmakeraw, tcgetattr, tcsetattr};
use nix::unistd::{AccessFlags, access};
use starling::settings::TICKET_VARIABLE;
use starling::sys::lifeline;
use starling::wireup::foreign::CONTACT_VARIABLES;
use starling::wireup::inherited::InheritedSocket;
use starling::wireup::protocol::{App, Description, Ticket};
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// The statuses that shells give.
const NOT_FOUND: u8 = 127;
const NOT_STARTED: u8 = 126;

/// Open MPI speaks no PMI-1, and would make each rank a job of its own. Asked for a component that it does not have, it
/// fails in `MPI_Init` and quotes the name, which a comma would end. Open MPI 4 opens this framework before it starts
/// its daemon, through which later messages go and are often lost.
const STOP_OPEN_MPI: (&str, &str) = (
    "OMPI_MCA_hook",
    "none: Starling's mpiexec cannot join ranks that keep their own Open MPI (static or set-user-id or --abi none)",
);

pub struct Program<'a> {
    app: &'a App,
    file: PathBuf,
    directory: PathBuf,
    loader_variables: Vec<(&'static str, OsString)>,
}

impl Program<'_> {
    pub fn find(app: &App, abi: Abi) -> Result<Program<'_>, Failure> {
        let directory = app.directory.as_deref().unwrap_or(Path::new("."));
        let directory = directory.canonicalize().map_err(|cause| {
            Failure::new(NOT_STARTED, format_args!("cannot start in {}: {cause}", directory.display()))
        })?;
        let file = locate(app, &directory).ok_or_else(|| {
            Failure::new(NOT_FOUND, format_args!("cannot find the program {}", app.program.display()))
        })?;
        let loader_variables =
            loader::variables(abi, app, &file, &directory).map_err(|cause| Failure::new(NOT_STARTED, cause))?;
        Ok(Program { app, file: file.components().collect(), directory, loader_variables })
    }

    pub fn failed_to_start(&self, rank: u32, cause: anyhow::Error) -> Failure {
        Failure::new(NOT_STARTED, cause.context(format!("cannot start {} as rank {rank}", self.file.display())))
    }

    pub fn command(&self, description: &Description, rank: u32) -> Command {
        let mut command = Command::new(&self.file);
        command.arg0(&self.app.program).args(&self.app.arguments);
        if self.app.clears_environment {
            command.env_clear().envs(std::env::vars_os().filter(|(name, _)| self.app.inherits(name)));
        }
        command.envs(self.app.environment.iter().cloned());
        if self.app.directory.is_some() {
            command.env("PWD", &self.directory).current_dir(&self.directory);
        }
        command.envs(self.loader_variables.iter().cloned());
        // These lead to the launcher that started `mpiexec` itself, if one did.
        for name in CONTACT_VARIABLES {
            command.env_remove(name);
        }
        command.envs(rank_variables(description, rank));
        command.envs((description.layout.size() > 1).then_some(STOP_OPEN_MPI));
        command
    }
}

/// The first file of the program's name that is executable, or else the first of all, whose start then says why not.
fn locate(app: &App, directory: &Path) -> Option<PathBuf> {
    let lists =
        if app.program.as_bytes().contains(&b'/') { [None, None] } else { [app.path.clone(), app.variable("PATH")] };
    let files = || {
        let listed = lists.iter().flatten().flat_map(std::env::split_paths).map(|place| directory.join(place));
        // Unlike a shell, MPI launchers also look where the ranks start, and where they were started themselves.
        let places = listed.chain([directory.into()]).chain(std::iter::once_with(std::env::current_dir).flatten());
        places.map(|place| place.join(&app.program)).filter(|file| file.is_file())
    };
    files().find(|file| access(file, AccessFlags::X_OK).is_ok()).or_else(|| files().next())
}

/// What scripts written for Open MPI and for MPICH read.
fn rank_variables(description: &Description, rank: u32) -> impl Iterator<Item = (&'static OsStr, String)> {
    let local_peers = description.layout.local_peers_of(rank);
    let local_rank = local_peers.partition_point(|&other| other < rank) as u32;
    let variables: [(&[&str], u32); 5] = [
        (&["OMPI_COMM_WORLD_RANK", "PMI_RANK"], rank),
        (&["OMPI_COMM_WORLD_SIZE", "PMI_SIZE"], description.layout.size()),
        (&["OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_NODE_RANK", "MPI_LOCALRANKID"], local_rank),
        (&["OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS"], local_peers.len() as u32),
        (&["OMPI_UNIVERSE_SIZE"], description.universe_size),
    ];
    variables.into_iter().flat_map(|(names, value)| names.iter().map(move |name| (name.as_ref(), value.to_string())))
}

/// Lets the next process that starts inherit the sockets.
pub fn ticket(socket: &UnixStream, pmi: Option<&UnixStream>, listener: u64, index: u32) -> Result<Ticket> {
    let ticket = Ticket { socket: inheritable(socket)?, listener, index, pmi: pmi.map(inheritable).transpose()? };
    bind(socket.as_raw_fd(), &UnixAddr::new_abstract(format!("{}{ticket}", Ticket::NAME_PREFIX).as_bytes())?)?;
    Ok(ticket)
}

fn inheritable(socket: &UnixStream) -> Result<InheritedSocket> {
    fcntl(socket, FcntlArg::F_SETFD(FdFlag::empty()))?;
    Ok(InheritedSocket { descriptor: socket.as_raw_fd(), inode: nix::sys::stat::fstat(socket)?.st_ino })
}

/// Our ends of a new process's streams. None of them blocks.
pub struct Started {
    pub pid: libc::pid_t,
    pub stdin: Option<File>,
    pub stdout: File,
    pub stderr: File,
}

/// The process leads a group of its own, so that signals and the lifeline reach whatever a wrapper starts.
pub fn start(mut command: Command, ticket: Ticket, lifeline: File, input: Input, launch: &Launch) -> Result<Started> {
    let (stdout, their_stdout) =
        if launch.terminal { pseudo_terminal()? } else { nix::unistd::pipe2(OFlag::O_CLOEXEC)? };
    let (stderr, their_stderr) = std::io::pipe()?;
    let their_stderr = if launch.merges_streams { their_stdout.try_clone()? } else { their_stderr.into() };
    let their_stdin = match input {
        Input::Nothing => Stdio::null(),
        Input::Inherited => Stdio::inherit(),
        Input::Forwarded => Stdio::piped(),
    };
    fcntl(&lifeline, FcntlArg::F_SETFD(FdFlag::empty()))?;
    command.env(TICKET_VARIABLE, ticket.to_string()).process_group(0);
    command.envs(ticket.pmi.map(|pmi| ("PMI_FD", pmi.descriptor.to_string())));
    let child = command.stdin(their_stdin).stdout(their_stdout).stderr(their_stderr).spawn()?;
    let pid = child.id() as libc::pid_t;
    lifeline::arm(lifeline.as_fd(), -pid)?;
    let stdin = child.stdin.map(nonblocking).transpose()?;
    Ok(Started { pid, stdin, stdout: nonblocking(stdout)?, stderr: nonblocking(stderr)? })
}

fn nonblocking(descriptor: impl Into<OwnedFd>) -> Result<File> {
    let file = File::from(descriptor.into());
    fcntl(&file, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
    Ok(file)
}

/// A pipe that passes for a terminal, so that every language's runtime writes to it line by line.
fn pseudo_terminal() -> Result<(OwnedFd, OwnedFd)> {
    let pair = openpty(&Winsize { ws_row: 24, ws_col: 80, ws_xpixel: 0, ws_ypixel: 0 }, None)?;
    let mut modes = tcgetattr(&pair.slave)?;
    cfmakeraw(&mut modes);
    tcsetattr(&pair.slave, SetArg::TCSANOW, &modes)?;
    for end in [&pair.master, &pair.slave] {
        fcntl(end, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
    }
    Ok((pair.master, pair.slave))
}
