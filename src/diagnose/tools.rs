//! Shows each call to the checker, the profiler and the tracer.

use super::call_record::{Action, CallRecord, RequestOp, RequestState, Timing};
use super::check::{CallInProgress, Checker};
use super::labels::PythonLine;
use super::notes::{Note, send_note};
use super::profile::{Profiler, Stopwatch};
use super::trace::Tracer;
use crate::comm::Comm;
use crate::pml::Envelope;
use crate::runtime::{self, Runtime};
use std::collections::HashMap;
use std::rc::Rc;
use std::thread::{self, ThreadId};

/// What only the C boundary knows.
#[derive(Clone, Copy)]
pub struct Handles {
    /// The communicators that the program holds.
    pub comms: fn() -> Vec<Rc<Comm>>,
    pub request_state: fn(i64) -> RequestState,
}

/// A `Place` is where a call puts a new request.
pub struct Tools<Place> {
    runtime: &'static Runtime,
    checker: Option<Checker>,
    profiler: Option<Profiler>,
    tracer: Option<Tracer>,
    /// The messages that have met their receives since a call last ended.
    matches: Vec<(Envelope, usize)>,
    /// What each persistent request does when it is started.
    persistent: HashMap<i64, CallRecord>,
    /// Threads and callbacks make calls overlap.
    calls: Vec<OpenCall<Place>>,
}

struct OpenCall<Place> {
    thread: ThreadId,
    name: &'static str,
    call_record: CallRecord,
    python: Option<PythonLine>,
    place: Option<Place>,
    in_progress: Option<CallInProgress>,
    stopwatch: Stopwatch,
}

impl<Place> Tools<Place> {
    pub(super) fn new(runtime: &'static Runtime, handles: Handles) -> Option<Self> {
        let wanted = runtime.job.tools();
        if wanted.check || wanted.trace {
            runtime.pml.log_matches();
        }
        (wanted.check || wanted.profile || wanted.trace).then(|| Tools {
            runtime,
            checker: wanted.check.then(|| Checker::new(runtime, handles.request_state)),
            profiler: wanted.profile.then(|| Profiler::new(runtime.pml)),
            tracer: wanted.trace.then(|| Tracer::new(runtime)),
            matches: Vec::new(),
            persistent: HashMap::new(),
            calls: Vec::new(),
        })
    }

    pub fn begin(
        &mut self,
        name: &'static str,
        call_record: CallRecord,
        python: Option<PythonLine>,
        place: Option<Place>,
    ) {
        self.follow_matches();
        if let Some(tracer) = &mut self.tracer {
            operations(&self.persistent, &call_record).for_each(|operation| tracer.expect(operation));
            if name == "MPI_Abort" {
                tracer.flush();
            }
        }
        let in_progress = self
            .checker
            .as_mut()
            .map(|checker| checker.begin(name, &call_record, &python, started(&self.persistent, &call_record)));
        self.calls.push(OpenCall {
            thread: thread::current().id(),
            name,
            call_record,
            python,
            place,
            in_progress,
            stopwatch: Stopwatch::start(),
        });
    }

    /// Ends this thread's innermost call.
    pub fn end(&mut self, has_succeeded: bool, request_at: fn(Place) -> Option<i64>) {
        let thread = thread::current().id();
        let Some(index) = self.calls.iter().rposition(|call| call.thread == thread) else { return };
        let OpenCall { name, call_record, python, place, in_progress, stopwatch, .. } = self.calls.remove(index);
        let request = place.filter(|_| has_succeeded).and_then(request_at);
        self.follow_matches();
        let done = || operations(&self.persistent, &call_record).filter(|_| has_succeeded);
        let began = stopwatch.began;
        if let Some(profiler) = &mut self.profiler {
            profiler.count(name, python.clone(), call_record.comm.as_deref(), stopwatch, done());
        }
        if let Some(tracer) = &mut self.tracer {
            tracer.record(name, began, done(), &self.matches);
        }
        self.matches.clear();
        if let (Some(checker), Some(in_progress)) = (&mut self.checker, in_progress) {
            checker.end(in_progress, &call_record, &python, has_succeeded, request);
        }
        match (&call_record.action, request) {
            (Action::Requests(RequestOp::Free, handles), _) => {
                handles.iter().for_each(|it| _ = self.persistent.remove(it))
            }
            (_, Some(request)) if call_record.timing == Timing::Persistent => {
                _ = self.persistent.insert(request, call_record)
            }
            _ => {}
        }
        if has_succeeded && matches!(name, "MPI_Finalize" | "MPI_Session_finalize") && runtime::running().is_err() {
            self.checker.iter_mut().for_each(|checker| checker.finish(python.clone()));
            self.tracer.iter_mut().for_each(Tracer::flush);
            self.profiler.iter_mut().for_each(|profiler| send_note(self.runtime, Note::Profile(profiler.take())));
        }
    }

    fn follow_matches(&mut self) {
        let matches = self.runtime.pml.take_matches();
        self.checker.iter_mut().for_each(|checker| checker.follow(&matches));
        self.matches.extend(matches);
    }
}

/// All that a call starts.
fn operations<'a>(
    persistent: &'a HashMap<i64, CallRecord>,
    call_record: &'a CallRecord,
) -> impl Iterator<Item = &'a CallRecord> {
    let own = (call_record.timing != Timing::Persistent).then_some(call_record);
    own.into_iter().chain(started(persistent, call_record).map(|(_, call_record)| call_record))
}

/// The persistent requests that a call starts.
fn started<'a>(
    persistent: &'a HashMap<i64, CallRecord>,
    call_record: &'a CallRecord,
) -> impl Iterator<Item = (i64, &'a CallRecord)> {
    let handles =
        if let Action::Requests(RequestOp::Start, handles) = &call_record.action { &handles[..] } else { &[] };
    handles.iter().filter_map(|handle| Some((*handle, persistent.get(handle)?)))
}
