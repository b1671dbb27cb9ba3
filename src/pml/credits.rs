//! Credit-based flow control, which bounds what a rank holds of eager messages that it has no receive for.

/// What the messages of a job's ranks may take, unreceived, at any one of them.
const UNEXPECTED_BUDGET: usize = 128 << 20;
/// Programs rely on buffering, so a pair has this much however large the job is. It covers the eager limit of a large host.
const LEAST_CREDITS: usize = 384 << 10;
/// Both sides must arrive at the same figure, and jobs do not know each other's size.
const CREDITS_BETWEEN_JOBS: usize = 4 << 20;
/// What it takes to keep a message, beside its bytes.
const MESSAGE_OVERHEAD: usize = 256;

/// In bytes, with one peer.
pub struct Credits {
    /// What this rank may still send eagerly.
    pub available: usize,
    /// What it owes for messages that have found their receives.
    owed: usize,
    /// A quarter of the initial credits: the most that a receiver holds back.
    threshold: usize,
}

impl Credits {
    /// `job_size` is `None` for a peer of another job.
    pub fn initial(job_size: Option<u32>) -> Credits {
        let available =
            job_size.map_or(CREDITS_BETWEEN_JOBS, |size| (UNEXPECTED_BUDGET / size as usize).max(LEAST_CREDITS));
        Credits { available, owed: 0, threshold: available / 4 }
    }

    /// The longest message that credits are sure to cover once the receiver has caught up.
    pub fn longest(&self) -> usize {
        3 * self.threshold - MESSAGE_OVERHEAD
    }

    #[inline(always)]
    pub fn cover(&self, len: usize) -> bool {
        len + MESSAGE_OVERHEAD <= self.available
    }

    #[inline(always)]
    pub fn spend(&mut self, len: usize) {
        self.available -= len + MESSAGE_OVERHEAD;
    }

    /// An eager message has found its receive. Gives the credits to return, if it is time.
    #[inline(always)]
    pub fn release(&mut self, len: usize) -> Option<usize> {
        self.owed += len + MESSAGE_OVERHEAD;
        (self.owed > self.threshold).then(|| std::mem::take(&mut self.owed))
    }
}

#[test]
fn no_size_of_job_clips_the_eager_limit_of_a_large_host() {
    for size in [192, 32 * 192, 1 << 20] {
        assert!(Credits::initial(Some(size)).longest() >= crate::tuning::BLOCKING_EAGER_LIMIT.start);
    }
}
