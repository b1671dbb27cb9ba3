//! The standard's portable representation: big-endian, IEEE, of fixed sizes and without padding.

use super::buffer::Buffer;
use super::object::Datatype;
use super::predefined::{Float, Format, Predefined};
use rustc_apfloat::ieee::{Quad, X87DoubleExtended};
use rustc_apfloat::{Float as _, FloatConvert};

/// Bytes converted at a time.
const STAGE: usize = 256 << 10;

pub fn size_of(basic: Predefined) -> usize {
    match basic {
        Predefined::Long | Predefined::UnsignedLong => 4,
        Predefined::Wchar => 2,
        _ => basic.size(),
    }
}

/// The size of one item of a datatype. It is never more than the native size.
pub fn item_size(datatype: &Datatype) -> usize {
    let unit = &datatype.map.signature;
    datatype.size() / unit.size() * unit.total(&size_of)
}

/// Converts all of `from`, which holds items of `datatype`, into the start of `to`.
pub fn pack(from: &Buffer, datatype: &Datatype, mut to: &mut [u8]) {
    let mut stage = stage(from, datatype);
    for offset in (0..from.len()).step_by(stage.len()) {
        let len = stage.len().min(from.len() - offset);
        from.read(offset, &mut stage[..len]);
        let mut native = &stage[..len];
        datatype.for_each_basic(len, |basic, count| {
            let values = native.split_off(..count * basic.size()).expect("the signature fits the stage");
            encode(basic, values, to.split_off_mut(..count * size_of(basic)).expect("the caller made room"));
        });
    }
}

/// Converts as many whole elements as `from` holds and `to` has room for. Returns their native size.
pub fn unpack(mut from: &[u8], datatype: &Datatype, to: &Buffer) -> usize {
    let (mut stage, mut done) = (stage(to, datatype), 0);
    while done < to.len() && !from.is_empty() {
        let mut filled = 0;
        datatype.for_each_basic(stage.len().min(to.len() - done), |basic, wanted| {
            let count = wanted.min(from.len() / size_of(basic));
            decode(basic, &from[..count * size_of(basic)], &mut stage[filled..][..count * basic.size()]);
            from = if count == wanted { &from[count * size_of(basic)..] } else { &[] };
            filled += count * basic.size();
        });
        to.write(done, &stage[..filled]);
        done += filled;
    }
    done
}

/// Holds a whole number of the signature's units.
fn stage(buffer: &Buffer, datatype: &Datatype) -> Vec<u8> {
    vec![0; buffer.len().clamp(1, STAGE).next_multiple_of(datatype.map.signature.size())]
}

/// The native and external sizes of each number in a basic type: a complex one has two.
fn widths(basic: Predefined) -> (usize, usize) {
    match basic.format() {
        Format::Complex(float) => (float.size(), float.size()),
        _ => (basic.size(), size_of(basic)),
    }
}

fn is_x87(basic: Predefined) -> bool {
    matches!(basic.format(), Format::Real(Float::Extended) | Format::Complex(Float::Extended))
}

/// An integer that does not fit keeps its low bytes.
fn encode(basic: Predefined, native: &[u8], external: &mut [u8]) {
    if is_x87(basic) {
        for (from, to) in native.as_chunks().0.iter().zip(external.as_chunks_mut().0) {
            let value = X87DoubleExtended::from_bits(u128::from_le_bytes(*from) & ((1 << 80) - 1));
            *to = FloatConvert::<Quad>::convert(value, &mut false).value.to_bits().to_be_bytes();
        }
    } else if let (wide, narrow) = widths(basic)
        && wide > narrow
    {
        for (from, to) in native.chunks_exact(wide).zip(external.chunks_exact_mut(narrow)) {
            swap(narrow, &from[..narrow], to);
        }
    } else {
        swap(widths(basic).0, native, external);
    }
}

fn decode(basic: Predefined, external: &[u8], native: &mut [u8]) {
    if is_x87(basic) {
        for (from, to) in external.as_chunks().0.iter().zip(native.as_chunks_mut().0) {
            let value = Quad::from_bits(u128::from_be_bytes(*from));
            *to = FloatConvert::<X87DoubleExtended>::convert(value, &mut false).value.to_bits().to_le_bytes();
        }
    } else if let (wide, narrow) = widths(basic)
        && wide > narrow
    {
        let signed = matches!(basic.format(), Format::Signed(_));
        for (from, to) in external.chunks_exact(narrow).zip(native.chunks_exact_mut(wide)) {
            to.fill(if signed && from[0] >= 0x80 { 0xff } else { 0 });
            swap(narrow, from, &mut to[..narrow]);
        }
    } else {
        swap(widths(basic).0, external, native);
    }
}

const _: () = assert!(cfg!(target_endian = "little"));

/// Reverses the bytes of each number.
fn swap(width: usize, from: &[u8], to: &mut [u8]) {
    fn each<const WIDTH: usize>(from: &[u8], to: &mut [u8]) {
        for (from, to) in from.as_chunks::<WIDTH>().0.iter().zip(to.as_chunks_mut().0) {
            *to = *from;
            to.reverse();
        }
    }
    match width {
        1 => to.copy_from_slice(from),
        2 => each::<2>(from, to),
        4 => each::<4>(from, to),
        8 => each::<8>(from, to),
        _ => each::<16>(from, to),
    }
}
