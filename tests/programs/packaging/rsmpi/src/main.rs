use mpi::collective::SystemOperation;
use mpi::traits::{Communicator, CommunicatorCollectives};

fn main() {
    let universe = mpi::initialize().unwrap();
    let world = universe.world();
    let mut ranks = 0;
    world.all_reduce_into(&1, &mut ranks, SystemOperation::sum());
    if world.rank() == 0 {
        println!("{ranks} ranks on {}", mpi::environment::library_version().unwrap());
    }
}
