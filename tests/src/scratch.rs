//! Temporary folders, and the programs that tests build in them.

use crate::abi::Abi;
use crate::places::repository;
use crate::run::Run;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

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

/// Adds to a C or C++ compiler's command all it needs to build one source file that may include `check.h`.
pub fn compiling<'c>(compiler: &'c mut Command, source: &Path, program: &Path) -> &'c mut Command {
    compiler.arg(source).arg("-o").arg(program).arg("-I").arg(repository().join("c_tests"));
    compiler.args(["-g", "-pthread", "-lm"])
}
