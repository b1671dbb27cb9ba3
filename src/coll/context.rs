//! A communicator's state for collectives.

use super::select::{Module, Table};
use super::shm::segment::Segment;
use super::tags::{self, Series};
use crate::pml::Channel;
use crate::settings;
use std::cell::{Cell, OnceCell};
use std::rc::Rc;

#[derive(Clone)]
pub struct CollContext(Rc<State>);

/// The table is worked out on first use: many communicators never see a collective.
struct State {
    group: Channel,
    remote: Option<Box<Channel>>,
    calls: [Cell<u64>; 3],
    table: OnceCell<Table>,
    segment: OnceCell<Option<Box<Segment>>>,
}

impl CollContext {
    fn new(group: Channel, remote: Option<Box<Channel>>) -> CollContext {
        let (calls, table, segment) = Default::default();
        CollContext(Rc::new(State { group, remote, calls, table, segment }))
    }

    pub fn intra(group: Channel) -> CollContext {
        CollContext::new(group, None)
    }

    pub fn inter(remote: Channel, local: Channel) -> CollContext {
        CollContext::new(local, Some(Box::new(remote)))
    }

    /// One that uses one module throughout, whatever the settings say.
    pub fn forcing(self, module: Module) -> CollContext {
        self.0.table.get_or_init(|| Table::new(self.group(), Some(module)));
        self
    }

    /// Saves working out the table of another with the same members.
    pub fn inherit_table(&self, parent: &CollContext) {
        self.0.table.get_or_init(|| parent.table().duplicate());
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

    /// Empty until the ranks have tried to make one.
    pub(super) fn segment(&self) -> &OnceCell<Option<Box<Segment>>> {
        &self.0.segment
    }

    pub(super) fn calls(&self, series: Series) -> u64 {
        self.0.calls[series as usize].get()
    }

    /// The number of the next call of its series.
    #[inline]
    pub(super) fn next_call(&self, series: Series) -> u64 {
        let call = self.0.calls[series as usize].replace(self.calls(series) + 1);
        // Tags repeat, so an abort is forgotten well before its tag's next turn.
        for channel in std::iter::once(self.group()).chain(self.remote()) {
            channel.forget_abort(|| tags::of_call(series.tag(call + tags::PERIOD / 2)));
        }
        call
    }
}
