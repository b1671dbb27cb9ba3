# shellcheck shell=bash
# What a script in the guest may start.

# Serves the empty folder /export by NFS 3 and 4.
start_nfs_server() {
    modprobe --all nfsd nfsv3 nfsv4 veth
    mkdir -p /export /run/rpcbind /var/lib/nfs/v4recovery
    touch /var/lib/nfs/{etab,rmtab}
    mount -t tmpfs tmpfs /export
    mount -t nfsd nfsd /proc/fs/nfsd
    echo '_rpc:x:990:65534::/run/rpcbind:/bin/false' >>/etc/passwd
    rpcbind
    exportfs -i -o rw,fsid=0,insecure,no_root_squash,no_subtree_check 10.9.0.0/16:/export
    rpc.mountd
    rpc.nfsd --grace-time 10 4
    # No client has locks to reclaim.
    echo Y >/proc/fs/nfsd/v4_end_grace
}

# mount_nfs NUMBER FOLDER VERSION: mounts /export as a client with its own name, network and caches. Version 3 is
# mounted with `nolock`, so its locks exclude nobody else.
mount_nfs() {
    local name=client$1 server=10.9.$1.1 address=10.9.$1.2 folder=$2 version=$3
    local export=/ options=clientaddr=$address
    [[ $version != 3 ]] || export=/export options=nolock,proto=tcp,mountproto=tcp
    ip netns add "$name"
    ip link add "$name" up type veth peer eth0 netns "$name"
    ip address add "$server/24" dev "$name"
    printf '%s\n' 'link set eth0 up' "address add $address/24 dev eth0" | ip -n "$name" -batch -
    mkdir -p "$folder"
    # shellcheck disable=SC2016 # the inner shell expands them
    nsenter "--net=/run/netns/$name" unshare --uts sh -c 'hostname "$0" && mount --internal-only -t nfs "$@"' \
        "$name" -o "vers=$version,addr=$server,$options" "$server:$export" "$folder"
}

# Makes the RDMA device `roce`, on a link that leads nowhere, for libfabric's provider "verbs;ofi_rxm".
start_soft_roce() {
    modprobe --all crc32_generic dummy ib_uverbs rdma_ucm rdma_rxe
    ip link add wire up type dummy
    ip address add 10.7.0.1/24 dev wire
    rdma link add roce type rxe netdev wire
    ulimit -l unlimited
    # ofi_rxm sizes a queue for this many peers, and its default is more than this device has room for.
    export FI_UNIVERSE_SIZE=16
}
