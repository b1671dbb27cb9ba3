//! Futures that run in the background of every wait.
//!
//! There are no wakers: every step of progress polls every task. Tasks are few, and a poll that finds nothing new
//! is a handful of loads.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

#[inline(always)]
pub fn poll_once<F: Future + ?Sized>(future: Pin<&mut F>) -> Option<F::Output> {
    match future.poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(output) => Some(output),
        Poll::Pending => None,
    }
}

/// Waits for a condition that some message or some ring of the doorbell will bring about.
pub fn until(mut holds: impl FnMut() -> bool) -> impl Future<Output = ()> {
    std::future::poll_fn(move |_| if holds() { Poll::Ready(()) } else { Poll::Pending })
}

/// The result of a background future. Dropping it lets the future finish alone.
pub struct Task<T>(Rc<RefCell<Option<T>>>);

impl<T> Task<T> {
    pub(super) fn done(output: T) -> Task<T> {
        Task(Rc::new(Some(output).into()))
    }

    /// One with no future behind it, and the function that completes it.
    pub(super) fn promised() -> (Task<T>, impl FnOnce(T)) {
        let output = Rc::<RefCell<Option<T>>>::default();
        (Task(output.clone()), move |value| drop(output.replace(Some(value))))
    }

    pub fn is_complete(&self) -> bool {
        self.0.borrow().is_some()
    }

    pub fn peek(&self) -> Option<T>
    where
        T: Clone,
    {
        self.0.borrow().clone()
    }
}

#[derive(Default)]
pub struct Tasks {
    queue: RefCell<VecDeque<Pin<Box<dyn Future<Output = ()>>>>>,
    /// Those in the queue and those being polled.
    alive: Cell<usize>,
}

impl Tasks {
    pub fn spawn(&self, future: impl Future<Output = ()> + 'static) {
        self.alive.update(|alive| alive + 1);
        self.step(Box::pin(future));
    }

    /// Gives the output if one poll is enough, and otherwise leaves the rest to a task.
    #[inline]
    pub fn try_at_once<T: 'static>(&self, future: impl Future<Output: Into<T>> + 'static) -> Result<T, Task<T>> {
        let mut future = Box::pin(future);
        self.alive.update(|alive| alive + 1);
        if let Some(output) = poll_once(future.as_mut()) {
            self.alive.update(|alive| alive - 1);
            return Ok(output.into());
        }
        let task = Task(Rc::default());
        let output = task.0.clone();
        self.queue.borrow_mut().push_back(Box::pin(async move { drop(output.replace(Some(future.await.into()))) }));
        Err(task)
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.alive.get() == 0
    }

    /// Whether the caller may be a task, which must not linger.
    #[inline]
    pub fn is_polling(&self) -> bool {
        self.alive.get() != self.queue.borrow().len()
    }

    /// Says whether any task finished.
    pub fn poll_all(&self) -> bool {
        let mut finished = false;
        let count = self.queue.borrow().len();
        for _ in 0..count {
            let Some(task) = self.queue.borrow_mut().pop_front() else { break };
            finished |= self.step(task);
        }
        finished
    }

    /// The task is out of the queue meanwhile, as a callback in it may let others into the library.
    fn step(&self, mut task: Pin<Box<dyn Future<Output = ()>>>) -> bool {
        let finished = poll_once(task.as_mut()).is_some();
        match finished {
            true => self.alive.set(self.alive.get() - 1),
            false => self.queue.borrow_mut().push_back(task),
        }
        finished
    }
}
