//! Building for Open MPI's and MPICH's ABIs with our wrappers.

use crate::fortran::{STYLES, build, passes};
use starling_tests::{Abi, Run, Scratch, command, compiling, conda, isolated, mpiexec, prefix, repository, venv};
use std::path::{Path, PathBuf};
use std::process::Command;

fn source(name: &str) -> PathBuf {
    repository().join("tests/programs/older_abis").join(name)
}

fn debian_folder() -> PathBuf {
    Path::new("/usr/lib").join(command("cc").arg("-print-multiarch").succeed().trim())
}

/// Three ranks on Debian's library, under its launcher. The program's own search path yields to `LD_LIBRARY_PATH`.
fn on_debian(abi: Abi, scratch: &Scratch) -> Command {
    let mut launcher = isolated(format!("mpiexec.{}", abi.name()));
    launcher.args(["-n", "3"]).current_dir(scratch.path());
    if abi == Abi::OpenMpi {
        launcher.args(["--allow-run-as-root", "--oversubscribe"]).env("LD_LIBRARY_PATH", debian_folder());
        return launcher;
    }
    // Debian renames MPICH's libraries.
    for (debians, usual) in [("libmpich.so.12", "libmpi.so.12"), ("libmpichfort.so.12", "libmpifort.so.12")] {
        command("ln").arg("-sf").arg(debian_folder().join(debians)).arg(scratch.join(usual)).succeed();
    }
    launcher.env("LD_LIBRARY_PATH", scratch.path());
    launcher
}

#[test]
#[ignore = "outside"]
fn c_runs_on_ours_and_on_the_stock_library() {
    for abi in Abi::OLDER {
        let scratch = Scratch::new();
        let program = scratch.join("portable");
        let mut compiler = Abi::Standard.wrapper("mpicc");
        compiler.env("STARLING_ABI", abi.name()).args(["-Wall", "-Wextra", "-Werror", "-Wl,-z,now"]);
        compiling(&mut compiler, &source("portable.c"), &program).succeed();
        let outcome = mpiexec(3).env("STARLING_ABI", abi.name()).arg(&program).run();
        assert_eq!((&*outcome.stdout, &*outcome.stderr), ("ours\n", ""), "{outcome}");
        assert_eq!(on_debian(abi, &scratch).arg(&program).succeed(), "stock\n");
    }
}

#[test]
#[ignore = "outside"]
fn fortran_runs_on_ours_and_on_the_stock_library() {
    for abi in Abi::OLDER {
        for style in STYLES {
            let scratch = Scratch::new();
            let program = build(&scratch, abi.our_wrapper("mpifort"), "bindings.F90", style);
            passes(mpiexec(3).arg(program).current_dir(scratch.path()));

            // `bindings.F90` asks for more than the stock libraries give, so these get the sentinels alone.
            let mut compiler = abi.our_wrapper("mpifort");
            compiler.args(["-Wl,--as-needed,-z,now"]).arg(repository().join("tests/fortran/plugin_caller.F90"));
            let program = build(&scratch, compiler, "plugin.F90", style);
            assert!(mpiexec(3).arg(&program).succeed().contains("Starling MPI"));
            let version = on_debian(abi, &scratch).arg(&program).succeed();
            assert!(version.contains("MPI") && !version.contains("Starling"), "{version}");
        }
    }
    let scratch = Scratch::new();
    passes(mpiexec(3).arg(build(&scratch, Abi::Mpich.our_wrapper("mpif90"), "large_counts.f90", "-pedantic")));
    for abi in Abi::OLDER {
        passes(mpiexec(3).arg(build(&scratch, abi.our_wrapper("mpif77"), "fixed_form.F", "-DREMOVED")));
    }
}

#[test]
#[ignore = "outside"]
fn pkg_config_has_each_abi() {
    for abi in Abi::OLDER {
        let scratch = Scratch::new();
        let flags = |name: &str| {
            let mut query = command("pkg-config");
            query.env("PKG_CONFIG_PATH", prefix().join("lib/pkgconfig")).args(["--cflags", "--libs"]);
            query.arg(format!("{name}-{}", abi.name())).succeed()
        };
        for (compiler, name, file) in [("cc", "mpi", "hello.c"), ("gfortran", "mpi-fort", "hello.f90")] {
            let mut shell = command("sh");
            shell.args(["-c", &format!("{compiler} \"$0\" -o hello {}", flags(name))]).current_dir(scratch.path());
            shell.arg(repository().join("tests/programs/packaging").join(file)).succeed();
            let greeting = mpiexec(3).arg(scratch.join("hello")).succeed();
            let library = if abi == Abi::Mpich { "MPICH" } else { "Open MPI" };
            assert!(greeting.starts_with(&format!("3 ranks on {library}")), "{greeting}");
        }
    }
}

/// Debian's HDF5 for one family, in a program that is built for `abi`.
fn with_hdf5(scratch: &Scratch, family: Abi, abi: Abi, wrapper: &str, file: &str) -> Command {
    let (name, program) = (family.name(), scratch.join("program"));
    let mut compiler = abi.our_wrapper(wrapper);
    compiling(&mut compiler, &source(file), &program).arg(format!("-I/usr/include/hdf5/{name}"));
    compiler.args([format!("-lhdf5_{name}_fortran"), format!("-lhdf5_{name}")]).succeed();
    let mut job = mpiexec(3);
    job.arg(program).current_dir(scratch.path());
    job
}

#[test]
#[ignore = "outside"]
fn debians_hdf5_takes_our_communicators() {
    for abi in Abi::OLDER {
        for (wrapper, file) in [("mpicc", "hdf5.c"), ("mpifort", "hdf5.f90")] {
            passes(&mut with_hdf5(&Scratch::new(), abi, abi, wrapper, file));
        }
    }
}

#[test]
#[ignore = "outside"]
fn two_abis_in_a_process_are_named_with_the_cure() {
    for family in Abi::OLDER {
        let (scratch, name) = (Scratch::new(), family.name());
        let outcome = with_hdf5(&scratch, family, Abi::Standard, "mpicc", "hdf5.c").run();
        let outcome = outcome.failure("/program is built for the standard ABI");
        let outcome = outcome.failure(&format!("/program again with `mpicc --abi {name}`"));
        let blames_hdf5 = |line: &str| line.contains("libhdf5") && line.ends_with(&format!("built for the {name} ABI"));
        assert!(outcome.stderr.lines().any(blames_hdf5), "{outcome}");
    }
}

#[test]
#[ignore = "outside"]
fn petsc_takes_our_communicators() {
    let scratch = Scratch::new();
    let program = scratch.join("program");
    let debian = glob::glob("/usr/lib/petscdir/*/*-real").unwrap().next().unwrap().unwrap();
    let mut compiler = Abi::OpenMpi.our_wrapper("mpicc");
    compiling(&mut compiler, &source("petsc.c"), &program).arg("-I").arg(debian.join("include"));
    compiler.arg("-lpetsc_real").succeed();
    passes(mpiexec(3).arg(&program));

    // Its header insists on the release of MPICH that it was built with. The environment's own `mpi.h` comes later.
    let (environment, mut compiler) = (conda("petsc"), Abi::Mpich.our_wrapper("mpicc"));
    compiling(&mut compiler, &source("petsc.c"), &program).arg("-DMPICH_NUMVERSION=40399300");
    compiler.arg("-isystem").arg(environment.join("include")).arg(environment.join("lib/libpetsc.so"));
    compiler.arg(format!("-Wl,--allow-shlib-undefined,-rpath,{}/lib", environment.display())).succeed();
    passes(mpiexec(3).arg(&program));
}

#[test]
#[ignore = "outside"]
fn the_mpi4py_wheel_passes_a_communicator_to_a_library() {
    let scratch = Scratch::new();
    let library = scratch.join("libsum.so");
    compiling(&mut Abi::Mpich.our_wrapper("mpicc"), &source("sum.c"), &library).args(["-shared", "-fPIC"]).succeed();
    let script = "import ctypes, sys\nfrom mpi4py import MPI\n\
                  odd = MPI.COMM_WORLD.rank % 2\ncomm = MPI.COMM_WORLD.Split(odd)\n\
                  assert ctypes.CDLL(sys.argv[1]).sum_of_ranks(ctypes.c_int(comm.handle)) == 1 - odd\n\
                  if MPI.COMM_WORLD.rank == 0: print('all is well')";
    passes(mpiexec(3).arg(venv().join("bin/python")).args(["-c", script]).arg(library));
}
