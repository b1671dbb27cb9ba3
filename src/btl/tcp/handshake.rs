//! The messages that open a connection. The greeting and its answer each carry a MAC under the listener's key.
//!
//! The MACs also cover the address that was connected to, so a greeting cannot be replayed at another address.

use crate::group::ProcName;

/// The secret that a connection to one process must prove to know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key(pub u128);

impl Key {
    /// The key that the ranks of a job use to connect to `rank`.
    pub fn for_own_job(secret: &[u8; 32], rank: u32) -> Key {
        Key(digest(secret, &[b"member", &rank.to_le_bytes()]))
    }

    /// The key that other jobs are given. It tells nothing about the secret.
    pub fn for_other_jobs(secret: &[u8; 32], rank: u32) -> Key {
        Key(digest(secret, &[b"guest", &rank.to_le_bytes()]))
    }

    fn mac(self, parts: &[&[u8]]) -> u128 {
        digest(&self.0.to_le_bytes(), parts)
    }
}

fn digest(key: &[u8], parts: &[&[u8]]) -> u128 {
    let mut state = blake2s_simd::Params::new().hash_length(16).key(key).to_state();
    for part in parts {
        state.update(part);
    }
    u128::from_le_bytes(field(state.finalize().as_bytes(), 0))
}

fn field<const N: usize>(message: &[u8], at: usize) -> [u8; N] {
    std::array::from_fn(|i| message[at + i])
}

/// Equal for two builds that can talk to each other.
pub type Build = u64;

pub fn fingerprint(build: &str) -> Build {
    digest(&[], &[build.as_bytes()]) as Build
}

pub const GREETING: usize = 52;
pub const ANSWER: usize = 24;
/// Follows the answer on the one connection that a pair keeps. Frames follow it.
pub const ACCEPTED: [u8; 1] = [1];

/// The sender's job and rank, its build, a nonce, and the MAC. The layout is the same in every build.
pub struct Greeting(pub [u8; GREETING]);

impl Greeting {
    const MAC_AT: usize = GREETING - 16;

    pub fn new(sender: ProcName, build: Build, nonce: [u8; 16], key: Key, address: &str) -> Greeting {
        let (job, rank) = (sender.job.to_le_bytes(), sender.rank.to_le_bytes());
        let body = [&job[..], &rank, &build.to_le_bytes(), &nonce].concat();
        let mac = key.mac(&[b"greeting", &body, address.as_bytes()]);
        Greeting(field(&[&body[..], &mac.to_le_bytes()].concat(), 0))
    }

    /// Unverified until the greeting [`is_signed_with`](Self::is_signed_with) the right key.
    pub fn sender(&self) -> ProcName {
        ProcName { job: u64::from_le_bytes(field(&self.0, 0)), rank: u32::from_le_bytes(field(&self.0, 8)) }
    }

    pub fn build(&self) -> Build {
        u64::from_le_bytes(field(&self.0, 12))
    }

    pub fn is_signed_with(&self, key: Key, address: &str) -> bool {
        key.mac(&[b"greeting", &self.0[..Self::MAC_AT], address.as_bytes()])
            == u128::from_le_bytes(field(&self.0, Self::MAC_AT))
    }

    /// The listener's reply: its build, and the MAC.
    pub fn answer(&self, build: Build, key: Key) -> [u8; ANSWER] {
        let mac = key.mac(&[b"answer", &self.0, &build.to_le_bytes()]);
        field(&[&build.to_le_bytes()[..], &mac.to_le_bytes()].concat(), 0)
    }

    /// The build of whoever answered, if they hold the key.
    pub fn check_answer(&self, answer: &[u8; ANSWER], key: Key) -> Option<Build> {
        let mac = key.mac(&[b"answer", &self.0, &answer[..8]]);
        (mac == u128::from_le_bytes(field(answer, 8))).then(|| u64::from_le_bytes(field(answer, 0)))
    }
}
