//! One rank's process, channel and streams.

use super::connection::Connection;
use super::process::{self, Wrapped};
use super::share::{Lifelines, Share};
use crate::orders::{Event, Stream, Who};
use anyhow::Result;
use nix::sys::signal::Signal;
use nix::unistd::Pid;
use starling::wireup::frame;
use starling::wireup::protocol::{Notice, Place, Request, Welcome};
use std::fs::File;
use std::io::{ErrorKind, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;

/// What a pipe holds by default.
const PIPE_CAPACITY: u64 = 64 << 10;

pub struct Rank {
    pub who: Who,
    place: Place,
    /// Of the process that we started, which leads its own group and may be a wrapper.
    pid: Option<libc::pid_t>,
    streams: Vec<(Stream, File)>,
    channel: Option<Connection>,
    /// Whether an MPI process is this rank now.
    has_joined: bool,
    /// That process, if it is not the one that we started.
    wrapped: Option<Wrapped>,
    /// How many MPI programs have come and gone as this rank.
    round: u32,
}

impl Rank {
    pub fn new(who: Who, place: Place) -> Rank {
        Rank { who, place, pid: None, streams: Vec::new(), channel: None, has_joined: false, wrapped: None, round: 0 }
    }

    pub fn run_as(&mut self, pid: libc::pid_t, streams: [(Stream, File); 2]) {
        self.pid = Some(pid);
        self.streams = streams.into();
    }

    pub fn is_running(&self) -> bool {
        self.pid.is_some()
    }

    pub fn pid(&self) -> Option<libc::pid_t> {
        self.pid
    }

    pub fn has_pid(&self, pid: libc::pid_t) -> bool {
        self.pid == Some(pid)
    }

    /// Whether an MPI process may become this rank now.
    pub fn is_vacant(&self) -> bool {
        self.is_running() && !self.has_joined
    }

    /// Offers this rank to whoever reads the other end of `socket`, and voids any earlier offer. Gives the new channel.
    pub fn welcome(&mut self, socket: &UnixStream, share: &mut Share, lifelines: &Lifelines) -> Result<BorrowedFd<'_>> {
        let (ours, theirs) = Connection::pair()?;
        let welcome = Welcome::Rank(share.description(self.round), self.place);
        let memory = share.memory(self.round, self.place.rank)?;
        frame::send(socket, &welcome, &[theirs.as_fd(), memory, lifelines.open()?.as_fd()])?;
        Ok(self.channel.insert(ours).socket.as_fd())
    }

    pub fn notify(&self, notice: &Notice) {
        if let Some(channel) = &self.channel {
            // If the rank has died, its exit tells.
            let _ = frame::send(&channel.socket, notice, &[]);
        }
    }

    pub fn signal(&self, signal: i32) {
        if let Ok(signal) = Signal::try_from(signal) {
            process::signal(self.pid.map(Pid::from_raw), self.wrapped.as_ref(), signal);
        }
    }

    pub fn read_output(&mut self, events: &mut Vec<Event>) {
        self.streams.retain(|(stream, file)| {
            let mut bytes = Vec::new();
            let is_open = match file.take(PIPE_CAPACITY).read_to_end(&mut bytes) {
                Ok(count) => count as u64 == PIPE_CAPACITY,
                Err(cause) => cause.kind() == ErrorKind::WouldBlock,
            };
            if !bytes.is_empty() {
                events.push(Event::Output(self.who, *stream, bytes));
            }
            if !is_open {
                events.push(Event::Output(self.who, *stream, Vec::new()));
            }
            is_open
        });
    }

    pub fn read_requests(&mut self, events: &mut Vec<Event>) {
        let Some(mut channel) = self.channel.take() else { return };
        let mut is_open = channel.receive();
        loop {
            match frame::take(&mut channel.received) {
                Ok(None) => break,
                Ok(Some(request)) => {
                    self.joined(channel.sender);
                    // A rank's last words come after its output.
                    if matches!(request, Request::Abort { .. }) {
                        self.read_output(events);
                    }
                    events.push(Event::Request(self.who, request));
                }
                Err(_) => {
                    is_open = false;
                    break;
                }
            }
        }
        if is_open {
            self.channel = Some(channel);
        } else {
            self.left(events);
        }
    }

    fn joined(&mut self, process: Option<Pid>) {
        if !std::mem::replace(&mut self.has_joined, true) {
            self.wrapped = process.filter(|process| !self.has_pid(process.as_raw())).and_then(Wrapped::new);
        }
    }

    fn left(&mut self, events: &mut Vec<Event>) {
        if std::mem::take(&mut self.has_joined) {
            self.wrapped = None;
            self.round += 1;
            events.push(Event::Left(self.who));
        }
    }

    pub fn exited(&mut self, status: i32, events: &mut Vec<Event>) {
        self.read_output(events);
        self.read_requests(events);
        self.pid = None;
        events.push(Event::Exited(self.who, status));
    }
}
