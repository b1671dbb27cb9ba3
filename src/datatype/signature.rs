//! A datatype's sequence of basic types, without their displacements.

use super::nesting::descend;
use super::predefined::Predefined;
use std::rc::Rc;

/// The unit that a type's signature repeats. A type of size 0 repeats it no times.
#[derive(Clone, Debug)]
pub(super) enum Signature {
    Basic(Predefined),
    Sequence(Rc<Sequence>),
}

#[derive(Debug, Default)]
pub(super) struct Sequence {
    /// Units, each with its number of repeats.
    items: Vec<(Signature, usize)>,
    size: usize,
    elements: usize,
    /// How many levels of sequences lie below this one.
    depth: usize,
}

impl Sequence {
    /// Appends `bytes` bytes' worth of a unit.
    pub fn push(&mut self, unit: &Signature, bytes: usize) {
        let count = bytes / unit.size();
        self.size += bytes;
        self.elements += count * unit.elements();
        if let Signature::Sequence(inner) = unit {
            self.depth = self.depth.max(inner.depth + 1);
        }
        match self.items.last_mut() {
            Some((last, repeats)) if last.is_same(unit) => *repeats += count,
            _ => self.items.push((unit.clone(), count)),
        }
    }

    pub fn finish(mut self) -> Signature {
        match self.items.len() {
            0 => Signature::Basic(Predefined::Byte),
            1 => self.items.remove(0).0,
            _ => Signature::Sequence(Rc::new(self)),
        }
    }
}

impl Signature {
    pub fn size(&self) -> usize {
        match self {
            Signature::Basic(basic) => basic.size(),
            Signature::Sequence(sequence) => sequence.size,
        }
    }

    fn elements(&self) -> usize {
        match self {
            Signature::Basic(_) => 1,
            Signature::Sequence(sequence) => sequence.elements,
        }
    }

    fn is_same(&self, other: &Signature) -> bool {
        match (self, other) {
            (Signature::Basic(a), Signature::Basic(b)) => a == b,
            (Signature::Sequence(a), Signature::Sequence(b)) => Rc::ptr_eq(a, b),
            _ => false,
        }
    }

    /// Converts the length of a prefix from one measure to another; `None` if it ends inside an element or overflows.
    fn convert(&self, length: usize, from: fn(&Self) -> usize, to: fn(&Self) -> usize) -> Option<usize> {
        let mut converted = (length / from(self)).checked_mul(to(self))?;
        let mut rest = length % from(self);
        if let Signature::Sequence(sequence) = self {
            for (unit, repeats) in &sequence.items {
                if rest == 0 {
                    break;
                }
                let taken = rest.min(repeats * from(unit));
                converted = converted.checked_add(descend(sequence.depth, || unit.convert(taken, from, to))?)?;
                rest -= taken;
            }
        }
        (rest == 0).then_some(converted)
    }

    pub fn elements_in(&self, bytes: usize) -> Option<usize> {
        self.convert(bytes, Signature::size, Signature::elements)
    }

    pub fn bytes_of(&self, elements: usize) -> Option<usize> {
        self.convert(elements, Signature::elements, Signature::size)
    }

    /// Calls `visit` with each stretch of one basic type and its count, over the whole elements in the first `bytes`.
    pub fn for_each(&self, mut bytes: usize, visit: &mut impl FnMut(Predefined, usize)) {
        match self {
            Signature::Basic(basic) => visit(*basic, bytes / basic.size()),
            Signature::Sequence(sequence) => {
                for (unit, repeats) in sequence.items.iter().cycle() {
                    if bytes == 0 {
                        break;
                    }
                    let taken = bytes.min(repeats * unit.size());
                    descend(sequence.depth, || unit.for_each(taken, visit));
                    bytes -= taken;
                }
            }
        }
    }

    /// The sum of `measure` over the elements of one unit.
    pub fn total(&self, measure: &impl Fn(Predefined) -> usize) -> usize {
        match self {
            Signature::Basic(basic) => measure(*basic),
            Signature::Sequence(sequence) => {
                let each = sequence.items.iter().map(|(unit, repeats)| unit.total(measure).saturating_mul(*repeats));
                descend(sequence.depth, || each.fold(0, usize::saturating_add))
            }
        }
    }

    /// A hash of the whole elements in the first `bytes` that does not depend on how the type was nested.
    pub fn hash(&self, bytes: usize) -> Hash {
        match self {
            Signature::Basic(basic) => Hash::of(*basic).repeated(bytes / basic.size()),
            Signature::Sequence(sequence) => {
                let prefix = |mut rest: usize| {
                    sequence.items.iter().fold(Hash::EMPTY, |hash, (unit, repeats)| {
                        let taken = rest.min(repeats * unit.size());
                        rest -= taken;
                        if taken == 0 { hash } else { hash.then(descend(sequence.depth, || unit.hash(taken))) }
                    })
                };
                let whole = if bytes < sequence.size { Hash::EMPTY } else { prefix(sequence.size) };
                whole.repeated(bytes / sequence.size).then(prefix(bytes % sequence.size))
            }
        }
    }
}

/// A polynomial in the elements, modulo a prime, so that sequences and repeats combine without being spelled out.
#[derive(Clone, Copy)]
pub(super) struct Hash {
    pub value: u64,
    /// The base to the power of the number of elements.
    shift: u64,
}

impl Hash {
    const PRIME: u128 = (1 << 61) - 1;
    const BASE: u64 = 0x09e3_779b_97f4_a7c1;
    const EMPTY: Hash = Hash { value: 0, shift: 1 };

    fn of(basic: Predefined) -> Hash {
        Hash { value: basic as u64 + 1, shift: Hash::BASE }
    }

    fn then(self, next: Hash) -> Hash {
        let shifted = |x: u64, plus: u64| ((x as u128 * next.shift as u128 + plus as u128) % Hash::PRIME) as u64;
        Hash { value: shifted(self.value, next.value), shift: shifted(self.shift, 0) }
    }

    fn repeated(self, count: usize) -> Hash {
        if count == 0 {
            return Hash::EMPTY;
        }
        let half = self.repeated(count / 2);
        half.then(half).then(if count % 2 == 1 { self } else { Hash::EMPTY })
    }
}
