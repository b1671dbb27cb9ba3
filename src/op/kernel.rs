//! The loops of the predefined operations. One loop is compiled for each instruction set, and all give the same bits.

use super::builtin::Builtin;
#[cfg(not(target_arch = "x86_64"))]
use super::number::Quad as Extended;
use super::number::{Brain, Complex, Half, Located, Number, Quad};
#[cfg(target_arch = "x86_64")]
use super::x87::Extended;
use crate::datatype::{Float, Format, Predefined};
use crate::sys::copy::LINE;
use crate::sys::prefetch;
use std::ops::{BitAnd, BitOr, BitXor};

/// `out = left op right` over so many packed bytes, at any alignment. `out` is an input or lies apart from both.
pub(super) type Kernel = unsafe fn(left: *const u8, right: *const u8, out: *mut u8, bytes: usize);

/// Instruction sets, each including those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Isa {
    /// What every processor of the architecture has: SSE2 on x86-64, and NEON on aarch64.
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
}

impl Isa {
    #[inline]
    pub fn best() -> Isa {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx512bw") && is_x86_feature_detected!("avx512dq") {
            return Isa::Avx512;
        } else if is_x86_feature_detected!("avx2") {
            return Isa::Avx2;
        }
        Isa::Portable
    }
}

trait Combine<T> {
    fn combine(left: T, right: T) -> T;
}

macro_rules! combiners {
    ($($name:ident<$($generic:ident),+> for $type:ty where [$($bound:tt)*] |$a:ident, $b:ident| $result:expr;)*) => {$(
        struct $name;

        impl<$($generic),+> Combine<$type> for $name where $($bound)* {
            #[inline(always)]
            fn combine($a: $type, $b: $type) -> $type {
                $result
            }
        }
    )*};
}

combiners! {
    Sum<T> for T where [T: Number] |a, b| a.plus(b);
    Prod<T> for T where [T: Number] |a, b| a.times(b);
    Max<T> for T where [T: PartialOrd] |a, b| if a > b { a } else { b };
    Min<T> for T where [T: PartialOrd] |a, b| if a < b { a } else { b };
    Land<T> for T where [T: Truth] |a, b| T::from(a.is_true() & b.is_true());
    Lor<T> for T where [T: Truth] |a, b| T::from(a.is_true() | b.is_true());
    Lxor<T> for T where [T: Truth] |a, b| T::from(a.is_true() ^ b.is_true());
    Band<T> for T where [T: BitAnd<Output = T>] |a, b| a & b;
    Bor<T> for T where [T: BitOr<Output = T>] |a, b| a | b;
    Bxor<T> for T where [T: BitXor<Output = T>] |a, b| a ^ b;
    Minloc<V, I> for Located<V, I> where [V: PartialOrd + Copy, I: PartialOrd + Copy]
        |a, b| if (a.value, a.index) < (b.value, b.index) { a } else { b };
    Maxloc<V, I> for Located<V, I> where [V: PartialOrd + Copy, I: PartialOrd + Copy]
        |a, b| if (b.value, a.index) < (a.value, b.index) { a } else { b };
}

trait Truth: From<bool> + PartialEq + Copy {
    #[inline(always)]
    fn is_true(self) -> bool {
        self != Self::from(false)
    }
}

impl<T: From<bool> + PartialEq + Copy> Truth for T {}

#[inline(always)]
unsafe fn scalar<T: Copy, C: Combine<T>>(left: *const u8, right: *const u8, out: *mut u8, bytes: usize) {
    let (left, right, out) = (left.cast::<T>(), right.cast::<T>(), out.cast::<T>());
    for i in 0..bytes / size_of::<T>() {
        // SAFETY: by the contract of `Kernel`.
        unsafe { out.add(i).write_unaligned(C::combine(left.add(i).read_unaligned(), right.add(i).read_unaligned())) }
    }
}

/// Reads a whole block before it writes any: the compiler then vectorises without asking whether `out` is an input.
#[inline(always)]
unsafe fn blocked<T: Copy, C: Combine<T>>(left: *const u8, right: *const u8, out: *mut u8, bytes: usize) {
    const BLOCK: usize = 2 * LINE;
    if bytes == size_of::<T>() {
        // SAFETY: the same contract. The commonest length is spared the set-up of the loops.
        return unsafe { scalar::<T, C>(left, right, out, size_of::<T>()) };
    }
    let (mut done, ahead) = (0, if prefetch::is_needed() { prefetch::AHEAD } else { bytes });
    // SAFETY: by the contract of `Kernel`; `result` holds a block and is filled before it is read.
    unsafe {
        while bytes - done >= BLOCK {
            if ahead < bytes - done {
                for at in [done + ahead, done + ahead + LINE] {
                    prefetch::for_reading(left.wrapping_add(at));
                    prefetch::for_reading(right.wrapping_add(at));
                    prefetch::for_writing(out.wrapping_add(at));
                }
            }
            let mut result = std::mem::MaybeUninit::<[u8; BLOCK]>::uninit();
            scalar::<T, C>(left.add(done), right.add(done), result.as_mut_ptr().cast(), BLOCK);
            std::ptr::copy_nonoverlapping(result.as_ptr().cast(), out.add(done), BLOCK);
            done += BLOCK;
            // Keeps the compiler from vectorising across blocks, with gathers that are several times slower.
            std::arch::asm!("", options(nostack, preserves_flags));
        }
        scalar::<T, C>(left.add(done), right.add(done), out.add(done), bytes - done);
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
unsafe fn avx2<T: Copy, C: Combine<T>>(left: *const u8, right: *const u8, out: *mut u8, bytes: usize) {
    // SAFETY: the same contract.
    unsafe { blocked::<T, C>(left, right, out, bytes) }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512bw,avx512dq")]
unsafe fn avx512<T: Copy, C: Combine<T>>(left: *const u8, right: *const u8, out: *mut u8, bytes: usize) {
    // SAFETY: the same contract.
    unsafe { blocked::<T, C>(left, right, out, bytes) }
}

fn vector<T: Copy, C: Combine<T>>(isa: Isa) -> Kernel {
    match isa {
        Isa::Portable => blocked::<T, C>,
        #[cfg(target_arch = "x86_64")]
        Isa::Avx2 => avx2::<T, C>,
        #[cfg(target_arch = "x86_64")]
        Isa::Avx512 => avx512::<T, C>,
    }
}

/// Two's complement lets signed integers share the kernels of unsigned ones, except to compare.
fn integer<C>(bytes: u8, isa: Isa) -> Kernel
where
    C: Combine<u8> + Combine<u16> + Combine<u32> + Combine<u64> + Combine<u128>,
{
    match bytes {
        1 => vector::<u8, C>(isa),
        2 => vector::<u16, C>(isa),
        4 => vector::<u32, C>(isa),
        8 => vector::<u64, C>(isa),
        _ => scalar::<u128, C>,
    }
}

/// The kernel for `$combiner` on a floating-point format, or on a `$wrapper` of it.
macro_rules! floating {
    ($combiner:ty, $wrapper:ident, $float:expr, $isa:expr) => {
        match $float {
            Float::Single => vector::<$wrapper<f32>, $combiner>($isa),
            Float::Double => vector::<$wrapper<f64>, $combiner>($isa),
            Float::Brain => scalar::<$wrapper<Brain>, $combiner>,
            Float::Half => scalar::<$wrapper<Half>, $combiner>,
            Float::Extended => scalar::<$wrapper<Extended>, $combiner>,
            Float::Quad => scalar::<$wrapper<Quad>, $combiner>,
        }
    };
}

type Plain<T> = T;

macro_rules! comparing {
    ($combiner:ty, $format:expr, $isa:expr) => {
        match $format {
            Format::Signed(1) => vector::<i8, $combiner>($isa),
            Format::Signed(2) => vector::<i16, $combiner>($isa),
            Format::Signed(4) => vector::<i32, $combiner>($isa),
            Format::Signed(8) => vector::<i64, $combiner>($isa),
            Format::Signed(_) => scalar::<i128, $combiner>,
            Format::Unsigned(bytes) => integer::<$combiner>(bytes, $isa),
            Format::Real(float) => floating!($combiner, Plain, float, $isa),
            _ => return None,
        }
    };
}

macro_rules! locating {
    ($combiner:ty, $value:expr, $index:expr) => {
        match ($value.format(), $index.format()) {
            (Format::Signed(2), Format::Signed(4)) => scalar::<Located<i16, i32>, $combiner>,
            (Format::Signed(4), Format::Signed(4)) => scalar::<Located<i32, i32>, $combiner>,
            (Format::Signed(8), Format::Signed(4)) => scalar::<Located<i64, i32>, $combiner>,
            (Format::Real(Float::Single), Format::Signed(4)) => scalar::<Located<f32, i32>, $combiner>,
            (Format::Real(Float::Double), Format::Signed(4)) => scalar::<Located<f64, i32>, $combiner>,
            (Format::Real(Float::Extended), Format::Signed(4)) => scalar::<Located<Extended, i32>, $combiner>,
            (Format::Real(Float::Quad), Format::Signed(4)) => scalar::<Located<Quad, i32>, $combiner>,
            (Format::Real(Float::Single), Format::Real(Float::Single)) => scalar::<Located<f32, f32>, $combiner>,
            (Format::Real(Float::Double), Format::Real(Float::Double)) => scalar::<Located<f64, f64>, $combiner>,
            _ => return None,
        }
    };
}

unsafe fn take_left(left: *const u8, _: *const u8, out: *mut u8, bytes: usize) {
    // SAFETY: by the contract of `Kernel`.
    unsafe { std::ptr::copy(left, out, bytes) }
}

unsafe fn take_right(left: *const u8, right: *const u8, out: *mut u8, bytes: usize) {
    // SAFETY: the same contract.
    unsafe { take_left(right, left, out, bytes) }
}

/// `None` if the standard does not define the operation on the type. The CPU must have `isa`.
pub(super) fn select(op: Builtin, element: Predefined, isa: Isa) -> Option<Kernel> {
    use Format::{Pair, Real, Signed, Unsigned};
    if !op.applies_to(element.family()) {
        return None;
    }
    Some(match (op, element.format()) {
        (Builtin::Sum, Signed(bytes) | Unsigned(bytes)) => integer::<Sum>(bytes, isa),
        (Builtin::Sum, Real(float) | Format::Complex(float)) => floating!(Sum, Plain, float, isa),
        (Builtin::Prod, Signed(bytes) | Unsigned(bytes)) => integer::<Prod>(bytes, isa),
        (Builtin::Prod, Real(float)) => floating!(Prod, Plain, float, isa),
        (Builtin::Prod, Format::Complex(float)) => floating!(Prod, Complex, float, isa),
        (Builtin::Max, format) => comparing!(Max, format, isa),
        (Builtin::Min, format) => comparing!(Min, format, isa),
        (Builtin::Land, Signed(bytes) | Unsigned(bytes)) => integer::<Land>(bytes, isa),
        (Builtin::Lor, Signed(bytes) | Unsigned(bytes)) => integer::<Lor>(bytes, isa),
        (Builtin::Lxor, Signed(bytes) | Unsigned(bytes)) => integer::<Lxor>(bytes, isa),
        (Builtin::Band, _) => vector::<u8, Band>(isa),
        (Builtin::Bor, _) => vector::<u8, Bor>(isa),
        (Builtin::Bxor, _) => vector::<u8, Bxor>(isa),
        (Builtin::Minloc, Pair(value, index)) => locating!(Minloc, value, index),
        (Builtin::Maxloc, Pair(value, index)) => locating!(Maxloc, value, index),
        (Builtin::Replace, _) => take_right,
        (Builtin::NoOp, _) => take_left,
        _ => return None,
    })
}
