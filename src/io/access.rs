//! Reads and writes. Every kind is one future: the blocking calls wait for it, and the others make it a request.

use super::agree::Assembly;
use super::amode::Direction;
use super::file::File;
use super::independent::Job;
use super::representation::Items;
use super::shared_pointer::FIRST_FREE_TAG;
use super::two_phase::Collective;
use super::view::View;
use crate::datatype::Buffer;
use crate::error::Result;
use crate::pml::Status;
use crate::{ensure, error};
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;

#[derive(Clone, Copy)]
pub enum Position {
    /// So many etypes into the view.
    At(i64),
    Individual,
    /// In a collective access, the ranks take their turns in order.
    Shared,
}

pub struct Access {
    pub direction: Direction,
    pub position: Position,
    pub items: Items,
    pub is_collective: bool,
}

/// An access whose arguments are good, and whose data is in the file's representation.
struct Prepared {
    access: Access,
    view: Rc<View>,
    bytes: Buffer,
    /// A rank that could not convert its data still joins a collective access, with none.
    converted: Result<()>,
    etypes: u64,
    /// Unless the shared pointer is yet to say.
    offset: Option<u64>,
    /// The access's place among the collectives, and the tag of its messages.
    turn: Option<(Assembly, i32)>,
}

impl File {
    /// Checks the arguments and moves the individual pointer at once. The future does the rest.
    pub fn start(self: &Rc<Self>, access: Access) -> Result<impl Future<Output = Result<Status>> + use<>> {
        self.amode().permit(access.direction)?;
        let view = self.view();
        let bytes = match access.direction {
            Direction::Read => view.representation.destination(&access.items),
            Direction::Write => view.representation.encode(&access.items),
        };
        let (bytes, converted) = match bytes {
            Err(failure) if access.is_collective => (Buffer::empty(), Err(failure)),
            bytes => (bytes?, Ok(())),
        };
        let (len, unit) = (bytes.len(), view.etype_size);
        ensure!(
            len.is_multiple_of(unit),
            Type,
            "the data has {len} bytes, which is not a whole number of etypes of {unit}"
        );
        let etypes = (len / unit) as u64;
        let offset = match access.position {
            Position::At(offset) => {
                self.amode().permit_random_access()?;
                Some(offset.try_into().map_err(|_| error!(Arg, "offset is {offset}; it must not be negative"))?)
            }
            Position::Individual => {
                view.range(self.position()?, len)?;
                Some(self.pointer.replace(self.pointer.get() + etypes))
            }
            Position::Shared => None,
        };
        let turn = access.is_collective.then(|| {
            let begun = self.collectives_begun.replace(self.collectives_begun.get().wrapping_add(1));
            (Assembly::of(&self.comm), FIRST_FREE_TAG + (begun % (1 << 30)) as i32)
        });
        Ok(self.clone().complete(Prepared { access, view, bytes, converted, etypes, offset, turn }))
    }

    async fn complete(self: Rc<Self>, prepared: Prepared) -> Result<Status> {
        let Prepared {
            access: Access { direction, position, items, .. },
            view,
            bytes,
            converted,
            etypes,
            offset,
            turn,
        } = prepared;
        let offset = match (offset, &turn) {
            (Some(offset), _) => offset,
            (None, None) => self.shared_pointer.advance(etypes).await?,
            (None, Some((assembly, _))) => self.advance_in_order(assembly, etypes).await?,
        };
        let range = view.range(offset, bytes.len())?;
        let job = Job { storage: &self.storage, tiling: &view.tiling, range, data: &bytes, direction };
        let is_atomic = self.is_atomic();
        let moved = match turn.filter(|_| self.comm.size() > 1) {
            None => converted.and_then(|()| job.run(is_atomic))?,
            Some((ref assembly, tag)) => {
                let (channel, candidates, hints) = (self.comm.channel(), &self.candidates, self.hints.borrow().clone());
                let moved = match position {
                    // Ranks that take turns in one view do not interleave.
                    Position::Shared => job.run(is_atomic),
                    _ => Collective { assembly, channel, tag, candidates, hints, is_atomic }.run(&job).await?,
                };
                assembly.agree(converted.and(moved)).await?
            }
        };
        let bytes = match direction {
            Direction::Read => view.representation.decode(&bytes, moved, &items)?,
            Direction::Write if moved == bytes.len() => items.buffer.len(),
            Direction::Write => return Err(error!(Io, "cannot write {} bytes: the view is empty", bytes.len())),
        };
        Ok(Status { bytes, ..Status::EMPTY })
    }

    /// Moves the shared pointer past the data of all ranks. Returns where this rank's starts.
    async fn advance_in_order(&self, assembly: &Assembly, etypes: u64) -> Result<u64> {
        let all = assembly.gather([etypes]).await?;
        let before = |rank: u32| all[..rank as usize].as_flattened().iter().sum::<u64>();
        let start =
            assembly.once(|| Ok(self.shared_pointer.at_root().fetch_add(before(assembly.size), Relaxed))).await?;
        Ok(start + before(assembly.rank))
    }

    /// The first half of a split collective, which does all the work.
    pub async fn begin_split(self: &Rc<Self>, access: Access) -> Result<()> {
        ensure!(self.split.get().is_none(), Io, "another split collective access to the file has not ended");
        self.split.set(Some((access.direction, self.start(access)?.await?)));
        Ok(())
    }

    pub fn end_split(&self, direction: Direction) -> Result<Status> {
        let begun = self.split.get().filter(|&(begun, _)| begun == direction);
        let (_, status) = begun.ok_or_else(|| error!(Io, "no such split collective access to the file has begun"))?;
        self.split.set(None);
        Ok(status)
    }
}
