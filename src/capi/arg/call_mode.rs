//! The three modes of calling a collective. A procedure that is generic in one stands for all three calls.

use super::{Arg, Form, Handle, Out, Raw};
use starling::coll::{Sequence, Series};
use starling::comm::Comm;
use starling::error::Result;
use starling::object::Info;
use starling::pml::{Request, Status};
use std::rc::Rc;

/// A collective whose arguments have been checked. It can run any number of times.
pub trait Collective: AsyncFn(&Sequence) -> Result<()> + 'static {}

impl<F: AsyncFn(&Sequence) -> Result<()> + 'static> Collective for F {}

pub trait CallMode {
    const BLOCKS: bool = false;

    fn run(self, comm: Rc<Comm>, collective: impl Collective) -> Result<()>;
}

pub type Blocking = Form;

pub type Nonblocking = Out<Handle<Request>>;

pub struct Persistent(Nonblocking);

impl Arg for Persistent {
    type Raw = (Raw, Raw);

    fn accept((info, request): Self::Raw) -> Result<Persistent> {
        Info::accept(info)?;
        Arg::accept(request).map(Persistent)
    }
}

impl CallMode for Blocking {
    const BLOCKS: bool = true;

    #[inline(always)]
    fn run(self, comm: Rc<Comm>, collective: impl Collective) -> Result<()> {
        comm.pml().block_on(collective(&comm.coll().begin_in(Series::Blocking)))
    }
}

impl CallMode for Nonblocking {
    fn run(self, comm: Rc<Comm>, collective: impl Collective) -> Result<()> {
        let request = start(&comm, comm.coll().begin_in(Series::Nonblocking), collective);
        self.set(Handle::new(request.owned_by(comm)));
        Ok(())
    }
}

impl CallMode for Persistent {
    /// The sequence is taken now, as ranks may start their requests in different orders.
    fn run(self, comm: Rc<Comm>, collective: impl Collective) -> Result<()> {
        let (owner, sequence, collective) =
            (comm.clone(), comm.coll().begin_in(Series::Persistent), Rc::new(collective));
        let request = Request::persistent(move || {
            let collective = collective.clone();
            Ok(start(&comm, sequence.clone(), async move |sequence: &Sequence| collective(sequence).await))
        });
        self.0.set(Handle::new(request.owned_by(owner)));
        Ok(())
    }
}

fn start(comm: &Comm, sequence: Sequence, collective: impl Collective) -> Request {
    comm.pml().delay_probes();
    Request::spawn(comm.pml(), async move { collective(&sequence).await.map(|()| Status::EMPTY) })
}
