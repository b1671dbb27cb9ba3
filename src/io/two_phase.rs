//! Collective access. Where the ranks' data interleaves finely, a few aggregators each read or write large stripes of
//! the file, and exchange the contents with the other ranks.
//!
//! A rank describes its part of its view to the aggregators once in an access. Both sides then work out which range of
//! its stream lies in each stripe.
//!
//! A rank that runs out of memory, or whose storage fails, keeps exchanging with empty messages. So nobody waits for it,
//! and no transfer outlasts the access.

use super::agree::Assembly;
use super::amode::Direction;
use super::excerpt::{Draft, Excerpt};
use super::hints::Hints;
use super::independent::Job;
use super::view::Tiling;
use crate::datatype::Buffer;
use crate::error::{Error, Result};
use crate::pml::{Channel, Transfer};
use std::cell::OnceCell;
use std::ops::Range;

/// Runs this long are moved as well by their owners.
const LONG_RUN: u64 = 32 << 10;

/// What a rank wants moved.
struct Share {
    len: usize,
    span: Range<u64>,
    runs: u64,
    can_aggregate: bool,
}

/// The file is cut into stripes, which are dealt to the aggregators in turn.
pub(super) struct Plan<'a> {
    shares: Vec<Share>,
    aggregators: &'a [u32],
    stripe: u64,
    span: Range<u64>,
}

pub(super) struct Collective<'a> {
    pub assembly: &'a Assembly,
    pub channel: &'a Channel,
    /// Of this operation alone. Views come before data, and data goes one way, so one tag serves both.
    pub tag: i32,
    /// The ranks, best aggregators first.
    pub candidates: &'a [u32],
    pub hints: Hints,
    pub is_atomic: bool,
}

impl Collective<'_> {
    /// `None` if the ranks do better each by itself.
    pub async fn plan(&self, job: &Job<'_>) -> Result<Option<Plan<'_>>> {
        let (range, span, hints) = (&job.range, job.span(), &self.hints);
        let runs = job.tiling.runs_in(range.len()) as u64;
        let can_aggregate = (job.tiling.is_ascending || runs == 0) && hints.collective_buffering && !self.is_atomic;
        let (len, stripe, nodes) = (range.len() as u64, hints.cb_buffer_size, hints.cb_nodes);
        let mine = [len, span.start, span.end, runs, can_aggregate.into(), stripe, nodes.into()];
        let all = self.assembly.gather(mine).await?;
        let [.., stripe, nodes] = all[0];
        let share = |[len, low, high, runs, can_aggregate, ..]: [u64; 7]| Share {
            len: len as usize,
            span: low..high,
            runs,
            can_aggregate: can_aggregate != 0,
        };
        let shares: Vec<Share> = all.into_iter().map(share).collect();

        let mut busy: Vec<&Share> = shares.iter().filter(|share| share.runs > 0).collect();
        busy.sort_unstable_by_key(|share| share.span.start);
        let interleaves = busy.windows(2).any(|pair| pair[1].span.start < pair[0].span.end);
        if !interleaves || !shares.iter().all(|share| share.can_aggregate) {
            return Ok(None);
        }
        let span = busy[0].span.start..busy.iter().fold(0, |end, share| share.span.end.max(end));
        let runs: u64 = busy.iter().map(|share| share.runs).sum();
        let bytes: u64 = busy.iter().map(|share| share.len as u64).sum();
        let pays = runs > busy.len() as u64 && bytes / runs < LONG_RUN && (span.end - span.start) / runs < LONG_RUN * 4;
        Ok(pays.then(|| Plan { shares, aggregators: &self.candidates[..nodes as usize], stripe, span }))
    }

    /// Returns the bytes moved, or this rank's first failure.
    pub async fn aggregate(&self, plan: &Plan<'_>, job: &Job<'_>) -> Result<usize> {
        // An aggregator that lacks a view would not know which messages to expect.
        let clients = self.assembly.agree(self.exchange_views(plan, job).await).await?;
        let (mut moved, failure) = (0, FirstFailure::default());
        let (stripes, per_round) =
            (plan.span.start / plan.stripe..plan.span.end.div_ceil(plan.stripe), plan.aggregators.len());
        for first in stripes.step_by(per_round) {
            let (mut exchanges, mut own_stripe) = (Vec::new(), None);
            for (index, &aggregator) in (first..).zip(plan.aggregators) {
                let stripe = index * plan.stripe..(index + 1) * plan.stripe;
                let part = job.tiling.clip(&job.range, &stripe);
                if !part.is_empty() {
                    exchanges.push(self.start_exchange(job, part, aggregator, &failure));
                }
                if aggregator == self.assembly.rank {
                    own_stripe = Some(stripe);
                }
            }
            if let Some(stripe) = own_stripe {
                self.serve(job, &clients, stripe, &failure).await;
            }
            for (offset, bytes, transfer) in exchanges {
                let Some(status) = failure.note(transfer.await) else { continue };
                if job.direction == Direction::Read {
                    job.data.store_part(offset, &bytes.slice(0, status.bytes));
                    moved += status.bytes;
                } else {
                    moved += bytes.len();
                }
            }
        }
        failure.or(moved)
    }

    /// On an aggregator, returns the ranks that have data.
    async fn exchange_views(&self, plan: &Plan<'_>, job: &Job<'_>) -> Result<Vec<Client>> {
        let (mut sends, failure) = (Vec::new(), FirstFailure::default());
        if !job.range.is_empty() {
            let view = failure.or_empty(job.tiling.encode(&job.range));
            sends.extend(plan.aggregators.iter().map(|&rank| self.channel.isend(rank, self.tag, view.clone())));
        }
        let mut clients = Vec::new();
        if plan.aggregators.contains(&self.assembly.rank) {
            for (rank, share) in (0..).zip(&plan.shares).filter(|(_, share)| share.runs > 0) {
                let view = self.channel.recv_vec(rank, self.tag).await;
                // An empty one comes from a rank that has failed.
                let Some((view, _)) = failure.note(view).filter(|(view, _)| !view.is_empty()) else { continue };
                let Some((tiling, start)) = failure.note(Tiling::decode(&view)) else { continue };
                clients.push(Client { rank, tiling, range: start..start + share.len, span: share.span.clone() });
            }
        }
        for send in sends {
            failure.note(send.await);
        }
        failure.or(clients)
    }

    /// Returns the part's offset in the data, its packed bytes and their transfer.
    fn start_exchange(
        &self,
        job: &Job<'_>,
        part: Range<usize>,
        aggregator: u32,
        failure: &FirstFailure,
    ) -> (usize, Buffer, Transfer) {
        let offset = part.start - job.range.start;
        match job.direction {
            Direction::Read => {
                let bytes = failure.or_empty(Buffer::scratch(part.len()));
                (offset, bytes.clone(), self.channel.irecv(aggregator, self.tag, bytes))
            }
            Direction::Write => {
                let bytes = failure.or_empty(job.data.packed_part(offset..offset + part.len()));
                (offset, bytes.clone(), self.channel.isend(aggregator, self.tag, bytes))
            }
        }
    }

    /// An aggregator's side of one stripe.
    async fn serve(&self, job: &Job<'_>, clients: &[Client], stripe: Range<u64>, failure: &FirstFailure) {
        let near = clients.iter().filter(|client| client.span.start < stripe.end && stripe.start < client.span.end);
        let parts = near.map(|client| (client, client.tiling.clip(&client.range, &stripe)));
        let parts: Vec<_> = parts.filter(|(_, part)| !part.is_empty()).collect();
        let spans = parts.iter().filter_map(|(client, part)| client.tiling.span(part));
        let Some(used) = spans.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)) else { return };

        if job.direction == Direction::Read {
            let (excerpt, mut sends) = (failure.note(Excerpt::read(job.storage, used)), Vec::new());
            for (client, part) in parts {
                let bytes = excerpt.as_ref().map_or(Ok(Buffer::empty()), |read| read.extract(&client.tiling, part));
                sends.push(self.channel.isend(client.rank, self.tag, failure.or_empty(bytes)));
            }
            for send in sends {
                failure.note(send.await);
            }
            return;
        }
        let mut receives = Vec::new();
        for (client, part) in &parts {
            let bytes = failure.or_empty(Buffer::scratch(part.len()));
            receives.push((self.channel.irecv(client.rank, self.tag, bytes.clone()), bytes));
        }
        let draft = failure.note(Draft::new(used));
        for ((client, part), (receive, bytes)) in parts.into_iter().zip(receives) {
            let is_whole = failure.note(receive.await).is_some_and(|status| status.bytes == part.len());
            if let Some(draft) = draft.as_ref().filter(|_| is_whole) {
                draft.insert(&client.tiling, part, bytes);
            }
        }
        failure.note(draft.map_or(Ok(()), |draft| draft.write(job.storage)));
    }
}

#[derive(Default)]
struct FirstFailure(OnceCell<Error>);

impl FirstFailure {
    fn note<T>(&self, outcome: Result<T>) -> Option<T> {
        outcome.map_err(|error| self.0.set(error)).ok()
    }

    fn or<T>(self, value: T) -> Result<T> {
        self.0.into_inner().map_or(Ok(value), Err)
    }

    fn or_empty(&self, buffer: Result<Buffer>) -> Buffer {
        self.note(buffer).unwrap_or_else(Buffer::empty)
    }
}

/// A rank, as an aggregator knows it.
struct Client {
    rank: u32,
    tiling: Tiling,
    range: Range<usize>,
    span: Range<u64>,
}
