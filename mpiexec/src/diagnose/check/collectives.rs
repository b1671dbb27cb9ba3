//! Compares the ranks' parts in each collective.

use super::finding::Finding;
use super::replay::Replay;
use crate::diagnose::words;
use starling::diagnose::records::{Amounts, Part, Signature};
use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, VecDeque};

/// A context, and the lowest leader.
type CommId = (u64, u32);
/// With the rank in the job.
type Member = (u32, Part);

#[derive(Default)]
pub struct Collectives {
    /// The parts that each member has recorded of collectives that not all have entered, oldest first.
    open: BTreeMap<CommId, BTreeMap<u32, VecDeque<Member>>>,
    /// Once calls differ in kind, it is unknown which of the later ones belong together.
    out_of_step: BTreeSet<CommId>,
}

impl Collectives {
    pub fn entered(&mut self, rank: u32, part: Part, replay: &mut Replay) -> Option<Finding> {
        let (id, members) = ((part.comm.context, part.leaders[0].min(part.leaders[1])), part.members as usize);
        if self.out_of_step.contains(&id) {
            return None;
        }
        replay.open((rank, part.step));
        let queues = self.open.entry(id).or_default();
        let (member, place) = ((rank, part), queues.get(&rank).map_or(0, VecDeque::len));
        let earlier = || queues.values().filter_map(|queue| queue.get(place));
        let clash = earlier().next().and_then(|other| compare_kinds(other, &member));
        let finding = earlier().chain([&member]).find_map(|other| compare_arguments(other, &member));
        queues.entry(rank).or_default().push_back(member);
        if clash.is_some() {
            self.out_of_step.insert(id);
            self.open.remove(&id).into_iter().for_each(|queues| forget(&queues, replay));
            return clash;
        }
        if queues.len() == members {
            let parts = queues.values_mut().filter_map(VecDeque::pop_front);
            replay.join(parts.map(|(rank, part)| (rank, part.step)).collect());
            queues.retain(|_, queue| !queue.is_empty());
        }
        if queues.is_empty() {
            self.open.remove(&id);
        }
        finding
    }

    pub fn finish(self, replay: &mut Replay) -> Vec<Finding> {
        let unfinished = self.open.into_values().filter_map(|queues| {
            forget(&queues, replay);
            let (rank, part) = queues.values().next()?.front()?;
            let present: BTreeSet<u32> = queues.values().map(|queue| queue[0].1.rank).collect();
            let absent = (0..part.comm.size).filter(|rank| !present.contains(rank)).map(|rank| rank.to_string());
            let action = match part.leaders[0] == part.leaders[1] {
                true => format!("is not called by these ranks of the communicator: {}", words::list(absent, ", ")),
                false => format!("is called by {} of the {} ranks of both groups", queues.len(), part.members),
            };
            let headline = format!("some ranks skipped a collective on {}", words::comm(&part.comm));
            Some(Finding::new(headline).with(*rank, part.call.clone(), action))
        });
        unfinished.collect()
    }
}

fn forget(queues: &BTreeMap<u32, VecDeque<Member>>, replay: &mut Replay) {
    queues.values().flatten().for_each(|(rank, part)| replay.forget((*rank, part.step)));
}

fn disagreement(what: &str, mut sides: [(&Member, String); 2]) -> Finding {
    sides.sort_by_key(|((rank, _), _)| *rank);
    let finding = Finding::new(format!("a collective on {} differs in {what}", words::comm(&sides[0].0.1.comm)));
    sides.into_iter().fold(finding, |finding, ((rank, part), action)| finding.with(*rank, part.call.clone(), action))
}

fn compare_kinds(a: &Member, b: &Member) -> Option<Finding> {
    let [one, other] = [a, b].map(|(_, part)| part.call.name.trim_end_matches("_c"));
    (one != other).then(|| disagreement("kind", [(a, String::new()), (b, String::new())]))
}

fn compare_arguments(a @ (_, one): &Member, b @ (_, other): &Member) -> Option<Finding> {
    if let (Some(x), Some(y)) = (one.root, other.root)
        && x != y
    {
        return Some(disagreement("root", [(a, format!("has root {x}")), (b, format!("has root {y}"))]));
    }
    if let (Some(x), Some(y)) = (&one.op, &other.op)
        && x != y
    {
        return Some(disagreement("operation", [(a, format!("uses {x}")), (b, format!("uses {y}"))]));
    }
    let are_peers = one.leaders[1] == other.leaders[0];
    are_peers.then(|| compare_block(a, b).or_else(|| compare_block(b, a)))?
}

fn block(amounts: &Amounts, peer: u32) -> Option<Cow<'_, Signature>> {
    match amounts {
        Amounts::Nothing => None,
        Amounts::Same(signature) => Some(Cow::Borrowed(signature)),
        Amounts::ByPeer(blocks) => {
            Some(blocks.get(&peer).map_or_else(|| Cow::Owned(Signature::untyped(0)), Cow::Borrowed))
        }
    }
}

fn compare_block(sender: &Member, receiver: &Member) -> Option<Finding> {
    let (sent, expected) = (block(&sender.1.sends, receiver.1.rank)?, block(&receiver.1.receives, sender.1.rank)?);
    let what = match sent.bytes == expected.bytes {
        false => "size",
        true if sent.has_other_types_than(&expected) => "type signature",
        true => return None,
    };
    let amount = |it: &Signature| format!("{} ({})", it.description, words::counted(it.bytes, "byte"));
    let sends = format!("sends {} to rank {}", amount(&sent), receiver.0);
    let expects = format!("expects {} from rank {}", amount(&expected), sender.0);
    Some(disagreement(what, [(sender, sends), (receiver, expects)]))
}
