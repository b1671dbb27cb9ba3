//! Buffers as MPICH's `mpi_f08` passes them: in gfortran's array descriptors, so that `a(1:n:2)` needs no copy by the
//! compiler and may be used in a nonblocking call.

use crate::capi::arg::{Handle, Param, Raw};
use crate::capi::shell::end_job;
use starling::datatype::{Datatype, Recipe, Unit};
use starling::sys::lock;
use std::ptr::{self, from_mut};
use std::rc::Rc;

#[repr(C)]
struct Descriptor {
    first: *mut u8,
    offset: isize,
    element_size: usize,
    version: i32,
    rank: i8,
    type_and_attributes: [u8; 3],
    /// The unit of the strides, in bytes.
    span: isize,
}

/// `rank` of these follow a descriptor.
#[derive(Clone, Copy)]
#[repr(C)]
struct Dimension {
    stride: isize,
    lower_bound: isize,
    upper_bound: isize,
}

/// One buffer of one call. Each constructor must be given the address of a descriptor that gfortran has made.
pub struct Section {
    first: *mut u8,
    element_size: usize,
    /// Of every element, from the first. Empty if there are no gaps.
    offsets: Vec<isize>,
    copy: Option<Vec<u8>>,
    copies_back: bool,
    /// A count and a datatype that take the place of the program's.
    replacement: Option<(i64, i32)>,
}

impl Section {
    pub unsafe fn first_element(descriptor: *mut u8) -> Section {
        // SAFETY: the caller passes a descriptor.
        let Descriptor { first, element_size, .. } = unsafe { descriptor.cast::<Descriptor>().read() };
        Section { first, element_size, offsets: Vec::new(), copy: None, copies_back: false, replacement: None }
    }

    unsafe fn whole(descriptor: *mut u8) -> Section {
        // SAFETY: the caller passes a descriptor, which its dimensions follow.
        let (mut section, span, dimensions) = unsafe {
            let head = descriptor.cast::<Descriptor>();
            let dimensions = std::slice::from_raw_parts(head.add(1).cast::<Dimension>(), (*head).rank as usize);
            (Section::first_element(descriptor), (*head).span, dimensions)
        };
        // An assumed-size array has no last length, and no gaps.
        let shape = dimensions.iter().map(|it| (it.upper_bound - it.lower_bound + 1, it.stride * span));
        let packed = shape.clone().try_fold(section.element_size as isize, |bytes, (len, stride)| {
            (len == 1 || stride == bytes).then_some(bytes * len)
        });
        if packed.is_none() {
            section.offsets = shape.fold(vec![0], |inner, (len, stride)| {
                (0..len).flat_map(|index| inner.iter().map(move |offset| index * stride + offset)).collect()
            });
        }
        section
    }

    /// For a call that is done with the buffer when it returns.
    pub unsafe fn copied(descriptor: *mut u8, copies_back: bool) -> Section {
        // SAFETY: the caller passes a descriptor.
        let mut section = unsafe { Section::whole(descriptor) };
        if !section.offsets.is_empty() {
            let mut copy = vec![0; section.offsets.len() * section.element_size];
            for (element, packed) in section.elements().zip(copy.chunks_exact_mut(section.element_size)) {
                // SAFETY: the descriptor says that the element is there.
                unsafe { ptr::copy_nonoverlapping(element, packed.as_mut_ptr(), packed.len()) };
            }
            (section.copy, section.copies_back) = (Some(copy), copies_back);
        }
        section
    }

    /// For a call that keeps the buffer: the gaps go into a datatype. `count` and `datatype` are the next arguments.
    pub unsafe fn described(
        descriptor: *mut u8,
        count: *mut u8,
        is_wide: bool,
        datatype: *mut u8,
        call: &str,
    ) -> Section {
        // SAFETY: the caller passes a descriptor.
        let mut section = unsafe { Section::whole(descriptor) };
        if section.offsets.is_empty() {
            return section;
        }
        let width = if is_wide { const { &Param::c("count", true) } } else { const { &Param::c("count", false) } };
        // SAFETY: Fortran passes both by reference.
        let (count, datatype) = unsafe { (Raw::new(count as i64, width).load_bits(0), datatype.cast::<i32>().read()) };
        let _entered = lock::enter();
        // The procedure itself reports a bad count or datatype.
        if let (1.., Ok(item)) = (count, Handle::<Rc<Datatype>>::from_bits(datatype.into()).get()) {
            let Some(with_gaps) = section.datatype(count as usize, &item) else { refuse(call) };
            section.replacement = Some((1, Handle::new(with_gaps).bits() as i32));
        }
        section
    }

    pub unsafe fn without_gaps(descriptor: *mut u8, call: &str) -> Section {
        // SAFETY: the caller passes a descriptor.
        let section = unsafe { Section::whole(descriptor) };
        if section.offsets.is_empty() { section } else { refuse(call) }
    }

    /// None unless each item lies within one element.
    fn datatype(&self, count: usize, item: &Rc<Datatype>) -> Option<Rc<Datatype>> {
        let extent = usize::try_from(item.extent()).ok().filter(|extent| self.element_size.is_multiple_of(*extent))?;
        let positions = (0..count).map(|index| index * extent);
        let displacements = positions
            .map(|at| Some((self.offsets.get(at / self.element_size)? + (at % self.element_size) as isize) as i64))
            .collect::<Option<_>>()?;
        let datatype = item.derive(Recipe::IndexedBlock { blocklength: 1, displacements, unit: Unit::Bytes }).ok()?;
        datatype.commit();
        Some(datatype)
    }

    fn elements(&self) -> impl Iterator<Item = *mut u8> {
        self.offsets.iter().map(|offset| self.first.wrapping_offset(*offset))
    }

    pub fn address(&mut self) -> *mut u8 {
        self.copy.as_mut().map_or(self.first, Vec::as_mut_ptr)
    }

    /// The buffer, count and datatype to pass on.
    pub fn arguments(&mut self, count: *mut u8, datatype: *mut u8) -> (*mut u8, *mut u8, *mut u8) {
        match &mut self.replacement {
            Some((count, datatype)) => (self.first, from_mut(count).cast(), from_mut(datatype).cast()),
            None => (self.first, count, datatype),
        }
    }
}

impl Drop for Section {
    fn drop(&mut self) {
        if let Some(copy) = self.copy.as_ref().filter(|_| self.copies_back) {
            for (element, packed) in self.elements().zip(copy.chunks_exact(self.element_size)) {
                // SAFETY: the descriptor says that the element is there, and the call that it may be written.
                unsafe { ptr::copy_nonoverlapping(packed.as_ptr(), element, packed.len()) };
            }
        }
        if let Some((_, datatype)) = self.replacement {
            let _entered = lock::enter();
            drop(Handle::<Rc<Datatype>>::from_bits(datatype.into()).free());
        }
    }
}

fn refuse(call: &str) -> ! {
    end_job(1, &format!("{call}: a buffer is an array section with gaps, which this call cannot take"))
}
