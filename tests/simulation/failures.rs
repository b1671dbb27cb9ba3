//! Operations that a transport fails.

use crate::world::{Plan, World};
use fastrand::Rng;
use starling::datatype::Buffer;

#[test]
fn a_send_ends_with_the_error_of_its_fragments() {
    let mut plan = Plan::calm(2, 1);
    plan.weather.max_payload = 1024;
    let world = World::new(plan, Rng::with_seed(0));
    world.network.borrow_mut().is_down = true;
    let (outcomes, _) = world.run(|rank| world.channel(rank, 0).isend(1 - rank, 0, Buffer::from_slice(&[0; 5000])));
    assert!(outcomes.into_iter().all(|outcome| outcome.unwrap_err().to_string().contains("the network is down")));
    world.assert_clean();
}

#[test]
#[should_panic = "without its lock"]
fn a_thread_outside_the_library_gets_no_proof_of_the_lock() {
    starling::sys::lock::entered();
}
