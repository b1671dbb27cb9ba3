//! Frames that go by TCP because the provider keeps refusing them. Their sequence numbers put them back in order.
//!
//! A provider says only "try again", whether the peer is computing, has no route, or lacks memory for a connection.

use super::fabric::Fabric;
use crate::btl::tcp::Tcp;
use crate::btl::{Header, Hint, Inbox, Payload, Sent, Token, Transport};
use crate::error::Result;
use crate::group::{Proc, ProcName};

/// Of the transport's own frames, whose completion concerns nobody.
const NO_TOKEN: Token = Token(usize::MAX);

pub struct Refused {
    pub to: Proc,
    pub frame: Box<[u8]>,
    pub token: Option<Token>,
}

impl Fabric {
    /// Sends the refused frames, and polls TCP. Says whether anything moved.
    pub(super) fn poll_with(&mut self, tcp: &mut Tcp, inbox: &mut dyn Inbox) -> Result<bool> {
        let mut moved = false;
        for refused in std::mem::take(&mut self.refused) {
            let fill = &|to: *mut u8| {
                // SAFETY: a transport gives `fill` room for `len` bytes.
                unsafe { to.copy_from_nonoverlapping(refused.frame.as_ptr(), refused.frame.len()) }
            };
            let (payload, token) =
                (Payload::Filled { len: refused.frame.len(), fill }, refused.token.unwrap_or(NO_TOKEN));
            let sent = tcp.send(refused.to, &Header::default(), payload, Hint::Detached, token)?;
            moved |= sent != Sent::NoRoom;
            match sent {
                Sent::Done => refused.token.into_iter().for_each(|token| inbox.complete(token, Ok(()))),
                Sent::Pending => {}
                Sent::NoRoom => self.refused.push(refused),
            }
        }
        Ok(tcp.poll(&mut Unwrapping { fabric: self, inbox })? | moved)
    }
}

/// What TCP brings from a rank of this job is a frame of the fabric.
struct Unwrapping<'a> {
    fabric: &'a mut Fabric,
    inbox: &'a mut dyn Inbox,
}

impl Inbox for Unwrapping<'_> {
    fn deliver(&mut self, from: Proc, header: &Header, payload: &[u8]) {
        if self.fabric.reaches(from) {
            self.fabric.arrive(payload, self.inbox);
        } else {
            self.inbox.deliver(from, header, payload);
        }
    }

    fn landing(&mut self, from: Proc, header: &mut Header, len: usize) -> Option<*mut u8> {
        if self.fabric.reaches(from) { None } else { self.inbox.landing(from, header, len) }
    }

    fn landed(&mut self, from: Proc, header: &Header, len: usize) {
        self.inbox.landed(from, header, len);
    }

    fn complete(&mut self, token: Token, result: Result<()>) {
        if token != NO_TOKEN {
            self.inbox.complete(token, result);
        }
    }

    fn identify(&mut self, name: ProcName) -> Proc {
        self.inbox.identify(name)
    }
}
