//! The messages that open a connection. The greeting and its answer are sealed with the key of the process that is called.
//!
//! The seals also cover the address that was dialled, so a greeting that went astray opens no other door.

use crate::group::ProcName;

/// What lets one call a certain process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key(pub u128);

impl Key {
    /// The key that the ranks of a job use to call `rank`.
    pub fn for_members(secret: &[u8; 32], rank: u32) -> Key {
        Key(digest(secret, &[b"member", &rank.to_le_bytes()]))
    }

    /// The key that other jobs are given. It tells nothing about the secret.
    pub fn for_guests(secret: &[u8; 32], rank: u32) -> Key {
        Key(digest(secret, &[b"guest", &rank.to_le_bytes()]))
    }

    fn seal(self, parts: &[&[u8]]) -> u128 {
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

/// The caller's job and rank, its build, a nonce, and the seal. The layout is the same in every build.
pub struct Greeting(pub [u8; GREETING]);

impl Greeting {
    const SEAL_AT: usize = GREETING - 16;

    pub fn new(caller: ProcName, build: Build, nonce: [u8; 16], key: Key, address: &str) -> Greeting {
        let (job, rank) = (caller.job.to_le_bytes(), caller.rank.to_le_bytes());
        let body = [&job[..], &rank, &build.to_le_bytes(), &nonce].concat();
        let seal = key.seal(&[b"greeting", &body, address.as_bytes()]);
        Greeting(field(&[&body[..], &seal.to_le_bytes()].concat(), 0))
    }

    /// A mere claim until the greeting [`is_sealed_with`](Self::is_sealed_with) the right key.
    pub fn caller(&self) -> ProcName {
        ProcName { job: u64::from_le_bytes(field(&self.0, 0)), rank: u32::from_le_bytes(field(&self.0, 8)) }
    }

    pub fn build(&self) -> Build {
        u64::from_le_bytes(field(&self.0, 12))
    }

    pub fn is_sealed_with(&self, key: Key, address: &str) -> bool {
        key.seal(&[b"greeting", &self.0[..Self::SEAL_AT], address.as_bytes()])
            == u128::from_le_bytes(field(&self.0, Self::SEAL_AT))
    }

    /// The build of the process that was called, and the seal.
    pub fn answer(&self, build: Build, key: Key) -> [u8; ANSWER] {
        let seal = key.seal(&[b"answer", &self.0, &build.to_le_bytes()]);
        field(&[&build.to_le_bytes()[..], &seal.to_le_bytes()].concat(), 0)
    }

    /// The build of whoever answered, if they hold the key.
    pub fn check_answer(&self, answer: &[u8; ANSWER], key: Key) -> Option<Build> {
        let seal = key.seal(&[b"answer", &self.0, &answer[..8]]);
        (seal == u128::from_le_bytes(field(answer, 8))).then(|| u64::from_le_bytes(field(answer, 0)))
    }
}
