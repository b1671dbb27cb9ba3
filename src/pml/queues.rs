//! A first-in, first-out queue for every envelope, with constant-time push, look-up and removal.

use super::envelope::Envelope;

const NONE: u32 = u32::MAX;
const RUN: u32 = 512;

/// A chained hash table whose chains keep their order. Entries are the caller's small, dense ids.
#[derive(Default)]
pub struct Queues {
    /// A power of two of them, once there is an entry.
    chains: Vec<Chain>,
    links: Vec<Link>,
    len: usize,
}

#[derive(Clone, Copy)]
struct Chain {
    first: u32,
    last: u32,
}

#[derive(Clone, Copy, Default)]
struct Link {
    key: Envelope,
    chain: u32,
    previous: u32,
    next: u32,
}

impl Queues {
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn key(&self, id: u32) -> Envelope {
        self.links[id as usize].key
    }

    #[inline]
    fn chain_of(&self, key: Envelope) -> usize {
        const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;
        // A run of consecutive tags has neighbouring chains, which the processor fetches ahead.
        let (run, within) = (u64::from(key.tag as u32 / RUN), (key.tag as u32 % RUN) as usize);
        let scattered = (key.context.0.wrapping_mul(GOLDEN) ^ u64::from(key.source) << 28 ^ run).wrapping_mul(GOLDEN);
        let start = (scattered >> (u64::BITS - self.chains.len().trailing_zeros())) as usize;
        (start + within) & (self.chains.len() - 1)
    }

    #[inline(always)]
    pub fn push(&mut self, id: u32, key: Envelope) {
        if 2 * self.len >= self.chains.len() || id as usize >= self.links.len() {
            self.grow(id);
        }
        self.append(id, key);
        self.len += 1;
    }

    #[inline(always)]
    fn append(&mut self, id: u32, key: Envelope) {
        let index = self.chain_of(key);
        let chain = &mut self.chains[index];
        self.links[id as usize] = Link { key, chain: index as u32, previous: chain.last, next: NONE };
        match self.links.get_mut(chain.last as usize) {
            Some(last) => last.next = id,
            None => chain.first = id,
        }
        chain.last = id;
    }

    #[cold]
    fn grow(&mut self, id: u32) {
        self.links.resize(self.links.len().max((id as usize + 1).next_multiple_of(128)), Link::default());
        if 2 * self.len >= self.chains.len() {
            let entries: Vec<u32> = self.all().collect();
            self.chains = vec![Chain { first: NONE, last: NONE }; (2 * self.chains.len()).max(16)];
            entries.into_iter().for_each(|id| self.append(id, self.key(id)));
        }
    }

    #[inline]
    fn walk(&self, mut id: u32) -> impl Iterator<Item = u32> {
        std::iter::from_fn(move || self.links.get(id as usize).map(|link| std::mem::replace(&mut id, link.next)))
    }

    /// Every entry; those of one key oldest first.
    pub fn all(&self) -> impl Iterator<Item = u32> {
        self.chains.iter().flat_map(|chain| self.walk(chain.first))
    }

    /// The entries of one key, oldest first.
    #[inline]
    pub fn queue(&self, key: Envelope) -> impl Iterator<Item = u32> {
        let first = if self.len == 0 { NONE } else { self.chains[self.chain_of(key)].first };
        self.walk(first).filter(move |&id| self.key(id) == key)
    }

    #[inline(always)]
    pub fn remove(&mut self, id: u32) {
        let Link { chain, previous, next, .. } = self.links[id as usize];
        let chain = chain as usize;
        match self.links.get_mut(previous as usize) {
            Some(link) => link.next = next,
            None => self.chains[chain].first = next,
        }
        match self.links.get_mut(next as usize) {
            Some(link) => link.previous = previous,
            None => self.chains[chain].last = previous,
        }
        self.len -= 1;
    }
}
