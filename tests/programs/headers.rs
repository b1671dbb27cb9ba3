//! Our constants and prototypes, against the headers of the libraries that we replace.

use starling_tests::{Abi, Run, Scratch, command, conda, prefix, repository};
use std::collections::HashSet;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

struct Header {
    abi: Abi,
    file: PathBuf,
}

fn peers() -> Vec<Header> {
    let debian = |abi: Abi| {
        let flags = abi.wrapper("mpicc").arg("-show").succeed();
        PathBuf::from(flags.split_whitespace().find_map(|flag| flag.strip_prefix("-I")).unwrap()).join("mpi.h")
    };
    [
        (Abi::Standard, conda("mpich").join("include/mpi_abi.h")),
        (Abi::OpenMpi, conda("openmpi").join("include/mpi.h")),
        (Abi::OpenMpi, debian(Abi::OpenMpi)),
        (Abi::Mpich, conda("mpich").join("include/mpi.h")),
        (Abi::Mpich, debian(Abi::Mpich)),
    ]
    .map(|(abi, file)| Header { abi, file })
    .into()
}

fn ours() -> Header {
    Header { abi: Abi::Standard, file: prefix().join("include/mpi.h") }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_').filter(|word| !word.is_empty())
}

impl Header {
    fn compiler(&self) -> Command {
        let mut compiler = command("cc");
        compiler.arg("-I").arg(self.file.parent().unwrap()).arg("-include").arg(&self.file);
        compiler.args(["-DOMPI_OMIT_MPI1_COMPAT_DECLS=0", "-w"]);
        compiler
    }

    /// Every name that it defines or uses.
    fn names(&self) -> HashSet<String> {
        words(&self.compiler().args(["-E", "-dD", "-xc", "/dev/null"]).succeed()).map(str::to_owned).collect()
    }
}

/// The name and the cell of each row of our tables that the ABI has.
fn table(abi: Abi) -> Vec<(String, String)> {
    let text =
        ["constants", "handles"].map(|name| fs::read_to_string(repository().join(format!("abi/{name}.txt"))).unwrap());
    let rows = text.iter().flat_map(|text| text.lines()).filter(|line| line.starts_with("MPI"));
    let rows = rows.map(|line| line.split_whitespace().collect::<Vec<_>>());
    rows.map(|cells| (cells[0].to_owned(), cells[1 + abi as usize].to_owned()))
        .filter(|(_, cell)| cell != "-")
        .collect()
}

#[test]
fn the_committed_header_is_current() {
    let is_current = fs::read(ours().file).unwrap() == fs::read(repository().join("include/mpi.h")).unwrap();
    assert!(is_current, "include/mpi.h is stale: copy {} over it", ours().file.display());
}

#[test]
fn the_header_is_strict_c99() {
    let source = Scratch::new();
    let source = source.write("strict.c", "#include <mpi.h>\nMPI_Comm world = MPI_COMM_WORLD;\n");
    Abi::Standard
        .wrapper("mpicc")
        .args(["-std=c99", "-pedantic-errors", "-Wall", "-Wextra", "-Werror", "-fsyntax-only"])
        .arg(source)
        .succeed();
}

#[test]
#[ignore = "outside"]
fn constants_and_layouts_match() {
    for header in peers().into_iter().chain([ours()]) {
        let names = header.names();
        let mut checks = String::new();
        // Each release of MPICH has its own version, and the null type for the datatypes that it lacks.
        for (name, cell) in
            table(header.abi).iter().filter(|(name, _)| names.contains(name) && !name.ends_with("VERSION"))
        {
            let expected = match cell.split_once('=') {
                Some((symbol, _)) => format!("(long)&{symbol}"),
                None => format!("(int){cell}"),
            };
            checks += &format!(
                "if ((long){name} != {expected} && (long){name} != (long)MPI_DATATYPE_NULL) puts(\"{name}\");\n"
            );
        }
        assert!(checks.lines().count() > 250, "{}", header.file.display());
        let source = format!(
            "#include <stdio.h>
             int MPI_Status_get_source(const MPI_Status *, int *), MPI_Status_set_tag(MPI_Status *, int);
             int main(void) {{
                 {checks}
                 MPI_Status statuses[2] = {{{{.MPI_SOURCE = 7}}, {{.MPI_TAG = 8}}}};
                 MPI_Request requests[2] = {{MPI_REQUEST_NULL, MPI_REQUEST_NULL}};
                 int source;
                 MPI_Init(0, 0);
                 MPI_Status_get_source(statuses, &source);
                 MPI_Waitall(2, requests, statuses);
                 if (source != 7 || statuses[1].MPI_TAG != MPI_ANY_TAG) puts(\"MPI_Status\");
                 if (sizeof(MPI_Aint) + sizeof(MPI_Offset) + sizeof(MPI_Count) != 24) puts(\"integers\");
                 return MPI_Finalize();
             }}"
        );
        let scratch = Scratch::new();
        let program = scratch.join("constants");
        header
            .compiler()
            .arg(scratch.write("constants.c", source))
            .arg(header.abi.library())
            .arg("-o")
            .arg(&program)
            .succeed();
        let wrong = command(program).env("LD_LIBRARY_PATH", prefix().join("lib")).succeed();
        assert_eq!(wrong, "", "these differ from {}", header.file.display());
    }
}

#[test]
#[ignore = "outside"]
fn fortran_handles_match_open_mpi() {
    let text = fs::read_to_string(conda("openmpi").join("include/mpif-handles.h")).unwrap();
    let theirs: Vec<_> = text
        .lines()
        .filter_map(|line| line.trim().strip_prefix("parameter (")?.strip_suffix(')')?.split_once('='))
        .collect();
    let ours = table(Abi::OpenMpi);
    let pairs =
        theirs.iter().filter_map(|(name, number)| Some((name, number, &ours.iter().find(|row| row.0 == *name)?.1)));
    let checked =
        pairs.inspect(|(name, number, cell)| assert!(cell.ends_with(&format!("={number}")), "{name}")).count();
    assert!(checked > 90);
}

#[test]
#[ignore = "outside"]
fn the_header_lacks_no_name_of_the_standard_abi() {
    let (ours, reference) = (ours().names(), peers()[0].names());
    let is_private = |name: &str| ["MPI_ABI_Aint", "MPI_ABI_Count", "MPI_ABI_Offset", "MPI_H_ABI"].contains(&name);
    let missing: Vec<_> =
        reference.difference(&ours).filter(|name| name.starts_with("MPI_") && !is_private(name)).collect();
    assert!(missing.is_empty(), "{missing:?}");
}

/// C lets a function or a type be declared again only if it is the same.
#[test]
#[ignore = "outside"]
fn prototypes_match() {
    let text = fs::read_to_string(ours().file).unwrap();
    // The releases before MPI 4.0 lack a `const` here and there, as do the later ones of Open MPI.
    for header in peers().into_iter().filter(|header| header.file.starts_with(conda("mpich"))) {
        let names = header.names();
        let declared = |line: &&str| {
            let mut ours = words(line).filter(|word| word.starts_with("MPI_"));
            line.ends_with(");") && !line.contains("PMPI_") && ours.all(|word| names.contains(word))
        };
        let declarations: Vec<_> = text.lines().filter(declared).collect();
        assert!(declarations.len() > 600);
        let scratch = Scratch::new();
        let undefine = names
            .iter()
            .filter(|name| name.ends_with("_c2f") || name.ends_with("_f2c") || name.starts_with("MPI_Aint_"));
        let source = undefine.map(|name| format!("#undef {name}\n")).collect::<String>() + &declarations.join("\n");
        header.compiler().arg("-fsyntax-only").arg(scratch.write("prototypes.c", source)).succeed();
    }
}
