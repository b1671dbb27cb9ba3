//! Futures that run in the background of every wait. A step of progress polls only those that have been woken.

use smallvec::SmallVec;
use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, RawWaker, RawWakerVTable, Waker};

type BoxedFuture = Pin<Box<dyn Future<Output = ()>>>;

/// A waker's data is a [`Slot`], or null for a blocking call, which polls its future in every step anyway.
static VTABLE: RawWakerVTable = RawWakerVTable::new(|slot| RawWaker::new(slot, &VTABLE), wake, wake, |_| ());

unsafe fn wake(slot: *const ()) {
    // SAFETY: slots are never freed, and wakers stay inside the library, whose lock keeps its threads apart.
    if let Some(slot) = unsafe { slot.cast::<Slot>().as_ref() } {
        slot.wake();
    }
}

#[inline(always)]
fn poll_in<F: Future + ?Sized>(slot: *const Slot, future: Pin<&mut F>) -> Option<F::Output> {
    // SAFETY: the table's functions take a slot or null.
    let waker = std::mem::ManuallyDrop::new(unsafe { Waker::new(slot.cast(), &VTABLE) });
    match future.poll(&mut Context::from_waker(&waker)) {
        Poll::Ready(output) => Some(output),
        Poll::Pending => None,
    }
}

/// For a caller that will poll again without being woken.
#[inline(always)]
pub fn poll_once<F: Future + ?Sized>(future: Pin<&mut F>) -> Option<F::Output> {
    poll_in(std::ptr::null(), future)
}

/// Waits for a condition that nobody here announces, such as a store by another rank. It is tested in every step.
pub fn until(mut holds: impl FnMut() -> bool) -> impl Future<Output = ()> {
    until_woken(move |waker| {
        holds() || {
            waker.wake_by_ref();
            false
        }
    })
}

/// Waits for a condition, which leaves the waker with whatever will change it.
pub fn until_woken(mut holds: impl FnMut(&Waker) -> bool) -> impl Future<Output = ()> {
    std::future::poll_fn(move |context| if holds(context.waker()) { Poll::Ready(()) } else { Poll::Pending })
}

/// The tasks that wait for one event.
#[derive(Default)]
pub struct Waiters(RefCell<SmallVec<[Waker; 1]>>);

impl Waiters {
    pub fn add(&self, waker: &Waker) {
        let mut wakers = self.0.borrow_mut();
        if !waker.data().is_null() && !wakers.last().is_some_and(|last| last.will_wake(waker)) {
            wakers.push(waker.clone());
        }
    }

    pub fn wake_all(&self) {
        self.0.take().into_iter().for_each(Waker::wake);
    }
}

/// The result of a background future. Dropping it lets the future finish alone.
pub struct Task<T>(Rc<RefCell<Option<T>>>);

impl<T> Task<T> {
    /// One with no future behind it, and the function that completes it.
    pub fn promised() -> (Task<T>, impl FnOnce(T)) {
        let output = Rc::<RefCell<Option<T>>>::default();
        (Task(output.clone()), move |value| drop(output.replace(Some(value))))
    }

    pub fn done(output: T) -> Task<T> {
        Task(Rc::new(Some(output).into()))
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

/// The place of one task after another. A waker that outlives its task only causes a needless poll.
struct Slot {
    tasks: &'static Tasks,
    future: Cell<Option<BoxedFuture>>,
    state: Cell<State>,
    calls_program: Cell<bool>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Vacant,
    Asleep,
    Woken,
    Running,
    /// It has woken itself, to be polled in the next step. That is no sign of progress.
    Yielded,
}

impl Slot {
    #[inline]
    fn wake(&'static self) {
        match self.state.get() {
            State::Asleep => {
                self.state.set(State::Woken);
                self.tasks.ready.borrow_mut().push_back(self);
            }
            State::Running => self.state.set(State::Yielded),
            State::Vacant | State::Woken | State::Yielded => {}
        }
    }
}

#[derive(Default)]
pub struct Tasks {
    ready: RefCell<VecDeque<&'static Slot>>,
    vacant: RefCell<Vec<&'static Slot>>,
    /// More than one, if a callback in a task has let another thread into the library.
    running: Cell<usize>,
    /// Whether the task that is being spawned has said that it calls the program.
    calls_program: Cell<bool>,
}

impl Tasks {
    /// Gives the output if one poll is enough, and otherwise leaves the rest to a task.
    #[inline]
    pub fn spawn<T: 'static>(&'static self, future: impl Future<Output: Into<T>> + 'static) -> Result<T, Task<T>> {
        let vacant = self.vacant.borrow_mut().pop();
        let slot = vacant.unwrap_or_else(|| {
            Box::leak(Box::new(Slot {
                tasks: self,
                future: Cell::new(None),
                state: Cell::new(State::Vacant),
                calls_program: Cell::new(false),
            }))
        });
        let mut future = Box::pin(future);
        self.calls_program.set(false);
        if let Some(output) = self.run(slot, future.as_mut()) {
            return Ok(output.into());
        }
        slot.calls_program.set(self.calls_program.get());
        let (task, complete) = Task::promised();
        self.suspend(slot, Box::pin(async move { complete(future.await.into()) }));
        Err(task)
    }

    #[inline]
    fn run<F: Future + ?Sized>(&self, slot: &'static Slot, future: Pin<&mut F>) -> Option<F::Output> {
        slot.state.set(State::Running);
        self.running.update(|running| running + 1);
        let output = poll_in(slot, future);
        self.running.update(|running| running - 1);
        if output.is_some() {
            slot.state.set(State::Vacant);
            self.vacant.borrow_mut().push(slot);
        }
        output
    }

    fn suspend(&self, slot: &'static Slot, future: BoxedFuture) {
        slot.future.set(Some(future));
        match slot.state.get() {
            State::Yielded => self.ready.borrow_mut().push_back(slot),
            _ => slot.state.set(State::Asleep),
        }
    }

    #[inline]
    pub fn ready(&self) -> usize {
        self.ready.borrow().len()
    }

    /// Whether the caller may be a task, which must not spin.
    #[inline]
    pub fn is_running(&self) -> bool {
        self.running.get() > 0
    }

    /// For work that runs callbacks of the program. If it is a task, it says so in its first poll.
    #[inline]
    pub fn note_callbacks(&self) {
        self.calls_program.set(true);
    }

    /// Polls those that are ready now. Says whether any has moved on.
    pub fn poll_ready(&self) -> bool {
        self.poll_those(|_| true)
    }

    pub fn poll_without_callbacks(&self) -> bool {
        self.poll_those(|slot| !slot.calls_program.get())
    }

    #[inline(always)]
    fn poll_those(&self, may_run: impl Fn(&Slot) -> bool) -> bool {
        let mut moved = false;
        for _ in 0..self.ready() {
            let Some(slot) = self.ready.borrow_mut().pop_front() else { break };
            if !may_run(slot) {
                self.ready.borrow_mut().push_back(slot);
                continue;
            }
            let mut future = slot.future.take().expect("a task that is ready has its future");
            moved |= slot.state.get() == State::Woken;
            match self.run(slot, future.as_mut()) {
                Some(()) => moved = true,
                None => self.suspend(slot, future),
            }
        }
        moved
    }
}
