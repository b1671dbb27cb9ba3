//! An error, and the calls that take part in it.

use starling::diagnose::labels::Call;

pub struct Finding {
    pub headline: String,
    /// A rank, its call unless the fault is that it made none, and what it does there.
    pub sides: Vec<(u32, Option<Call>, String)>,
}

impl Finding {
    pub fn new(headline: impl Into<String>) -> Finding {
        Finding { headline: headline.into(), sides: Vec::new() }
    }

    pub fn with(mut self, rank: u32, call: impl Into<Option<Call>>, action: impl Into<String>) -> Finding {
        self.sides.push((rank, call.into(), action.into()));
        self
    }
}
