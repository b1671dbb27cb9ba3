//! Performance variables: what the message layer counts. Each is one `unsigned long long`.
//!
//! A handle to a counter starts at zero and stopped. A level is always running, and read-only.

use super::support::{give_bytes, give_count, give_index, give_text, require_started, row};
use crate::abi;
use crate::capi::arg::*;
use crate::capi::handle::{Object, table_of};
use crate::capi::shell::{ToolError, ToolResult};
use starling::counters::Counter;
use starling::datatype::{Datatype, Predefined};
use starling::pml::Levels;
use starling::runtime;
use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::LazyLock;

struct Variable {
    name: &'static str,
    help: &'static str,
    source: Source,
}

enum Source {
    Level(fn(Levels) -> usize),
    Counter(Counter),
}

const LEVELS: usize = 3;
pub(super) const PERFORMANCE_VARIABLES: usize = LEVELS + Counter::ALL.len();

static VARIABLES: LazyLock<Vec<Variable>> = LazyLock::new(|| {
    let level = |name, help, read| Variable { name, help, source: Source::Level(read) };
    let levels: [_; LEVELS] = [
        level("pml_posted_receives", "Receives that wait for a message.", |levels| levels.posted_receives),
        level("pml_unexpected_messages", "Messages that wait for a receive.", |levels| levels.unexpected_messages),
        level("pml_peers", "Processes that this one has exchanged messages with.", |levels| levels.peers),
    ];
    let counters =
        Counter::ALL.iter().map(|&(counter, name, help)| Variable { name, help, source: Source::Counter(counter) });
    levels.into_iter().chain(counters).collect()
});

impl Variable {
    fn class(&self) -> i32 {
        match self.source {
            Source::Level(_) => abi::MPI_T_PVAR_CLASS_LEVEL,
            Source::Counter(Counter::DirectBytes) => abi::MPI_T_PVAR_CLASS_AGGREGATE,
            Source::Counter(_) => abi::MPI_T_PVAR_CLASS_COUNTER,
        }
    }

    fn is_level(&self) -> bool {
        matches!(self.source, Source::Level(_))
    }

    fn now(&self) -> u64 {
        runtime::get().map_or(0, |runtime| match self.source {
            Source::Level(read) => read(runtime.pml.levels()) as u64,
            Source::Counter(counter) => runtime.pml.process.counters.get(counter),
        })
    }
}

/// One session's view of a variable.
pub struct Meter {
    variable: &'static Variable,
    /// The value when it was last started, stopped or written.
    settled: Cell<u64>,
    /// The variable's own count at that time, if it is running.
    running_since: Cell<Option<u64>>,
}

impl Meter {
    fn read(&self) -> u64 {
        self.settled.get().wrapping_add(self.running_since.get().map_or(0, |start| self.variable.now() - start))
    }

    fn settle(&self, value: u64, is_running: bool) {
        self.settled.set(value);
        self.running_since.set(is_running.then(|| self.variable.now()));
    }

    fn write(&self, value: u64) {
        self.settle(value, self.running_since.get().is_some());
    }
}

/// C: MPI_T_pvar_handle
impl Object for Rc<Meter> {
    table_of!(T_PVAR, Rc<Meter>);
}

/// The handles of its meters.
#[derive(Default)]
pub struct Experiment(RefCell<BTreeSet<i64>>);

/// C: MPI_T_pvar_session
impl Object for Rc<Experiment> {
    table_of!(T_PVAR_SESSION, Rc<Experiment>);
}

fn open(session: Handle<Rc<Experiment>>) -> ToolResult<Rc<Experiment>> {
    require_started()?;
    Ok(session.get()?)
}

fn meter(session: Handle<Rc<Experiment>>, handle: Handle<Rc<Meter>>) -> ToolResult<Rc<Meter>> {
    if !open(session)?.0.borrow().contains(&handle.bits()) {
        return Err(ToolError(abi::MPI_T_ERR_INVALID_HANDLE));
    }
    Ok(handle.get()?)
}

fn counter(session: Handle<Rc<Experiment>>, handle: Handle<Rc<Meter>>, refusal: i32) -> ToolResult<Rc<Meter>> {
    Some(meter(session, handle)?).filter(|meter| !meter.variable.is_level()).ok_or(ToolError(refusal))
}

/// `MPI_T_PVAR_ALL_HANDLES` passes over the levels, which refuse when they are named.
fn change(session: Handle<Rc<Experiment>>, handle: Handle<Rc<Meter>>, refusal: i32, act: fn(&Meter)) -> ToolResult {
    if handle.predefined_name() != Some("MPI_T_PVAR_ALL_HANDLES") {
        return counter(session, handle, refusal).map(|meter| act(&meter));
    }
    let experiment = open(session)?;
    let handles = experiment.0.borrow();
    handles.iter().flat_map(|&bits| counter(session, Handle::from_bits(bits), refusal)).for_each(|meter| act(&meter));
    Ok(())
}

pub fn t_pvar_get_num(num_pvar: Out<u32>) -> ToolResult {
    give_count(VARIABLES.len(), num_pvar)
}

pub fn t_pvar_get_index(name: String, var_class: i32, pvar_index: Out<u32>) -> ToolResult {
    give_index(&VARIABLES, |variable| variable.name == name && variable.class() == var_class, pvar_index)
}

pub fn t_pvar_get_info(
    pvar_index: i32,
    name: Later<TextOut>,
    name_len: OptionalOut<u32>,
    verbosity: OptionalOut<i32>,
    var_class: OptionalOut<i32>,
    datatype: OptionalOut<Rc<Datatype>>,
    enumtype: OptionalOut<super::control::Enumeration>,
    desc: Later<TextOut>,
    desc_len: OptionalOut<u32>,
    bind: OptionalOut<i32>,
    readonly: OptionalOut<bool>,
    continuous: OptionalOut<bool>,
    atomic: OptionalOut<bool>,
) -> ToolResult {
    let variable = row(&VARIABLES, pvar_index)?;
    verbosity.set(abi::MPI_T_VERBOSITY_TUNER_BASIC);
    var_class.set(variable.class());
    datatype.set(Datatype::predefined(Predefined::UnsignedLongLong));
    enumtype.set(0);
    bind.set(abi::MPI_T_BIND_NO_OBJECT);
    readonly.set(variable.is_level());
    continuous.set(variable.is_level());
    atomic.set(!variable.is_level());
    give_text(variable.name, name, name_len)?;
    give_text(variable.help, desc, desc_len)
}

pub fn t_pvar_session_create(session: Out<Rc<Experiment>>) -> ToolResult {
    require_started().map(|()| session.set(Rc::default()))
}

pub fn t_pvar_session_free(session: InOut<Rc<Experiment>>) -> ToolResult {
    require_started()?;
    for bits in session.free()?.0.take() {
        Handle::<Rc<Meter>>::from_bits(bits).free()?;
    }
    Ok(())
}

pub fn t_pvar_handle_alloc(
    session: Handle<Rc<Experiment>>,
    pvar_index: i32,
    _obj_handle: RecvPtr,
    handle: Out<Handle<Rc<Meter>>>,
    count: Out<u32>,
) -> ToolResult {
    let (experiment, variable) = (open(session)?, row(&VARIABLES, pvar_index)?);
    let running_since = Cell::new(variable.is_level().then_some(0));
    let new = Handle::new(Rc::new(Meter { variable, settled: Cell::new(0), running_since }));
    experiment.0.borrow_mut().insert(new.bits());
    handle.set(new);
    count.set(1);
    Ok(())
}

pub fn t_pvar_handle_free(session: Handle<Rc<Experiment>>, handle: InOut<Rc<Meter>>) -> ToolResult {
    meter(session, handle.handle())?;
    open(session)?.0.borrow_mut().remove(&handle.handle().bits());
    handle.free()?;
    Ok(())
}

pub fn t_pvar_start(session: Handle<Rc<Experiment>>, handle: Handle<Rc<Meter>>) -> ToolResult {
    change(session, handle, abi::MPI_T_ERR_PVAR_NO_STARTSTOP, |meter| meter.settle(meter.read(), true))
}

pub fn t_pvar_stop(session: Handle<Rc<Experiment>>, handle: Handle<Rc<Meter>>) -> ToolResult {
    change(session, handle, abi::MPI_T_ERR_PVAR_NO_STARTSTOP, |meter| meter.settle(meter.read(), false))
}

pub fn t_pvar_reset(session: Handle<Rc<Experiment>>, handle: Handle<Rc<Meter>>) -> ToolResult {
    change(session, handle, abi::MPI_T_ERR_PVAR_NO_WRITE, |meter| meter.write(0))
}

pub fn t_pvar_read(session: Handle<Rc<Experiment>>, handle: Handle<Rc<Meter>>, buf: RecvPtr) -> ToolResult {
    give_bytes(&meter(session, handle)?.read().to_ne_bytes(), buf)
}

pub fn t_pvar_readreset(session: Handle<Rc<Experiment>>, handle: Handle<Rc<Meter>>, buf: RecvPtr) -> ToolResult {
    let meter = counter(session, handle, abi::MPI_T_ERR_PVAR_NO_WRITE)?;
    give_bytes(&meter.read().to_ne_bytes(), buf).map(|()| meter.write(0))
}

pub fn t_pvar_write(session: Handle<Rc<Experiment>>, handle: Handle<Rc<Meter>>, buf: SendPtr) -> ToolResult {
    let meter = counter(session, handle, abi::MPI_T_ERR_PVAR_NO_WRITE)?;
    let bytes = buf.buffer(1, &Datatype::predefined(Predefined::UnsignedLongLong))?.to_vec();
    meter.write(u64::from_ne_bytes(bytes.try_into().expect("an unsigned long long has 8 bytes")));
    Ok(())
}
