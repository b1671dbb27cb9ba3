//! Random datatypes, each beside its type map spelled out as the standard defines it.

use crate::datatype::*;
use fastrand::Rng;
use std::rc::Rc;

/// Basic types and markers, with their displacements; and the highest upper bound of the types inside.
#[derive(Clone, Default)]
pub struct Model(pub Vec<(Predefined, isize)>, Option<isize>);

impl Model {
    pub fn data(&self) -> impl Iterator<Item = (Predefined, isize)> {
        self.0.iter().copied().filter(|(basic, _)| basic.size() > 0)
    }

    fn markers(&self, marker: Predefined) -> impl Iterator<Item = isize> {
        self.0.iter().filter(move |entry| entry.0 == marker).map(|entry| entry.1)
    }

    pub fn lb(&self) -> isize {
        self.markers(Predefined::Lb).min().or(self.0.iter().map(|entry| entry.1).min()).unwrap_or(0)
    }

    pub fn extent(&self) -> isize {
        let end = self.0.iter().map(|(basic, at)| at + basic.size() as isize).chain(self.1).max().unwrap_or(0);
        let alignment = self.0.iter().map(|entry| entry.0.alignment()).max().unwrap_or(1);
        let padded = || ((end - self.lb()) as usize).next_multiple_of(alignment) as isize;
        self.markers(Predefined::Ub).max().map_or_else(padded, |ub| ub - self.lb())
    }

    fn append(&mut self, old: &Model, at: isize, count: i64) {
        for copy in 0..count as isize {
            let shift = at + copy * old.extent();
            self.0.extend(old.0.iter().map(|&(basic, at)| (basic, at + shift)));
            self.1 = self.1.max(old.data().next().map(|_| shift + old.lb() + old.extent()));
        }
    }

    pub fn times(&self, count: usize) -> Model {
        let mut row = Model::default();
        row.append(self, 0, count as i64);
        row
    }

    fn resized(&self, lb: isize, extent: isize) -> Model {
        Model(self.data().chain([(Predefined::Lb, lb), (Predefined::Ub, lb + extent)]).collect(), None)
    }

    /// The elements of an array whose index in every dimension passes `takes(dimension, index)`.
    fn array(&self, sizes: &[i64], order: Order, takes: impl Fn(usize, i64) -> bool) -> Model {
        let (mut array, total) = (Model::default(), sizes.iter().product::<i64>());
        for flat in 0..total {
            let faster = |d: usize| if order == Order::C { &sizes[d + 1..] } else { &sizes[..d] };
            if (0..sizes.len()).all(|d| takes(d, flat / faster(d).iter().product::<i64>() % sizes[d])) {
                array.append(self, flat as isize * self.extent(), 1);
            }
        }
        array.resized(0, total as isize * self.extent())
    }

    fn of(recipe: &Recipe, old: &[Model]) -> Model {
        let mut new = Model::default();
        let bytes = |amount: i64, unit| amount as isize * if unit == Unit::Bytes { 1 } else { old[0].extent() };
        match recipe {
            Recipe::Named(Predefined::ShortInt) => new.0 = vec![(Predefined::Short, 0), (Predefined::Int, 4)],
            Recipe::Named(Predefined::DoubleInt) => new.0 = vec![(Predefined::Double, 0), (Predefined::Int, 8)],
            Recipe::Named(basic) => new.0.push((*basic, 0)),
            Recipe::Dup => new = old[0].clone(),
            Recipe::Contiguous { count } => new.append(&old[0], 0, *count),
            Recipe::Vector { count, blocklength, stride, unit } => {
                (0..*count).for_each(|i| new.append(&old[0], bytes(i * stride, *unit), *blocklength));
            }
            Recipe::Indexed { blocklengths, displacements, unit } => {
                blocklengths.iter().zip(displacements).for_each(|(n, at)| new.append(&old[0], bytes(*at, *unit), *n));
            }
            Recipe::IndexedBlock { blocklength, displacements, unit } => {
                displacements.iter().for_each(|at| new.append(&old[0], bytes(*at, *unit), *blocklength));
            }
            Recipe::Struct { blocklengths, displacements } => {
                (0..old.len()).for_each(|i| new.append(&old[i], displacements[i] as isize, blocklengths[i]));
            }
            Recipe::Resized { lb, extent } => new = old[0].resized(*lb as isize, *extent as isize),
            Recipe::Subarray(Subarray { sizes, subsizes, starts, order }) => {
                new = old[0].array(sizes, *order, |d, i| (starts[d]..starts[d] + subsizes[d]).contains(&i));
            }
            Recipe::Darray(Darray { rank, gsizes, distributions, dargs, psizes, order, .. }) => {
                new = old[0].array(gsizes, *order, |d, i| {
                    let block = dargs[d].unwrap_or(match distributions[d] {
                        Distribution::Cyclic => 1,
                        _ => (gsizes[d] + psizes[d] - 1) / psizes[d],
                    });
                    i / block % psizes[d] == rank / psizes[d + 1..].iter().product::<i64>() % psizes[d]
                });
            }
            _ => unreachable!("Fortran kinds are not drawn"),
        }
        new
    }
}

/// A constructor call whose every number is `number(low, high)`, and the number of old types that it needs.
pub fn draw_recipe(rng: &mut Rng, number: fn(&mut Rng, i64, i64) -> i64) -> (Recipe, usize) {
    let unit = *rng.choice(&[Unit::Bytes, Unit::Elements]).unwrap();
    let order = *rng.choice(&[Order::C, Order::Fortran]).unwrap();
    let (kind, blocks, dimensions) = (rng.u8(..10), rng.usize(..5), rng.usize(1..4));
    let distributions: Vec<_> =
        (0..dimensions).map(|_| *rng.choice(&[Distribution::Block, Distribution::Cyclic]).unwrap()).collect();
    let mut one = |low, high| number(rng, low, high);
    macro_rules! list {
        ($len:expr, $each:expr) => {
            (0..$len).map($each).collect::<Vec<_>>()
        };
    }
    let recipe = match kind {
        0 => Recipe::Dup,
        1 => Recipe::Contiguous { count: one(0, 20) },
        2 | 3 => Recipe::Vector { count: one(0, 20), blocklength: one(0, 4), stride: one(-9, 24), unit },
        4 => {
            let (blocklengths, displacements) = (list!(blocks, |_| one(0, 3)), list!(blocks, |_| one(-8, 16)));
            Recipe::Indexed { blocklengths, displacements, unit }
        }
        5 => Recipe::IndexedBlock { blocklength: one(0, 3), displacements: list!(blocks, |_| one(-3, 6)), unit },
        6 => {
            let (blocklengths, displacements) = (list!(blocks, |_| one(0, 3)), list!(blocks, |_| one(-4, 28)));
            return (Recipe::Struct { blocklengths, displacements }, blocks);
        }
        7 => Recipe::Resized { lb: one(-8, 8), extent: one(-16, 40) },
        8 => {
            let sizes = list!(dimensions, |_| one(1, 5));
            let subsizes = list!(dimensions, |d| one(0, sizes[d]));
            let starts = list!(dimensions, |d| one(0, sizes[d].wrapping_sub(subsizes[d])));
            Recipe::Subarray(Subarray { sizes, subsizes, starts, order })
        }
        _ => {
            let (gsizes, psizes) = (list!(dimensions, |_| one(1, 8)), list!(dimensions, |_| one(1, 3)));
            let least = |d: usize| if distributions[d] == Distribution::Block { gsizes[d] } else { 1 };
            let dargs = list!(dimensions, |d| (one(0, 1) == 0).then(|| one(least(d), 8)));
            let size = psizes.iter().fold(1i64, |size, psize| size.wrapping_mul(*psize));
            let rank = one(0, size.wrapping_sub(1));
            Recipe::Darray(Darray { size, rank, gsizes, distributions, dargs, psizes, order })
        }
    };
    (recipe, 1)
}

pub fn draw_type(rng: &mut Rng, depth: u32) -> (Rc<Datatype>, Model) {
    use Predefined::*;
    loop {
        let (recipe, needs) = if depth == 0 {
            let leaves = [Char, Short, Int, Int, Long, Double, Double, Complex16, ShortInt, DoubleInt, Lb, Ub];
            (Recipe::Named(rng.choice(leaves).unwrap()), 0)
        } else {
            draw_recipe(rng, |rng, low, high| rng.i64(low..=high))
        };
        let below = |rng: &mut Rng| if rng.bool() { depth - 1 } else { rng.u32(..depth) };
        let (old_types, models): (Vec<_>, Vec<_>) = (0..needs)
            .map(|_| {
                let depth = below(rng);
                draw_type(rng, depth)
            })
            .unzip();
        let model = Model::of(&recipe, &models);
        if model.0.len() <= 120 {
            return (Datatype::new(Construction { recipe, old_types, large: false }).unwrap(), model);
        }
    }
}
