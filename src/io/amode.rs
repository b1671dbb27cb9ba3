//! The mode in which a file is opened.

use crate::ensure;
use crate::error::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Read,
    Write,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub struct Amode: u32 {
        const RDONLY = 1;
        const WRONLY = 1 << 1;
        const RDWR = 1 << 2;
        const CREATE = 1 << 3;
        const EXCL = 1 << 4;
        const DELETE_ON_CLOSE = 1 << 5;
        const UNIQUE_OPEN = 1 << 6;
        const SEQUENTIAL = 1 << 7;
        const APPEND = 1 << 8;
    }
}

impl Amode {
    pub(super) fn check(self) -> Result<()> {
        let access = self & (Amode::RDONLY | Amode::WRONLY | Amode::RDWR);
        ensure!(
            access.bits().is_power_of_two(),
            Amode,
            "amode must have exactly one of MPI_MODE_RDONLY, MPI_MODE_WRONLY and MPI_MODE_RDWR"
        );
        ensure!(
            !(access == Amode::RDONLY && self.intersects(Amode::CREATE | Amode::EXCL)),
            Amode,
            "amode has MPI_MODE_RDONLY with MPI_MODE_CREATE or MPI_MODE_EXCL"
        );
        ensure!(
            !self.contains(Amode::RDWR | Amode::SEQUENTIAL),
            Amode,
            "amode has MPI_MODE_RDWR with MPI_MODE_SEQUENTIAL"
        );
        Ok(())
    }

    pub(super) fn permit(self, direction: Direction) -> Result<()> {
        match direction {
            Direction::Read => ensure!(!self.contains(Amode::WRONLY), Access, "the file is open with MPI_MODE_WRONLY"),
            Direction::Write => {
                ensure!(!self.contains(Amode::RDONLY), ReadOnly, "the file is open with MPI_MODE_RDONLY")
            }
        }
        Ok(())
    }

    pub(super) fn permit_random_access(self) -> Result<()> {
        ensure!(!self.contains(Amode::SEQUENTIAL), UnsupportedOperation, "the file is open with MPI_MODE_SEQUENTIAL");
        Ok(())
    }
}
