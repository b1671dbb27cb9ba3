//! Files on NFS, in the emulated machine. Each rank works in the mount of a client of its own.

use starling_tests::{Guest, Scratch, prefix};

#[test]
#[ignore = "outside"]
fn files_are_right_on_nfs() {
    let scratch = Scratch::new();
    let (program, mpiexec) = (scratch.compile("tests/programs/nfs/clients.c"), prefix().join("bin/mpiexec"));
    let full_disk = scratch.compile("tests/programs/nfs/full_disk.c");
    let output = Guest::default().succeed(&format!(
        r#"
        start_nfs_server
        mount_nfs 1 /nfs4/0 4.2; mount_nfs 2 /nfs4/1 4.2; mount_nfs 3 /nfs4/2 4.2
        mount_nfs 4 /nfs3/0 3; mount_nfs 5 /nfs3/1 3
        run() {{ {mpiexec:?} --timeout 120 -n "$1" {program:?} "${{@:2}}"; }}
        STARLING_RANKS_PER_HOST=1 run 3 /nfs4 three-hosts
        run 2 /nfs3 no-locks
        REFUSE_DIRECT_IO=1 STARLING_RANKS_PER_HOST=1 run 2 /nfs4 no-direct-io

        # The server's own file system, and then a client's view of it.
        mount -o remount,size=1m /export
        for folder in /export /nfs4/0; do (cd $folder && {mpiexec:?} --timeout 120 -n 3 {full_disk:?}); done
        "#
    ));
    assert_eq!(output.matches(" is right").count(), 3, "{output}");
}
