//! Fortran programs in each style: built with our `mpifort`, and built for Debian's and conda-forge's libraries.

use starling_tests::{Abi, Run, Scratch, Transport, command, compiling, conda, mpiexec, prefix, repository};
use std::path::PathBuf;
use std::process::Command;

pub const STYLES: [&str; 3] = ["-DMPIF", "-DMODULE", "-DF08"];

const FLANG: &str = "-fc=flang-new-19";

pub fn build(scratch: &Scratch, mut compiler: Command, source: &str, flag: &str) -> PathBuf {
    let program = scratch.join("program");
    compiler.arg(repository().join("tests/fortran").join(source)).arg("-o").arg(&program).current_dir(scratch.path());
    if !compiler.get_args().any(|argument| argument == FLANG) {
        compiler.args(["-O1", "-fno-inline", "-ffree-line-length-none", "-fallow-argument-mismatch"]);
    }
    compiler.args([flag, "-w"]).run_for(300).success();
    program
}

/// A second MPI library in the process would be reported on standard error.
pub fn passes(job: &mut Command) {
    let outcome = job.run();
    assert_eq!(outcome.stderr, "", "{outcome}");
    assert_eq!(outcome.success(), "all is well\n");
}

fn build_and_run(compiler: Command, source: &str, flag: &str) {
    let scratch = Scratch::new();
    let program = build(&scratch, compiler, source, flag);
    passes(mpiexec(3).arg(program).current_dir(scratch.path()));
}

/// The environment's wrapper around the system's compiler, with the RPATH that conda's packages have.
fn conda_wrapper(environment: &str) -> Command {
    let environment = conda(environment);
    let mut wrapper = command(environment.join("bin/mpifort"));
    wrapper.envs([("OMPI_FC", "gfortran"), ("MPICH_FC", "gfortran")]);
    wrapper.arg(format!("-Wl,-z,now,--disable-new-dtags,-rpath,{}/lib", environment.display()));
    wrapper
}

#[test]
#[ignore = "outside"]
fn from_source() {
    for style in STYLES {
        build_and_run(Abi::Standard.wrapper("mpifort"), "bindings.F90", style);
    }
    build_and_run(Abi::Standard.wrapper("mpif90"), "large_counts.f90", "-std=f2018");
    build_and_run(Abi::Standard.wrapper("mpif77"), "fixed_form.F", "-pedantic");
}

#[test]
#[ignore = "outside"]
fn a_wrong_argument_does_not_compile() {
    let scratch = Scratch::new();
    let source = scratch.write("wrong.f90", "use mpi_f08\ncall MPI_Barrier(MPI_INTEGER)\nend\n");
    Abi::Standard.wrapper("mpifort").arg("-fsyntax-only").arg(source).run().failure("no specific subroutine");
}

#[test]
#[ignore = "outside"]
fn other_default_kinds_work_or_are_refused() {
    let scratch = Scratch::new();
    for header in ["include 'mpif.h'", "use mpi", "use mpi_f08"] {
        let body = "call MPI_Init(i)\nif (MPI_Wtick() <= 0 .or. MPI_Wtick() > 0.1 .or. MPI_Wtime() < 1) stop 1";
        let source = scratch.write("clock.f90", format!("{header}\n{body}\ncall MPI_Finalize(i)\nend\n"));
        let compile = |flag| {
            let mut compiler = Abi::Standard.wrapper("mpifort");
            compiler.arg(flag).arg(&source).arg("-o").arg(scratch.join("clock")).run()
        };
        compile("-fdefault-real-8").success();
        mpiexec(1).arg(scratch.join("clock")).succeed();
        compile("-fdefault-integer-8").failure("would give wrong results");
        let mut bare = command("gfortran");
        bare.args(["-fsyntax-only", "-fdefault-integer-8", "-I"]).arg(prefix().join("include")).arg(&source);
        bare.run().failure(if header.contains("mpif.h") { "Kind -1" } else { "Error" });
    }
}

#[test]
#[ignore = "outside"]
fn built_for_debian() {
    for abi in Abi::OLDER {
        for style in STYLES {
            build_and_run(abi.wrapper("mpif90"), "bindings.F90", style);
        }
        build_and_run(abi.wrapper("mpif77"), "fixed_form.F", "-DREMOVED");
    }
    build_and_run(Abi::Mpich.wrapper("mpif90"), "large_counts.f90", "-pedantic");
}

#[test]
#[ignore = "outside"]
fn built_for_conda() {
    for style in STYLES {
        build_and_run(conda_wrapper("openmpi"), "bindings.F90", style);
        build_and_run(conda_wrapper("mpich4"), "bindings.F90", style);
    }
    build_and_run(conda_wrapper("mpich4"), "large_counts.f90", "-pedantic");
    // Its modules are too new for Debian's compiler.
    build_and_run(conda_wrapper("mpich"), "bindings.F90", "-DMPIF");
}

/// Each library has its own copies of the common blocks, which some hide from the loader.
#[test]
#[ignore = "outside"]
fn sentinels_of_libraries_that_are_opened_late() {
    for abi in [Abi::Standard, Abi::OpenMpi, Abi::Mpich] {
        let scratch = Scratch::new();
        let script = scratch.write("exports", "{ global: play; local: *; };");
        let hiding =
            format!("-Wl,--version-script={}{}", script.display(), if abi == Abi::Standard { ",-s" } else { "" });
        let variants = STYLES.iter().flat_map(|style| ["-O0", "-Wl,-Bsymbolic", &hiding].map(|link| (style, link)));
        let libraries = variants.enumerate().map(|(number, (style, link))| {
            let (mut compiler, library) = (abi.wrapper("mpif90"), scratch.join(format!("plugin{number}.so")));
            compiler.args(["-shared", "-fPIC", link]);
            std::fs::rename(build(&scratch, compiler, "plugin.F90", style), &library).unwrap();
            library
        });
        let (libraries, host): (Vec<_>, _) = (libraries.collect(), scratch.join("host"));
        command("cc").arg(repository().join("tests/fortran/plugin_host.c")).arg("-o").arg(&host).succeed();
        passes(mpiexec(3).arg(host).arg(abi.library()).args(libraries));
    }
}

/// The lines of `docs/fortran.md`.
#[test]
#[ignore = "outside"]
fn preloaded() {
    let open_mpi = ["libmpi.so.40", "libmpi_mpifh.so.40", "libmpi_usempi_ignore_tkr.so.40", "libmpi_usempif08.so.40"];
    for (compiler, libraries) in [
        (Abi::OpenMpi.wrapper("mpif90"), &open_mpi[..1]),
        (conda_wrapper("openmpi"), &open_mpi),
        (Abi::Mpich.wrapper("mpif90"), &["libmpi.so.12", "libmpich.so.12", "libmpichfort.so.12"]),
        (conda_wrapper("mpich4"), &["libmpi.so.12", "libmpifort.so.12"]),
    ] {
        let scratch = Scratch::new();
        let program = build(&scratch, compiler, "bindings.F90", "-DF08");
        let preload = std::env::join_paths(libraries.iter().map(|name| prefix().join("lib").join(name))).unwrap();
        let mut job = mpiexec(3);
        job.args(["--abi", "none", "-x"]).arg(format!("LD_PRELOAD={}", preload.display()));
        passes(job.arg(program).current_dir(scratch.path()));
    }
}

/// Nothing but the modules stands between such a program and sums of half its integers.
#[test]
#[ignore = "outside"]
fn long_integers_are_refused_where_every_call_has_a_form_for_them() {
    let scratch = Scratch::new();
    let body = "call MPI_Init()\ncall MPI_Allreduce(1, i, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD)\nend\n";
    for only in ["", ", only: MPI_Init, MPI_Allreduce, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD"] {
        let source = scratch.write("sum.f90", format!("use mpi_f08{only}\n{body}"));
        let mut bare = command("gfortran");
        bare.args(["-fsyntax-only", "-I"]).arg(prefix().join("include")).arg(&source).succeed();
        bare.arg("-fdefault-integer-8").run().failure("must be of KIND = 8");
    }
}

#[test]
#[ignore = "outside"]
fn array_sections() {
    let scratch = Scratch::new();
    let program = build(&scratch, Abi::Standard.wrapper("mpifort"), "sections.F90", "-DCOMPONENTS");
    for transport in Transport::ALL {
        passes(transport.mpiexec(3).arg(&program).current_dir(scratch.path()));
    }
    for compiler in [Abi::Mpich.our_wrapper("mpifort"), conda_wrapper("mpich4")] {
        build_and_run(compiler, "sections.F90", "-O1");
    }
}

#[test]
#[ignore = "outside"]
fn names_with_no_underscore_or_two() {
    let compilers = || {
        let ours = Abi::ALL.map(|abi| (abi.our_wrapper("mpifort"), "-DF08"));
        ours.into_iter().chain(Abi::ALL.map(|abi| (abi.wrapper("mpif90"), "-DMPIF")))
    };
    for flag in ["-fno-underscoring", "-fsecond-underscore"] {
        for (mut compiler, style) in compilers() {
            compiler.arg(flag);
            build_and_run(compiler, "bindings.F90", style);
        }
    }
}

/// Its modules are compiled at the first use.
#[test]
#[ignore = "outside"]
fn with_flang() {
    let cache = Scratch::new();
    let flang = || {
        let mut compiler = Abi::Standard.wrapper("mpifort");
        compiler.arg(FLANG).env("XDG_CACHE_HOME", cache.path());
        compiler
    };
    assert!(!flang().arg("-show").run_for(300).success().contains("-fallow"));
    assert!(Abi::Standard.wrapper("mpifort").arg("-show").succeed().contains("-fallow-argument-mismatch"));
    // flang takes no volatile argument without an interface, so `mpif.h` has a program of its own.
    for (source, flag) in [("fixed_form.F", "-O1"), ("bindings.F90", "-DMODULE"), ("bindings.F90", "-DF08")] {
        build_and_run(flang(), source, flag);
    }
    build_and_run(flang(), "sections.F90", "-DCOMPONENTS");
    flang().arg("-fc=no-such-compiler").run().failure("there is no no-such-compiler");
}

/// A tool to preload, from C that is compiled against our header for the ABI.
fn tool(scratch: &Scratch, abi: Abi, source: PathBuf, flag: &str) -> String {
    let library = scratch.join(format!("tool{flag}.so"));
    compiling(&mut abi.our_wrapper("mpicc"), &source, &library).args(["-shared", "-fPIC", flag]).succeed();
    format!("LD_PRELOAD={}", library.display())
}

/// MPICH's Fortran calls the `MPI_` names of C, and Open MPI's the `PMPI_` names.
#[test]
#[ignore = "outside"]
fn a_profiler_in_c_counts_each_call_once() {
    for abi in Abi::ALL {
        let scratch = Scratch::new();
        let profiler = |flag| tool(&scratch, abi, repository().join("tests/fortran/profiler.c"), flag);
        let (plain, shifted) = (profiler("-DPLAIN"), profiler("-DSHIFTED"));
        for style in STYLES {
            let mut compiler = abi.wrapper("mpif90");
            compiler.args((abi == Abi::Standard).then_some("-DHAS_MPI_4"));
            let program = build(&scratch, compiler, "profiled.F90", style);
            let counts = |tool| mpiexec(3).args(["-x", tool]).arg(&program).current_dir(scratch.path()).succeed();
            assert_eq!(counts(&plain), if abi == Abi::OpenMpi { "" } else { "0 5 1 1\n" }, "{abi:?} {style}");
            assert_eq!(counts(&shifted), "1 5 1 1\n", "{abi:?} {style}");
        }
    }
}

/// The tool wraps every procedure, so each argument goes to C and back.
#[test]
#[ignore = "outside"]
fn programs_behave_the_same_under_a_tool() {
    for abi in Abi::ALL {
        let scratch = Scratch::new();
        let header = scratch.write("header.c", "#include <mpi.h>");
        let prototypes = abi.our_wrapper("mpicc").args(["-E", "-P"]).arg(header).succeed();
        let mut source = "#define _GNU_SOURCE\n#include <dlfcn.h>\n#include <mpi.h>\n".to_owned();
        for prototype in prototypes.lines().filter(|line| line.contains(" PMPI_") && !line.contains("...")) {
            let (head, parameters) = prototype.trim_end_matches(");").split_once('(').unwrap();
            let name = head.rsplit(' ').next().unwrap();
            let names = parameters
                .split(',')
                .filter(|it| *it != "void")
                .map(|parameter| parameter.trim_end_matches(")[3]").rsplit([' ', '*']).next().unwrap());
            let names = names.collect::<Vec<_>>().join(", ");
            source += &format!(
                "{head}({parameters}) {{ return ((__typeof__(&{name}))dlsym(RTLD_NEXT, \"{name}\"))({names}); }}\n"
            );
        }
        assert!(source.lines().count() > 600);
        let preload = tool(&scratch, abi, scratch.write("every.c", source), "-O0");
        let mut programs = vec![("bindings.F90", "-DMPIF"), ("bindings.F90", "-DF08")];
        programs.extend((abi != Abi::Standard).then_some(("fixed_form.F", "-DREMOVED")));
        programs.extend((abi != Abi::OpenMpi).then_some(("sections.F90", "-O1")));
        for (source, flag) in programs {
            let program = build(&scratch, abi.our_wrapper("mpifort"), source, flag);
            passes(mpiexec(3).args(["-x", &preload]).arg(program).current_dir(scratch.path()));
        }
    }
}
