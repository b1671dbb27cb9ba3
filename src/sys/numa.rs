//! Placing shared memory on a NUMA node, whichever process touches it first.
//!
//! The kernel keeps a policy for shared memory with its file, but skips a change that the caller's own mapping seems
//! to have already. So each change goes through a mapping of its own, which also leaves the real one in one piece.

use super::cpus;
use super::topology::{Resource, Topology};
use libc::{c_int, c_ulong};
use std::ops::Range;
use std::ptr::null_mut;
use std::sync::LazyLock;

const WORD: usize = c_ulong::BITS as usize;

/// The node of all the calling thread's CPUs, on a host with several, unless the user has chosen a memory policy.
pub fn home_node() -> Option<usize> {
    static HAS_SEVERAL: LazyLock<bool> = LazyLock::new(|| Topology::of_this_host().has_several_numa_nodes());
    HAS_SEVERAL.then_some(())?;
    let mut mode: c_int = -1;
    // SAFETY: it writes the mode and nothing else.
    unsafe { libc::syscall(libc::SYS_get_mempolicy, &raw mut mode, 0usize, 0usize, 0usize, 0usize) };
    let topology = Topology::of_this_host();
    let mut nodes = cpus::allowed().into_iter().map(|cpu| topology.instance(Resource::NumaNode, cpu));
    let first = nodes.next()?;
    (mode == libc::MPOL_DEFAULT && nodes.all(|node| node == first)).then_some(first?.parse().ok()?)
}

pub fn page_size() -> usize {
    // SAFETY: it takes no pointer.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// The pages that start at these addresses of a shared mapping will come from `node`, while that has memory.
pub fn prefer(addresses: Range<usize>, node: usize) {
    let mut mask: Vec<c_ulong> = vec![0; node / WORD + 2];
    mask[node / WORD] = 1 << (node % WORD);
    set_policies(addresses, &[(libc::MPOL_PREFERRED, &mask)]);
}

/// Undoes what any process has preferred there, which would outlast the pages.
pub fn forget(addresses: Range<usize>) {
    // A new mapping has the default, so that is no change at first.
    set_policies(addresses, &[(libc::MPOL_LOCAL, &[]), (libc::MPOL_DEFAULT, &[])]);
}

/// Where a sandbox refuses, pages go to the node that touches them first.
fn set_policies(addresses: Range<usize>, policies: &[(c_int, &[c_ulong])]) {
    let [start, end] = [addresses.start, addresses.end].map(|address| address.next_multiple_of(page_size()));
    if start == end {
        return;
    }
    // SAFETY: with an old length of zero, this maps the same pages once more. No call here changes what they hold.
    unsafe {
        let alias = libc::mremap(null_mut::<libc::c_void>().with_addr(start), 0, end - start, libc::MREMAP_MAYMOVE);
        if alias != libc::MAP_FAILED {
            for &(mode, mask) in policies {
                libc::syscall(
                    libc::SYS_mbind,
                    alias,
                    end - start,
                    mode as c_ulong,
                    mask.as_ptr(),
                    mask.len() * WORD,
                    0usize,
                );
            }
            libc::munmap(alias, end - start);
        }
    }
}
