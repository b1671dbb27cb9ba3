//! The thread that does a file's nonblocking reads and writes. It never enters the library, and shares only the storage.

use super::storage::Storage;
use crate::counters::Counter;
use crate::error::{Class, Error, Result};
use crate::pml::Pml;
use crate::progress::{Turns, until};
use crate::sys::thread::spawn_quiet;
use std::cell::OnceCell;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};

/// Gives the bytes that it has moved.
pub(super) trait Job: FnOnce(&Storage) -> Result<usize> + Send + 'static {}
impl<F: FnOnce(&Storage) -> Result<usize> + Send + 'static> Job for F {}

type Outcome = std::result::Result<usize, (Class, String)>;

pub(super) struct Worker {
    pml: &'static Pml,
    storage: Arc<Storage>,
    /// From the first job on. The thread ends when this is dropped.
    thread: OnceCell<Thread>,
    /// Outcomes come in the order of their jobs, so only the oldest has to look.
    turns: Turns,
}

struct Thread {
    jobs: Sender<Box<dyn Job>>,
    outcomes: Receiver<Outcome>,
}

impl Worker {
    pub fn new(pml: &'static Pml, storage: Arc<Storage>) -> Worker {
        Worker { pml, storage, thread: OnceCell::new(), turns: Turns::new(&pml.progress) }
    }

    /// A process that can start no thread does the job at once.
    pub async fn run(&self, job: impl Job) -> Result<usize> {
        let Some(thread) = self.thread.get().or_else(|| self.start()) else { return job(&self.storage) };
        thread.jobs.send(Box::new(job)).expect("the thread lives");
        self.pml.process.counters.count(Counter::IoBackgroundJobs);
        let (_turn, mut outcome) = (self.turns.take().await, None);
        until(|| {
            // However long the device takes, this is no deadlock.
            self.pml.progress.activity.note();
            outcome = thread.outcomes.try_recv().ok();
            outcome.is_some()
        })
        .await;
        outcome.expect("it has come").map_err(|(class, message)| Error::new(class, format_args!("{message}")))
    }

    fn start(&self) -> Option<&Thread> {
        let ((jobs, queued), (finished, outcomes)) = (channel::<Box<dyn Job>>(), channel());
        let (storage, doorbell) = (self.storage.clone(), self.pml.progress.local_ranks.doorbell);
        let work = move || {
            for job in queued {
                let outcome = job(&storage).map_err(|error| (error.class(), error.to_string()));
                finished.send(outcome).expect("an access waits for its job");
                doorbell.ring();
            }
        };
        spawn_quiet("starling-file", work).ok()?;
        Some(self.thread.get_or_init(|| Thread { jobs, outcomes }))
    }
}
