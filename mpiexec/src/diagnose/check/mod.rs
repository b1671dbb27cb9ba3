//! `--check`: compares what the ranks of one job have recorded.

mod collectives;
mod finding;
mod messages;
mod replay;
mod suppressions;

pub use finding::Finding;
pub use suppressions::Suppressions;

use collectives::Collectives;
use messages::Messages;
use replay::Replay;
use starling::diagnose::records::{Misuse, Record};

#[derive(Default)]
pub struct Check {
    messages: Messages,
    collectives: Collectives,
    replay: Replay,
}

impl Check {
    pub fn take_in(&mut self, rank: u32, records: Vec<Record>) -> Vec<Finding> {
        let (mut findings, replay) = (Vec::new(), &mut self.replay);
        for record in records {
            match record {
                Record::Sent(stream, side) => findings.extend(self.messages.sent(stream, side, replay)),
                Record::Received(stream, side) => findings.extend(self.messages.received(stream, side, replay)),
                Record::OrderUnknown(stream) => self.messages.doubt(stream, replay),
                Record::Collective(part) => findings.extend(self.collectives.entered(rank, *part, replay)),
                Record::Waited { at, on, call } => replay.waited(rank, at, on, call),
                Record::Misuse(misuse, first, second) => {
                    let (headline, earlier, later) = explain(misuse);
                    findings.push(Finding::new(headline).with(rank, first, earlier).with(rank, second, later));
                }
            }
        }
        findings.extend(replay.keep_up());
        findings
    }

    /// For a job that has run to its end.
    pub fn finish(mut self) -> Vec<Finding> {
        let mut findings = self.messages.finish(&mut self.replay);
        findings.extend(self.collectives.finish(&mut self.replay));
        findings.extend(self.replay.run());
        findings
    }
}

fn explain(misuse: Misuse) -> (&'static str, &'static str, &'static str) {
    match misuse {
        Misuse::ReceivesOverlap => ("receive buffers overlap", "is still pending", "receives into the same memory"),
        Misuse::SendOverlapsReceive => {
            ("a send buffer overlaps a receive buffer", "may still write to it", "sends from the same memory")
        }
        Misuse::SendBufferChanged => ("a send buffer was changed in flight", "starts the send", "finds other contents"),
        Misuse::LeakedRequest => ("a request was leaked", "starts it", "finds it neither completed nor freed"),
    }
}
