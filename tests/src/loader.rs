//! Proof, from the dynamic loader's own log, of which MPI library a job ran on.

use crate::places::prefix;
use crate::scratch::Scratch;
use std::ffi::OsString;
use std::fs;
use std::path::Path;

/// The stock libraries that would do the work in our place.
const CORES: [&str; 4] = ["libmpi.so", "libmpich.so", "libmpi_abi.so", "libopen-pal.so"];

#[derive(Default)]
pub struct LoaderLog(Scratch);

impl LoaderLog {
    /// The environment that makes every process of a job write to this log.
    pub fn variables(&self) -> [(&'static str, OsString); 2] {
        [("LD_DEBUG", "libs".into()), ("LD_DEBUG_OUTPUT", self.0.join("process").into())]
    }

    /// Requires that this many processes or more loaded our library, and that none loaded another MPI.
    #[track_caller]
    pub fn assert_only_ours(&self, processes: u32) {
        let ours = prefix().canonicalize().unwrap();
        let mut with_mpi = 0;
        for file in fs::read_dir(self.0.path()).unwrap() {
            let log = fs::read_to_string(file.unwrap().path()).unwrap();
            let started = log.lines().filter_map(|line| Some(Path::new(line.split_once("calling init: ")?.1)));
            let is_core = |name: &str| CORES.iter().any(|core| name.starts_with(core));
            let cores: Vec<_> =
                started.filter(|path| path.file_name().is_some_and(|name| is_core(&name.to_string_lossy()))).collect();
            for core in &cores {
                assert!(core.canonicalize().unwrap().starts_with(&ours), "{} was loaded", core.display());
            }
            with_mpi += u32::from(!cores.is_empty());
        }
        assert!(with_mpi >= processes, "only {with_mpi} of {processes} processes loaded our library");
    }
}
