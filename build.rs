//! The build script of each crate under `abi/`: entry points, constants, exported symbols and headers.

use starling_codegen::{Abi, Interface, constants, fortran, header, shells};
use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs};

const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

fn main() -> Result<(), Box<dyn Error>> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let abi = Abi::ALL.into_iter().find(|abi| env!("CARGO_PKG_NAME").ends_with(abi.name())).ok_or("unknown ABI")?;
    println!("cargo::rustc-check-cfg=cfg(abi, values({}))", Abi::ALL.map(|abi| format!("{:?}", abi.name())).join(","));
    println!("cargo::rustc-cfg=abi={:?}", abi.name());

    for source in Interface::SOURCES {
        input(source);
    }
    let interface = Interface::read(Path::new(REPOSITORY), abi);
    let mut symbols = Vec::new();
    for (file, code) in [
        ("constants.rs", constants::generate(&interface)),
        ("shells.rs", shells::generate(&interface)),
        ("fortran.rs", fortran::entry_points::generate(&interface)),
    ] {
        fs::write(out.join(file), code.text)?;
        symbols.extend(code.symbols);
    }

    let version_script = out.join("symbols.map");
    fs::write(&version_script, format!("{{ global: {}; }};\n", symbols.join(";\n")))?;
    println!("cargo::rustc-link-arg-cdylib=-Wl,--version-script={}", version_script.display());
    println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,{}", abi.soname());
    // Threads and exit handlers of the library outlive a dlclose.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");

    if abi == Abi::Standard {
        // Beside the libraries, where `scripts/install` looks.
        let include = out.ancestors().nth(3).ok_or("OUT_DIR is not in a target folder")?.join("include");
        fs::create_dir_all(&include)?;
        fs::write(include.join("mpi.h"), c_header(&interface, &out)?)?;
        for (file, text) in fortran::modules::generate(&interface) {
            fs::write(include.join(file), text)?;
        }
    }
    Ok(())
}

fn input(path: &str) -> PathBuf {
    let path = Path::new(REPOSITORY).join(path);
    println!("cargo::rerun-if-changed={}", path.display());
    path
}

fn c_header(interface: &Interface, out: &Path) -> Result<String, Box<dyn Error>> {
    let declarations = out.join("declarations.rs");
    fs::write(&declarations, header::declarations(interface))?;
    let mut generated = Vec::new();
    cbindgen::Builder::new()
        .with_config(cbindgen::Config::from_file(input("cbindgen.toml"))?)
        .with_src(input("abi/standard/src/c_types.rs"))
        .with_src(declarations)
        .generate()?
        .write(&mut generated);
    Ok(header::finish(&String::from_utf8(generated)?))
}
