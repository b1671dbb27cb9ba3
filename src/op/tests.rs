use super::kernel::{self, Isa};
use super::*;
use crate::datatype::{Family, Format, Recipe, Unit};
use fastrand::Rng;

fn run(kernel: Kernel, left: &[u8], right: &[u8]) -> Vec<u8> {
    let mut out = vec![0; left.len()];
    // SAFETY: three separate slices of one length.
    unsafe { kernel(left.as_ptr(), right.as_ptr(), out.as_mut_ptr(), out.len()) };
    out
}

fn defined_pairs() -> impl Iterator<Item = (Builtin, Predefined)> {
    let all = Builtin::ALL.iter().flat_map(|&op| Predefined::ALL.iter().map(move |&element| (op, element)));
    all.filter(|(op, element)| op.applies_to(element.family()) && element.size() > 0)
}

#[test]
fn every_instruction_set_agrees_with_one_element_at_a_time() {
    let rng = &mut Rng::with_seed(1);
    let mut sets = vec![Isa::Portable, Isa::best()];
    #[cfg(target_arch = "x86_64")]
    sets.push(Isa::Avx2.min(Isa::best()));
    for (op, element) in defined_pairs() {
        let len = element.size() * (300 / element.size() + 1);
        // No NaN, whose payload may depend on the order of operands; many zeros; an odd address.
        let mut draw = || (0..=len).map(|_| if rng.bool() { 0 } else { rng.u8(..) & 0xbf }).collect::<Vec<u8>>();
        let (left, right) = (&draw()[1..], &draw()[1..]);
        let portable = kernel::select(op, element, Isa::Portable).unwrap();
        let pairs = left.chunks(element.size()).zip(right.chunks(element.size()));
        let expected: Vec<u8> = pairs.flat_map(|(left, right)| run(portable, left, right)).collect();
        for &isa in &sets {
            let kernel = kernel::select(op, element, isa).unwrap();
            let (mut over_left, mut over_right) = (left.to_vec(), right.to_vec());
            let (first, second) = (over_left.as_mut_ptr(), over_right.as_mut_ptr());
            // SAFETY: all have `len` bytes, and each output is one of its inputs.
            unsafe {
                kernel(first, right.as_ptr(), first, len);
                kernel(left.as_ptr(), second, second, len);
            }
            for found in [run(kernel, left, right), over_left, over_right] {
                assert_eq!(found, expected, "{op:?} on {element:?} with {isa:?}");
            }
        }
    }
}

#[test]
fn integers_wrap_and_compare_by_their_sign() {
    for (op, element) in defined_pairs().filter(|(_, element)| element.family() == Family::Integer) {
        let signed = matches!(element.format(), Format::Signed(_));
        let expected: i128 = match op {
            Builtin::Max | Builtin::Min if (op == Builtin::Max) != signed => -2,
            Builtin::Max | Builtin::Min | Builtin::Replace => 7,
            Builtin::NoOp => -2,
            Builtin::Sum => 5,
            Builtin::Prod => -14,
            Builtin::Land | Builtin::Lor => 1,
            Builtin::Lxor => 0,
            Builtin::Band => 6,
            Builtin::Bor => -1,
            _ => -7,
        };
        let bytes = |value: i128| value.to_le_bytes()[..element.size()].to_vec();
        let kernel = kernel::select(op, element, Isa::best()).unwrap();
        assert_eq!(run(kernel, &bytes(-2), &bytes(7)), bytes(expected), "{op:?} on {element:?}");
    }
}

#[test]
fn a_user_function_sees_its_own_layout_whichever_operand_is_the_output() {
    for stride in [1, 3, -2] {
        let recipe = Recipe::Vector { count: 2, blocklength: 1, stride, unit: Unit::Elements };
        let datatype = Datatype::predefined(Predefined::Int).derive(recipe).unwrap();
        datatype.common.handle.set(42);
        let extent = datatype.extent();
        let subtract = move |input: *mut u8, inout: *mut u8, count: usize, handle: i64| {
            assert_eq!(handle, 42);
            for at in (0..count as isize).flat_map(|i| [i * extent, i * extent + 4 * stride as isize]) {
                let (left, right) = (input.wrapping_offset(at).cast::<i32>(), inout.wrapping_offset(at).cast::<i32>());
                // SAFETY: these are the displacements of the datatype.
                unsafe { *right = *left - *right };
            }
        };
        let reducer = Op::user(subtract, false).bind(&datatype).unwrap();
        let packed = |values: [i32; 4]| Buffer::from_slice(values.map(i32::to_ne_bytes).as_flattened());
        for output in 0..3 {
            let buffers = [packed([10, 20, 30, 40]), packed([1, 2, 3, 4]), packed([0; 4])];
            reducer.apply(&buffers[0], &buffers[1], &buffers[output]);
            assert_eq!(buffers[output].to_vec(), packed([9, 18, 27, 36]).to_vec());
        }
    }
}
