//! What the message layer counts, for tools.

/// Totals since the start, of events off the path of a short message.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counters {
    /// Sends that waited for their receive, being long or out of credit.
    pub offers: u64,
    /// Bytes copied straight between two processes.
    pub direct_bytes: u64,
    /// Times that a frame found no room in its transport.
    pub stalls: u64,
    pub sleeps: u64,
}

/// How much is there now.
#[derive(Clone, Copy, Debug)]
pub struct Levels {
    pub posted_receives: usize,
    pub unexpected_messages: usize,
    /// Processes that this one has exchanged messages with.
    pub peers: usize,
}
