//! Where the tests find things.

use crate::run::{Run, command};
use std::env;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// The installation under test. `scripts/test` names it in `TEST_PREFIX`; a bare `cargo test` makes one.
pub fn prefix() -> &'static Path {
    static PREFIX: LazyLock<PathBuf> = LazyLock::new(|| {
        env::var_os("TEST_PREFIX").map(PathBuf::from).unwrap_or_else(|| {
            let prefix = repository().join("target/prefix");
            command(repository().join("scripts/install")).arg(&prefix).run_for(1200).success();
            prefix
        })
    });
    &PREFIX
}

/// The virtual environment that holds `tests/packages/pypi.txt`.
pub fn venv() -> PathBuf {
    cache().join("venv")
}

/// An environment of `tests/packages/conda.txt`.
pub fn conda(name: &str) -> PathBuf {
    cache().join("conda").join(name)
}

/// A folder for each package of `tests/packages/debian-unpacked.txt`.
pub fn unpacked() -> PathBuf {
    cache().join("unpacked")
}

/// Debian's kernel and the packages of `tests/packages/guest.txt`, unpacked into one tree.
pub fn guest_files() -> PathBuf {
    cache().join("guest")
}

fn cache() -> PathBuf {
    let caches = env::var_os("XDG_CACHE_HOME").map_or_else(|| env::home_dir().unwrap().join(".cache"), PathBuf::from);
    caches.join("starling-tests")
}
