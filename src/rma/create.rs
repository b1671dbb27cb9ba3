//! Making a window. The ranks of each host share one block: their locks, then any memory that the library allocates.

use super::control::Control;
use super::epochs::Epoch;
use super::exposed::Exposed;
use super::hints::NONCONTIGUOUS;
use super::memory::{self, Block, PAGE};
use super::operation::Memory;
use super::origin_queue::OriginQueues;
use super::target::{Direct, Path, Target};
use super::target_handler::TargetHandler;
use super::{Flavor, Window};
use crate::coll::Sequence;
use crate::comm::Comm;
use crate::comm::wire::allgather;
use crate::ensure;
use crate::error::Result;
use crate::object::{Common, Info};
use crate::sys::valgrind;
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};
use std::cell::{Cell, RefCell};
use std::ptr::NonNull;
use std::rc::Rc;

/// Where a window's memory comes from.
#[derive(Clone, Copy)]
pub enum Source {
    /// The program keeps it valid until the window is freed.
    Given(*mut u8),
    Allocated,
    Shared,
    Dynamic,
}

pub struct WindowArguments {
    pub source: Source,
    pub size: usize,
    pub disp_unit: usize,
    pub hints: Info,
}

impl WindowArguments {
    fn flavor(&self) -> Flavor {
        match self.source {
            Source::Given(_) => Flavor::Created,
            Source::Allocated => Flavor::Allocated,
            Source::Shared => Flavor::Shared,
            Source::Dynamic => Flavor::Dynamic,
        }
    }

    fn is_contiguous(&self) -> bool {
        self.flavor() == Flavor::Shared && self.hints.parsed(NONCONTIGUOUS) != Some(true)
    }

    fn info(&self) -> RankInfo {
        let alignment = if self.is_contiguous() { 1 } else { memory::alignment_in(&self.hints).min(PAGE) };
        let address = if let Source::Given(base) = self.source { base.expose_provenance() } else { 0 };
        RankInfo { size: self.size, disp_unit: self.disp_unit, alignment, address }
    }
}

/// What each rank tells the others first.
#[derive(Serialize, Deserialize)]
struct RankInfo {
    size: usize,
    disp_unit: usize,
    /// Of the memory that the library allocates. Segments that must be contiguous have 1.
    alignment: usize,
    address: usize,
}

/// A rank of this host, and the offsets of its parts in the host's block.
struct LocalRank {
    rank: u32,
    control: usize,
    memory: usize,
}

/// When an origin needs a target's help.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Need {
    Nothing,
    InFences,
    Always,
}

impl Need {
    fn of(target: &Target) -> Need {
        match &target.path {
            Path::Direct(Direct { memory: Memory::Mapped(_), .. }) => Need::Nothing,
            Path::Direct(_) => Need::InFences,
            Path::Messages => Need::Always,
        }
    }
}

struct Builder<'a> {
    comm: &'a Comm,
    flavor: Flavor,
    infos: Vec<RankInfo>,
    /// In the order of their ranks.
    local_ranks: Vec<LocalRank>,
    block_len: usize,
}

impl Window {
    /// Collective. If it fails anywhere, or any rank's arguments were refused, it fails everywhere.
    pub async fn new(parent: &Comm, arguments: Result<WindowArguments>) -> Result<Rc<Window>> {
        parent.require_intra()?;
        let comm = parent.dup().await?;
        let sequence = comm.coll().begin();
        let infos = allgather(&sequence, arguments.as_ref().map(WindowArguments::info).map_err(Clone::clone)).await;
        let arguments = arguments?;
        let (flavor, is_contiguous) = (arguments.flavor(), arguments.is_contiguous());
        let builder = Builder::new(&comm, flavor, infos?)?;

        let parts = builder.host_block(&sequence).await?.map(|block| (builder.targets(&block), block));
        let need = |(targets, _): &(Vec<Target>, _)| targets.iter().map(Need::of).max();
        let need =
            allgather(&sequence, parts.as_ref().map(need).map_err(Clone::clone)).await?.into_iter().flatten().max();
        let (targets, block) = parts?;

        let Path::Direct(Direct { memory: Memory::Mapped(base), control, .. }) = targets[comm.rank() as usize].path
        else {
            unreachable!("a process can reach its own memory")
        };
        if let Block::Host(region) = &block {
            // The program may pass this memory to system calls.
            valgrind::resume_tracking(region.start());
        }
        valgrind::mark_defined(base, arguments.size);
        let local_peers = builder.local_ranks.iter().map(|local| comm.group().proc(local.rank)).collect();
        // SAFETY: `targets` took the control from this block.
        let exposed = unsafe { Exposed::new((flavor != Flavor::Dynamic).then_some(base), control, local_peers, block) };
        let exposed = Rc::new(exposed);
        let handler = (need > Some(Need::Nothing)).then(|| TargetHandler::new(comm.channel().clone(), exposed.clone()));
        let window = Window {
            common: Common::default(),
            flavor,
            handler_task: handler.as_ref().filter(|_| need == Some(Need::Always)).map(TargetHandler::start),
            handler,
            queues: OriginQueues::new(comm.channel().clone(), flavor == Flavor::Dynamic),
            comm,
            exposed,
            targets,
            epochs: Default::default(),
            background: RefCell::default(),
            hints: RefCell::new([(NONCONTIGUOUS, flavor == Flavor::Shared && !is_contiguous)].into_iter().collect()),
            size: arguments.size as isize,
            disp_unit: arguments.disp_unit as i32,
        };
        let started = window.set_hints(&arguments.hints);
        // Only the target handler's thread can fail to start.
        if window.handler_task.is_some() { allgather(&sequence, started).await.map(drop) } else { started }?;
        Ok(Rc::new(window))
    }
}

impl<'a> Builder<'a> {
    fn new(comm: &'a Comm, flavor: Flavor, infos: Vec<RankInfo>) -> Result<Builder<'a>> {
        let pml = comm.pml();
        let is_local = |proc| {
            proc == pml.process.me()
                || pml.host_memory().is_some() && pml.process.host_of(proc) == pml.process.host_of(pml.process.me())
        };
        let ranks: Vec<u32> = (0..comm.size()).filter(|&rank| is_local(comm.group().proc(rank))).collect();
        let can_share = ranks.len() == infos.len();
        ensure!(can_share || flavor != Flavor::Shared, RmaShared, "comm has processes that cannot share memory");

        let is_allocated = matches!(flavor, Flavor::Allocated | Flavor::Shared);
        let mut block_len = (ranks.len() * size_of::<Control>()).next_multiple_of(PAGE);
        let mut local_ranks = Vec::new();
        for (index, rank) in ranks.into_iter().enumerate() {
            let info = &infos[rank as usize];
            // A sum that overflows stays at the top, and is refused as too much memory.
            let memory = block_len.checked_next_multiple_of(info.alignment).unwrap_or(usize::MAX);
            local_ranks.push(LocalRank { rank, control: index * size_of::<Control>(), memory });
            if is_allocated {
                block_len = memory.saturating_add(info.size);
            }
        }
        Ok(Builder { comm, flavor, infos, local_ranks, block_len })
    }

    /// Collective: the first rank of each host allocates. The inner error is one that only this rank knows of.
    async fn host_block(&self, sequence: &Sequence) -> Result<Result<Block>> {
        let owner = (self.local_ranks.len() > 1).then(|| self.local_ranks[0].rank);
        Ok(sequence
            .share_region(owner, self.block_len)
            .await?
            .map_or_else(|| self.private_block(), |region| Ok(Block::Host(region))))
    }

    fn private_block(&self) -> Result<Block> {
        let block = Block::private(self.block_len, PAGE)?;
        // SAFETY: the block starts with room for a control, and is aligned for it.
        unsafe { block.start().cast::<Control>().write(Control::default()) };
        Ok(block)
    }

    fn targets(&self, block: &Block) -> Vec<Target> {
        let mut local_ranks = self.local_ranks.iter().peekable();
        let target = |(rank, info): (u32, &RankInfo)| {
            let direct = match local_ranks.next_if(|local| local.rank == rank) {
                Some(local) => self.reach(local, block).map(|memory| {
                    let control =
                        NonNull::new(block.start().wrapping_add(local.control).cast()).expect("it is in a block");
                    Direct { memory, control }
                }),
                None => None,
            };
            let path = direct.map_or(Path::Messages, Path::Direct);
            Target { size: info.size, disp_unit: info.disp_unit, path, epoch: Cell::new(Epoch::Closed) }
        };
        (0..).zip(&self.infos).map(target).collect()
    }

    /// How this process can get at a local peer's memory without its help, if it can.
    fn reach(&self, local: &LocalRank, block: &Block) -> Option<Memory> {
        let (pml, info) = (self.comm.pml(), &self.infos[local.rank as usize]);
        let proc = self.comm.group().proc(local.rank);
        let in_block = Memory::Mapped(block.start().wrapping_add(local.memory));
        match self.flavor {
            // Among contiguous segments, programs count from the address of an empty one too.
            Flavor::Shared if info.size == 0 && info.alignment > 1 => Some(Memory::Mapped(std::ptr::null_mut())),
            Flavor::Shared => Some(in_block),
            Flavor::Allocated => (proc == pml.process.me() || pml.shares_memory_with(proc)).then_some(in_block),
            _ if proc == pml.process.me() => Some(Memory::Mapped(std::ptr::with_exposed_provenance_mut(info.address))),
            // Only a dynamic window's owner knows what is attached to it.
            Flavor::Dynamic => None,
            _ if !pml.shares_memory_with(proc) => None,
            _ if info.size == 0 => Some(Memory::Mapped(std::ptr::null_mut())),
            _ => pml.attachable_pid(proc).map(|pid| Memory::Attached { pid: Pid::from_raw(pid), base: info.address }),
        }
    }
}
