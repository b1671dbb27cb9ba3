//! A first-in, first-out queue for every envelope, with constant-time push, look-up and removal.

use crate::pml::Envelope;

const NONE: u32 = u32::MAX;
const RUN: u32 = 512;

/// A chained hash table whose chains are circular lists that keep their order. Entries are the caller's small, dense ids.
///
/// The caller has their keys already, and gives them as `key_of`: the smaller the table, the longer it stays cached.
#[derive(Default)]
pub struct Queues {
    /// The oldest entry of each chain. A power of two of them, once there is an entry.
    heads: Vec<u32>,
    /// Leaves as many of the top bits of a hash as tell the chains apart.
    shift: u32,
    links: Vec<Link>,
    len: usize,
}

#[derive(Clone, Copy, Default)]
struct Link {
    previous: u32,
    next: u32,
}

impl Queues {
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    fn chain_of(&self, key: Envelope) -> usize {
        const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;
        // A run of consecutive tags has consecutive chains, which the processor fetches ahead.
        let (run, within) = (u64::from(key.tag as u32 / RUN), (key.tag as u32 % RUN) as usize);
        let scattered = (key.context.0.wrapping_mul(GOLDEN) ^ u64::from(key.source) << 28 ^ run).wrapping_mul(GOLDEN);
        let start = (scattered >> self.shift) as usize;
        (start + within) & (self.heads.len() - 1)
    }

    #[inline(always)]
    pub fn push(&mut self, id: u32, key_of: impl Fn(u32) -> Envelope) {
        if 2 * self.len >= self.heads.len() {
            self.grow(&key_of);
        }
        self.append(id, key_of(id));
        self.len += 1;
    }

    #[inline(always)]
    fn append(&mut self, id: u32, key: Envelope) {
        let chain = self.chain_of(key);
        let mut link = Link { previous: id, next: id };
        match self.heads[chain] {
            NONE => self.heads[chain] = id,
            head => {
                link = Link { previous: std::mem::replace(&mut self.links[head as usize].previous, id), next: head };
                self.links[link.previous as usize].next = id;
            }
        }
        *place_of(&mut self.links, id) = link;
    }

    #[cold]
    fn grow(&mut self, key_of: &impl Fn(u32) -> Envelope) {
        let entries: Vec<u32> = self.heads.iter().flat_map(|&head| self.chain(head)).collect();
        self.heads = vec![NONE; (2 * self.heads.len()).max(16)];
        self.shift = u64::BITS - self.heads.len().ilog2();
        entries.into_iter().for_each(|id| self.append(id, key_of(id)));
    }

    #[inline]
    fn chain(&self, head: u32) -> impl Iterator<Item = u32> {
        let next = move |&id: &u32| Some(self.links[id as usize].next).filter(|&next| next != head);
        std::iter::successors(Some(head).filter(|&head| head != NONE), next)
    }

    /// The entries of one key, oldest first.
    #[inline]
    pub fn queue(&self, key: Envelope, key_of: impl Fn(u32) -> Envelope) -> impl Iterator<Item = u32> {
        let head = if self.len == 0 { NONE } else { self.heads[self.chain_of(key)] };
        self.chain(head).filter(move |&id| key_of(id) == key)
    }

    #[inline(always)]
    pub fn remove(&mut self, id: u32, key: Envelope) {
        self.unlink(id, self.chain_of(key));
    }

    /// Removes the oldest entry of a key.
    #[inline(always)]
    pub fn pop(&mut self, key: Envelope, key_of: impl Fn(u32) -> Envelope) -> Option<u32> {
        let chain = (self.len != 0).then(|| self.chain_of(key))?;
        let oldest = self.chain(self.heads[chain]).find(|&id| key_of(id) == key)?;
        self.unlink(oldest, chain);
        Some(oldest)
    }

    #[inline(always)]
    fn unlink(&mut self, id: u32, chain: usize) {
        let Link { previous, next } = self.links[id as usize];
        if self.heads[chain] == id {
            self.heads[chain] = if next == id { NONE } else { next };
        }
        self.links[previous as usize].next = next;
        self.links[next as usize].previous = previous;
        self.len -= 1;
    }
}

/// An id's entry in a table that grows to have one. It does so by small steps, as new memory is slow to touch.
#[inline(always)]
pub fn place_of<T: Clone + Default>(table: &mut Vec<T>, id: u32) -> &mut T {
    if id as usize >= table.len() {
        crate::sys::unlikely();
        table.resize((id as usize + 1).next_multiple_of(128), T::default());
    }
    &mut table[id as usize]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::process::Context;

    #[test]
    fn queues_keep_their_order_through_growth_and_removal() {
        let key_of = |id: u32| Envelope { context: Context(u64::from(id % 3)), source: id % 5, tag: id as i32 % 7 };
        let (mut queues, mut model, mut rng) = (Queues::default(), Vec::new(), fastrand::Rng::with_seed(1));
        for _ in 0..5000 {
            let id = rng.u32(..600);
            if let Some(index) = model.iter().position(|&held| held == id) {
                queues.remove(model.remove(index), key_of(id));
            } else {
                queues.push(id, key_of);
                model.push(id);
            }
            let expected = model.iter().copied().filter(|&held| key_of(held) == key_of(id));
            assert!(queues.queue(key_of(id), key_of).eq(expected));
            if rng.u8(..8) == 0 {
                let oldest = model.iter().position(|&held| key_of(held) == key_of(id));
                assert_eq!(queues.pop(key_of(id), key_of), oldest.map(|index| model.remove(index)));
            }
            assert_eq!(queues.len(), model.len());
        }
    }
}
