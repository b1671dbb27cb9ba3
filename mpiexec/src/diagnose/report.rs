//! The text of a deadlock report: the ranks in groups, then what stands out.

use super::cycle;
use super::deadlock::Answers;
use super::words::{self, Words};
use crate::messages::Who;
use starling::diagnose::notes::{Address, Need, NeedKind, Snapshot};
use std::collections::{BTreeMap, BTreeSet};

const MOST_NEEDS: usize = 4;
const MOST_HINTS_OF_A_KIND: usize = 3;

/// Each line starts with a line break.
pub fn describe(answers: &Answers, running: &[Who], words: &mut Words) -> String {
    let snapshots = answers.iter().map(|(&who, (_, snapshot))| (who, snapshot)).collect();
    let mut report = Report { snapshots, running, words };
    let groups = report.groups();
    let mut lines: Vec<String> = groups.iter().map(|group| report.group(group)).collect();
    let silent: Vec<Who> = running.iter().copied().filter(|who| !answers.contains_key(who)).collect();
    if !silent.is_empty() {
        lines.push(format!("{}: not waiting in MPI", words::ranks(&silent)));
    }
    let causes = [report.near_misses(), report.departures(), report.clashes()];
    let mut hints: Vec<String> = causes.into_iter().flat_map(|it| it.into_iter().take(MOST_HINTS_OF_A_KIND)).collect();
    hints.extend(report.cycle());
    hints.extend(odd_rank(&groups).filter(|_| silent.is_empty()));
    let lines = words::list(lines, "\n  ");
    hints.iter().fold(format!("\n  {lines}"), |text, hint| format!("{text}\n  * {hint}"))
}

struct Report<'a> {
    snapshots: BTreeMap<Who, &'a Snapshot>,
    running: &'a [Who],
    words: &'a mut Words,
}

/// Ranks that differ at most in their peers.
struct Group {
    ranks: Vec<Who>,
    calls: String,
}

fn odd_rank(groups: &[Group]) -> Option<String> {
    let (lone, crowds): (Vec<_>, Vec<_>) = groups.iter().partition(|group| group.ranks.len() == 1);
    let ([odd], [rest]) = (&lone[..], &crowds[..]) else { return None };
    Some(format!("{} is the odd one out: the other {} are alike", odd.ranks[0], rest.ranks.len()))
}

/// The program's own messages or, failing those, the collective that it is in.
fn shown_needs(snapshot: &Snapshot) -> Vec<&Need> {
    let own: Vec<_> = snapshot.needs.iter().filter(|need| need.kind != NeedKind::Collective).collect();
    if own.is_empty() { snapshot.needs.iter().take(1).collect() } else { own }
}

fn tag(address: &Address) -> String {
    address.tag.map_or("any tag".into(), |tag| format!("tag {tag}"))
}

/// What a need is for, with the words for its peer.
fn describe_need(Need { kind, address }: &Need, peer: &str) -> String {
    let (tag, comm) = (tag(address), words::comm(&address.comm));
    match kind {
        NeedKind::Message => format!("a message from {peer} with {tag} on {comm}"),
        NeedKind::Receive(bytes) => {
            format!("{peer} to receive {} with {tag} on {comm}", words::counted(*bytes, "byte"))
        }
        NeedKind::Collective => format!("the rest of {comm}"),
    }
}

fn is_finalizing(snapshot: &Snapshot) -> bool {
    snapshot.calls.iter().any(|call| call.name == "MPI_Finalize")
}

impl<'a> Report<'a> {
    fn peer(&self, address: &Address) -> Option<Who> {
        self.words.who(address.peer?)
    }

    fn needs(&self) -> impl Iterator<Item = (Who, &'a Need)> {
        self.snapshots.iter().flat_map(|(&who, snapshot)| shown_needs(snapshot).into_iter().map(move |it| (who, it)))
    }

    fn groups(&mut self) -> Vec<Group> {
        let mut alike: BTreeMap<(String, Vec<String>), Vec<Who>> = BTreeMap::new();
        for (&who, snapshot) in &self.snapshots {
            let calls: BTreeSet<String> = snapshot.calls.iter().map(|call| self.words.call(call)).collect();
            let prefix = if snapshot.is_polling { "polling with " } else { "" };
            let descriptions = shown_needs(snapshot).into_iter().map(|need| {
                let peer = if need.address.peer.is_some() { "one" } else { "any" };
                describe_need(need, peer)
            });
            alike.entry((prefix.to_owned() + &words::list(calls, "; "), descriptions.collect())).or_default().push(who);
        }
        let mut groups: Vec<_> = alike.into_iter().map(|((calls, _), ranks)| Group { ranks, calls }).collect();
        groups.sort_by_key(|group| group.ranks[0]);
        groups
    }

    fn group(&self, Group { ranks, calls }: &Group) -> String {
        let needs: Vec<_> = ranks.iter().map(|who| shown_needs(self.snapshots[who])).collect();
        let mut text = format!("{}: {calls}", words::ranks(ranks));
        for (index, need) in needs[0].iter().enumerate().take(MOST_NEEDS) {
            let peers = self.peers(needs.iter().map(|needs| &needs[index].address).collect());
            text += &format!("\n      waiting for {}", describe_need(need, &peers));
        }
        if needs[0].len() > MOST_NEEDS {
            text += "\n      and for more";
        }
        text
    }

    /// One for each rank of a group.
    fn peers(&self, addresses: Vec<&Address>) -> String {
        let name = |address: &Address| match (address.peer, self.peer(address)) {
            (None, _) => "any rank".into(),
            (Some(name), None) => format!("rank {} of another job", name.rank),
            (_, Some(who)) => who.to_string(),
        };
        if addresses.iter().all(|address| address.peer == addresses[0].peer) {
            return name(addresses[0]);
        }
        let numbers = addresses.into_iter().map(|address| name(address).replacen("rank ", "", 1));
        format!("ranks {} respectively", words::list(numbers, ", "))
    }

    /// Messages that have arrived, and would match but for their tag, communicator or sender.
    fn near_misses(&self) -> Vec<String> {
        let misses = self.needs().filter(|(_, need)| need.kind == NeedKind::Message).filter_map(|(who, need)| {
            let wanted = &need.address;
            let misses = self.snapshots[&who].unexpected.iter().filter_map(|unreceived| {
                let has_peer = wanted.peer.is_none() || wanted.peer == unreceived.peer;
                let has_tag = wanted.tag.is_none() || wanted.tag == unreceived.tag;
                let (order, what, found, sought) = match (has_peer, has_tag, wanted.comm == unreceived.comm) {
                    (true, false, true) => (0, "tag", tag(unreceived), tag(wanted)),
                    (true, true, false) => {
                        (1, "communicator", words::comm(&unreceived.comm), words::comm(&wanted.comm))
                    }
                    (false, true, true) => (2, "sender", self.peers(vec![unreceived]), self.peers(vec![wanted])),
                    _ => return None,
                };
                let from = self.peers(vec![unreceived]);
                let message = format!("{who} has an unreceived message from {from}");
                Some((order, format!("{message} that differs only in its {what}: {found}, not {sought}")))
            });
            misses.min()
        });
        misses.map(|(_, hint)| hint).collect()
    }

    /// Peers that will never send or receive again.
    fn departures(&self) -> Vec<String> {
        let finalizing = self.snapshots.iter().filter(|(_, snapshot)| is_finalizing(snapshot)).map(|(&who, _)| who);
        let finalizing: Vec<Who> = finalizing.collect();
        let mut waiters: BTreeMap<Vec<Who>, BTreeSet<Who>> = BTreeMap::new();
        for (who, need) in self.needs().filter(|(who, _)| !finalizing.contains(who)) {
            let gone = match self.peer(&need.address) {
                Some(peer) if finalizing.contains(&peer) || self.running.binary_search(&peer).is_err() => vec![peer],
                None if need.address.peer.is_none() && finalizing.len() + 1 == self.running.len() => finalizing.clone(),
                _ => continue,
            };
            waiters.entry(gone).or_default().insert(who);
        }
        let hints = waiters.into_iter().filter(|(gone, _)| !gone.is_empty()).map(|(gone, waiters)| {
            let (verb, waiters) = (if gone.len() == 1 { "has" } else { "have" }, Vec::from_iter(waiters));
            format!("{}, awaited by {}, {verb} already finalized", words::ranks(&gone), words::ranks(&waiters))
        });
        hints.collect()
    }

    /// Ranks that are in different collectives on one communicator.
    fn clashes(&self) -> Vec<String> {
        let mut hints = BTreeMap::new();
        for (who, need) in self.needs().filter(|(_, need)| need.kind == NeedKind::Collective) {
            let Some((peer, theirs)) = self.peer(&need.address).and_then(|it| self.snapshots.get_key_value(&it)) else {
                continue;
            };
            let is_same_comm =
                |it: &&Need| it.kind == need.kind && it.address.comm.context == need.address.comm.context;
            if let ([own], [other]) = (&self.snapshots[&who].calls[..], &theirs.calls[..])
                && own.name != other.name
                && shown_needs(theirs).iter().any(is_same_comm)
                && [own, other].iter().all(|call| call.name != "MPI_Finalize" && !call.name.starts_with("MPI_Wait"))
            {
                let (comm, own, other) = (words::comm(&need.address.comm), &own.name, &other.name);
                let hint = format!("collectives differ on {comm}: {who} is in {own}, but {peer} is in {other}");
                hints.entry(need.address.comm.context).or_insert(hint);
            }
        }
        hints.into_values().collect()
    }

    /// One within a single collective would show only its algorithm, so that does not count.
    fn cycle(&self) -> Option<String> {
        let collective_of = |who: &Who| {
            let need = *shown_needs(self.snapshots.get(who)?).first()?;
            (need.kind == NeedKind::Collective).then_some(need.address.comm.context)
        };
        let mut waits_for: BTreeMap<Who, Vec<Who>> = BTreeMap::new();
        for (&who, snapshot) in self.snapshots.iter().filter(|(_, it)| it.epoch.is_some() && !is_finalizing(it)) {
            let is_in_collective = collective_of(&who).is_some();
            let needs = snapshot.needs.iter().filter(|need| is_in_collective || need.kind != NeedKind::Collective);
            waits_for.insert(who, needs.filter_map(|need| self.peer(&need.address)).collect());
        }
        let cycle = cycle::find(&waits_for)?;
        let first = collective_of(&cycle[0]);
        if first.is_some() && cycle.iter().all(|who| collective_of(who) == first) {
            return None;
        }
        let steps = words::list(cycle.iter().map(Who::to_string), " -> ");
        Some(format!("a cycle of waits: {steps} -> {}", cycle[0]))
    }
}
