//! C's `long double` on x86-64, which Rust has no type for.

use super::number::{Number, Real};
use std::arch::asm;
use std::cmp::Ordering;

/// Ten bytes of number and six of padding.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Extended([u8; 16]);

/// Runs instructions with `$left` in st(1) and `$right` in st(0). They must leave the x87 stack empty.
macro_rules! with_operands {
    ($left:expr, $right:expr, [$($instruction:literal),+], $($operand:tt)+) => {
        // SAFETY: each load reads ten of an operand's bytes, and the whole x87 stack is declared as clobbered.
        unsafe {
            asm!(
                "fld tbyte ptr [{left}]",
                "fld tbyte ptr [{right}]",
                $($instruction,)+
                left = in(reg) $left.0.as_ptr(),
                right = in(reg) $right.0.as_ptr(),
                $($operand)+,
                out("st(0)") _, out("st(1)") _, out("st(2)") _, out("st(3)") _,
                out("st(4)") _, out("st(5)") _, out("st(6)") _, out("st(7)") _,
                options(nostack),
            )
        }
    };
}

macro_rules! arithmetic {
    ($method:ident, $instruction:literal) => {
        #[inline]
        fn $method(mut self, other: Extended) -> Extended {
            let result = self.0.as_mut_ptr();
            with_operands!(self, other, [$instruction, "fstp tbyte ptr [{result}]"], result = in(reg) result);
            self
        }
    };
}

impl Number for Extended {
    arithmetic!(plus, "faddp st(1), st");
    arithmetic!(times, "fmulp st(1), st");
}

impl Real for Extended {
    arithmetic!(minus, "fsubp st(1), st");
}

impl PartialEq for Extended {
    fn eq(&self, other: &Extended) -> bool {
        self.partial_cmp(other) == Some(Ordering::Equal)
    }
}

impl PartialOrd for Extended {
    #[inline]
    fn partial_cmp(&self, other: &Extended) -> Option<Ordering> {
        let (carry, zero): (u8, u8);
        with_operands!(
            self,
            other,
            ["fucomip st, st(1)", "fstp st(0)", "setc {carry}", "setz {zero}"],
            carry = out(reg_byte) carry,
            zero = out(reg_byte) zero
        );
        match (carry, zero) {
            (0, 0) => Some(Ordering::Less),
            (0, _) => Some(Ordering::Equal),
            (_, 0) => Some(Ordering::Greater),
            _ => None,
        }
    }
}
