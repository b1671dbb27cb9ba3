//! MPI's rules for point-to-point messages, as checks on the history of a run.

use starling::pml::{ANY_SOURCE, ANY_TAG, Status};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    pub context: u64,
    pub source: u32,
    pub dest: u32,
    pub tag: i32,
}

impl Address {
    pub fn accepts(&self, message: &Address) -> bool {
        (self.context, self.dest) == (message.context, message.dest)
            && [message.source, ANY_SOURCE].contains(&self.source)
            && [message.tag, ANY_TAG].contains(&self.tag)
    }
}

/// A send or a receive. Times are those of one clock for the whole run.
#[derive(Debug)]
pub struct Record {
    pub address: Address,
    /// The bytes of the buffer.
    pub len: usize,
    pub is_synchronous: bool,
    pub started: u64,
    pub cancel_asked: Option<u64>,
    pub end: Option<End>,
}

#[derive(Clone, Copy, Debug)]
pub struct End {
    pub time: u64,
    pub status: Status,
    pub truncated: bool,
}

impl Record {
    fn end(&self) -> End {
        self.end.unwrap_or_else(|| panic!("never completed: {self:?}"))
    }

    pub fn is_cancelled(&self) -> bool {
        self.end().status.cancelled
    }
}

/// Both lists are in the order of starting. Returns each receive with the send that it must have got.
///
/// Messages with one address are told apart by order alone, so comparing the bytes checks that order.
pub fn check(sends: &[&Record], receives: &[&Record]) -> Vec<(usize, usize)> {
    for record in sends.iter().chain(receives) {
        assert!(!record.is_cancelled() || record.cancel_asked.is_some(), "cancelled unasked: {record:?}");
    }
    let mut unreceived: Vec<usize> = (0..sends.len()).filter(|&send| !sends[send].is_cancelled()).collect();
    let mut pairs = Vec::new();
    for (index, receive) in receives.iter().enumerate().filter(|(_, receive)| !receive.is_cancelled()) {
        let End { status, truncated, time } = receive.end();
        let address = Address { source: status.source, tag: status.tag, ..receive.address };
        assert!(receive.address.accepts(&address), "{receive:?} got a message that it does not accept");

        // Messages do not overtake: of a sender's that no earlier receive took, this one gets the first it accepts.
        let is_candidate =
            |send: &Record| send.address.source == status.source && receive.address.accepts(&send.address);
        let first = unreceived.iter().position(|&send| is_candidate(sends[send]));
        let paired = unreceived.remove(first.unwrap_or_else(|| panic!("{receive:?} got a message that nobody sent")));
        let send = sends[paired];
        assert_eq!(send.address, address, "{send:?} was overtaken on its way to {receive:?}");
        assert_eq!(
            (status.bytes, truncated),
            (send.len.min(receive.len), send.len > receive.len),
            "{send:?} {receive:?}"
        );
        assert!(!send.is_synchronous || receive.started < send.end().time, "{send:?} did not wait for {receive:?}");

        // Nor do receives: an earlier one that was still waiting would have got the message.
        let was_waiting = |earlier: &Record| earlier.is_cancelled() && earlier.cancel_asked > Some(time);
        let passed = receives[..index].iter().find(|earlier| earlier.address.accepts(&address) && was_waiting(earlier));
        assert!(passed.is_none(), "{receive:?} overtook {passed:?}");
        pairs.push((index, paired));
    }
    assert!(unreceived.is_empty(), "lost: {:?}", sends[unreceived[0]]);
    pairs
}

#[cfg(test)]
mod the_model {
    use super::*;

    fn record(tag: i32, started: u64, got_tag: i32) -> Record {
        let status = Status { source: 0, tag: got_tag, bytes: 0, cancelled: false };
        let (address, end) =
            (Address { context: 0, source: 0, dest: 1, tag }, End { time: started + 1, status, truncated: false });
        Record { address, len: 0, is_synchronous: false, started, cancel_asked: None, end: Some(end) }
    }

    #[test]
    #[should_panic(expected = "was overtaken")]
    fn rejects_overtaking() {
        check(&[&record(1, 0, 1), &record(2, 1, 2)], &[&record(ANY_TAG, 2, 2), &record(ANY_TAG, 3, 1)]);
    }

    #[test]
    #[should_panic(expected = "did not wait")]
    fn rejects_a_synchronous_send_that_ends_early() {
        check(&[&Record { is_synchronous: true, ..record(1, 0, 1) }], &[&record(1, 5, 1)]);
    }

    #[test]
    #[should_panic(expected = "lost")]
    fn rejects_a_lost_message() {
        check(&[&record(1, 0, 1)], &[]);
    }
}
