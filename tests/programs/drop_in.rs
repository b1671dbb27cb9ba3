//! Prebuilt scientific programs give their right answers under our `mpiexec`, with no other setting.

use starling_tests::{Abi, Libfabric, LoaderLog, Run, Scratch, Transport, compiling, conda, isolated, repository};
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const TRANSPORTS: [Transport; 2] = [Transport::Sm, Transport::Tcp];

/// Debian's own interpreter, which is the one that sees its `python3-*` packages.
const PYTHON: &str = "/usr/bin/python3";

/// A command line, and the folder that holds its input and takes its output.
struct Program {
    folder: Scratch,
    words: Vec<PathBuf>,
}

impl Program {
    fn new<W: AsRef<OsStr>>(words: impl IntoIterator<Item = W>) -> Program {
        Program { folder: Scratch::new(), words: words.into_iter().map(|word| PathBuf::from(&word)).collect() }
    }

    /// Copies a file into the folder. A relative path is one in `drop_in/`.
    fn with_file(self, path: impl AsRef<Path>) -> Program {
        fs::copy(data(&path), self.folder.join(path.as_ref().file_name().unwrap())).unwrap();
        self
    }

    fn launch(&self, launcher: &mut Command) -> String {
        // Threaded BLAS would only fight the other ranks for the cores.
        launcher.args(&self.words).current_dir(self.folder.path()).env("OMP_NUM_THREADS", "1");
        let outcome = launcher.run_for(180);
        let stderr = outcome.stderr.clone();
        outcome.success() + &stderr
    }

    /// Both output streams of a job that provably ran on our library.
    fn on_ours(&self, transport: Transport, ranks: u32) -> String {
        let log = LoaderLog::default();
        let output = self.launch(transport.mpiexec(ranks).envs(log.variables()));
        log.assert_only_ours(ranks);
        output
    }

    fn prints(&self, ranks: u32, expected: &str) {
        for transport in TRANSPORTS {
            let output = self.on_ours(transport, ranks);
            assert!(output.contains(expected), "no {expected:?} over {transport:?} in:\n{output}");
        }
    }

    /// Requires the same, non-empty `result` from the stock library and from ours.
    fn agrees_with(&self, mut stock_launcher: Command, ranks: u32, result: impl Fn(&str) -> Vec<String>) {
        let expected = result(&self.launch(stock_launcher.args(["-n", &ranks.to_string()])));
        assert!(!expected.is_empty());
        for transport in TRANSPORTS {
            assert_eq!(result(&self.on_ours(transport, ranks)), expected, "over {transport:?}");
        }
    }

    /// Reads an output file and removes it, so that the next run must make its own.
    fn take(&self, name: &str) -> Vec<u8> {
        let contents = fs::read(self.folder.join(name)).unwrap();
        fs::remove_file(self.folder.join(name)).unwrap();
        contents
    }
}

fn data(name: impl AsRef<Path>) -> PathBuf {
    repository().join("tests/programs/drop_in").join(name)
}

fn open_mpi() -> Command {
    let mut launcher = isolated("mpiexec.openmpi");
    launcher.args(["--allow-run-as-root", "--oversubscribe"]);
    launcher
}

fn lines_with(output: &str, phrase: &str) -> Vec<String> {
    output.lines().filter(|line| line.contains(phrase)).map(str::to_owned).collect()
}

#[test]
#[ignore = "outside"]
fn netpipe() {
    for name in ["NPopenmpi", "NPmpich2"] {
        let netpipe = Program::new([name, "-i", "-n", "20", "-u", "1048576"]);
        for transport in TRANSPORTS {
            let output = netpipe.on_ours(transport, 2);
            assert_eq!(lines_with(&output, "Integrity check passed").len(), 36, "{output}");
        }
    }
}

fn small_hpcc() -> Program {
    let hpcc = Program::new(["hpcc"]);
    let sample = fs::read_to_string("/usr/share/doc/hpcc/examples/_hpccinf.txt").unwrap();
    hpcc.folder.write("hpccinf.txt", sample.replacen("1000         Ns", "400 Ns", 1));
    hpcc
}

#[test]
#[ignore = "outside"]
fn hpcc() {
    let hpcc = small_hpcc();
    for transport in TRANSPORTS {
        hpcc.on_ours(transport, 4);
        let report = String::from_utf8(hpcc.take("hpccoutf.txt")).unwrap();
        assert!(report.contains("\nSuccess=1\n") && report.contains("\nHPL_N=400\n"), "{report}");
    }
    let (log, preload) = (LoaderLog::default(), format!("LD_PRELOAD={}", Abi::OpenMpi.library().display()));
    hpcc.launch(
        open_mpi()
            .args(["-n", "4", "-x", &preload, "env"])
            .args(log.variables().map(|(name, value)| format!("{name}={}", value.display()))),
    );
    log.assert_only_ours(4);
    assert!(String::from_utf8(hpcc.take("hpccoutf.txt")).unwrap().contains("\nSuccess=1\n"));
}

#[test]
#[ignore = "outside"]
fn lammps() {
    let lammps = Program::new(["lmp", "-in", "lj.in"]).with_file("lj.in");
    for ranks in [1, 2, 4] {
        lammps.prints(ranks, "etotal=-23163.49932");
    }
}

#[test]
#[ignore = "outside"]
fn lammps_and_hpcc_over_libfabric() {
    let lammps = Program::new(["lmp", "-in", "lj.in"]).with_file("lj.in");
    let output = lammps.launch(Libfabric::V1.mpiexec(4).args(["--check", "--profile", "profile.json"]));
    assert!(output.contains("etotal=-23163.49932") && !output.contains("mpiexec:"), "{output}");
    let hpcc = small_hpcc();
    hpcc.launch(&mut Libfabric::V1.mpiexec(4));
    assert!(String::from_utf8(hpcc.take("hpccoutf.txt")).unwrap().contains("\nSuccess=1\n"));
}

#[test]
#[ignore = "outside"]
fn lammps_and_hpcc_raise_no_false_alarm() {
    for program in [Program::new(["lmp", "-in", "lj.in"]).with_file("lj.in"), small_hpcc()] {
        let output = program.launch(Transport::Mixed.mpiexec(4).args(["--check", "--profile", "profile.json"]));
        assert!(!output.contains("mpiexec:"), "{output}");
        assert!(String::from_utf8(program.take("profile.json")).unwrap().contains("MPI_Allreduce"));
    }
}

#[test]
#[ignore = "outside"]
fn scalapack() {
    for abi in Abi::OLDER {
        let tests = format!("/usr/lib/{}-linux-gnu/scalapack/{}-tests", std::env::consts::ARCH, abi.name());
        let lu = Program::new([format!("{tests}/xdlu")]).with_file(format!("{tests}/LU.dat"));
        lu.prints(4, "240 tests completed and passed residual checks.\n    0 tests completed and failed");
    }
}

#[test]
#[ignore = "outside"]
fn parallel_hdf5() {
    let writer = Program::new([PYTHON, "hdf5.py", "write"]).with_file("hdf5.py");
    for transport in TRANSPORTS {
        writer.on_ours(transport, 3);
        let mut reader = isolated(PYTHON);
        let read = reader.args(["hdf5.py", "read"]).current_dir(writer.folder.path()).succeed();
        assert_eq!(read, "plain equal\nchunked equal\ngzip equal\n");
        writer.take("table.h5");
    }
}

#[test]
#[ignore = "outside"]
fn petsc() {
    let petsc = format!("PETSC_DIR=/usr/lib/petscdir/petsc3.18/{}-linux-gnu-real", std::env::consts::ARCH);
    let solver = Program::new(["env", &petsc, PYTHON, "poisson.py"]).with_file("poisson.py");
    solver.prints(3, "gamg solved\nhypre solved\nmumps solved\nsuperlu_dist solved\n");
}

#[test]
#[ignore = "outside"]
fn fenicsx() {
    for python in [PathBuf::from(PYTHON), conda("fenicsx").join("bin/python")] {
        let meshes = Program::new([python, "mesh.py".into()]).with_file("mesh.py");
        for ranks in [2, 4] {
            meshes.prints(ranks, "10240 cells");
        }
    }
}

#[test]
#[ignore = "outside"]
fn fftw_and_boost() {
    for (wrapper, source, libraries) in [
        ("mpicc", "fftw.c", ["-lfftw3_mpi", "-lfftw3"]),
        ("mpicxx", "boost.cpp", ["-lboost_mpi", "-lboost_serialization"]),
    ] {
        let program = Program::new(["./program"]);
        let mut compiler = Abi::OpenMpi.wrapper(wrapper);
        compiling(&mut compiler, &data(source), &program.folder.join("program")).args(libraries).succeed();
        program.prints(3, "all right");
    }
}

#[test]
#[ignore = "outside"]
fn mumps_agrees_with_the_stock_library() {
    let script = "exec /usr/lib/mumps/dsimpletest < /usr/lib/mumps/input_simpletest_real";
    Program::new(["sh", "-c", script]).agrees_with(open_mpi(), 3, |output| lines_with(output, "Solution is"));
}

#[test]
#[ignore = "outside"]
fn form_agrees_with_the_stock_library() {
    let form = Program::new(["parform", "-q", "expand.frm"]).with_file("expand.frm");
    form.agrees_with(open_mpi(), 3, |output| lines_with(output, "x^"));
}

#[test]
#[ignore = "outside"]
fn pnetcdf_agrees_with_the_stock_library() {
    let generator = Program::new(["ncmpigen", "-v", "5", "-o", "grid.nc", "grid.cdl"]).with_file("grid.cdl");
    generator.agrees_with(open_mpi(), 2, |_| vec![generator.take("grid.nc").escape_ascii().to_string()]);
}

#[test]
#[ignore = "outside"]
fn parmetis_from_conda_agrees_with_the_stock_library() {
    const SIDE: usize = 30;
    let neighbours = |cell: usize| {
        let (row, column) = (cell / SIDE, cell % SIDE);
        let around = [(row + 1, column), (row + SIDE - 1, column), (row, column + 1), (row, column + SIDE - 1)];
        around.map(|(row, column)| (row % SIDE * SIDE + column % SIDE + 1).to_string()).join(" ") + "\n"
    };
    let bin = conda("parmetis").join("bin");
    let parmetis = Program::new([bin.join("parmetis").to_str().unwrap(), "torus", "1", "6", "1", "1", "0", "1"]);
    let torus: String = (0..SIDE * SIDE).map(neighbours).collect();
    parmetis.folder.write("torus", format!("{} {}\n{torus}", SIDE * SIDE, 2 * SIDE * SIDE));
    let partition = |_: &str| lines_with(&String::from_utf8(parmetis.take("torus.part")).unwrap(), "");
    parmetis.agrees_with(isolated(bin.join("mpiexec")), 3, partition);
}
