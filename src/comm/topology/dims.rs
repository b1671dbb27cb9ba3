//! The most even grid for a number of processes.

use crate::ensure;
use crate::error::Result;

/// Replaces the zeros in `dims`, in falling order, so that the product is `nodes`.
pub fn fill_dims(nodes: i32, dims: &mut [i32]) -> Result<()> {
    ensure!(nodes > 0, Arg, "nnodes is {nodes}; it must be positive");
    let mut left = nodes;
    for (i, &extent) in dims.iter().enumerate().filter(|&(_, &extent)| extent != 0) {
        ensure!(extent > 0, Dims, "dims[{i}] is {extent}; it must not be negative");
        ensure!(left % extent == 0, Dims, "nnodes is {nodes}, which is not a multiple of the dims {dims:?}");
        left /= extent;
    }
    let free = dims.iter().filter(|&&extent| extent == 0).count();
    ensure!(free > 0 || left == 1, Dims, "nnodes is {nodes}, which is not the product of the dims {dims:?}");

    let mut factors = Search::most_even(left as u32, free).into_iter();
    for extent in dims.iter_mut().filter(|extent| **extent == 0) {
        *extent = factors.next().unwrap_or(1) as i32;
    }
    Ok(())
}

/// Tries the factorizations in lexical order, for the one whose largest and smallest factor are closest.
struct Search {
    divisors: Vec<u32>,
    chosen: Vec<u32>,
    best: Vec<u32>,
    best_spread: u32,
}

impl Search {
    /// At most `count` factors in falling order; ones are left out.
    fn most_even(product: u32, count: usize) -> Vec<u32> {
        let small = (1..=product.isqrt()).filter(|&divisor| product.is_multiple_of(divisor));
        let mut divisors: Vec<u32> =
            small.flat_map(|divisor| [divisor, product / divisor]).filter(|&d| d > 1).collect();
        divisors.sort_unstable();
        divisors.dedup();
        let mut search = Search { divisors, chosen: Vec::new(), best: Vec::new(), best_spread: u32::MAX };
        search.extend(product, count as u32);
        search.best
    }

    fn extend(&mut self, product: u32, count: u32) {
        let (largest, latest) = (self.chosen.first().copied(), self.chosen.last().copied());
        if product == 1 {
            let smallest = latest.filter(|_| count == 0).unwrap_or(1);
            let spread = largest.unwrap_or(1) - smallest;
            if spread < self.best_spread {
                self.best_spread = spread;
                self.best.clone_from(&self.chosen);
            }
            return;
        }
        for i in 0..self.divisors.partition_point(|&divisor| divisor <= latest.unwrap_or(product)) {
            let factor = self.divisors[i];
            let can_win = largest.unwrap_or(factor) - factor < self.best_spread;
            if can_win && product.is_multiple_of(factor) && factor.saturating_pow(count) >= product {
                self.chosen.push(factor);
                self.extend(product / factor, count - 1);
                self.chosen.pop();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filled<const N: usize>(nodes: i32, mut dims: [i32; N]) -> Option<[i32; N]> {
        fill_dims(nodes, &mut dims).ok().map(|()| dims)
    }

    #[test]
    fn grids_are_as_even_as_can_be() {
        assert_eq!(filled(6, [0, 0]), Some([3, 2]));
        assert_eq!(filled(7, [0, 0]), Some([7, 1]));
        assert_eq!(filled(6, [0, 3, 0]), Some([2, 3, 1]));
        assert_eq!(filled(72, [0, 0]), Some([9, 8]));
        assert_eq!(filled(16, [0; 3]), Some([4, 2, 2]));
        assert_eq!(filled(4620, [0; 3]), Some([22, 15, 14]));
        assert_eq!(filled(i32::MAX, [0; 2]), Some([i32::MAX, 1]));
        assert_eq!(filled(2095133040, [0; 7]).unwrap().iter().product::<i32>(), 2095133040);
        assert_eq!(filled(1, []), Some([]));
    }

    #[test]
    fn impossible_grids_are_refused() {
        assert_eq!(filled(7, [0, 3, 0]), None);
        assert_eq!(filled(8, [2, 2]), None);
        assert_eq!(filled(8, [-2, 0]), None);
    }
}
