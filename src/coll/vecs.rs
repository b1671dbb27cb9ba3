//! Collectives on plain bytes, for the library's own use.

use super::blocks::{BlockList, Blocks, EqualBlocks, Pieces};
use super::inter::Root;
use super::sequence::Sequence;
use crate::datatype::Buffer;
use crate::error::Result;

const WORD: usize = size_of::<u64>();

impl Sequence {
    /// The ranks whose data this one receives.
    fn sources(&self) -> u32 {
        self.groups().map_or(self.local(), |groups| groups.remote).size()
    }

    /// `all` is contiguous, with room for a block like `mine` from each rank.
    pub async fn allgather(&self, mine: Buffer, all: Buffer) -> Result<()> {
        self.allgatherv(Some(&mine), EqualBlocks::new(all, self.sources()).blocks()).await
    }

    /// Both buffers are contiguous, with equal blocks for all ranks.
    pub async fn alltoall(&self, send: Buffer, recv: Buffer) -> Result<()> {
        let [send, recv] = [send, recv].map(|whole| EqualBlocks::new(whole, self.sources()));
        self.alltoallv(Some(send.blocks()), recv.blocks()).await
    }

    /// Returns the root's `data`, whose length the others need not know.
    pub async fn bcast_vec(&self, data: Vec<u8>, root: impl Into<Root>) -> Result<Vec<u8>> {
        let root = root.into();
        let len = length_of(&data);
        self.bcast(&len, root).await?;
        let len = lengths_in(&len)[0];
        let data =
            if len == data.len() { Buffer::from_slice(&data) } else { self.conclude(Buffer::scratch(len)).await? };
        self.bcast(&data, root).await?;
        Ok(data.to_vec())
    }

    /// Every rank's bytes; on an intercommunicator, those of the remote group.
    pub async fn allgather_vecs(&self, mine: &[u8]) -> Result<Vec<Vec<u8>>> {
        let lengths = self.conclude(Buffer::scratch(self.sources() as usize * WORD)).await?;
        self.allgather(length_of(mine), lengths.clone()).await?;
        let all = self.conclude(room_for(&lengths)).await?;
        self.allgatherv(Some(&Buffer::from_slice(mine)), Blocks(&|rank| all.get(rank))).await?;
        Ok((0..self.sources()).map(|rank| all.get(rank).to_vec()).collect())
    }
}

fn length_of(data: &[u8]) -> Buffer {
    Buffer::from_slice(&(data.len() as u64).to_le_bytes())
}

fn lengths_in(words: &Buffer) -> Vec<usize> {
    words.to_vec().as_chunks().0.iter().map(|&word| u64::from_le_bytes(word) as usize).collect()
}

fn room_for(lengths: &Buffer) -> Result<Pieces> {
    let lengths = lengths_in(lengths);
    Ok(Pieces::with_lengths(Buffer::scratch(lengths.iter().sum())?, lengths.into_iter()))
}
