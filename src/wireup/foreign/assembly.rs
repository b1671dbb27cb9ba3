//! Works out, through a foreign launcher's key-value store, what our own would have told each rank.
//!
//! Every rank publishes a card. Rank 0 alone reads them all and publishes the plan, so the number of lookups grows
//! with the job and not with its square. Then the first rank of each host hands its neighbours the shared memory.

use crate::error;
use crate::error::{Doing, Result};
use crate::settings;
use crate::sys::cpus;
use crate::sys::interrupts::restarting;
use crate::wireup::door::{self, Door};
use crate::wireup::frame;
use crate::wireup::launcher::{Identity, Launcher, Membership};
use crate::wireup::layout::Layout;
use crate::wireup::protocol::{BUILD, Description, Place, check_build, new_host_memory};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;

const CARD: &str = "card";
const PLAN: &str = "plan";

#[derive(Serialize, Deserialize)]
struct Card {
    kernel: String,
    /// Doors and loopback reach no further than a network namespace.
    network: u64,
    door: u64,
    cpus: Vec<usize>,
    usable_cpus: usize,
}

#[derive(Serialize, Deserialize)]
struct Plan {
    description: Description,
    hosts: Vec<HostPlan>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct HostPlan {
    door: u64,
    crowded: bool,
    first_cpu: usize,
}

pub fn assemble(launcher: &dyn Launcher, identity: Identity) -> Result<Membership> {
    let door = Door::open().doing("opening a local socket")?;
    publish(launcher, CARD, &own_card(&door).doing("identifying this host")?)?;
    launcher.fence()?;
    if identity.rank == 0 {
        let cards = (0..identity.size).map(|rank| lookup(launcher, rank, CARD)).collect::<Result<Vec<Card>>>()?;
        publish(launcher, PLAN, &make_plan(&cards, identity.universe_size).doing("drawing the job's secret")?)?;
    }
    launcher.fence()?;
    let Plan { description, hosts } = lookup(launcher, 0, PLAN)?;
    let host = hosts[description.layout.host_of(identity.rank) as usize];
    let neighbours = description.layout.neighbours_of(identity.rank);
    let index = neighbours.partition_point(|&other| other < identity.rank);
    let memory = if index == 0 { hand_out_memory(&door, neighbours.len() - 1) } else { fetch_memory(host.door) };
    let place = Place {
        rank: identity.rank,
        appnum: identity.appnum,
        crowded: host.crowded,
        cpu: Some(host.first_cpu + index),
    };
    Ok(Membership { description, place, memory: memory.doing("sharing memory with the other ranks of this host")? })
}

fn publish(launcher: &dyn Launcher, key: &str, value: &impl Serialize) -> Result<()> {
    launcher.publish(key, &[frame::encode(&BUILD), frame::encode(value)].concat())
}

fn lookup<T: DeserializeOwned>(launcher: &dyn Launcher, rank: u32, key: &str) -> Result<T> {
    let mut bytes = launcher.lookup(rank, key)?;
    let damaged = || error!(Other, "the launcher has damaged the {key} of rank {rank}");
    let build: String = frame::take(&mut bytes).ok().flatten().ok_or_else(damaged)?;
    check_build(&build, format_args!("rank {rank}"))?;
    frame::take(&mut bytes).ok().flatten().ok_or_else(damaged)
}

fn own_card(door: &Door) -> io::Result<Card> {
    let network = std::fs::metadata("/proc/self/ns/net")?.ino();
    Ok(Card {
        kernel: cpus::kernel_id()?,
        network,
        door: door.number(),
        cpus: cpus::allowed(),
        usable_cpus: cpus::usable(),
    })
}

fn make_plan(cards: &[Card], universe_size: u32) -> io::Result<Plan> {
    let machines: Vec<_> = cards.iter().map(|card| (&card.kernel, card.network)).collect();
    let layout = Layout::new(&machines, settings::get().ranks_per_host);
    let mut by_kernel: BTreeMap<&str, Vec<&Card>> = BTreeMap::new();
    let mut leaders = Vec::new();
    for (rank, card) in (0..).zip(cards) {
        let sharers = by_kernel.entry(&card.kernel).or_default();
        if layout.host_of(rank) as usize == leaders.len() {
            leaders.push((card, sharers.len()));
        }
        sharers.push(card);
    }
    let offset = cpus::current_seat();
    let plan_host = |(leader, earlier): (&Card, usize)| HostPlan {
        door: leader.door,
        crowded: are_crowded(&by_kernel[&*leader.kernel]),
        first_cpu: offset + earlier,
    };
    Ok(Plan {
        hosts: leaders.into_iter().map(plan_host).collect(),
        description: Description::new(layout, universe_size)?,
    })
}

/// Launchers bind each rank to its own CPUs, so what counts is all their masks together, and any quota.
fn are_crowded(cards: &[&Card]) -> bool {
    let cpus: BTreeSet<usize> = cards.iter().flat_map(|card| &card.cpus).copied().collect();
    let quotas = cards.iter().filter(|card| card.usable_cpus < card.cpus.len()).map(|card| card.usable_cpus);
    cards.len() > quotas.fold(cpus.len(), usize::min)
}

fn hand_out_memory(door: &Door, mut takers: usize) -> io::Result<OwnedFd> {
    let memory = new_host_memory()?;
    while takers > 0 {
        restarting(|| poll(&mut [PollFd::new(door.as_fd(), PollFlags::POLLIN)], PollTimeout::NONE))?;
        if let Some(neighbour) = door.admit()? {
            frame::send(&neighbour, &(), &[memory.as_fd()])?;
            takers -= 1;
        }
    }
    Ok(memory)
}

fn fetch_memory(door: u64) -> io::Result<OwnedFd> {
    let ((), mut descriptors) = frame::receive(&door::knock(door)?)?;
    descriptors.pop().ok_or_else(|| io::ErrorKind::InvalidData.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn card(kernel: &str, network: u64, cpus: &[usize], usable_cpus: usize) -> Card {
        Card { kernel: kernel.into(), network, door: network, cpus: cpus.into(), usable_cpus }
    }

    fn crowding(cards: &[Card]) -> Vec<bool> {
        make_plan(cards, 1).unwrap().hosts.iter().map(|host| host.crowded).collect()
    }

    #[test]
    fn ranks_bound_to_their_own_cpus_are_not_crowded() {
        assert_eq!(crowding(&[card("a", 1, &[0], 1), card("a", 1, &[1], 1)]), [false]);
        assert_eq!(crowding(&[card("a", 1, &[0], 1), card("a", 1, &[0], 1), card("b", 1, &[0], 1)]), [true, false]);
    }

    #[test]
    fn quotas_and_containers_on_one_kernel_count() {
        assert_eq!(crowding(&[card("a", 1, &[0, 1], 1), card("a", 1, &[0, 1], 1)]), [true]);
        assert_eq!(crowding(&[card("a", 1, &[0], 1), card("a", 2, &[0], 1)]), [true, true]);
    }
}
