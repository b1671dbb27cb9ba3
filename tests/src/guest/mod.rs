//! An emulated machine that runs Debian's kernel, for what the host's may lack: NFS, soft RoCE, Yama, NUMA nodes.
//!
//! It has no network card. It sees the host's files, and what it writes to them is lost. It is slow, so it shows
//! behaviour and not speed, and one boot should serve many checks.

use crate::places::{guest_files, repository};
use crate::run::{Run, command};
use crate::scratch::Scratch;
use std::fs;

const MIB_PER_NODE: u32 = 1024;

pub struct Guest {
    pub numa_nodes: u32,
    pub cpus_per_node: u32,
    pub limit_seconds: u64,
}

impl Default for Guest {
    fn default() -> Guest {
        Guest { numa_nodes: 1, cpus_per_node: 1, limit_seconds: 600 }
    }
}

impl Guest {
    /// Boots, and runs a bash script as root at the top of the repository. The script may load any of Debian's modules,
    /// and call the functions of `services.sh`. Requires that no command of it fails, and gives its output.
    #[track_caller]
    pub fn succeed(&self, script: &str) -> String {
        let scratch = Scratch::new();
        scratch.write("script", script);
        let mut make_image = command(repository().join("tests/src/guest/make-image.sh"));
        make_image.arg(guest_files()).arg(repository()).current_dir(scratch.path()).succeed();

        let Guest { numa_nodes, cpus_per_node, limit_seconds } = *self;
        let mut qemu = command("qemu-system-x86_64");
        qemu.args(["-nodefaults", "-display", "none", "-no-reboot", "-accel", "tcg", "-cpu", "max"]);
        qemu.args(["-smp", &format!("sockets={numa_nodes},cores={cpus_per_node}")]);
        qemu.args(["-m", &format!("{}M", numa_nodes * MIB_PER_NODE)]);
        for node in 0..numa_nodes {
            let (first, last) = (node * cpus_per_node, (node + 1) * cpus_per_node - 1);
            qemu.args(["-object", &format!("memory-backend-ram,id=node{node},size={MIB_PER_NODE}M")]);
            qemu.args(["-numa", &format!("node,memdev=node{node},cpus={first}-{last}")]);
        }
        qemu.args(["-virtfs", "local,path=/,mount_tag=host,readonly=on,security_model=none,multidevs=remap"]);
        qemu.args(["-kernel", "kernel", "-initrd", "initramfs"]);
        // On a busy host the timer may not tick while the kernel checks it, which would be a panic.
        qemu.args(["-append", "console=ttyS0 quiet panic=-1 mitigations=off cryptomgr.notests no_timer_check"]);
        // The console, and the script's status.
        qemu.args(["-serial", "stdio", "-serial", "file:status"]);
        let output = qemu.current_dir(scratch.path()).run_for(limit_seconds).success().replace('\r', "");
        let status = fs::read_to_string(scratch.join("status")).unwrap();
        assert_eq!(status.trim(), "0", "the script failed in the guest:\n{output}");
        output
    }
}
