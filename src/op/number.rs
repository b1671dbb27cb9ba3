//! Arithmetic on each format of number.

use rustc_apfloat::{Float, ieee};
use std::cmp::Ordering;
use std::marker::PhantomData;

/// Every bit pattern must be a value: these are read straight from the program's memory.
pub(super) trait Number: Copy {
    fn plus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
}

pub(super) trait Real: Number {
    fn minus(self, other: Self) -> Self;
}

macro_rules! integers {
    ($($integer:ty)*) => {$(
        impl Number for $integer {
            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                self.wrapping_add(other)
            }

            #[inline(always)]
            fn times(self, other: Self) -> Self {
                self.wrapping_mul(other)
            }
        }
    )*};
}

integers!(u8 u16 u32 u64 u128);

macro_rules! hardware_floats {
    ($($float:ty)*) => {$(
        impl Number for $float {
            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                self + other
            }

            #[inline(always)]
            fn times(self, other: Self) -> Self {
                self * other
            }
        }

        impl Real for $float {
            #[inline(always)]
            fn minus(self, other: Self) -> Self {
                self - other
            }
        }
    )*};
}

hardware_floats!(f32 f64);

/// A format that Rust lacks, held in `N` bytes and computed in software, correctly rounded.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Soft<F, const N: usize>([u8; N], PhantomData<F>);

pub(super) type Brain = Soft<ieee::BFloat, 2>;
pub(super) type Half = Soft<ieee::Half, 2>;
pub(super) type Quad = Soft<ieee::Quad, 16>;

impl<F: Float, const N: usize> Soft<F, N> {
    fn value(self) -> F {
        let mut bits = [0; 16];
        bits[..N].copy_from_slice(&self.0);
        F::from_bits(u128::from_le_bytes(bits))
    }

    fn of(value: F) -> Self {
        let bits = value.to_bits().to_le_bytes();
        Soft(std::array::from_fn(|i| bits[i]), PhantomData)
    }
}

impl<F: Float, const N: usize> Number for Soft<F, N> {
    fn plus(self, other: Self) -> Self {
        Soft::of((self.value() + other.value()).value)
    }

    fn times(self, other: Self) -> Self {
        Soft::of((self.value() * other.value()).value)
    }
}

impl<F: Float, const N: usize> Real for Soft<F, N> {
    fn minus(self, other: Self) -> Self {
        Soft::of((self.value() - other.value()).value)
    }
}

impl<F: Float, const N: usize> PartialEq for Soft<F, N> {
    fn eq(&self, other: &Self) -> bool {
        self.value() == other.value()
    }
}

impl<F: Float, const N: usize> PartialOrd for Soft<F, N> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        self.value().partial_cmp(&other.value())
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Complex<T> {
    re: T,
    im: T,
}

impl<T: Real> Number for Complex<T> {
    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        Complex { re: self.re.plus(other.re), im: self.im.plus(other.im) }
    }

    #[inline(always)]
    fn times(self, other: Self) -> Self {
        Complex {
            re: self.re.times(other.re).minus(self.im.times(other.im)),
            im: self.re.times(other.im).plus(self.im.times(other.re)),
        }
    }
}

/// A value and its index as they lie in a packed stream.
#[derive(Clone, Copy)]
#[repr(C, packed)]
pub(super) struct Located<V, I> {
    pub value: V,
    pub index: I,
}
