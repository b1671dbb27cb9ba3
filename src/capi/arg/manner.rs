//! The three manners of calling a collective. A procedure that is generic in one stands for all three calls.

use super::{Arg, Form, Handle, Out, Raw};
use starling::coll::{Series, Ticket};
use starling::comm::Comm;
use starling::error::Result;
use starling::object::Info;
use starling::pml::{Request, Status};
use std::rc::Rc;

/// A collective whose arguments have been checked. It can run any number of times.
pub trait Collective: AsyncFn(&Ticket) -> Result<()> + 'static {}

impl<F: AsyncFn(&Ticket) -> Result<()> + 'static> Collective for F {}

pub trait Manner {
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

impl Manner for Blocking {
    const BLOCKS: bool = true;

    #[inline(always)]
    fn run(self, comm: Rc<Comm>, collective: impl Collective) -> Result<()> {
        comm.pml().block_on(collective(&comm.team().begin_in(Series::Blocking)))
    }
}

impl Manner for Nonblocking {
    fn run(self, comm: Rc<Comm>, collective: impl Collective) -> Result<()> {
        let request = start(&comm, comm.team().begin_in(Series::Nonblocking), collective);
        self.set(Handle::new(request.owned_by(comm)));
        Ok(())
    }
}

impl Manner for Persistent {
    /// The ticket is taken now, as ranks may start their requests in different orders.
    fn run(self, comm: Rc<Comm>, collective: impl Collective) -> Result<()> {
        let (owner, ticket, collective) = (comm.clone(), comm.team().begin_in(Series::Persistent), Rc::new(collective));
        let request = Request::persistent(move || {
            let collective = collective.clone();
            Ok(start(&comm, ticket.clone(), async move |ticket: &Ticket| collective(ticket).await))
        });
        self.0.set(Handle::new(request.owned_by(owner)));
        Ok(())
    }
}

fn start(comm: &Comm, ticket: Ticket, collective: impl Collective) -> Request {
    comm.pml().delay_probes();
    Request::spawn(comm.pml(), async move { collective(&ticket).await.map(|()| Status::EMPTY) })
}
