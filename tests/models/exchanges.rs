//! A word on an exchange line is the one of its exchange, and its entry is not used again while it is being read.

use crate::checker::{allow_words, verify};
use crate::exchange::{Exchange, ExchangeLine, Mark, Reading};
use loom::thread;
use real_std::prelude::rust_2024::*;

/// The third exchange uses the entry of the first.
fn exchange_thrice(line: &'static ExchangeLine, is_higher_rank: bool) {
    let mut exchange = Exchange::new(line, is_higher_rank);
    for number in 0..3 {
        let (mark, word) = (Mark::new(7, number, 8), |is_higher: bool| 10 * (number + 1) + u64::from(is_higher));
        exchange.write(mark, word(is_higher_rank));
        let reading = loop {
            match exchange.read(mark) {
                Some(reading) => break reading,
                None => thread::yield_now(),
            }
        };
        assert_eq!(reading, Reading::Word(word(!is_higher_rank)));
    }
}

fn two_ranks_exchange() {
    allow_words(8);
    let line: &ExchangeLine = Box::leak(Box::default());
    let higher = thread::spawn(move || exchange_thrice(line, true));
    exchange_thrice(line, false);
    higher.join().unwrap();
}

#[test]
fn holds_and_needs_every_ordering() {
    assert_eq!(verify(&[two_ranks_exchange]), 2);
}
