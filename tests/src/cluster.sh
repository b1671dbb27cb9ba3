#!/bin/bash
# Makes hosts a, b and c out of namespaces, with sshd and on request Slurm, and keeps them until its input ends.
# It must be the first process of new PID, mount and network namespaces, so that nothing it does outlasts it.
set -euo pipefail
((BASHPID == 1))

hosts=(a b c)
mount -t tmpfs tmpfs /run
mkdir -p /run/{uts,sshd,munge,slurm}

on() {
    nsenter "--net=/run/netns/$1" "--uts=/run/uts/$1" "${@:2}"
}

# overlay PATH: replaces a system file with the standard input, for these namespaces only.
overlay() {
    cat >"/run/${1##*/}"
    mount --bind "/run/${1##*/}" "$1"
}

await() {
    for _ in {1..300}; do
        "$@" && return
        sleep 0.1
    done
    return 1
}

connect_hosts() {
    ip link add switch up type bridge
    local number=0 names='127.0.0.1 localhost'
    for host in "${hosts[@]}"; do
        ((++number))
        ip netns add "$host"
        touch "/run/uts/$host"
        unshare "--uts=/run/uts/$host" hostname "$host"
        ip link add "to-$host" master switch up type veth peer eth0 netns "$host"
        printf '%s\n' 'link set lo up' 'link set eth0 up' "address add 10.9.0.$number/24 dev eth0" | ip -n "$host" -batch -
        names+=$'\n'"10.9.0.$number $host"
    done
    overlay /etc/hosts <<<"$names"
}

start_sshd() {
    ssh-keygen -q -t ed25519 -N '' -f /run/key
    printf '%s\n' 'IdentityFile /run/key' 'StrictHostKeyChecking no' 'UserKnownHostsFile /dev/null' 'LogLevel ERROR' \
        'KexAlgorithms curve25519-sha256' | overlay /etc/ssh/ssh_config
    for host in "${hosts[@]}"; do
        # Another home keeps the user's start-up files, which may be slow or stuck, out of each login.
        on "$host" /usr/sbin/sshd -f /dev/null -h /run/key -o AuthorizedKeysFile=/run/key.pub -o StrictModes=no \
            -o PidFile=none -o SetEnv=HOME=/run
        await on "$host" bash -c ': </dev/tcp/127.0.0.1/22' 2>/dev/null
    done
}

start_slurm() {
    mount -t tmpfs tmpfs /etc/slurm
    cat >/etc/slurm/slurm.conf <<END
ClusterName=test
SlurmctldHost=a
SlurmUser=root
StateSaveLocation=/run/slurm
SlurmdSpoolDir=/run/slurm/%n
SlurmdPidFile=/run/slurm/%n.pid
TmpFS=/run/slurm/%n
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SlurmdParameters=config_overrides
NodeName=a,b,c CPUs=4
PartitionName=all Nodes=ALL Default=YES
END
    mungekey --keyfile /run/munge.key
    munged --force --key-file /run/munge.key --log-file /run/munge.log --seed-file /run/munge.seed 2>/dev/null
    on a slurmctld
    await on a scontrol ping >/dev/null
    for host in "${hosts[@]}"; do on "$host" slurmd; done
    await are_nodes_idle
}

are_nodes_idle() {
    [[ $(on a sinfo --noheader --format '%t %D') == 'idle 3' ]]
}

connect_hosts
start_sshd
[[ ${1-} != slurm ]] || start_slurm
echo ready
cat
