//! The packages work away from the checkout, and the usual build tools find an installation.

use starling_tests::{Run, Scratch, command, prefix, repository};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, iter};

const HELLOS: [&str; 3] = ["hello-c", "hello-cpp", "hello-fortran"];

/// A user's folder: the projects of `packaging/`, and Starling MPI under a path that has a space.
struct Site {
    folder: Scratch,
    prefix: PathBuf,
}

impl Site {
    fn empty() -> Site {
        let folder = Scratch::new();
        command("cp").arg("-r").arg(repository().join("tests/programs/packaging/.")).arg(folder.path()).succeed();
        Site { prefix: folder.join("my tools"), folder }
    }

    fn from_tarball() -> Site {
        let site = Site::empty();
        site.command(repository().join("scripts/tarball")).arg(prefix()).arg("packed.tar.gz").succeed();
        site.shell("tar xf packed.tar.gz && mv starling-mpi 'my tools'");
        site
    }

    /// Runs in the folder with our commands first on the path, and nothing else set.
    fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let inherited = env::var_os("PATH").unwrap();
        let path = env::join_paths(iter::once(self.prefix.join("bin")).chain(env::split_paths(&inherited))).unwrap();
        let mut command = command(program);
        command.current_dir(self.folder.path()).env("PATH", path);
        command
    }

    fn shell(&self, script: &str) -> String {
        self.command("sh").args(["-c", script]).env("PREFIX", &self.prefix).run_for(600).success()
    }

    fn assert_greets(&self, program: impl AsRef<Path>) {
        let greeting = self.command("mpiexec").args(["-n", "3"]).arg(self.folder.join(program)).succeed();
        assert!(greeting.starts_with("3 ranks on Starling MPI"), "{greeting}");
    }

    fn assert_built_all(&self) {
        HELLOS.iter().for_each(|name| self.assert_greets(Path::new("build").join(name)));
    }
}

#[test]
fn the_tarball_runs_wherever_it_is_unpacked() {
    let site = Site::from_tarball();
    site.shell("mpicc hello.c -o hello");
    site.assert_greets("hello");
    assert!(site.shell("./hello").starts_with("1 ranks on Starling MPI"));

    let libraries = site.shell("ldd hello");
    assert!(libraries.contains("/my tools/lib/libmpi_abi.so.1"), "{libraries}");
    let allowed = ["linux-vdso", "libmpi_abi.so", "libc.so", "libgcc_s.so", "ld-linux"];
    assert!(libraries.lines().all(|line| allowed.iter().any(|name| line.contains(name))), "{libraries}");
}

#[test]
#[ignore = "outside"]
fn cmake_finds_it() {
    let site = Site::from_tarball();
    site.shell("cmake -S . -B build && cmake --build build");
    site.assert_built_all();
}

#[test]
#[ignore = "outside"]
fn meson_finds_it() {
    for setup in [r#"PKG_CONFIG_PATH="$PREFIX/lib/pkgconfig" meson setup"#, "meson setup -Dmethod=config-tool"] {
        let site = Site::from_tarball();
        site.shell(&format!("{setup} build && meson compile -C build"));
        site.assert_built_all();
    }
}

#[test]
#[ignore = "outside"]
fn pkg_config_finds_it() {
    let site = Site::from_tarball();
    site.shell(
        r#"eval "cc hello.c -o hello $(PKG_CONFIG_PATH="$PREFIX/lib/pkgconfig" pkg-config --cflags --libs mpi)""#,
    );
    site.assert_greets("hello");
}

#[test]
#[ignore = "outside"]
fn rsmpi_finds_it() {
    let site = Site::from_tarball();
    site.shell("cargo build --manifest-path rsmpi/Cargo.toml --target-dir build");
    site.assert_greets("build/debug/hello");
}

/// This builds the last commit, unoptimized to save time.
#[test]
#[ignore = "outside"]
fn a_wheel_from_a_git_url_serves_c_and_mpi4py() {
    let site = Site::empty();
    site.shell(r#"python3 -m venv "$PREFIX""#);
    let mut pip = site.command("pip");
    pip.args(["wheel", &format!("git+file://{}", repository().display())]).env_remove("CARGO_TARGET_DIR");
    pip.envs([("CARGO_PROFILE_RELEASE_OPT_LEVEL", "0"), ("CARGO_PROFILE_RELEASE_LTO", "off")]).run_for(900).success();
    site.shell("pip install starling_mpi-*.whl mpi4py==4.1.2 && mpicc hello.c -o hello");
    site.assert_greets("hello");

    site.folder.write("x.py", "from mpi4py import MPI; print(MPI.COMM_WORLD.allreduce(1), MPI.Get_library_version())");
    for (launch, ranks) in [("mpiexec -n 4 python x.py", 4), ("python x.py", 1)] {
        let output = site.shell(launch);
        assert!(output.starts_with(&format!("{ranks} ")), "{output}");
        assert_eq!(output.matches("Starling MPI").count(), ranks, "{output}");
    }
}
