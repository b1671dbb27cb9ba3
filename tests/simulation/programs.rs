//! Random point-to-point programs: sends, receives, probes and cancellations, of every protocol and layout.

use crate::for_seeds;
use crate::ordering::{self, Address, End, Record};
use crate::world::{Plan, World};
use fastrand::Rng;
use starling::datatype::{Buffer, Datatype, Predefined, Recipe, Unit};
use starling::pml::{ANY_SOURCE, ANY_TAG, Channel, Outcome, Transfer};
use std::rc::Rc;
use std::sync::LazyLock;

const CONTEXTS: u64 = 2;
const LONGEST: usize = 300 << 10;
const UNTOUCHED: u8 = 0xee;

/// The nth message of a run is cut from here, from byte n on.
static NOISE: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let mut noise = vec![0; 2 * LONGEST];
    Rng::with_seed(0).fill(&mut noise);
    noise
});

/// A send or a receive.
struct Call {
    record: Record,
    transfer: Option<Transfer>,
    memory: Vec<u8>,
    buffer: Buffer,
    /// A receive's buffer, at the moment that it completed.
    received: Vec<u8>,
}

impl Call {
    fn finish(&mut self, time: u64, Outcome { status, result }: Outcome) {
        self.record.end = Some(End { time, status, truncated: result.is_err() });
        self.received = self.buffer.to_vec();
        self.transfer = None;
        // The program may now reuse the buffer.
        self.memory.fill(UNTOUCHED);
    }
}

struct Program {
    world: World,
    rng: Rng,
    tags: i32,
    /// 1,000 bytes in two runs with a gap.
    gapped: Rc<Datatype>,
    clock: u64,
    sends: Vec<Call>,
    receives: Vec<Call>,
}

impl Program {
    fn new(seed: u64) -> Program {
        let mut rng = Rng::with_seed(seed);
        let ranks = rng.u32(1..=4);
        let plan = Plan::random(&mut rng, ranks);
        let plan = Plan { job_size: if rng.bool() { ranks } else { 4096 }, ..plan };
        let runs = Recipe::Vector { count: 2, blocklength: 500, stride: 700, unit: Unit::Bytes };
        let gapped = Datatype::predefined(Predefined::Byte).derive(runs).unwrap();
        let (world, tags) = (World::new(plan, rng.fork()), rng.i32(1..=3));
        Program { world, rng, tags, gapped, clock: 0, sends: Vec::new(), receives: Vec::new() }
    }

    fn now(&mut self) -> u64 {
        self.clock += 1;
        self.clock
    }

    fn address(&mut self) -> Address {
        let [source, dest] = [(); 2].map(|()| self.rng.u32(..self.world.ranks.len() as u32));
        Address { context: self.rng.u64(..CONTEXTS), source, dest, tag: self.rng.i32(0..self.tags) }
    }

    fn pattern(&mut self) -> Address {
        let exact = self.address();
        let source = if self.rng.u8(..3) == 0 { ANY_SOURCE } else { exact.source };
        Address { source, tag: if self.rng.u8(..3) == 0 { ANY_TAG } else { exact.tag }, ..exact }
    }

    /// Sizes are spread evenly over their logarithm, with many at a power of two or next to one.
    fn len(&mut self) -> usize {
        let scale = 1 << self.rng.u32(0..=LONGEST.ilog2());
        if self.rng.bool() { self.rng.usize(scale - 1..=scale + 1) } else { self.rng.usize(..scale) }
    }

    fn call(&mut self, address: Address, len: usize) -> Call {
        let mut memory = vec![UNTOUCHED; len.div_ceil(1000) * 1200];
        // SAFETY: the memory has room for either layout, and lives as long as the call.
        let buffer = unsafe {
            match self.rng.u8(..4) {
                0 => Buffer::new(memory.as_mut_ptr(), len.div_ceil(1000), &self.gapped),
                _ => Buffer::from_raw(memory.as_mut_ptr(), len),
            }
        };
        let (len, started) = (buffer.len(), self.now());
        let record = Record { address, len, is_synchronous: false, started, cancel_asked: None, end: None };
        Call { record, transfer: None, memory, buffer, received: Vec::new() }
    }

    fn send(&mut self) {
        let (address @ Address { dest, tag, .. }, len) = (self.address(), self.len());
        let mut call = self.call(address, len);
        call.buffer.write(0, &NOISE[self.sends.len()..][..call.record.len]);
        call.record.is_synchronous = self.rng.u8(..4) == 0;
        let send = if call.record.is_synchronous { Channel::issend } else { Channel::isend };
        call.transfer =
            Some(send(&self.world.channel(address.source, address.context), dest, tag, call.buffer.clone()));
        self.sends.push(call);
    }

    fn receive(&mut self) {
        let (pattern @ Address { source, tag, .. }, len) = (self.pattern(), self.len().max(self.len()).max(self.len()));
        let (channel, mut call) = (self.world.channel(pattern.dest, pattern.context), self.call(pattern, len));
        // A blocking receive tries a short cut first.
        match self.rng.bool().then(|| channel.try_recv(source, tag, &call.buffer)).flatten() {
            Some(status) => call.finish(self.now(), Ok(status).into()),
            None => call.transfer = Some(channel.irecv(source, tag, call.buffer.clone())),
        }
        self.receives.push(call);
    }

    /// A probe, a matched probe and its receive. Says whether there was a message.
    fn claim(&mut self, pattern: Address) -> bool {
        let channel = self.world.channel(pattern.dest, pattern.context);
        let (probed, message) =
            (channel.probe(pattern.source, pattern.tag), channel.claim(pattern.source, pattern.tag));
        assert_eq!(probed, message.as_ref().map(|message| message.status));
        let Some(message) = message else { return false };
        let mut call = self.call(pattern, message.status.bytes);
        call.transfer = Some(message.irecv(call.buffer.clone()));
        self.receives.push(call);
        true
    }

    fn cancel(call: &mut Call, time: u64) {
        if let Some(transfer) = &call.transfer {
            call.record.cancel_asked.get_or_insert(time);
            transfer.cancel();
        }
    }

    fn cancel_any(&mut self) {
        let time = self.now();
        let pending = self.sends.iter_mut().chain(&mut self.receives).filter(|call| call.transfer.is_some());
        if let Some(call) = self.rng.choice(pending.collect::<Vec<_>>()) {
            Program::cancel(call, time);
        }
    }

    fn test_all(&mut self) {
        let time = self.now();
        for call in self.sends.iter_mut().chain(&mut self.receives) {
            if let Some(outcome) = call.transfer.as_mut().and_then(Transfer::try_finish) {
                call.finish(time, outcome);
            }
        }
    }

    fn settle(&mut self) {
        while !self.world.tick() {
            self.test_all();
        }
        self.test_all();
    }

    fn run(&mut self) {
        // Some programs mostly send, and so run out of credit; others mostly wait.
        let (sending, ticking) = (self.rng.u32(1..8), self.rng.u32(1..12));
        for _ in 0..200 {
            match self.rng.u32(..6 + sending + ticking) {
                0 => self.cancel_any(),
                1 => {
                    let pattern = self.pattern();
                    self.claim(pattern);
                }
                2..6 => self.receive(),
                choice if choice < 6 + sending => self.send(),
                _ => drop(self.world.tick()),
            }
            self.test_all();
        }
        self.settle();
        self.assert_nothing_could_move();

        let time = self.now();
        self.receives.iter_mut().for_each(|call| Program::cancel(call, time));
        for (dest, context) in (0..self.world.ranks.len() as u32).flat_map(|dest| (0..CONTEXTS).map(move |c| (dest, c)))
        {
            while self.claim(Address { context, dest, source: ANY_SOURCE, tag: ANY_TAG }) {}
        }
        self.settle();
        self.world.assert_clean();
    }

    /// The rule of progress: no receive waits while a message for it does, and a cancellation needs no receiver.
    fn assert_nothing_could_move(&self) {
        for Call { record, .. } in self.receives.iter().filter(|call| call.transfer.is_some()) {
            let Address { context, source, dest, tag } = record.address;
            assert_eq!(self.world.channel(dest, context).probe(source, tag), None, "{record:?} is stuck");
        }
        for Call { record, .. } in self.sends.iter().chain(&self.receives) {
            assert!(record.cancel_asked.is_none() || record.end.is_some(), "{record:?} is stuck");
        }
    }

    fn check(&self) {
        let [sends, receives] =
            [&self.sends, &self.receives].map(|calls| Vec::from_iter(calls.iter().map(|c| &c.record)));
        let untouched = vec![UNTOUCHED; 2 * LONGEST];
        let is_untouched = |bytes: &[u8]| bytes == &untouched[..bytes.len()];
        for (receive, send) in ordering::check(&sends, &receives) {
            let (data, rest) = self.receives[receive].received.split_at(sends[send].len.min(receives[receive].len));
            assert!(data == &NOISE[send..][..data.len()], "{:?} did not get {:?}", receives[receive], sends[send]);
            assert!(is_untouched(rest), "{:?} wrote past its message", receives[receive]);
        }
        for call in &self.receives {
            assert!(!call.record.is_cancelled() || is_untouched(&call.received), "{:?} has data", call.record);
            assert!(is_untouched(&call.memory), "{:?} was written after it completed", call.record);
        }
    }
}

fn run_and_check(seed: u64) {
    let mut program = Program::new(seed);
    program.run();
    program.check();
}

#[test]
fn keep_the_ordering_rules() {
    for_seeds(0..60, run_and_check);
}

#[test]
#[ignore = "long"]
fn keep_the_ordering_rules_for_many_seeds() {
    for_seeds(60..600, run_and_check);
}

#[test]
fn replay_from_their_seeds() {
    let history = |seed| {
        let mut program = Program::new(seed);
        program.run();
        Vec::from_iter(program.sends.iter().chain(&program.receives).map(|call| format!("{:?}", call.record)))
    };
    for_seeds(0..8, |seed| assert_eq!(history(seed), history(seed)));
}
