//! Which processors this process may use, and how much of them.

use libc::c_ulong;
use nix::errno::Errno;
use nix::sched::sched_getcpu;
use serde::{Deserialize, Serialize};
use std::num::NonZeroUsize;

/// The most that Linux can be built for. The C library's `cpu_set_t` ends at 1,024.
pub const MOST_CPUS: usize = 8192;
const WORD: usize = c_ulong::BITS as usize;

/// A set of CPUs or of NUMA nodes, as the kernel takes it.
type Bitmap = [c_ulong; MOST_CPUS / WORD];

fn bitmap(members: &[usize]) -> nix::Result<Bitmap> {
    let mut bitmap: Bitmap = [0; _];
    for member in members {
        *bitmap.get_mut(member / WORD).ok_or(Errno::EINVAL)? |= 1 << (member % WORD);
    }
    Ok(bitmap)
}

/// The CPUs in the calling thread's affinity mask, ascending.
pub fn allowed() -> Vec<usize> {
    let mut mask: Bitmap = [0; _];
    // SAFETY: the mask has this size.
    unsafe { libc::sched_getaffinity(0, size_of::<Bitmap>(), mask.as_mut_ptr().cast()) };
    let end = mask.iter().rposition(|&word| word != 0).map_or(0, |last| (last + 1) * WORD);
    (0..end).filter(|cpu| mask[cpu / WORD] >> (cpu % WORD) & 1 == 1).collect()
}

/// How many ranks can run at once, given the affinity mask and the control group's quota.
pub fn usable() -> usize {
    // Past 1,024 CPUs the standard library cannot read the mask.
    std::thread::available_parallelism().map_or(1, NonZeroUsize::get).min(allowed().len().max(1))
}

/// The same for all processes that compete for these CPUs, whatever containers they are in.
pub fn kernel_id() -> std::io::Result<String> {
    Ok(std::fs::read_to_string("/proc/sys/kernel/random/boot_id")?.trim().into())
}

/// Binds the calling thread, and what it starts from now on.
pub fn confine_to(cpus: &[usize]) -> nix::Result<()> {
    // SAFETY: the mask has this size.
    Errno::result(unsafe { libc::sched_setaffinity(0, size_of::<Bitmap>(), bitmap(cpus)?.as_ptr().cast()) }).map(drop)
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum MemoryPolicy {
    Bind = libc::MPOL_BIND as isize,
    Interleave = libc::MPOL_INTERLEAVE as isize,
}

/// The calling thread, and what it starts from now on, take their memory from these NUMA nodes.
pub fn set_memory_policy(policy: MemoryPolicy, nodes: &[usize]) -> nix::Result<()> {
    // SAFETY: the set has this many bits.
    let status =
        unsafe { libc::syscall(libc::SYS_set_mempolicy, policy as c_ulong, bitmap(nodes)?.as_ptr(), MOST_CPUS) };
    Errno::result(status).map(drop)
}

/// The position of the calling thread's CPU among those [`allowed`].
pub fn current_position() -> usize {
    let current = sched_getcpu();
    allowed().into_iter().position(|cpu| Ok(cpu) == current).unwrap_or(0)
}

/// Moves the calling thread to the allowed CPU at this position, wrapping round, and leaves it free to move again.
/// The scheduler often starts two new processes on one CPU, and takes milliseconds to part them.
pub fn move_to(position: usize) {
    let cpus = allowed();
    if cpus.len() > 1 {
        let cpu = cpus[position % cpus.len()];
        if sched_getcpu() != Ok(cpu) && confine_to(&[cpu]).is_ok() {
            // This fails only if all those CPUs were taken away meanwhile, and then the kernel has widened the mask.
            let _ = confine_to(&cpus);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn moving_leaves_the_mask_as_it_was() {
        let before = allowed();
        for position in 0..3 {
            move_to(position);
            assert_eq!(allowed(), before);
        }
    }
}
