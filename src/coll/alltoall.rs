//! All-to-all. `send` is `None` if the blocks to send are in `recv`.

use super::blocks::Blocks;
use super::board::{Meeting, ROW};
use super::peers::Peers;
use super::table::Module;
use super::team::Team;
use crate::datatype::Buffer;
use crate::error::Result;

/// The most partners that a rank has at a time.
const WINDOW: u32 = 32;
/// In place, a rank takes on no further partner once it has copied this many bytes aside.
const WINDOW_BYTES: usize = 4 << 20;

pub async fn run(team: &Team, peers: Peers<'_>, send: Option<Blocks<'_>>, recv: Blocks<'_>) -> Result<()> {
    // Where blocks vary, only the meeting itself tells whether those of all ranks fit.
    if team.table().suits_board()
        && (!recv.are_equal() || fit_a_row(recv, peers.size()))
        && let Some(meeting) = team.meeting(peers).await
        && at_board(&meeting, peers, send.unwrap_or(recv), recv).await
    {
        return Ok(());
    }
    if recv.are_equal() {
        let block = recv.get(0).len();
        if matches!(team.table().alltoall(block), Module::Tree | Module::Hosts) {
            return forwarded(peers, send.unwrap_or(recv), recv, block).await;
        }
    }
    pairwise(peers, peers.size(), true, send, recv).await
}

/// A row starts with the offset of each block in it, and of the end of the last.
type Cut = u16;

fn first_cut(ranks: u32) -> usize {
    (ranks as usize + 1) * size_of::<Cut>()
}

fn fit_a_row(blocks: Blocks<'_>, ranks: u32) -> bool {
    first_cut(ranks).saturating_add(blocks.total(ranks)) <= ROW
}

/// False at every rank, with nothing received, if the blocks of any do not fit its row.
async fn at_board(meeting: &Meeting<'_>, peers: Peers<'_>, send: Blocks<'_>, recv: Blocks<'_>) -> bool {
    let (me, size) = (peers.rank(), peers.size());
    let row = |rank: u32| meeting.sheet.slice(rank as usize * ROW, ROW);
    let fits = fit_a_row(send, size);
    if fits {
        let (row, mut cut) = (row(me), first_cut(size));
        for dest in 0..size {
            let block = send.get(dest);
            row.write(dest as usize * size_of::<Cut>(), &(cut as Cut).to_ne_bytes());
            row.slice(cut, block.len()).copy_from(&block);
            cut += block.len();
        }
        row.write(size as usize * size_of::<Cut>(), &(cut as Cut).to_ne_bytes());
    }
    meeting.attend(fits.into(), || ()).await;
    if meeting.notes().any(|fits| fits == 0) {
        return false;
    }
    for source in 0..size {
        let mut cuts = [[0; size_of::<Cut>()]; 2];
        row(source).read(me as usize * size_of::<Cut>(), cuts.as_flattened_mut());
        let [start, end] = cuts.map(|cut| usize::from(Cut::from_ne_bytes(cut)));
        // Ranks that have called different collectives leave other things in their rows.
        let (end, start) = (end.min(ROW), start.min(end).min(ROW));
        peers.copy_from(source, &row(source).slice(start, end - start), &recv.get(source));
    }
    true
}

/// In step s of `steps`, ranks whose sum is s (modulo `steps`) swap blocks. Each rank works through the steps in order,
/// so the earliest unfinished one is always posted on both sides, however the ranks size their windows.
pub async fn pairwise(
    peers: Peers<'_>,
    steps: u32,
    includes_self: bool,
    send: Option<Blocks<'_>>,
    recv: Blocks<'_>,
) -> Result<()> {
    let me = peers.rank();
    let partner = |step: u32| {
        let rank = if step >= me { step - me } else { step + steps - me };
        (rank < peers.size() && !(includes_self && rank == me)).then_some(rank)
    };
    let mut own = send.filter(|_| includes_self);
    let mut round = peers.round();
    let mut step = 0;
    while step < steps {
        let (first, mut aside) = (step, 0);
        while step < steps.min(first + WINDOW) && aside < WINDOW_BYTES {
            match (partner(step), send) {
                (None, _) => {}
                (Some(dest), Some(send)) => round.send_block(dest, send.get(dest)),
                (Some(dest), None) => {
                    let copy = recv.get(dest).to_scratch()?;
                    aside += copy.len();
                    round.send_block(dest, copy);
                }
            }
            step += 1;
        }
        (first..step).filter_map(partner).for_each(|source| round.recv_block(source, recv.get(source)));
        if let Some(send) = own.take() {
            peers.copy(&send.get(me), &recv.get(me));
        }
        round.finish().await;
    }
    Ok(())
}

/// Bruck's algorithm, for small blocks: one that has d ranks to go travels 2^k ranks in round k if d has bit k.
async fn forwarded(peers: Peers<'_>, send: Blocks<'_>, recv: Blocks<'_>, block: usize) -> Result<()> {
    let size = peers.size();
    let nth = |blocks: &Buffer, index: usize| blocks.slice(index * block, block);
    let by_distance = Buffer::scratch(size as usize * block)?;
    (0..size).for_each(|distance| peers.copy(&send.get(peers.after(distance)), &nth(&by_distance, distance as usize)));
    let mut round = peers.round();
    for hop in (0..size.next_power_of_two().ilog2()).map(|bit| 1 << bit) {
        let travelling = (0..size as usize).filter(|distance| distance & hop as usize != 0);
        let len = travelling.clone().count() * block;
        let (leaving, arriving) = (Buffer::scratch(len)?, Buffer::scratch(len)?);
        travelling
            .clone()
            .enumerate()
            .for_each(|(i, distance)| nth(&leaving, i).copy_from(&nth(&by_distance, distance)));
        round.send(peers.after(hop), leaving);
        round.recv(peers.before(hop), arriving.clone());
        round.finish().await;
        travelling.enumerate().for_each(|(i, distance)| nth(&by_distance, distance).copy_from(&nth(&arriving, i)));
    }
    (0..size).for_each(|distance| recv.get(peers.before(distance)).copy_from(&nth(&by_distance, distance as usize)));
    Ok(())
}
