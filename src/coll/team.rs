//! A communicator's state for collectives.

use super::board::{Board, Meeting};
use super::hosts::{Hosts, Level};
use super::peers::Peers;
use super::table::{Module, Table};
use crate::group::Group;
use crate::pml::Channel;
use crate::settings;
use crate::sys::reuse::{self, Vacancies};
use std::cell::{Cell, OnceCell};
use std::rc::Rc;

/// A board takes as long to set up as it saves in about this many calls.
const CALLS_WITHOUT_BOARD: u32 = 8;

/// Tags are counted apart for each kind of call, so that any number of quick calls can pass a request that lives long.
#[derive(Clone, Copy)]
pub enum Series {
    Blocking,
    Nonblocking,
    Persistent,
}

impl Series {
    const BITS: u32 = 2;

    #[inline]
    pub(super) fn tag(self, call: u64) -> i32 {
        ((call << Series::BITS | self as u64) << Level::BITS) as i32 & i32::MAX
    }

    fn is_blocking(tag: i32) -> bool {
        (tag >> Level::BITS) % (1 << Series::BITS) == Series::Blocking as i32
    }
}

#[derive(Clone)]
pub struct Team(Rc<State>);

/// The table and the hosts are worked out on first use: many communicators never see a collective.
struct State {
    group: Channel,
    remote: Option<Box<Channel>>,
    calls: [Cell<u64>; 3],
    table: OnceCell<Table>,
    hosts: OnceCell<Box<Hosts>>,
    calls_without_board: Cell<u32>,
    board: OnceCell<Option<Box<Board>>>,
}

thread_local! {
    static VACANCIES: Vacancies<State> = const { Vacancies::none() };
}

impl State {
    fn new(group: Channel, remote: Option<Channel>) -> State {
        State {
            group,
            remote: remote.map(Box::new),
            calls: Default::default(),
            table: OnceCell::new(),
            hosts: OnceCell::new(),
            calls_without_board: Cell::new(0),
            board: OnceCell::new(),
        }
    }
}

impl Team {
    pub fn intra(group: Channel) -> Team {
        Team(reuse::share(&VACANCIES, State::new(group, None)))
    }

    pub fn inter(remote: Channel, local: Channel) -> Team {
        Team(reuse::share(&VACANCIES, State::new(local, Some(remote))))
    }

    /// Drops a reference, and keeps the memory if that is the last.
    pub fn release(self) {
        reuse::release(&VACANCIES, self.0, |state| {
            *state = State::new(Channel { peers: Group::EMPTY, ..state.group }, None)
        });
    }

    /// A team that uses one module throughout, whatever the settings say.
    pub fn forcing(self, module: Module) -> Team {
        self.0.table.get_or_init(|| Table::new(self.group(), Some(module)));
        self
    }

    /// Saves working out the table of a team with the same members.
    pub fn take_after(&self, like: &Team) {
        self.0.table.get_or_init(|| *like.table());
    }

    /// The local group.
    #[inline]
    pub(super) fn group(&self) -> &Channel {
        &self.0.group
    }

    #[inline]
    pub(super) fn remote(&self) -> Option<&Channel> {
        self.0.remote.as_deref()
    }

    #[inline]
    pub(super) fn table(&self) -> &Table {
        self.0.table.get_or_init(|| Table::new(self.group(), settings::get().coll))
    }

    pub(super) fn hosts(&self) -> &Hosts {
        self.0.hosts.get_or_init(|| Box::new(Hosts::new(self.group())))
    }

    /// The next meeting at the team's board, or `None` at every rank. Meetings cannot overlap, so only blocking calls
    /// have them.
    pub(super) async fn meeting<'a>(&'a self, peers: Peers<'a>) -> Option<Meeting<'a>> {
        let State { board, calls_without_board: calls, .. } = &*self.0;
        if !self.table().suits_board() || !Series::is_blocking(peers.tag) {
            return None;
        }
        if board.get().is_none() && (self.table().is_forced() || calls.replace(calls.get() + 1) == CALLS_WITHOUT_BOARD)
        {
            let made = Box::pin(Board::new(peers, peers.channel.pml.host_memory()?)).await;
            board.get_or_init(|| made.map(Box::new));
        }
        Some(board.get()?.as_ref()?.meeting(peers))
    }

    /// The number of the next call of its series.
    #[inline]
    pub(super) fn next_call(&self, series: Series) -> u64 {
        let calls = &self.0.calls[series as usize];
        calls.replace(calls.get() + 1)
    }
}
