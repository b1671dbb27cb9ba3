//! What `scripts/package` makes runs on old systems, and on an emulated Arm processor.

use starling_tests::{Abi, Run, Scratch, Transport, command, compiling, repository};
use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const PAGE: u64 = 64 << 10;
/// Debian's glibc for aarch64, which is late enough to want version 2 of an auditor.
const DEBIAN: &str = "/usr/aarch64-linux-gnu/lib";
/// Makes the kernel start aarch64 programs through QEMU, in these namespaces alone. It takes Linux 6.7.
const EMULATE: &str = r#"mount -t binfmt_misc none /proc/sys/fs/binfmt_misc &&
    printf %s ':aarch64:M:18:\xb7\x00::/usr/bin/qemu-aarch64:P' >/proc/sys/fs/binfmt_misc/register &&
    ip link set lo up && exec "$@""#;

/// The build's folder. The packages are unoptimized to save time, and other tests come first while they are made.
fn built() -> &'static Path {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        let target = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap();
        let mut script = command("nice");
        script.arg(repository().join("scripts/package")).arg("--debug").arg(target.join("manylinux/packages"));
        script.env("CARGO_TARGET_DIR", target).run_for(2400).success();
        target.join("manylinux")
    });
    &FOLDER
}

fn compiler(arch: &str) -> PathBuf {
    built().join(format!("tools/bin/{arch}-conda-linux-gnu-gcc"))
}

/// With pages larger than the host's, QEMU 7.2 loses the variables that share a page with the end of a file.
fn pad(file: &Path) {
    let file = File::options().write(true).open(file).unwrap();
    file.set_len(file.metadata().unwrap().len().next_multiple_of(PAGE) + PAGE).unwrap();
}

/// The root of an aarch64 system, whose glibc is copied from this folder.
fn system(glibc: impl AsRef<Path>) -> Scratch {
    let root = Scratch::new();
    let libgcc = command(compiler("aarch64")).arg("-print-file-name=libgcc_s.so.1").succeed();
    let names = [
        "ld-linux-aarch64.so.1",
        "libc.so.6",
        "libm.so.6",
        "libdl.so.2",
        "libpthread.so.0",
        "librt.so.1",
        "libutil.so.1",
    ];
    for file in names.map(|name| glibc.as_ref().join(name)).into_iter().chain([libgcc.trim_end().into()]) {
        pad(&root.write(&format!("lib/{}", file.file_name().unwrap().display()), fs::read(&file).unwrap()));
    }
    symlink("lib", root.join("lib64")).unwrap();
    root
}

/// An unpacked tarball.
struct Site {
    arch: &'static str,
    folder: Scratch,
}

impl Site {
    fn new(arch: &'static str) -> Site {
        let tarball = built().join(format!("packages/starling-mpi-{VERSION}-manylinux_2_28_{arch}.tar.gz"));
        let folder = Scratch::new();
        command("tar").arg("xf").arg(tarball).current_dir(folder.path()).succeed();
        let site = Site { arch, folder };
        site.binaries().for_each(|file| pad(&file));
        site
    }

    fn binaries(&self) -> impl Iterator<Item = PathBuf> {
        let libraries = fs::read_dir(self.installed("lib")).unwrap().map(|entry| entry.unwrap().path());
        libraries
            .filter(|file| file.file_name().unwrap().to_str().unwrap().contains(".so"))
            .chain([self.installed("bin/mpiexec")])
    }

    fn installed(&self, path: &str) -> PathBuf {
        self.folder.join("starling-mpi").join(path)
    }

    fn compile(&self, abi: Abi, source: &str, flags: &[&str]) -> PathBuf {
        let (mut wrapper, program) = (command(self.installed("bin/mpicc")), self.folder.join("program"));
        wrapper.env("OMPI_CC", compiler(self.arch)).args(["--abi", abi.name()]).args(flags);
        compiling(&mut wrapper, &repository().join(source), &program).succeed();
        pad(&program);
        program
    }

    /// The aarch64 `mpiexec`.
    fn emulated(&self, system: &Scratch, ranks: u32) -> Command {
        let mut job = command("unshare");
        job.args(["--map-root-user", "--mount", "--net", "sh", "-c", EMULATE, "sh"]);
        job.env("QEMU_LD_PREFIX", system.path()).current_dir(self.folder.path());
        job.arg(self.installed("bin/mpiexec")).args(["-n", &ranks.to_string()]);
        job
    }
}

/// On the host's pages: with larger ones, QEMU does not let a mapping see that its file has grown.
#[test]
#[ignore = "outside"]
fn c_tests_pass_on_emulated_arm() {
    use Transport::{Mixed, Sm};
    let (site, debian) = (Site::new("aarch64"), system(DEBIAN));
    for (name, transport, ranks) in [
        ("op/local", Sm, 1),
        ("datatype/predefined", Sm, 1),
        ("datatype/pack", Sm, 2),
        ("p2p/modes", Mixed, 3),
        ("p2p/threads", Sm, 2),
        ("coll/staging", Sm, 3),
        ("coll/neighbours", Mixed, 4),
        ("rma/windows", Sm, 3),
        ("file/datarep", Sm, 2),
        ("dynamic/family", Sm, 3),
    ] {
        let program = site.compile(Abi::Standard, &format!("c_tests/{name}.c"), &[]);
        site.emulated(&debian, ranks).envs([transport.setting(ranks)]).arg(program).run_for(600).success();
    }
}

#[test]
#[ignore = "outside"]
fn on_emulated_arm_every_abi_is_redirected() {
    let (site, decoys) = (Site::new("aarch64"), Scratch::new());
    let (debian, oldest) = (system(DEBIAN), system(built().join("tools/aarch64-conda-linux-gnu/sysroot/lib64")));
    let rpath = format!("-Wl,--disable-new-dtags,-rpath,{}", decoys.path().display());
    for (abi, stores) in Abi::ALL.into_iter().zip(["cached", "non-temporal", "cached"]) {
        let decoy = decoys.join(abi.library().file_name().unwrap());
        command(compiler(site.arch)).args(["-shared", "-xc", "/dev/null", "-o"]).arg(&decoy).succeed();
        pad(&decoy);
        let program = site.compile(abi, "tests/programs/manylinux/arm.c", &[&rpath]);
        for (system, page) in [(&debian, PAGE), (&oldest, 4096)] {
            let mut job = site.emulated(system, 2);
            job.env("QEMU_PAGESIZE", page.to_string()).env("STARLING_STORES", stores);
            job.arg(&program).arg(page.to_string()).run_for(300).success();
        }
        site.emulated(&debian, 1).args(["--abi", "none"]).arg(program).run().failure("undefined symbol");
    }
}

#[test]
#[ignore = "outside"]
fn the_wheel_runs_the_python_example_with_no_compiler() {
    let (folder, wheel) =
        (Scratch::new(), format!("packages/starling_mpi-{VERSION}-py3-none-manylinux_2_28_x86_64.whl"));
    command("python3").args(["-m", "venv"]).arg(folder.path()).succeed();
    let installed = |name: &str| {
        let mut command = command(folder.join("bin").join(name));
        command.env("PATH", folder.join("bin"));
        command
    };
    installed("pip").arg("install").arg(built().join(wheel)).args(["mpi4py==4.1.2", "numpy"]).run_for(600).success();
    let output =
        installed("mpiexec").args(["-n", "4", "python"]).arg(repository().join("examples/all_to_all.py")).succeed();
    assert!(output.contains("rank 3: 9 10 11, 21 22 23, 33 34 35, 45 46 47\n"), "{output}");
}

#[test]
#[ignore = "outside"]
fn no_file_needs_a_later_glibc_or_a_path_of_the_builder() {
    for site in ["x86_64", "aarch64"].map(Site::new) {
        let needs = command("readelf").args(["--wide", "--dynamic", "--version-info"]).args(site.binaries()).succeed();
        let minors = needs.split("Name: GLIBC_2.").skip(1).map(|rest| rest.split(['.', ' ']).next().unwrap());
        let latest = minors.map(|minor| minor.parse::<u32>().unwrap()).max().unwrap();
        assert!(latest <= 28 && !needs.contains(built().to_str().unwrap()), "{needs}");
    }
}

#[test]
#[ignore = "outside"]
fn the_modulefile_brings_the_commands_and_their_manuals() {
    let site = Site::new("x86_64");
    let script = r#"set -e; eval "$(modulecmd sh load starling-mpi)"
        for command in starling-mpi/bin/*; do man --where "${command##*/}"; done
        mpicc "$0" -o hello && mpiexec -n 3 ./hello"#;
    let mut shell = command("sh");
    shell.args(["-c", script]).arg(repository().join("tests/programs/packaging/hello.c"));
    let output = shell.env("MODULEPATH", site.installed("share/modulefiles")).current_dir(site.folder.path()).succeed();
    let commands = fs::read_dir(site.installed("bin")).unwrap().count();
    assert_eq!(output.matches("/starling-mpi/share/man/man1/").count(), commands, "{output}");
    assert!(output.contains("3 ranks on Starling MPI"), "{output}");
}
