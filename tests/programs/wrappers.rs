//! The queries that build systems put to `mpicc`.

use starling_tests::{Abi, Run, Scratch, command, prefix};

fn mpicc(arguments: &[&str]) -> String {
    let answer = Abi::Standard.wrapper("mpicc").args(arguments).succeed();
    answer.trim_end().replace('"', "").replace(prefix().canonicalize().unwrap().to_str().unwrap(), "PREFIX")
}

#[test]
fn both_families_queries_are_answered() {
    let link = "-LPREFIX/lib -Xlinker -rpath -Xlinker PREFIX/lib -lmpi_abi";
    for query in ["-show", "-showme", "--showme", "-link-info"] {
        assert_eq!(mpicc(&[query, "x.c"]), format!("cc x.c -IPREFIX/include {link}"));
    }
    assert_eq!(mpicc(&["-compile-info"]), "cc -IPREFIX/include");
    assert_eq!(mpicc(&["-show", "-cc=gcc -m64", "-c", "x.c"]), "gcc -m64 -c x.c -IPREFIX/include");
    assert_eq!(mpicc(&["--showme:compile"]), "-IPREFIX/include");
    assert_eq!(mpicc(&["--showme:link"]), link);
    assert_eq!(mpicc(&["--showme:incdirs"]), "PREFIX/include");
    assert_eq!(mpicc(&["--showme:libdirs"]), "PREFIX/lib");
    assert_eq!(mpicc(&["-showme:libs"]), "mpi_abi");
    Abi::Standard.wrapper("mpicc").arg("--showme:flags").run().failure("unknown query '--showme:flags'");
}

#[test]
fn an_unknown_abi_is_refused() {
    for arguments in [&["--abi", "lam"][..], &["--abi=lam"]] {
        Abi::Standard.wrapper("mpicc").args(arguments).run().failure("there is no ABI named 'lam'");
    }
    Abi::Standard.wrapper("mpicc").arg("--abi").run().failure("there is no ABI named ''");
    Abi::Standard.wrapper("mpicc").env("STARLING_ABI", "lam").run().failure("there is no ABI named 'lam'");
    let overridden = Abi::Standard.our_wrapper("mpicc").env("STARLING_ABI", "lam").arg("--showme:libs").succeed();
    assert_eq!(overridden, "mpi_abi\n");
}

#[test]
fn a_shown_command_reads_back_as_the_same_words() {
    let scratch = Scratch::new();
    let words = ["-DA=\"b c\"", "-I/x y", "$(touch made)", "`touch made`", "it's", "back\\slash", "*", ""];
    let shown = Abi::Standard.wrapper("mpicc").args(["-show", "-cc=printf %s\\n", "-c"]).args(words).succeed();
    let read_back = command("sh").args(["-c", &shown]).current_dir(scratch.path()).succeed();
    assert_eq!(read_back.lines().skip(1).take(words.len()).collect::<Vec<_>>(), words);
}
