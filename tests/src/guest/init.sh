#!/busybox sh
# shellcheck shell=dash
# The guest's first process. The root that it gives the script is the host's, under a layer of memory.
set -e
/busybox mkdir /bin
/busybox --install -s /bin

while read -r module; do insmod "/modules/$module"; done </modules/order
mount -t 9p -o ro,trans=virtio,cache=loose,msize=262144 host /host
mount -t tmpfs tmpfs /changes
mkdir /changes/upper /changes/work
mount -t overlay -o lowerdir=/host,upperdir=/changes/upper,workdir=/changes/work overlay /root

mount -t proc proc /root/proc
mount -t sysfs sysfs /root/sys
mount -t tmpfs tmpfs /root/run
mount -t devtmpfs devtmpfs /root/dev
mkdir /root/dev/pts /root/dev/shm
mount -t devpts devpts /root/dev/pts
mount -t tmpfs tmpfs /root/dev/shm
ln -s /proc/self/fd /root/dev/fd
hostname guest
ip link set lo up

cat /places - /script >/root/run/script <<'END'
export HOME=/run PATH=/usr/sbin:/usr/bin:$files/usr/sbin:$files/sbin
mkdir -p /lib/modules
mount --bind "$files/lib/modules" /lib/modules
cd "$repository"
source tests/src/guest/services.sh
END
# Not `chroot`: a process that enters a mount namespace would find itself back here.
exec switch_root /root /bin/bash -c '
    bash -euo pipefail /run/script </dev/null
    echo $? >/dev/ttyS1
    /bin/busybox poweroff -f'
