//! What a transport does for connections to other jobs, and for the end of a process.

use crate::error::Result;
use crate::group::{Proc, ProcName};

pub trait Links {
    /// All that a process of another job needs to reach `proc`, which may be this process.
    fn address_of(&mut self, proc: Proc) -> Result<Vec<u8>>;

    /// Learns how to reach a process of another job.
    fn add_peer(&mut self, proc: Proc, name: ProcName, address: &[u8]) -> Result<()>;

    /// Both sides have agreed that they are done with each other: from now on, losing `proc` is no error.
    fn release(&mut self, proc: Proc);

    /// Losing `proc` is an error until it is released once more. Our own job's ranks start out depended on once.
    fn depend_on(&mut self, _proc: Proc) {}

    /// Fails if `proc` has been released and is out of reach.
    fn check_reachable(&self, _proc: Proc) -> Result<()> {
        Ok(())
    }

    /// Tells linked jobs that this process is about to exit. True once those that it depends on have said so too,
    /// and every peer has had room for what was sent to it.
    fn announce_exit(&mut self) -> bool {
        true
    }

    /// Waits until what has been sent no longer depends on this process, which may then exit.
    fn close(&mut self) {}
}
