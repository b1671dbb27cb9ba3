//! One thread at a time is inside the library, and sees all that the others did there.

use crate::checker::{note_write, verify};
use crate::lock;
use core::mem::ManuallyDrop;
use loom::thread;

static STATE: u8 = 0;

/// A failed model must not unlock while it unwinds, as loom has by then given up.
fn inside(entered: lock::Entered, work: impl FnOnce()) {
    let entered = ManuallyDrop::new(entered);
    work();
    drop(ManuallyDrop::into_inner(entered));
}

fn a_waiting_call_lets_another_in() {
    let other = thread::spawn(|| inside(lock::enter(), || note_write(&STATE)));
    inside(lock::enter(), || {
        note_write(&STATE);
        lock::released(|| ());
        note_write(&STATE);
    });
    other.join().unwrap();
    assert!(!lock::is_contended());
}

/// A program that began with one thread gets a background thread.
fn the_bias_is_given_up_from_inside() {
    inside(lock::enter(), lock::take_bias);
    let mut background = None;
    inside(lock::enter(), || {
        lock::share();
        background = Some(thread::spawn(|| lock::try_enter().map(|entered| inside(entered, || note_write(&STATE)))));
        note_write(&STATE);
    });
    inside(lock::enter(), || note_write(&STATE));
    background.unwrap().join().unwrap();
}

/// A thread makes a call, such as `MPI_Info_create`, while another initializes MPI and goes on to use it.
fn another_thread_revokes_the_bias() {
    let other = thread::spawn(|| inside(lock::enter(), || note_write(&STATE)));
    inside(lock::enter(), lock::take_bias);
    inside(lock::enter(), || note_write(&STATE));
    other.join().unwrap();
}

/// The background thread comes and goes while the program does, which has its bias afterwards.
fn the_bias_is_lent() {
    inside(lock::enter(), lock::take_bias);
    let background = thread::spawn(|| {
        if let Some(entered) = lock::try_enter().map(ManuallyDrop::new) {
            note_write(&STATE);
            lock::return_bias(ManuallyDrop::into_inner(entered));
        }
    });
    inside(lock::enter(), || note_write(&STATE));
    background.join().unwrap();
    assert!(!lock::is_shared());
}

#[test]
fn holds_and_needs_every_ordering() {
    let models = [
        a_waiting_call_lets_another_in,
        the_bias_is_given_up_from_inside,
        another_thread_revokes_the_bias,
        the_bias_is_lent,
    ];
    assert!(verify(&models) >= 4);
}
