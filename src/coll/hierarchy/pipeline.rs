//! The two levels of a call that spans hosts, and keeping both busy at once.

use crate::coll::context::CollContext;
use crate::coll::hosts::Hosts;
use crate::coll::peers::Peers;
use crate::coll::tags::Level;
use crate::counters::Counter;
use crate::datatype::Buffer;
use crate::error::Result;
use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;

#[derive(Clone, Copy)]
pub struct Levels<'a> {
    pub hosts: &'a Hosts,
    /// The ranks of this host. The leader is rank 0.
    pub here: (&'a CollContext, Peers<'a>),
    /// Only a leader has them.
    pub leaders: Option<(&'a CollContext, Peers<'a>)>,
}

impl<'a> Levels<'a> {
    pub fn of(coll: &'a CollContext, all: Peers<'a>) -> Levels<'a> {
        all.count(Counter::HostsCalls);
        let at = |level: Level, coll: &'a CollContext| {
            (coll, Peers { channel: coll.group(), tag: all.tag | level as i32, ..all })
        };
        let parts = coll.parts();
        Levels {
            hosts: &parts.hosts,
            here: at(Level::Host, &parts.here),
            leaders: parts.leaders.as_ref().map(|leaders| at(Level::Leaders, leaders)),
        }
    }

    /// From one rank of this host to another, if they differ.
    pub async fn hand_over(self, from: u32, to: u32, data: Buffer, room: Buffer) -> Result<()> {
        match self.here.1 {
            _ if from == to => Ok(()),
            here if here.rank() == from => here.send(to, data).await,
            here if here.rank() == to => here.recv(from, room).await,
            _ => Ok(()),
        }
    }
}

/// Takes each segment through three stages. While one is between the hosts, the next goes up within each host and the
/// one before comes down.
pub async fn pipeline(
    segments: usize,
    up: impl AsyncFn(usize) -> Result<()>,
    between: impl AsyncFn(usize) -> Result<()>,
    down: impl AsyncFn(usize) -> Result<()>,
) -> Result<()> {
    for step in 0..segments + 2 {
        let segment = |stage| step.checked_sub(stage).filter(|&segment| segment < segments);
        let within = async {
            run(&up, segment(0)).await?;
            run(&down, segment(2)).await
        };
        both(run(&between, segment(1)), within).await?;
    }
    Ok(())
}

async fn run(stage: &impl AsyncFn(usize) -> Result<()>, segment: Option<usize>) -> Result<()> {
    match segment {
        Some(segment) => stage(segment).await,
        None => Ok(()),
    }
}

/// Runs each to its end, even after the other has failed: a future that is dropped leaves its transfers running.
async fn both(first: impl Future<Output = Result<()>>, second: impl Future<Output = Result<()>>) -> Result<()> {
    let (mut first, mut second) = (pin!(first), pin!(second));
    let mut outcomes = (Poll::Pending, Poll::Pending);
    poll_fn(|context| {
        if outcomes.0.is_pending() {
            outcomes.0 = first.as_mut().poll(context);
        }
        if outcomes.1.is_pending() {
            outcomes.1 = second.as_mut().poll(context);
        }
        match &outcomes {
            (Poll::Ready(first), Poll::Ready(second)) => Poll::Ready(first.clone().and(second.clone())),
            _ => Poll::Pending,
        }
    })
    .await
}
