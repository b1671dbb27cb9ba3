//! Puts the gaps of a section into a datatype.
//!
//! The standard has a call's count and datatype apply to the section's elements as if those were packed.

use super::descriptor::Section;
use starling::datatype::{Construction, Datatype, Predefined, Recipe, Unit};
use starling::ensure;
use starling::error::Result;
use std::rc::Rc;

/// So many of a type, at a displacement.
type Field = (isize, usize, Rc<Datatype>);

/// A type of which one, at the first element, is `count` of `item` in the section. `None` if they meet no gap.
pub fn with_gaps(section: &Section, name: &str, count: usize, item: &Rc<Datatype>) -> Result<Option<Rc<Datatype>>> {
    let (span, size) = (item.span(count).unwrap_or(0..isize::MAX), section.size());
    ensure!(
        span.start >= 0 && span.end as usize <= size,
        Buffer,
        "{name} is an array section of {size} bytes, but the count and the datatype reach from byte {} to {}",
        span.start,
        span.end
    );
    if span.end as usize <= section.run {
        return Ok(None);
    }
    let extent = item.extent();
    let is_within_runs = item.true_bounds().end <= extent && section.run.is_multiple_of(extent as usize);
    let fields = if is_within_runs { whole_items(section, count, item)? } else { basic_types(section, count, item)? };
    let (displacements, blocklengths) = fields.iter().map(|&(at, count, _)| (at as i64, count as i64)).unzip();
    let old_types = fields.into_iter().map(|(.., datatype)| datatype).collect();
    let recipe = Recipe::Struct { blocklengths, displacements };
    let datatype = Datatype::new(Construction { recipe, old_types, large: true })?;
    datatype.commit();
    Ok(Some(datatype))
}

/// The usual case, in a field for each dimension: whole planes, then whole rows of the next plane, and so on.
fn whole_items(section: &Section, count: usize, item: &Rc<Datatype>) -> Result<Vec<Field>> {
    let vector = |of: &Rc<Datatype>, count: usize, stride: isize| {
        of.derive(Recipe::Vector { count: count as i64, blocklength: 1, stride: stride as i64, unit: Unit::Bytes })
    };
    let extent = item.extent() as usize;
    let within_run = (section.run / extent, extent as isize);
    let (mut slab, mut items_in_slab, mut fields) = (item.clone(), 1, Vec::new());
    for (depth, &(len, stride)) in [within_run].iter().chain(&section.dimensions).enumerate() {
        let slabs = count / items_in_slab;
        let here = if depth == section.dimensions.len() { slabs } else { slabs % len };
        if here > 0 {
            let at = section.displacement_of((slabs - here) * items_in_slab * extent);
            fields.push((at, 1, vector(&slab, here, stride)?));
        }
        (slab, items_in_slab) = (vector(&slab, len, stride)?, items_in_slab * len);
    }
    fields.reverse();
    Ok(fields)
}

/// For items that gaps cut through. A basic type that is itself cut, as a complex number over reals, goes as bytes.
fn basic_types(section: &Section, count: usize, item: &Rc<Datatype>) -> Result<Vec<Field>> {
    let (bytes, mut runs) = (item.packed_size(count)?, Vec::new());
    item.for_each_run(0..bytes, |at, len| runs.push(at as usize..at as usize + len));
    runs.reverse();
    let (mut fields, mut made) = (Vec::new(), Vec::<Rc<Datatype>>::new());
    let mut datatype_of = |basic: Predefined| {
        if made.iter().all(|datatype| datatype.as_predefined() != Some(basic)) {
            made.push(Datatype::predefined(basic));
        }
        made.iter().find(|datatype| datatype.as_predefined() == Some(basic)).cloned().expect("it is there now")
    };
    item.for_each_basic(bytes, |basic, count| {
        let mut left = count * basic.size();
        while left > 0 {
            let run = runs.last_mut().expect("the runs hold all the bytes");
            let side_by_side = left.min(run.len()).min(section.run - run.start % section.run);
            let (unit, count) = match (left % basic.size(), side_by_side / basic.size()) {
                (0, 0) => (Predefined::Byte, side_by_side),
                (0, whole) => (basic, whole),
                (rest, _) => (Predefined::Byte, side_by_side.min(rest)),
            };
            fields.push((section.displacement_of(run.start), count, datatype_of(unit)));
            (run.start, left) = (run.start + count * unit.size(), left - count * unit.size());
            runs.pop_if(|run| run.start == run.end);
        }
    });
    Ok(fields)
}
