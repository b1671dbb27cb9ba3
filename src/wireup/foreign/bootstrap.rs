//! Works out, through a foreign launcher's key-value store, what our own would have told each rank.
//!
//! Every rank publishes where it runs. Rank 0 alone reads all of that and publishes the plan, so the number of
//! lookups grows with the job and not with its square. Then the first rank of each host hands its local peers the
//! shared memory.

use crate::error::{Doing, Result};
use crate::settings;
use crate::sys::cpus;
use crate::sys::interrupts::restarting;
use crate::wireup::launcher::{Identity, Launcher, Membership};
use crate::wireup::layout::Layout;
use crate::wireup::listener::{self, Listener};
use crate::wireup::protocol::{Description, Place, new_host_memory};
use crate::wireup::{frame, value};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;

const RANK_INFO: &str = "info";
const PLAN: &str = "plan";

#[derive(Serialize, Deserialize)]
struct RankInfo {
    kernel: String,
    /// Listeners and loopback reach no further than a network namespace.
    network: u64,
    listener: u64,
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
    listener: u64,
    oversubscribed: bool,
    first_cpu: usize,
}

pub fn exchange(launcher: &dyn Launcher, identity: Identity) -> Result<Membership> {
    let listener = Listener::open().doing("opening a local socket")?;
    publish(launcher, RANK_INFO, &own_info(&listener).doing("identifying this host")?)?;
    launcher.fence()?;
    if identity.rank == 0 {
        let infos =
            (0..identity.size).map(|rank| lookup(launcher, rank, RANK_INFO)).collect::<Result<Vec<RankInfo>>>()?;
        publish(launcher, PLAN, &make_plan(&infos, identity.universe_size).doing("drawing the job's secret")?)?;
    }
    launcher.fence()?;
    let Plan { description, hosts } = lookup(launcher, 0, PLAN)?;
    let host = hosts[description.layout.host_of(identity.rank) as usize];
    let local_peers = description.layout.local_peers_of(identity.rank);
    let index = local_peers.partition_point(|&other| other < identity.rank);
    let memory =
        if index == 0 { hand_out_memory(&listener, local_peers.len() - 1) } else { fetch_memory(host.listener) };
    let place = Place {
        rank: identity.rank,
        appnum: identity.appnum,
        oversubscribed: host.oversubscribed,
        cpu: Some(host.first_cpu + index),
    };
    Ok(Membership { description, place, memory: memory.doing("sharing memory with the other ranks of this host")? })
}

fn publish(launcher: &dyn Launcher, key: &str, value: &impl Serialize) -> Result<()> {
    launcher.publish(key, &value::encode(value))
}

fn lookup<T: DeserializeOwned>(launcher: &dyn Launcher, rank: u32, key: &str) -> Result<T> {
    value::decode(launcher.lookup(rank, key)?, rank, key)
}

fn own_info(listener: &Listener) -> io::Result<RankInfo> {
    let network = std::fs::metadata("/proc/self/ns/net")?.ino();
    Ok(RankInfo {
        kernel: cpus::kernel_id()?,
        network,
        listener: listener.number(),
        cpus: cpus::allowed(),
        usable_cpus: cpus::usable(),
    })
}

fn make_plan(infos: &[RankInfo], universe_size: u32) -> io::Result<Plan> {
    let machines: Vec<_> = infos.iter().map(|info| (&info.kernel, info.network)).collect();
    let layout = Layout::new(&machines, settings::get().ranks_per_host);
    let mut by_kernel: BTreeMap<&str, Vec<&RankInfo>> = BTreeMap::new();
    let mut leaders = Vec::new();
    for (rank, info) in (0..).zip(infos) {
        let sharers = by_kernel.entry(&info.kernel).or_default();
        if layout.host_of(rank) as usize == leaders.len() {
            leaders.push((info, sharers.len()));
        }
        sharers.push(info);
    }
    let offset = cpus::current_position();
    let plan_host = |(leader, earlier): (&RankInfo, usize)| HostPlan {
        listener: leader.listener,
        oversubscribed: are_oversubscribed(&by_kernel[&*leader.kernel]),
        first_cpu: offset + earlier,
    };
    Ok(Plan {
        hosts: leaders.into_iter().map(plan_host).collect(),
        description: Description::new(layout, universe_size)?,
    })
}

/// Launchers bind each rank to its own CPUs, so what counts is all their masks together, and any quota.
fn are_oversubscribed(infos: &[&RankInfo]) -> bool {
    let cpus: BTreeSet<usize> = infos.iter().flat_map(|info| &info.cpus).copied().collect();
    let quotas = infos.iter().filter(|info| info.usable_cpus < info.cpus.len()).map(|info| info.usable_cpus);
    infos.len() > quotas.fold(cpus.len(), usize::min)
}

fn hand_out_memory(listener: &Listener, mut takers: usize) -> io::Result<OwnedFd> {
    let memory = new_host_memory()?;
    while takers > 0 {
        restarting(|| poll(&mut [PollFd::new(listener.as_fd(), PollFlags::POLLIN)], PollTimeout::NONE))?;
        if let Some(peer) = listener.accept()? {
            frame::send(&peer, &(), &[memory.as_fd()])?;
            takers -= 1;
        }
    }
    Ok(memory)
}

fn fetch_memory(listener: u64) -> io::Result<OwnedFd> {
    let ((), mut descriptors) = frame::receive(&listener::connect(listener)?)?;
    descriptors.pop().ok_or_else(|| io::ErrorKind::InvalidData.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn info(kernel: &str, network: u64, cpus: &[usize], usable_cpus: usize) -> RankInfo {
        RankInfo { kernel: kernel.into(), network, listener: network, cpus: cpus.into(), usable_cpus }
    }

    fn oversubscription(infos: &[RankInfo]) -> Vec<bool> {
        make_plan(infos, 1).unwrap().hosts.iter().map(|host| host.oversubscribed).collect()
    }

    #[test]
    fn ranks_bound_to_their_own_cpus_are_not_oversubscribed() {
        assert_eq!(oversubscription(&[info("a", 1, &[0], 1), info("a", 1, &[1], 1)]), [false]);
        assert_eq!(
            oversubscription(&[info("a", 1, &[0], 1), info("a", 1, &[0], 1), info("b", 1, &[0], 1)]),
            [true, false]
        );
    }

    #[test]
    fn quotas_and_containers_on_one_kernel_count() {
        assert_eq!(oversubscription(&[info("a", 1, &[0, 1], 1), info("a", 1, &[0, 1], 1)]), [true]);
        assert_eq!(oversubscription(&[info("a", 1, &[0], 1), info("a", 2, &[0], 1)]), [true, true]);
    }
}
