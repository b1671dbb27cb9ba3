//! Which processors this process may use, and how much of them.

use nix::sched::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};
use nix::unistd::Pid;
use std::num::NonZeroUsize;

const THIS_THREAD: Pid = Pid::from_raw(0);

/// The CPUs in the calling thread's affinity mask, ascending.
pub fn allowed() -> Vec<usize> {
    let mask = sched_getaffinity(THIS_THREAD).unwrap_or_default();
    (0..CpuSet::count()).filter(|&cpu| mask.is_set(cpu) == Ok(true)).collect()
}

/// How many ranks can run at once, given the affinity mask and the control group's quota.
pub fn usable() -> usize {
    std::thread::available_parallelism().map_or(1, NonZeroUsize::get)
}

/// The same for all processes that compete for these CPUs, whatever containers they are in.
pub fn kernel_id() -> std::io::Result<String> {
    Ok(std::fs::read_to_string("/proc/sys/kernel/random/boot_id")?.trim().into())
}

/// Binds the calling thread, and what it starts from now on.
pub fn confine_to(cpus: &[usize]) -> nix::Result<()> {
    let mut mask = CpuSet::new();
    cpus.iter().try_for_each(|&cpu| mask.set(cpu))?;
    sched_setaffinity(THIS_THREAD, &mask)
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
