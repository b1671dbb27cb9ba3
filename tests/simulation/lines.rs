//! A model of a machine's caches: who uses each line of shared memory, and which lines cross between sockets.

use crate::world::RUNNING;
use starling::counters::Counter;
use starling::sys::trace::{Access, OBSERVER};
use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};

const LINE: usize = 64;

#[derive(Debug, Default)]
pub struct Usage {
    /// The longest chain of lines that one rank has written and the next has then read.
    pub critical_path: usize,
    /// In any one epoch of the shared segment, or in the whole call if that has none.
    pub most_ranks_at_a_line: usize,
    /// The bytes that a socket has fetched from the other: the most on any host and in either direction.
    pub crossing: usize,
}

#[derive(Default)]
struct Line {
    ranks: Vec<u32>,
    epoch: u64,
    writer: Option<u32>,
    depth: usize,
    has_crossed: bool,
}

#[derive(Default)]
struct Model {
    /// By their start: the end, and the file and offset, of the mappings of hosts' memories.
    mappings: BTreeMap<usize, (usize, u64, usize)>,
    ranks_per_socket: u32,
    most_ranks: usize,
    lines: HashMap<(u64, usize), Line>,
    depths: HashMap<u32, usize>,
    fetched: HashMap<u32, usize>,
}

thread_local! {
    static MODEL: RefCell<Model> = RefCell::default();
}

fn shared_mappings() -> BTreeMap<usize, (usize, u64, usize)> {
    let (maps, hex) =
        (std::fs::read_to_string("/proc/self/maps").unwrap(), |text| usize::from_str_radix(text, 16).unwrap());
    let mapping = |line| {
        let (range, rest) = str::split_once(line, " rw-s ").unwrap();
        let (fields, (start, end)) = (Vec::from_iter(rest.split(' ')), range.split_once('-').unwrap());
        (hex(start), (hex(end), fields[2].parse().unwrap(), hex(fields[0])))
    };
    maps.lines().filter(|line| line.contains("memfd:host")).map(mapping).collect()
}

impl Model {
    fn note(&mut self, start: usize, len: usize, access: Access) {
        let mapping = self.mappings.range(..=start).next_back().filter(|(_, (end, ..))| start < *end && len > 0);
        let Some((base, &(_, file, offset))) = mapping else { return };
        let (process, first) = (RUNNING.get().expect("only ranks use their memory"), offset + start - base);
        let (rank, epoch) = (process.me().0, process.counters.get(Counter::SegmentCalls));
        let (depth, socket) = (self.depths.entry(rank).or_default(), rank / self.ranks_per_socket);
        for index in first / LINE..=(first + len - 1) / LINE {
            let line = self.lines.entry((file, index)).or_default();
            if line.epoch < epoch {
                line.epoch = epoch;
                line.ranks.clear();
            }
            if !line.ranks.contains(&rank) {
                line.ranks.push(rank);
                self.most_ranks = self.most_ranks.max(line.ranks.len());
            }
            if let Some(writer) = line.writer.filter(|&writer| access != Access::Write && writer != rank) {
                *depth = (*depth).max(line.depth + 1);
                if writer / self.ranks_per_socket != socket && !std::mem::replace(&mut line.has_crossed, true) {
                    *self.fetched.entry(socket).or_default() += LINE;
                }
            }
            if access != Access::Read {
                (line.writer, line.depth, line.has_crossed) = (Some(rank), *depth, false);
            }
        }
    }
}

/// Consecutive ranks fill a socket. The work must have run before, so that its memory is mapped.
pub fn measure(ranks_per_socket: u32, work: impl FnOnce()) -> Usage {
    MODEL.set(Model { mappings: shared_mappings(), ranks_per_socket, ..Model::default() });
    OBSERVER.set(Some(|start, len, access| MODEL.with_borrow_mut(|model| model.note(start, len, access))));
    work();
    OBSERVER.set(None);
    let Model { most_ranks, depths, fetched, .. } = MODEL.take();
    Usage {
        critical_path: depths.into_values().max().expect("the library traces its accesses in an unoptimized build"),
        most_ranks_at_a_line: most_ranks,
        crossing: fetched.into_values().max().unwrap_or(0),
    }
}
