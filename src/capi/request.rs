//! Starting, cancelling and freeing requests.

use super::arg::*;
use super::generalized::Generalized;
use starling::error::{Error, Result};
use starling::pml::Request;
use starling::{ensure, runtime};

fn start_one(handle: Handle<Request>) -> Result<()> {
    ensure!(!handle.is_reserved(), Request, "request is not persistent");
    let blame = |error: Error| handle.with(|request| request.blame(error)).unwrap_or_else(|invalid| invalid);
    let started = handle.with(|request| request.starter())?.and_then(|starter| starter.start()).map_err(blame)?;
    handle.with(|request| request.activate(started))
}

pub fn start(request: InOut<Handle<Request>>) -> Result<()> {
    start_one(request.get()?)
}

pub fn startall(count: Length, array_of_requests: InOutArray<Handle<Request>>) -> Result<()> {
    (0..count).try_for_each(|index| start_one(array_of_requests.get(index)?))
}

pub fn cancel(request: InOut<Handle<Request>>) -> Result<()> {
    let handle = request.get()?;
    if handle.is_reserved() {
        return Ok(());
    }
    runtime::running()?;
    match handle.with(|request| Generalized::of(request))? {
        Some(generalized) => generalized.cancel(),
        None => handle.with(|request| request.cancel()),
    }
}

pub fn request_free(request: InOut<Handle<Request>>) -> Result<()> {
    let handle = request.get()?;
    let freed = if handle.is_reserved() {
        Ok(())
    } else if let Some(generalized) = handle.with(|request| Generalized::of(request))? {
        generalized.release(handle)
    } else {
        // Nobody will wait for it, so this is the last chance to push out a send that is being gathered.
        drop(handle.take()?);
        runtime::running().map(|runtime| _ = runtime.pml.progress())
    };
    request.set(Handle::null());
    freed
}
