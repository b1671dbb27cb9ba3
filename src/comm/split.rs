//! Splitting by colour, and by where processes run.

use super::contexts::Block;
use super::hardware::Resource;
use super::wire::{allgather, digest};
use super::{Comm, Pset};
use crate::coll::{BlockList, EqualBlocks, Series};
use crate::datatype::Buffer;
use crate::error::Result;
use crate::group::Group;
use crate::object::Info;
use crate::pml::Context;
use smallvec::SmallVec;
use std::rc::Rc;

const NO_COLOUR: u32 = u32::MAX;
const RESOURCE_KEY: &str = "mpi_hw_resource_type";

/// What each process tells the others: its colour, its key, and the first id of a block that it has reserved.
#[derive(Clone, Copy)]
struct Proposal([u8; 16]);

impl Proposal {
    fn new(colour: Option<u32>, key: i32, first: Context) -> Proposal {
        Proposal(
            (u128::from(first.0) << 64 | u128::from(key as u32) << 32 | u128::from(colour.unwrap_or(NO_COLOUR)))
                .to_le_bytes(),
        )
    }

    fn colour(self) -> u32 {
        u128::from_le_bytes(self.0) as u32
    }

    fn key(self) -> i32 {
        (u128::from_le_bytes(self.0) >> 32) as i32
    }

    fn block(self) -> Block {
        Block::starting_at(Context((u128::from_le_bytes(self.0) >> 64) as u64))
    }
}

/// What the processes of each part have in common.
pub enum Locality {
    SharedMemory,
    Resource(Resource),
    /// A process that is not confined to one instance is a part by itself.
    ResourceOrAlone(Resource),
    Pset(Pset),
    /// The largest resource that not all processes share.
    NextLevel,
}

impl Locality {
    /// The hardware resource that the hints name, if it is a known one.
    pub fn of_hardware(hints: &Info) -> Option<Locality> {
        match hints.get(RESOURCE_KEY)? {
            "mpi_shared_memory" => Some(Locality::SharedMemory),
            name => Resource::named(name).map(Locality::Resource),
        }
    }

    /// The process set or hardware resource that the hints name, if it is a known one.
    pub fn of_resource(hints: &Info) -> Option<Locality> {
        match hints.get("mpi_pset_name") {
            Some(name) => Pset::named(name).ok().map(Locality::Pset),
            None => Locality::of_hardware(hints),
        }
    }
}

/// Those of a group that propose this colour, in the order of their keys.
fn members(group: &Group, colour: u32, proposals: impl Iterator<Item = Proposal>) -> Group {
    let ranks = (0..group.size()).zip(proposals).filter(|(_, proposal)| proposal.colour() == colour);
    let mut ranks: SmallVec<[(i32, u32); 32]> = ranks.map(|(rank, proposal)| (proposal.key(), rank)).collect();
    ranks.sort_unstable();
    Group::from_procs(ranks.iter().map(|&(_, rank)| group.proc(rank)))
}

impl Comm {
    /// One allgather, for a caller that blocks. On an intercommunicator, a colour that only one side has gives no
    /// communicator.
    pub async fn split(&self, colour: Option<u32>, key: i32) -> Result<Option<Rc<Comm>>> {
        let (sequence, (local_offset, remote_offset)) =
            (self.everyone().begin_in(Series::Blocking), self.side_offsets());
        let all = sequence.conclude(Buffer::scratch(self.everyone_size() * size_of::<Proposal>())).await?;
        let mine = Proposal::new(colour, key, Block::reserve(self.pml).first());
        all.write((local_offset + self.rank) as usize * size_of::<Proposal>(), &mine.0);
        sequence.allgatherv(None, EqualBlocks::new(all.clone(), self.everyone_size() as u32).blocks()).await?;
        // SAFETY: the allgather has filled the buffer, which is this call's own.
        let proposals = unsafe { all.as_bytes() }.as_chunks().0.iter().copied().map(Proposal);

        let Some(colour) = colour else { return Ok(None) };
        let side = |offset: u32, group: &Group| members(group, colour, proposals.clone().skip(offset as usize));
        let remote = self.remote_group().map(|remote| side(remote_offset, remote));
        let first = proposals
            .clone()
            .find(|proposal| proposal.colour() == colour)
            .filter(|_| !remote.as_ref().is_some_and(Group::is_empty));
        Ok(first.map(|first| self.child(side(local_offset, &self.group), remote).activated(first.block())))
    }

    /// `MPI_Comm_split_type`. A process without a `locality`, or that has no single place in it, gets no communicator.
    pub async fn split_by(&self, locality: Option<Locality>, key: i32) -> Result<Option<Rc<Comm>>> {
        let mine = locality.as_ref().map_or(Vec::new(), |locality| self.places(locality));
        let all = allgather(&self.everyone().begin(), Ok(mine.clone())).await?;
        let shares = |places: &Vec<Option<u64>>, level: usize| places.get(level) == mine.get(level);
        let divides = |&level: &usize| all.iter().any(|places| !places.is_empty() && !shares(places, level));
        let is_unguided = matches!(locality, Some(Locality::NextLevel));
        let level = if is_unguided { (0..mine.len()).find(divides) } else { Some(0) };
        let level = level.filter(|&level| mine.get(level).is_some_and(Option::is_some));
        let colour = level.and_then(|level| all.iter().position(|places| shares(places, level)));

        let part = self.split(colour.map(|colour| colour as u32), key).await?;
        if let (Some(part), Some(level), true) = (&part, level, is_unguided) {
            part.hints.borrow_mut().set(RESOURCE_KEY, &Resource::all()[level].1);
        }
        Ok(part)
    }

    /// The level at which an unguided split made this communicator, as a hint that would guide one to it.
    pub fn level_hint(&self) -> Info {
        self.hints.read(|hints| hints.get(RESOURCE_KEY).map(|level| (RESOURCE_KEY, level)).into_iter().collect())
    }

    /// For each level of the locality, a number that is the same for the processes in this one's place.
    fn places(&self, locality: &Locality) -> Vec<Option<u64>> {
        let me = self.pml.process.me();
        let (name, host) = (self.pml.process.name_of(me), self.pml.process.host_of(me));
        let within = |resource: Resource| resource.instance().map(|instance| digest((host, resource, instance)));
        match *locality {
            Locality::SharedMemory => vec![Some(host)],
            Locality::Resource(resource) => vec![within(resource)],
            Locality::ResourceOrAlone(resource) => vec![within(resource).or(Some(digest(name)))],
            Locality::Pset(pset) => {
                let first = self.pml.process.name_of(pset.group(self.pml).proc(0));
                vec![self.session.as_ref().map(|_| digest((pset, first)))]
            }
            Locality::NextLevel => Resource::all().into_iter().map(|(resource, _)| within(resource)).collect(),
        }
    }
}
