//! Packed copies of sections, for the calls in which no datatype can stand for one buffer's gaps.

use super::descriptor::Section;
use crate::capi::arg::Handle;
use starling::comm::Comm;
use starling::datatype::Buffer;
use starling::error::Result;
use starling::pml::Request;
use starling::progress::until;
use std::rc::Rc;
use std::slice;

pub struct Staged {
    section: Section,
    packed: Buffer,
    /// What the copy held when the operation began, if that may write to it.
    before: Option<Buffer>,
}

impl Staged {
    pub fn new(section: Section, is_written: bool) -> Result<Staged> {
        let before = is_written.then(|| Buffer::scratch(section.size())).transpose()?;
        Ok(Staged { packed: Buffer::scratch(section.size())?, section, before })
    }

    pub fn address(&self) -> *mut u8 {
        self.packed.address()
    }

    pub fn copy_in(&self) {
        let len = self.section.run;
        for (index, run) in self.section.runs().enumerate() {
            // SAFETY: the descriptor says that the run is there, and the copy has room for all of them.
            unsafe { self.address().add(index * len).copy_from_nonoverlapping(run, len) };
        }
        if let Some(before) = &self.before {
            before.copy_from(&self.packed);
        }
    }

    /// Stores only the bytes that have changed. The others may be no part of the operation, and in use elsewhere.
    pub fn copy_out(&self) {
        let Some(before) = &self.before else { return };
        // SAFETY: both are this object's own, and have been filled.
        let [now, before] = [&self.packed, before].map(|it| unsafe { slice::from_raw_parts(it.address(), it.len()) });
        let len = self.section.run;
        for ((run, now), before) in self.section.runs().zip(now.chunks_exact(len)).zip(before.chunks_exact(len)) {
            for (offset, (&byte, _)) in now.iter().zip(before).enumerate().filter(|(_, (now, before))| now != before) {
                // SAFETY: the descriptor says that the byte is there, and the operation was free to write it.
                unsafe { run.add(offset).write(byte) };
            }
        }
    }
}

/// Makes a collective's request copy out when it completes, and a persistent one also copy in at each start.
pub fn attach(staged: Vec<Staged>, request: Handle<Request>, comm: Rc<Comm>) -> Result<()> {
    let (staged, pml) = (Rc::<[Staged]>::from(staged), comm.pml());
    let copying_out = move |mut inner: Request, staged: Rc<[Staged]>| {
        Request::spawn(pml, async move {
            until(|| inner.is_complete()).await;
            staged.iter().for_each(Staged::copy_out);
            inner.finish()
        })
    };
    let inner = request.with(|request| std::mem::replace(request, Request::done()))?;
    let outer = match inner.restart().cloned() {
        None => copying_out(inner, staged),
        Some(restart) => Request::persistent(move || {
            staged.iter().for_each(Staged::copy_in);
            Ok(copying_out(restart.start()?, staged.clone()))
        }),
    };
    request.with(|request| *request = outer.owned_by(comm))
}
