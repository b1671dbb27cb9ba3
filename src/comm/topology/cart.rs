//! Grids, numbered in row-major order.

use crate::error::Result;
use crate::{ensure, error};

#[derive(Clone, Copy)]
struct Axis {
    extent: u32,
    is_periodic: bool,
    /// How far apart the ranks of neighbours along this axis are.
    stride: u32,
}

impl Axis {
    fn coordinate_of(self, rank: u32) -> u32 {
        rank / self.stride % self.extent
    }

    /// Wraps a coordinate around, if the axis is periodic.
    fn place(self, coordinate: i64) -> Option<u32> {
        let wrapped = coordinate.rem_euclid(self.extent.into());
        (self.is_periodic || wrapped == coordinate).then_some(wrapped as u32)
    }
}

pub struct Cart {
    axes: Vec<Axis>,
    size: u32,
}

impl Cart {
    /// A grid that fits into a communicator of `room` ranks.
    pub fn new(dims: &[i32], periods: impl IntoIterator<Item = bool>, room: u32) -> Result<Cart> {
        let mut size = 1u32;
        for (i, &extent) in dims.iter().enumerate() {
            ensure!(extent > 0, Dims, "dims[{i}] is {extent}; it must be positive");
            size = size.saturating_mul(extent as u32);
        }
        ensure!(size <= room, Arg, "a grid of {dims:?} does not fit into a communicator of {room} ranks");
        Ok(Cart::with_axes(dims.iter().map(|&extent| extent as u32).zip(periods)))
    }

    fn with_axes(axes: impl Iterator<Item = (u32, bool)>) -> Cart {
        let mut axes: Vec<Axis> = axes.map(|(extent, is_periodic)| Axis { extent, is_periodic, stride: 0 }).collect();
        let mut size = 1;
        for axis in axes.iter_mut().rev() {
            axis.stride = size;
            size *= axis.extent;
        }
        Cart { axes, size }
    }

    pub fn size(&self) -> u32 {
        self.size
    }

    pub fn ndims(&self) -> usize {
        self.axes.len()
    }

    pub fn dims(&self) -> impl Iterator<Item = u32> {
        self.axes.iter().map(|axis| axis.extent)
    }

    pub fn periods(&self) -> impl Iterator<Item = bool> {
        self.axes.iter().map(|axis| axis.is_periodic)
    }

    pub fn coords(&self, rank: u32) -> impl Iterator<Item = u32> {
        self.axes.iter().map(move |axis| axis.coordinate_of(rank))
    }

    pub fn rank_at(&self, coords: &[i32]) -> Result<u32> {
        let offset = |(i, (axis, &coordinate)): (usize, (&Axis, &i32))| {
            let place = axis.place(coordinate.into()).ok_or_else(|| {
                error!(Arg, "coords[{i}] is {coordinate}; that dimension has {} and is not periodic", axis.extent)
            })?;
            Ok(place * axis.stride)
        };
        self.axes.iter().zip(coords).enumerate().map(offset).sum()
    }

    /// The rank `steps` away along a dimension, unless that is off the grid.
    pub fn shifted(&self, rank: u32, dimension: usize, steps: i64) -> Option<u32> {
        let axis = self.axes[dimension];
        let from = axis.coordinate_of(rank);
        Some(rank - from * axis.stride + axis.place(i64::from(from) + steps)? * axis.stride)
    }

    /// For each dimension, the neighbour below and then the one above.
    pub fn neighbours(&self, rank: u32) -> impl Iterator<Item = Option<u32>> {
        (0..self.ndims()).flat_map(move |dimension| [-1, 1].map(|steps| self.shifted(rank, dimension, steps)))
    }

    /// The subgrid through `rank` that has the dimensions to `keep`, and its members' ranks in this grid.
    pub fn subgrid(&self, rank: u32, keep: &[bool]) -> (Cart, Vec<u32>) {
        let kept = || self.axes.iter().zip(keep).filter_map(|(axis, &keep)| keep.then_some(axis));
        let sub = Cart::with_axes(kept().map(|axis| (axis.extent, axis.is_periodic)));
        let corner = rank - kept().map(|axis| axis.coordinate_of(rank) * axis.stride).sum::<u32>();
        let offset = |member| sub.coords(member).zip(kept()).map(|(place, axis)| place * axis.stride).sum::<u32>();
        let members = (0..sub.size).map(|member| corner + offset(member)).collect();
        (sub, members)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_periodic_dimensions_wrap() {
        let grid = Cart::new(&[2, 3], [false, true], 6).unwrap();
        assert_eq!(grid.neighbours(3).collect::<Vec<_>>(), [Some(0), None, Some(5), Some(4)]);
        assert_eq!(grid.rank_at(&[1, -4]).unwrap(), 5);
        assert!(grid.rank_at(&[2, 0]).is_err());
    }

    #[test]
    fn a_subgrid_keeps_row_major_order() {
        let grid = Cart::new(&[2, 3, 4], [false; 3], 24).unwrap();
        let (sub, members) = grid.subgrid(17, &[true, false, true]);
        assert_eq!(sub.dims().collect::<Vec<_>>(), [2, 4]);
        assert_eq!(members, [4, 5, 6, 7, 16, 17, 18, 19]);
        assert_eq!(grid.subgrid(17, &[false; 3]).1, [17]);
    }
}
