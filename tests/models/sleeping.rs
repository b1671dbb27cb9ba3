//! A ring that comes after the arming is never lost, and shows the sleeper the work that was published before it.
//!
//! A ring at the very moment of arming may be missed. The doorbell leaves that to the sleep's time limit.

use crate::atomic::AtomicBool;
use crate::checker::{note_read, note_write, verify};
use crate::doorbell::Doorbell;
use loom::thread;
use real_std::rc::Rc;
use real_std::sync::atomic::Ordering::Relaxed;
use real_std::time::Duration;

#[derive(Default)]
struct Host {
    doorbell: Doorbell,
    has_work: AtomicBool,
    work: u8,
}

/// `Pml::sleep`'s loop: arm, look for work, sleep.
fn a_sleeper_is_woken() {
    let host = Rc::new(Host::default());
    let mut armed = host.doorbell.arm();
    let ringer = thread::spawn({
        let host = host.clone();
        move || {
            host.has_work.store(true, Relaxed);
            host.doorbell.ring();
        }
    });
    while !host.has_work.load(Relaxed) {
        host.doorbell.sleep(armed, Duration::MAX);
        armed = host.doorbell.arm();
    }
    ringer.join().unwrap();
}

/// Another thread of the sleeper's process arms the doorbell anew, which must not hide the ring from the first.
fn a_second_sleeper_hides_nothing() {
    let host = Rc::new(Host::default());
    let armed = host.doorbell.arm();
    let others = [false, true].map(|rings| {
        let host = host.clone();
        thread::spawn(move || match rings {
            true => {
                note_write(&host.work);
                host.doorbell.ring();
            }
            false => drop(host.doorbell.arm()),
        })
    });
    host.doorbell.sleep(armed, Duration::MAX);
    assert!(host.doorbell.arm() != armed);
    note_read(&host.work);
    others.into_iter().for_each(|other| other.join().unwrap());
}

#[test]
fn holds_and_needs_every_ordering() {
    assert!(verify(&[a_second_sleeper_hides_nothing, a_sleeper_is_woken]) >= 2);
}
