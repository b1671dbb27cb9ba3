//! Small collectives by which the ranks of a file agree. Each is also a barrier.

use crate::coll::Sequence;
use crate::comm::Comm;
use crate::datatype::{Buffer, Predefined};
use crate::ensure;
use crate::error::{Class, Error, Result};
use crate::op::{Builtin, Reducer};

/// The ranks of a file, at one point in their order of collectives.
pub(super) struct Agreement {
    pub sequence: Sequence,
    pub rank: u32,
    pub size: u32,
}

pub(super) fn buffer_of<const N: usize>(words: [u64; N]) -> Buffer {
    Buffer::from_slice(words.map(u64::to_le_bytes).as_flattened())
}

pub(super) fn words_in<const N: usize>(buffer: &Buffer, index: usize) -> [u64; N] {
    let mut words = [[0; 8]; N];
    buffer.read(index * N * 8, words.as_flattened_mut());
    words.map(u64::from_le_bytes)
}

impl Agreement {
    pub fn of(comm: &Comm) -> Agreement {
        Agreement { sequence: comm.coll().begin(), rank: comm.rank(), size: comm.size() }
    }

    async fn maximum<const N: usize>(&self, mine: [u64; N]) -> Result<[u64; N]> {
        let words = buffer_of(mine);
        self.sequence.allreduce(None, &words, &Reducer::builtin(Builtin::Max, Predefined::Uint64)?).await?;
        Ok(words_in(&words, 0))
    }

    pub async fn gather<const N: usize>(&self, mine: [u64; N]) -> Result<Vec<[u64; N]>> {
        let all = Buffer::scratch(self.size as usize * N * 8)?;
        self.sequence.allgather(buffer_of(mine), all.clone()).await?;
        Ok((0..self.size as usize).map(|rank| words_in(&all, rank)).collect())
    }

    /// Fails everywhere if it failed anywhere, with the same class and cause.
    pub async fn agree<T>(&self, mine: Result<T>) -> Result<T> {
        self.highest(mine.as_ref().map(|_| 0).map_err(Error::clone)).await.and(mine)
    }

    /// Rank 0 acts for all, and all learn the outcome.
    pub async fn once(&self, action: impl FnOnce() -> Result<u64>) -> Result<u64> {
        self.highest(if self.rank == 0 { action() } else { Ok(0) }).await
    }

    /// The highest value, or else this rank's failure, or else that of the first rank that failed.
    pub async fn highest(&self, mine: Result<u64>) -> Result<u64> {
        let [failure, highest] = match &mine {
            Ok(value) => self.maximum([0, *value]).await?,
            Err(error) => self.maximum([u64::from(self.size - self.rank) << 32 | error.class() as u64, 0]).await?,
        };
        if failure == 0 {
            return Ok(highest);
        }
        let (rank, class) = (self.size - (failure >> 32) as u32, Class::ALL[failure as u32 as usize]);
        let cause = mine.as_ref().err().map(Error::to_string).unwrap_or_default();
        let cause = self.sequence.bcast_vec(cause.into_bytes(), rank).await?;
        mine.and(Err(Error::new(class, format_args!("on rank {rank}: {}", String::from_utf8_lossy(&cause)))))
    }

    pub async fn require_same(&self, argument: &str, value: u64) -> Result<()> {
        let [most, not_least] = self.maximum([value, !value]).await?;
        ensure!(most == !not_least, NotSame, "{argument} is not the same on all ranks");
        Ok(())
    }
}
