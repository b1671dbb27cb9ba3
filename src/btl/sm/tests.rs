//! What a queue does with payloads that no program can aim at. Its orderings are checked in `tests/models`.

use super::cells::{Held, Stack};
use super::consumer::Consumer;
use super::producer::{Producer, Rewinding};
use super::queue::{Queue, Track};
use crate::btl::Payload;
use crate::sys::tuning::WIDE;

fn pass(producer: &mut Producer, consumer: &mut Consumer, bytes: &[u8]) {
    assert!(producer.push(&[0; 3], Payload::InPlace { start: bytes.as_ptr(), len: bytes.len() }, None));
    assert_eq!(consumer.take(|_, _, got| Some(got.bytes() == bytes)), Some(true));
    assert!(consumer.is_empty(), "a frame has appeared at slot {}", consumer.frames());
}

#[test]
fn a_wide_payload_never_passes_for_a_stamp() {
    const LAP: u32 = 256;
    // SAFETY: zero is an empty queue.
    let queue = Box::leak(unsafe { Box::<Queue>::new_zeroed().assume_init() });
    let track = Track { queue, ring: &[], cells: &[], gauges: &[], longest_in_slots: WIDE };
    let (mut producer, mut consumer) =
        (Producer::new(track, 0, Rewinding { stretch: 1 << 31, ..Rewinding::ROOMY }), Consumer::new(track));
    // Three slots a turn, so that a wide payload comes to start in every one, the last included.
    for _ in 0..3 * LAP {
        let overrun_slots_next_stamp = (producer.frames() + 2 + LAP) as u16;
        pass(&mut producer, &mut consumer, [overrun_slots_next_stamp.to_ne_bytes(); WIDE / 2].as_flattened());
        pass(&mut producer, &mut consumer, b"short");
    }
}

#[test]
fn the_lowest_cell_is_used_first_however_they_come_back() {
    let mut stack = Stack::default();
    for number in [5, 40, 3, 17, 4] {
        // SAFETY: the numbers differ, and no cell is touched.
        stack.push(unsafe { Held::take_over(number) });
    }
    assert_eq!(std::iter::from_fn(|| stack.pop()).map(Held::give_up).collect::<Vec<_>>(), [3, 4, 5, 17, 40]);
}

#[test]
fn a_rank_whose_cells_a_stream_has_taken_sends_again_after_getting_one() {
    let mut stack = super::cells::Stack::dealt_to(0);
    let mut given: Vec<_> = std::iter::from_fn(|| stack.pop()).collect();
    assert!(stack.has_given_enough());
    stack.push(given.remove(0));
    assert!(!stack.has_given_enough());
}
