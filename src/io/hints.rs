//! The hints of a file.

use crate::comm::MemoryKinds;
use crate::object::Info;

const LEAST_BUFFER: u64 = 1 << 10;
const MOST_BUFFER: u64 = 1 << 30;

#[derive(Clone)]
pub(super) struct Hints {
    pub collective_buffering: bool,
    /// The bytes that an aggregator handles at a time.
    pub cb_buffer_size: u64,
    /// The number of aggregators.
    pub cb_nodes: u32,
    pub file_perm: u32,
    ranks: u32,
    /// Hints that are only reported.
    others: Info,
}

impl Hints {
    pub fn new(ranks: u32, hosts: u32, others: Info) -> Hints {
        Hints { collective_buffering: true, cb_buffer_size: 4 << 20, cb_nodes: hosts, file_perm: 0o666, ranks, others }
    }

    /// Hints that are missing or malformed keep their values.
    pub fn update(&mut self, given: &Info) {
        self.collective_buffering = given.parsed("collective_buffering").unwrap_or(self.collective_buffering);
        self.cb_buffer_size =
            given.parsed("cb_buffer_size").unwrap_or(self.cb_buffer_size).clamp(LEAST_BUFFER, MOST_BUFFER);
        self.cb_nodes = given.parsed("cb_nodes").unwrap_or(self.cb_nodes).clamp(1, self.ranks);
        let permissions = given.get("file_perm").and_then(|octal| u32::from_str_radix(octal.trim(), 8).ok());
        self.file_perm = permissions.unwrap_or(self.file_perm);
        MemoryKinds::accept_assertion(given, &mut self.others);
    }

    pub fn to_info(&self) -> Info {
        let mut info = self.others.clone();
        info.set("collective_buffering", self.collective_buffering);
        info.set("cb_buffer_size", self.cb_buffer_size);
        info.set("cb_nodes", self.cb_nodes);
        info.set("file_perm", format_args!("{:04o}", self.file_perm));
        info
    }
}
