//! Where the tests find things and leave things.

use crate::{Abi, Run, command, compiling};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs};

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

fn cache() -> PathBuf {
    let caches = env::var_os("XDG_CACHE_HOME").map_or_else(|| env::home_dir().unwrap().join(".cache"), PathBuf::from);
    caches.join("starling-tests")
}

/// An empty folder outside the checkout, removed when dropped.
pub struct Scratch(tempfile::TempDir);

impl Default for Scratch {
    fn default() -> Scratch {
        Scratch(tempfile::tempdir().unwrap())
    }
}

impl Scratch {
    pub fn new() -> Scratch {
        Scratch::default()
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn join(&self, name: impl AsRef<Path>) -> PathBuf {
        self.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    /// Builds a C file, named from the top of the repository, with our `mpicc`.
    #[track_caller]
    pub fn compile(&self, source: impl AsRef<Path>) -> PathBuf {
        self.compile_for(Abi::Standard, source)
    }

    /// Builds a C file with the [`Abi::wrapper`], so for an older ABI the program is linked to the stock library.
    #[track_caller]
    pub fn compile_for(&self, abi: Abi, source: impl AsRef<Path>) -> PathBuf {
        let source = repository().join(source);
        let program = self.join(source.file_stem().unwrap()).with_extension(abi.name());
        compiling(&mut abi.wrapper("mpicc"), &source, &program).args(["-Wall", "-Wextra", "-Werror"]).succeed();
        program
    }
}
