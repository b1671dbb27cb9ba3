//! Collective access. Where the ranks' data interleaves finely, a few aggregators each read or write large stripes of
//! the file, and exchange the contents with the other ranks.
//!
//! A rank describes its view to the aggregators once. Both sides then work out which range of its stream lies in each
//! stripe, so no lists of offsets travel.

use super::agree::Assembly;
use super::amode::Direction;
use super::excerpt::{Draft, Excerpt};
use super::hints::Hints;
use super::independent::Job;
use super::view::Tiling;
use crate::datatype::Buffer;
use crate::error::Result;
use crate::pml::{Channel, Transfer};
use std::ops::Range;

/// Runs this long are moved as well by their owners.
const LONG_RUN: u64 = 32 << 10;

/// What a rank wants moved.
struct Share {
    range: Range<usize>,
    span: Range<u64>,
    runs: u64,
    can_aggregate: bool,
}

/// The file is cut into stripes, which are dealt to the aggregators in turn.
struct Plan<'a> {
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
    /// The inner result is this rank's own: the bytes moved, or the failure of its storage.
    pub async fn run(&self, job: &Job<'_>) -> Result<Result<usize>> {
        match self.plan(job).await? {
            Some(plan) => self.aggregate(&plan, job).await,
            None => Ok(job.run(self.is_atomic)),
        }
    }

    /// `None` if the ranks do better each by itself.
    async fn plan(&self, job: &Job<'_>) -> Result<Option<Plan<'_>>> {
        let (range, span, hints) = (&job.range, job.span(), &self.hints);
        let runs = job.tiling.runs_in(range.len()) as u64;
        let can_aggregate = (job.tiling.is_ascending || runs == 0) && hints.collective_buffering && !self.is_atomic;
        let (start, end, stripe, nodes) = (range.start as u64, range.end as u64, hints.cb_buffer_size, hints.cb_nodes);
        let mine = [start, end, span.start, span.end, runs, can_aggregate.into(), stripe, nodes.into()];
        let all = self.assembly.gather(mine).await?;
        let [.., stripe, nodes] = all[0];
        let share = |[start, end, low, high, runs, can_aggregate, ..]: [u64; 8]| Share {
            range: start as usize..end as usize,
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
        let bytes: u64 = busy.iter().map(|share| share.range.len() as u64).sum();
        let pays = runs > busy.len() as u64 && bytes / runs < LONG_RUN && (span.end - span.start) / runs < LONG_RUN * 4;
        Ok(pays.then(|| Plan { shares, aggregators: &self.candidates[..nodes as usize], stripe, span }))
    }

    /// A rank whose storage fails keeps exchanging, so that nobody waits for it.
    async fn aggregate(&self, plan: &Plan<'_>, job: &Job<'_>) -> Result<Result<usize>> {
        let clients = self.exchange_views(plan, job).await?;
        let (mut moved, mut stored) = (0, Ok(()));
        let (stripes, per_round) =
            (plan.span.start / plan.stripe..plan.span.end.div_ceil(plan.stripe), plan.aggregators.len());
        for first in stripes.step_by(per_round) {
            let (mut exchanges, mut own_stripe) = (Vec::new(), None);
            for (index, &aggregator) in (first..).zip(plan.aggregators) {
                let stripe = index * plan.stripe..(index + 1) * plan.stripe;
                let part = job.tiling.clip(&job.range, &stripe);
                if !part.is_empty() {
                    exchanges.push(self.start_exchange(job, part, aggregator)?);
                }
                if aggregator == self.assembly.rank {
                    own_stripe = Some(stripe);
                }
            }
            if let Some(stripe) = own_stripe {
                stored = stored.and(self.serve(job, &clients, stripe).await?);
            }
            for (offset, bytes, transfer) in exchanges {
                let status = transfer.await?;
                if job.direction == Direction::Read {
                    job.data.store_part(offset, &bytes.slice(0, status.bytes));
                    moved += status.bytes;
                } else {
                    moved += bytes.len();
                }
            }
        }
        Ok(stored.map(|()| moved))
    }

    /// On an aggregator, returns the ranks that have data.
    async fn exchange_views(&self, plan: &Plan<'_>, job: &Job<'_>) -> Result<Vec<Client>> {
        let mut sends = Vec::new();
        if !job.range.is_empty() {
            let view = Buffer::from_slice(&job.tiling.encode());
            sends.extend(plan.aggregators.iter().map(|&rank| self.channel.isend(rank, self.tag, view.clone())));
        }
        let mut clients = Vec::new();
        if plan.aggregators.contains(&self.assembly.rank) {
            for (rank, share) in (0..).zip(&plan.shares).filter(|(_, share)| share.runs > 0) {
                let tiling = Tiling::decode(&self.channel.recv_vec(rank, self.tag).await?.0)?;
                clients.push(Client { rank, tiling, range: share.range.clone(), span: share.span.clone() });
            }
        }
        for send in sends {
            send.await?;
        }
        Ok(clients)
    }

    /// Returns the part's offset in the data, its packed bytes and their transfer.
    fn start_exchange(&self, job: &Job<'_>, part: Range<usize>, aggregator: u32) -> Result<(usize, Buffer, Transfer)> {
        let offset = part.start - job.range.start;
        Ok(match job.direction {
            Direction::Read => {
                let bytes = Buffer::scratch(part.len())?;
                (offset, bytes.clone(), self.channel.irecv(aggregator, self.tag, bytes))
            }
            Direction::Write => {
                let bytes = job.data.packed_part(offset..offset + part.len())?;
                (offset, bytes.clone(), self.channel.isend(aggregator, self.tag, bytes))
            }
        })
    }

    /// An aggregator's side of one stripe. The inner result is that of the storage.
    async fn serve(&self, job: &Job<'_>, clients: &[Client], stripe: Range<u64>) -> Result<Result<()>> {
        let near = clients.iter().filter(|client| client.span.start < stripe.end && stripe.start < client.span.end);
        let parts = near.map(|client| (client, client.tiling.clip(&client.range, &stripe)));
        let parts: Vec<_> = parts.filter(|(_, part)| !part.is_empty()).collect();
        let spans = parts.iter().filter_map(|(client, part)| client.tiling.span(part));
        let Some(used) = spans.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)) else { return Ok(Ok(())) };

        let mut transfers = Vec::new();
        if job.direction == Direction::Read {
            let excerpt = Excerpt::read(job.storage, used);
            for (client, part) in parts {
                let bytes =
                    excerpt.as_ref().map_or(Ok(Buffer::empty()), |excerpt| excerpt.extract(&client.tiling, part))?;
                transfers.push((self.channel.isend(client.rank, self.tag, bytes.clone()), bytes));
            }
            for (send, _) in transfers {
                send.await?;
            }
            return Ok(excerpt.map(drop));
        }
        for (client, part) in &parts {
            let bytes = Buffer::scratch(part.len())?;
            transfers.push((self.channel.irecv(client.rank, self.tag, bytes.clone()), bytes));
        }
        let draft = Draft::new(used)?;
        for ((client, part), (receive, bytes)) in parts.into_iter().zip(transfers) {
            receive.await?;
            draft.insert(&client.tiling, part, bytes);
        }
        Ok(draft.write(job.storage))
    }
}

/// A rank, as an aggregator knows it.
struct Client {
    rank: u32,
    tiling: Tiling,
    range: Range<usize>,
    span: Range<u64>,
}
